/* Adding samples up by stack, and the call tree of the sums. */
#include "rbsample/profile/views/totals.h"

static struct profile_total *row_of(struct profile_totals *totals, unsigned splits,
                                    struct profile_group whole)
{
    struct profile_group group = {
        .stack = splits & SPLIT_STACK ? whole.stack : 0,
        .thread = splits & SPLIT_THREAD ? whole.thread : 0,
        .label = splits & SPLIT_LABEL ? whole.label : 0,
        .state = splits & SPLIT_STATE ? whole.state : STATE_RUNNING,
        .klass = splits & SPLIT_CLASS ? whole.klass : 0,
        .peer = splits & SPLIT_PEER ? whole.peer : 0,
        .query = splits & SPLIT_QUERY ? whole.query : 0,
    };
    return table_put(&totals->rows, &group, NULL);
}

static void add_unsampled(struct profile_totals *totals, unsigned splits,
                          const struct profile_thread *thread, uint32_t index)
{
    static const enum thread_state states[MEASURE_COUNT] = {[MEASURE_GVL_WAIT] = STATE_GVL_WAIT,
                                                            [MEASURE_GVL_BLAME] = STATE_RUNNING,
                                                            [MEASURE_GC] = STATE_GC};
    for (enum profile_measure measure = MEASURE_GVL_WAIT; measure <= MEASURE_GC; measure++) {
        uint64_t value = profile_unsampled_value(thread, measure);
        struct profile_group group = {thread->no_stack, index, .state = states[measure]};
        if (value)
            row_of(totals, splits, group)->values[measure] += value;
    }
}

struct profile_totals profile_totals_of(const struct profile *profile, unsigned splits)
{
    struct profile_totals totals = {0};
    for (uint32_t thread = 0; thread < profile->threads.count; thread++) {
        struct profile_cursor cursor = {.thread = &profile->threads.items[thread]};
        while (profile_cursor_next(&cursor)) {
            const struct profile_span *span = &cursor.span;
            struct profile_total *row = row_of(
                &totals, splits,
                (struct profile_group){span->stack, thread, span->label, .state = span->state,
                                       .query = span->query, .peer = span->peer});
            for (enum profile_measure measure = 0; measure < MEASURE_ALLOCATIONS; measure++)
                row->values[measure] += profile_thread_value(cursor.thread, span, measure);
        }
        add_unsampled(&totals, splits, cursor.thread, thread);
        vec_each (object, &cursor.thread->objects) {
            const struct profile_allocation *allocation = &object->allocation;
            struct profile_total *row =
                row_of(&totals, splits,
                       (struct profile_group){allocation->stack, thread, allocation->label,
                                              .klass = allocation->klass});
            for (enum profile_measure measure = MEASURE_ALLOCATIONS; measure < MEASURE_COUNT;
                 measure++)
                row->values[measure] += profile_object_value(object, measure);
        }
    }
    vec_each (row, &totals.rows) {
        for (enum profile_measure measure = 0; measure < MEASURE_COUNT; measure++)
            totals.sums[measure] += row->values[measure];
    }
    return totals;
}

void profile_totals_free(struct profile_totals *totals)
{
    table_free(&totals->rows);
}

static struct profile_tree finish_tree(const struct profile *profile, struct profile_node *nodes)
{
    /* Callees have higher ids, so one pass backwards finishes each node before its caller. */
    for (stack_id stack = (stack_id)profile->stacks.count - 1; stack > 0; stack--) {
        struct profile_node *node = &nodes[stack];
        struct profile_node *caller = &nodes[profile->stacks.items[stack].caller];
        node->cost.total += node->cost.self;
        if (node->cost.total == 0)
            continue;
        caller->cost.total += node->cost.total;
        node->next_sibling = caller->first_callee;
        caller->first_callee = stack;
    }
    return (struct profile_tree){profile, nodes};
}

struct profile_tree profile_tree_of(const struct profile *profile, enum profile_measure measure,
                                    const struct profile_thread *thread)
{
    struct profile_node *nodes = xcalloc(profile->stacks.count, sizeof *nodes);
    vec_each (each, &profile->threads) {
        struct profile_values values = {{.thread = each}, .measure = measure};
        while ((!thread || each == thread) && profile_values_next(&values))
            nodes[values.stack].cost.self += values.value;
    }
    return finish_tree(profile, nodes);
}

struct profile_tree profile_tree_of_costs(const struct profile *profile, const uint64_t *costs)
{
    struct profile_node *nodes = xcalloc(profile->stacks.count, sizeof *nodes);
    for (stack_id stack = 1; stack < profile->stacks.count; stack++)
        nodes[stack].cost.self = costs[stack];
    return finish_tree(profile, nodes);
}

void profile_tree_free(struct profile_tree *tree)
{
    free(tree->nodes);
    tree->nodes = NULL;
}

bool profile_walk_next(struct profile_walk *walk)
{
    const struct profile_node *node = &walk->tree->nodes[walk->stack];
    stack_id next = walk->leaving ? node->next_sibling : node->first_callee;
    if (next)
        walk->stack = next;
    else if (walk->leaving)
        walk->stack = walk->tree->profile->stacks.items[walk->stack].caller;
    walk->leaving = !next;
    return walk->stack != 0;
}

struct profile_cost *profile_tree_tally(const struct profile_tree *tree, const uint32_t *keys,
                                        size_t key_count)
{
    const struct profile_node *nodes = tree->nodes;
    const struct profile_stack *stacks = tree->profile->stacks.items;
    struct profile_cost *costs = xcalloc(key_count, sizeof *costs);
    SCOPED_FREE uint32_t *entered = xcalloc(key_count, sizeof *entered);
    SCOPED_FREE uint32_t *owners = xcalloc(tree->profile->stacks.count, sizeof *owners);

    /* `entered` counts the frames with each key on the way to this one. */
    for (struct profile_walk walk = {.tree = tree}; profile_walk_next(&walk);) {
        stack_id stack = walk.stack;
        if (walk.leaving) {
            if (--entered[keys[stack]] == 0)
                costs[keys[stack]].total += nodes[stack].cost.total;
            continue;
        }
        entered[keys[stack]]++;
        owners[stack] = keys[stack] ? keys[stack] : owners[stacks[stack].caller];
        costs[owners[stack]].self += nodes[stack].cost.self;
    }
    costs[0].total = costs[0].self;
    return costs;
}
