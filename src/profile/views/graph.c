/* The costs of functions, of their lines and of the calls between them. */
#include "rbsample/profile/views/graph.h"

static int compare_numbers(int64_t a, int64_t b)
{
    return (a > b) - (a < b);
}

static int compare_lines(const void *left, const void *right)
{
    const struct profile_frame *a = &((const struct profile_line *)left)->frame;
    const struct profile_frame *b = &((const struct profile_line *)right)->frame;
    return a->func != b->func ? compare_numbers(a->func, b->func)
                              : compare_numbers(a->line, b->line);
}

static int compare_calls(const void *left, const void *right)
{
    const struct profile_edge *a = &((const struct profile_call *)left)->edge;
    const struct profile_edge *b = &((const struct profile_call *)right)->edge;
    if (a->caller != b->caller)
        return compare_numbers(a->caller, b->caller);
    return a->line != b->line ? compare_numbers(a->line, b->line)
                              : compare_numbers(a->callee, b->callee);
}

static void add_lines(struct profile_graph *graph, const struct profile_tree *tree, uint32_t *keys)
{
    const struct profile *profile = tree->profile;
    for (stack_id stack = 1; stack < profile->stacks.count; stack++)
        keys[stack] = profile->stacks.items[stack].frame;
    SCOPED_FREE struct profile_cost *costs = profile_tree_tally(tree, keys, profile->frames.count);
    for (frame_id frame = 1; frame < profile->frames.count; frame++) {
        if (costs[frame].total > 0)
            vec_push(&graph->lines,
                     (struct profile_line){profile->frames.items[frame], costs[frame]});
    }
    if (graph->lines.count > 0)
        qsort(graph->lines.items, graph->lines.count, sizeof *graph->lines.items, compare_lines);
}

static void add_calls(struct profile_graph *graph, const struct profile_tree *tree, uint32_t *keys,
                      bool by_line)
{
    const struct profile *profile = tree->profile;
    TABLE(struct profile_call) calls = {0};
    SCOPED_FREE uint32_t *entered = xcalloc(profile->funcs.count, sizeof *entered);
    for (struct profile_walk walk = {.tree = tree}; profile_walk_next(&walk);) {
        func_id callee = profile_stack_frame(profile, walk.stack)->func;
        if (!walk.leaving) {
            entered[callee]++;
            continue;
        }
        const struct profile_frame *site =
            profile_stack_frame(profile, profile->stacks.items[walk.stack].caller);
        struct profile_edge edge = {site->func, by_line ? site->line : 0, callee};
        keys[walk.stack] = table_intern(&calls, &edge, NULL) + 1;
        if (--entered[callee] == 0)
            calls.items[keys[walk.stack] - 1].entering += tree->nodes[walk.stack].cost.total;
    }
    SCOPED_FREE struct profile_cost *costs = profile_tree_tally(tree, keys, calls.count + 1);
    for (size_t i = 0; i < calls.count; i++) {
        calls.items[i].total = costs[i + 1].total;
        if (calls.items[i].edge.caller && calls.items[i].total > 0)
            vec_push(&graph->calls, calls.items[i]);
    }
    table_free(&calls);
    if (graph->calls.count > 0)
        qsort(graph->calls.items, graph->calls.count, sizeof *graph->calls.items, compare_calls);
}

struct profile_graph profile_graph_of(const struct profile_tree *tree, bool calls_by_line)
{
    const struct profile *profile = tree->profile;
    SCOPED_FREE uint32_t *keys = xcalloc(profile->stacks.count, sizeof *keys);
    for (stack_id stack = 1; stack < profile->stacks.count; stack++)
        keys[stack] = profile_stack_frame(profile, stack)->func;
    struct profile_graph graph = {.funcs = profile_tree_tally(tree, keys, profile->funcs.count)};
    add_lines(&graph, tree, keys);
    add_calls(&graph, tree, keys, calls_by_line);
    return graph;
}

void profile_graph_free(struct profile_graph *graph)
{
    free(graph->funcs);
    vec_free(&graph->lines);
    vec_free(&graph->calls);
}

bool profile_graph_next(const struct profile_graph *graph, struct profile_vertex *vertex)
{
    if (vertex->end_line == graph->lines.count)
        return false;
    vertex->first_line = vertex->end_line;
    vertex->first_call = vertex->end_call;
    vertex->func = graph->lines.items[vertex->first_line].frame.func;
    vertex->cost = graph->funcs[vertex->func];
    while (vertex->end_line < graph->lines.count &&
           graph->lines.items[vertex->end_line].frame.func == vertex->func)
        vertex->end_line++;
    while (vertex->end_call < graph->calls.count &&
           graph->calls.items[vertex->end_call].edge.caller == vertex->func)
        vertex->end_call++;
    return true;
}
