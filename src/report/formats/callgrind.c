/* The callgrind format, for KCachegrind and callgrind_annotate. */
#include "rbsample/profile/views/graph.h"
#include "rbsample/report/output/writers.h"

#include <inttypes.h>

struct callgrind {
    struct report_sink *sink;
    const struct profile *profile;
    struct strings files;
    TABLE(struct callgrind_function) functions;
};

/* KCachegrind takes a name's number for one function, whatever file it is given with. */
struct callgrind_function {
    string_id path;
    string_id name;
};

/* In this format a sign makes a position relative, so a line before the first cannot be told. */
static int position(line_number line)
{
    return line > 0 ? line : 0;
}

/* A text is given with its number the first time, and by its number alone from then on. */
static void write_name(struct report_sink *sink, const char *key, uint32_t id, bool is_first,
                       const char *text)
{
    sink_format(sink, "%s=(%u)%s%s\n", key, id, is_first ? " " : "", is_first ? text : "");
}

static const struct profile_func *write_func(struct callgrind *callgrind, func_id id, bool called)
{
    const struct profile *profile = callgrind->profile;
    const struct profile_func *func = &profile->funcs.items[id];
    const char *path = func->path ? profile_text(profile, func->path) : "???";
    bool added;
    string_id file = strings_intern(&callgrind->files, path, &added);
    write_name(callgrind->sink, called ? "cfl" : "fl", file, added, path);
    struct callgrind_function function = {func->path, func->name};
    uint32_t number = table_intern(&callgrind->functions, &function, &added) + 1;
    write_name(callgrind->sink, called ? "cfn" : "fn", number, added,
               profile_text(profile, func->name));
    return func;
}

void callgrind_write(struct report_sink *sink, const struct profile *profile,
                     const struct report_options *options, const char *name)
{
    static const char *const events[] = {
        [UNIT_TIME] = "Samples", [UNIT_OBJECTS] = "Objects", [UNIT_BYTES] = "Bytes"};
    (void)name;
    SCOPED(profile_tree_free)
    struct profile_tree tree = report_counted_tree(profile, options->measure);
    SCOPED(profile_graph_free) struct profile_graph graph = profile_graph_of(&tree, true);
    struct callgrind callgrind = {sink, .profile = profile};
    sink_format(sink,
                "# callgrind format\nversion: 1\ncreator: rbsample " RBSAMPLE_VERSION "\n"
                "cmd: %s\ndesc: Measure: %s, at %u Hz\n"
                "positions: line\nevents: %s\nsummary: %" PRIu64 "\n",
                report_title(profile), profile_measure_names[options->measure],
                profile->header.rate, events[profile_measure_unit(options->measure)],
                tree.nodes[0].cost.total);

    for (struct profile_vertex vertex = {0}; profile_graph_next(&graph, &vertex);) {
        sink_text(sink, "\n");
        write_func(&callgrind, vertex.func, false);
        for (size_t i = vertex.first_line; i < vertex.end_line; i++)
            sink_format(sink, "%d %" PRIu64 "\n", position(graph.lines.items[i].frame.line),
                        graph.lines.items[i].cost.self);
        /* Readers add up the calls to a function, so one that re-enters it must cost nothing. */
        for (size_t i = vertex.first_call; i < vertex.end_call; i++) {
            const struct profile_call *call = &graph.calls.items[i];
            const struct profile_func *callee = write_func(&callgrind, call->edge.callee, true);
            sink_format(sink, "calls=%" PRIu64 " %d\n%d %" PRIu64 "\n", call->total,
                        position(callee->line), position(call->edge.line), call->entering);
        }
    }
    strings_free(&callgrind.files);
    table_free(&callgrind.functions);
}
