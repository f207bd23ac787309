/* Choosing the methods to test, and telling which of them answers for added time. */
#include "comparison.h"

#include <math.h>

/* A method with less of the CPU time than this, on both sides, is not tested. */
#define HOT_SHARE 0.02
/* Two methods that share this much of their time cannot be told apart. */
#define SAME_SHARE 0.97

enum {
    /* A method with this many callees runs plug-ins, tests or routes, and is not their author. */
    DISPATCHER_CALLEES = 12
};

static double growth(const double time[SIDE_COUNT])
{
    return time[SIDE_NEW] - time[SIDE_BASE];
}

/* Adds a node's own time, as a mean over each side's runs. */
static void add_self(const struct diff *diff, const struct diff_node *node, double time[SIDE_COUNT])
{
    for (enum diff_side side = 0; side < SIDE_COUNT; side++)
        time[side] += node->self[side] / (double)diff->runs[side].count;
}

/* What a node inherits from the frames above it. */
struct lineage {
    uint32_t entry;   /* the node at which its innermost method was entered, or zero */
    uint32_t call;    /* for such a node, the row of `calls` that it is */
    string_id helper; /* the GC, or else the innermost code since that has a name in Ruby */
    bool in_gc;
    bool unshared; /* beneath a call that only one side makes */
};

static struct lineage *trace_lineages(struct diff *diff)
{
    struct lineage *lineages = xcalloc(diff->nodes.count, sizeof *lineages);
    for (uint32_t id = 1; id < diff->nodes.count; id++) {
        const struct diff_node *node = &diff->nodes.items[id];
        struct lineage *own = &lineages[id];
        *own = lineages[node->step.caller];
        method_id caller = diff->nodes.items[own->entry].method;
        if (node->method && node->method != caller) {
            struct diff_edge edge = {caller, diff->methods.items[node->method].name};
            own->entry = id;
            own->call = table_intern(&diff->calls, &edge, NULL);
            diff->calls.items[own->call].method = node->method;
        }
        if (!own->in_gc && node->origin != ORIGIN_NATIVE)
            own->helper = node->method ? 0 : node->step.name;
        own->in_gc |= node->origin == ORIGIN_GC;
    }
    return lineages;
}

static uint32_t outer_entry(const struct diff *diff, const struct lineage *lineages, uint32_t entry)
{
    return lineages[diff->nodes.items[entry].step.caller].entry;
}

/* Gives a node's own time to each method above it, once, and to the call that it is making. */
static void tally_node(struct diff *diff, const struct lineage *lineages, uint32_t id,
                       uint32_t *last_tallied)
{
    const struct diff_node *node = &diff->nodes.items[id];
    struct diff_edge edge = {diff->nodes.items[lineages[id].entry].method, lineages[id].helper};
    struct diff_call *call = edge.callee ? table_put(&diff->calls, &edge, NULL) : NULL;
    for (uint32_t entry = lineages[id].entry;; entry = outer_entry(diff, lineages, entry)) {
        method_id own = diff->nodes.items[entry].method;
        if (last_tallied[own] != id) {
            last_tallied[own] = id;
            add_self(diff, node, diff->methods.items[own].time);
            if (lineages[id].in_gc)
                add_self(diff, node, diff->methods.items[own].gc);
            if (call)
                add_self(diff, node, call->time);
        }
        if (!entry)
            return;
        call = &diff->calls.items[lineages[entry].call];
        for (enum diff_side side = 0; side < SIDE_COUNT; side++)
            call->seen[side] |= node->self[side] > 0;
    }
}

static bool has_self(const struct diff_node *node)
{
    return node->self[SIDE_BASE] > 0 || node->self[SIDE_NEW] > 0;
}

/*
 * A method that was too quick to be sampled looks just like a new one. It answers for itself if a
 * framework calls it, unless the framework stopped calling something as large: that is a renaming.
 */
static bool is_unshared(const struct diff *diff, const struct diff_call *call)
{
    if (call->seen[SIDE_BASE])
        return !call->seen[SIDE_NEW];
    const struct diff_method *caller = &diff->methods.items[call->edge.caller];
    bool dispatched = !call->edge.caller || caller->callee_count >= DISPATCHER_CALLEES ||
                      (caller->origin == ORIGIN_GEM &&
                       diff->methods.items[call->method].origin == ORIGIN_APPLICATION);
    return !dispatched || caller->lost_calls > call->time[SIDE_NEW] / 2;
}

static void tally_unshared(struct diff *diff, struct lineage *lineages)
{
    vec_each (call, &diff->calls) {
        struct diff_method *caller = &diff->methods.items[call->edge.caller];
        caller->callee_count += call->method != 0;
        if (call->method && !call->seen[SIDE_NEW])
            caller->lost_calls += call->time[SIDE_BASE];
    }
    SCOPED_FREE uint32_t *last_tallied = xcalloc(diff->methods.count, sizeof *last_tallied);
    for (uint32_t id = 1; id < diff->nodes.count; id++) {
        const struct diff_node *node = &diff->nodes.items[id];
        struct lineage *own = &lineages[id];
        own->unshared = lineages[node->step.caller].unshared ||
                        (own->entry == id && is_unshared(diff, &diff->calls.items[own->call]));
        if (!has_self(node))
            continue;
        for (uint32_t entry = own->entry; lineages[entry].unshared;
             entry = outer_entry(diff, lineages, entry)) {
            method_id method = diff->nodes.items[entry].method;
            if (last_tallied[method] != id)
                add_self(diff, node, diff->methods.items[method].unshared);
            last_tallied[method] = id;
        }
    }
}

/* Whether most of a method's added time is no doing of its own. */
static bool time_moved_in(const struct diff *diff, const struct diff_method *method)
{
    double added = growth(method->time);
    /* As much time under old calls as under new ones means that a caller was only renamed. */
    bool newly_called = growth(method->unshared) > added / 2 &&
                        method->unshared[SIDE_BASE] < method->unshared[SIDE_NEW] / 2;
    /* GC starts wherever the heap fills up, and a change anywhere else can move that. */
    bool gc_moved = growth(method->gc) > added / 2 &&
                    growth(diff->methods.items[0].gc) < growth(method->gc) / 2;
    return added > 0 && (newly_called || gc_moved);
}

/* Whether a call's caller only wraps its callee. The application is never left out for a gem. */
static bool only_wraps(const struct diff *diff, const struct diff_call *call)
{
    const struct diff_method *caller = &diff->methods.items[call->edge.caller];
    const struct diff_method *callee = &diff->methods.items[call->method];
    for (enum diff_side side = 0; side < SIDE_COUNT; side++) {
        if (call->time[side] <= SAME_SHARE * fmax(caller->time[side], callee->time[side]))
            return false;
    }
    return call->method && caller->origin >= callee->origin;
}

static bool is_hot(const struct diff *diff, const struct diff_method *method)
{
    const double *total = diff->methods.items[0].time;
    return method->time[SIDE_BASE] >= HOT_SHARE * total[SIDE_BASE] ||
           method->time[SIDE_NEW] >= HOT_SHARE * total[SIDE_NEW];
}

static struct diff_row row_of(const struct diff *diff, method_id id)
{
    const struct diff_method *method = &diff->methods.items[id];
    return (struct diff_row){
        .method = id,
        .time = {method->time[SIDE_BASE], method->time[SIDE_NEW]},
        .growth = growth(method->time),
        .finding = id && time_moved_in(diff, method) ? FINDING_MOVED : FINDING_UNSETTLED,
    };
}

void diff_find_rows(struct diff *diff)
{
    SCOPED_FREE struct lineage *lineages = trace_lineages(diff);
    SCOPED_FREE uint32_t *last_tallied = xcalloc(diff->methods.count, sizeof *last_tallied);
    for (uint32_t id = 1; id < diff->nodes.count; id++) {
        if (has_self(&diff->nodes.items[id]))
            tally_node(diff, lineages, id, last_tallied);
    }
    tally_unshared(diff, lineages);

    SCOPED_FREE bool *wrappers = xcalloc(diff->methods.count, sizeof *wrappers);
    vec_each (call, &diff->calls)
        wrappers[call->edge.caller] |= only_wraps(diff, call);
    diff->total = row_of(diff, 0);
    for (method_id id = 1; id < diff->methods.count; id++) {
        if (!wrappers[id] && is_hot(diff, &diff->methods.items[id]))
            vec_push(&diff->rows, row_of(diff, id));
    }
    vec_each (call, &diff->calls) {
        struct diff_method *caller = &diff->methods.items[call->edge.caller];
        double to_beat = caller->through ? growth(caller->through->time) : growth(caller->time) / 2;
        if (call->edge.caller && to_beat > 0 && growth(call->time) > to_beat)
            caller->through = call;
    }
}
