/* The call graph of the costliest functions, for Graphviz. */
#include "rbsample/profile/views/graph.h"
#include "rbsample/report/output/page.h"

enum {
    /* Graphviz is slow on many more, and so is the eye. */
    DEFAULT_NODES = 80
};

static void write_quoted(struct report_sink *sink, const char *text)
{
    sink_escaped(sink, text, "\\\"&", (const char *const[]){"\\\\", "\\\"", "&amp;"});
}

/* Self cost counts twice, so that a hot leaf is kept before the long chain that leads to it. */
static int compare_funcs(const void *left, const void *right, void *costs)
{
    func_id first = *(const func_id *)left;
    func_id second = *(const func_id *)right;
    const struct profile_cost *a = (const struct profile_cost *)costs + first;
    const struct profile_cost *b = (const struct profile_cost *)costs + second;
    uint64_t weight_a = a->total + a->self;
    uint64_t weight_b = b->total + b->self;
    if (weight_a != weight_b)
        return weight_a > weight_b ? -1 : 1;
    return first < second ? -1 : 1;
}

/* By func_id. The caller frees it. */
static bool *choose_funcs(const struct profile *profile, const struct profile_graph *graph,
                          size_t limit)
{
    size_t count = profile->funcs.count;
    SCOPED_FREE func_id *order = xcalloc(count, sizeof *order);
    for (func_id id = 0; id < count; id++)
        order[id] = id;
    qsort_r(order, count, sizeof *order, compare_funcs, graph->funcs);
    bool *chosen = xcalloc(count, sizeof *chosen);
    for (size_t i = 0; i < count && i < limit; i++)
        chosen[order[i]] = true;
    return chosen;
}

static void write_node(struct report_sink *sink, const struct profile *profile,
                       const struct profile_vertex *vertex, enum profile_unit unit, uint64_t whole)
{
    double self = percent_of(vertex->cost.self, whole);
    double total = percent_of(vertex->cost.total, whole);
    sink_format(sink, "  f%u [label=\"", vertex->func);
    write_quoted(sink, profile_text(profile, profile->funcs.items[vertex->func].name));
    sink_format(sink, "\\nself %s (%.1f%%)\\ntotal %s (%.1f%%)\", fontsize=%.0f, ",
                phrase_of_amount(unit, vertex->cost.self).text, self,
                phrase_of_amount(unit, vertex->cost.total).text, total, 10 + self / 4);
    sink_format(sink, "fillcolor=\"0.05 %.2f 1\"];\n", total / 200);
}

void dot_write(struct report_sink *sink, const struct profile *profile,
               const struct report_options *options, const char *name)
{
    (void)name;
    SCOPED(profile_tree_free)
    struct profile_tree tree = profile_tree_of(profile, options->measure, NULL);
    SCOPED(profile_graph_free) struct profile_graph graph = profile_graph_of(&tree, false);
    SCOPED_FREE bool *chosen =
        choose_funcs(profile, &graph, options->limit ? options->limit : DEFAULT_NODES);
    enum profile_unit unit = profile_measure_unit(options->measure);
    uint64_t whole = tree.nodes[0].cost.total;
    sink_text(sink, "digraph profile {\n  labelloc=t;\n  label=\"");
    write_quoted(sink, report_title(profile));
    sink_format(sink, "\\n%s: %s\";\n  node [shape=box, style=filled, fontname=sans];\n",
                measure_phrase(options->measure), phrase_of_amount(unit, whole).text);
    for (struct profile_vertex vertex = {0}; profile_graph_next(&graph, &vertex);) {
        if (chosen[vertex.func])
            write_node(sink, profile, &vertex, unit, whole);
    }
    vec_each (call, &graph.calls) {
        if (chosen[call->edge.caller] && chosen[call->edge.callee])
            sink_format(sink, "  f%u -> f%u [label=\"%s\", penwidth=%.1f];\n", call->edge.caller,
                        call->edge.callee, phrase_of_amount(unit, call->total).text,
                        1 + percent_of(call->total, whole) / 25);
    }
    sink_text(sink, "}\n");
}
