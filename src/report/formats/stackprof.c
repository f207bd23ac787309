/* The JSON that stackprof dumps, for its own reports and the tools built on them. */
#include "rbsample/profile/views/graph.h"
#include "rbsample/report/output/json_out.h"
#include "rbsample/report/output/writers.h"

#include <inttypes.h>

/* The list of timestamps has an item for every sample, however they are grouped. */
#define TIMESTAMP_LIMIT 10000000

static void write_frame(struct report_sink *sink, const struct profile *profile,
                        const struct profile_graph *graph, const struct profile_vertex *vertex)
{
    const struct profile_func *func = &profile->funcs.items[vertex->func];
    const char *file = report_func_file(profile, func);
    sink_format(sink, "\n\"%u\":{", vertex->func);
    json_out_members(sink, json_pack("{ss ss so* sI sI}", "name", profile_text(profile, func->name),
                                     "file", *file || func->kind != FUNC_CFUNC ? file : "<cfunc>",
                                     "line", func->line ? json_integer(func->line) : NULL,
                                     "samples", (json_int_t)vertex->cost.self, "total_samples",
                                     (json_int_t)vertex->cost.total));
    sink_text(sink, ",\"edges\":{");
    struct json_list edges = {.sink = sink};
    for (size_t i = vertex->first_call; i < vertex->end_call; i++)
        sink_format(json_list_item(&edges), "\"%u\":%" PRIu64, graph->calls.items[i].edge.callee,
                    graph->calls.items[i].total);
    sink_text(sink, "},\"lines\":{");
    struct json_list lines = {.sink = sink};
    for (size_t i = vertex->first_line; i < vertex->end_line; i++) {
        const struct profile_line *line = &graph->lines.items[i];
        if (line->frame.line)
            sink_format(json_list_item(&lines), "\"%d\":[%" PRIu64 ",%" PRIu64 "]",
                        line->frame.line, line->cost.total, line->cost.self);
    }
    sink_text(sink, "}}");
}

/* Each frame of each raw stack takes a digit and a comma. */
static uint64_t least_raw_size(const struct profile_tree *tree)
{
    SCOPED_FREE uint32_t *depths = profile_stack_depths(tree->profile);
    uint64_t size = 0;
    for (stack_id stack = 1; stack < tree->profile->stacks.count; stack++)
        size += tree->nodes[stack].cost.self > 0 ? 2 * (uint64_t)depths[stack] : 0;
    return size;
}

/* Each stack is its depth, its frames from the root and its count. Gives the count under GC. */
static uint64_t write_raw(struct report_sink *sink, const struct profile_tree *tree)
{
    const struct profile *profile = tree->profile;
    struct json_list list = json_list_open(sink, "raw");
    stack_path path = {0};
    uint64_t in_gc = 0;
    sink_expect(sink, least_raw_size(tree));
    for (struct profile_walk walk = {.tree = tree};
         !sink_has_failed(sink) && profile_walk_next(&walk);) {
        uint64_t count = tree->nodes[walk.stack].cost.self;
        if (walk.leaving || count == 0)
            continue;
        profile_stack_path(profile, walk.stack, &path);
        sink_integer(json_list_item(&list), (int64_t)path.count);
        bool collecting = false;
        vec_each (stack, &path) {
            sink_integer(json_list_item(&list), profile_stack_frame(profile, *stack)->func);
            collecting = collecting || profile_stack_func(profile, *stack)->kind == FUNC_GC;
        }
        sink_integer(json_list_item(&list), (int64_t)count);
        in_gc += collecting ? count : 0;
    }
    json_list_close(&list);
    vec_free(&path);
    return in_gc;
}

void stackprof_write(struct report_sink *sink, const struct profile *profile,
                     const struct report_options *options, const char *name)
{
    (void)name;
    SCOPED(profile_tree_free)
    struct profile_tree tree = report_counted_tree(profile, options->measure);
    SCOPED(profile_graph_free) struct profile_graph graph = profile_graph_of(&tree, false);
    uint64_t samples = tree.nodes[0].cost.total;
    bool is_time = profile_measure_unit(options->measure) == UNIT_TIME;
    uint64_t interval = is_time ? profile->header.interval / MICROSECOND : 1;
    sink_format(sink,
                "{\"version\":1.2,\"mode\":\"%s\",\"interval\":%" PRIu64 ",\"samples\":%" PRIu64
                ",\"missed_samples\":%" PRIu64 ",\"metadata\":{},\"frames\":{",
                !is_time                          ? "object"
                : options->measure == MEASURE_CPU ? "cpu"
                                                  : "wall",
                interval, samples, profile->stats.missed_ticks);
    struct json_list frames = {.sink = sink};
    for (struct profile_vertex vertex = {0}; profile_graph_next(&graph, &vertex);)
        write_frame(json_list_item(&frames), profile, &graph, &vertex);
    sink_text(sink, "},\n");
    uint64_t in_gc = write_raw(sink, &tree);
    if (is_time && samples <= TIMESTAMP_LIMIT) {
        sink_text(sink, ",\n");
        struct json_list deltas = json_list_open(sink, "raw_timestamp_deltas");
        while (deltas.count < samples)
            sink_integer(json_list_item(&deltas), (int64_t)interval);
        json_list_close(&deltas);
    }
    sink_format(sink, ",\"gc_samples\":%" PRIu64 "}\n", in_gc);
}
