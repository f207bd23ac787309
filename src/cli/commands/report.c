/* The `report` command. */
#include "../reading.h"
#include "../sources.h"

#include <string.h>
#include <unistd.h>

enum {
    OPTION_BY = OPTION_FIRST_OWN,
    OPTION_METHOD,
    OPTION_SOURCE,
};

struct request {
    char **names;
    size_t name_count;
    const char *output;
    const struct report_format *format;
    struct cli_reading reading;
};

static void settle_format(struct request *request, const struct argp_state *state)
{
    struct report_options *options = &request->reading.options;
    options->filter = &request->reading.filter;
    options->source |= options->source_root != NULL;
    if (request->output && strcmp(request->output, "-") == 0)
        request->output = NULL;
    if (!request->format)
        request->format = request->output ? cli_parse_ending(state, request->output)
                                          : report_format_named("text");
    if (!request->format->table && (options->has_key || options->method))
        cli_usage_error(state, "--by and --method are for text, markdown and json, not for %s",
                        request->format->name);
    if (options->has_key && options->method && request->format != report_format_named("json"))
        cli_usage_error(state, "--method has tables of its own, so it takes no --by");
    cli_check_source(state, options->source, request->format);
    if (options->key == KEY_CLASS && !options->has_measure) {
        options->has_measure = true;
        options->measure = MEASURE_ALLOCATIONS;
    }
    bool is_of_time = profile_measure_unit(options->measure) == UNIT_TIME;
    if (options->key == KEY_CLASS && is_of_time)
        cli_usage_error(state, "--by class is for a measure of memory, such as allocations");
    if ((options->key == KEY_QUERY || options->key == KEY_PEER) && !is_of_time)
        cli_usage_error(state, "--by %s is for a measure of time, such as wall",
                        profile_key_names[options->key]);
    if (request->format == report_format_named("trace") && !is_of_time)
        cli_usage_error(state, "a trace shows only time; pprof and firefox show memory");
    if (!request->output && request->format->compressed && isatty(STDOUT_FILENO))
        cli_usage_error(state, "%s is not text: name a file for it with -o", request->format->name);
    options->colour = !request->output && cli_wants_colour(STDOUT_FILENO);
}

static error_t parse_option(int key, char *value, struct argp_state *state)
{
    struct request *request = state->input;
    struct report_options *options = &request->reading.options;
    switch (key) {
    case 'f':
        request->format = cli_parse_format(state, value);
        return 0;
    case 'o':
        request->output = value;
        return 0;
    case OPTION_BY:
        options->has_key = true;
        options->key = cli_parse_word(state, "--by", value, profile_key_names);
        return 0;
    case OPTION_METHOD:
        options->method = value;
        return 0;
    case OPTION_SOURCE:
        options->source = true;
        return 0;
    case ARGP_KEY_ARGS:
        request->names = state->argv + state->next;
        request->name_count = (size_t)(state->argc - state->next);
        return 0;
    case ARGP_KEY_SUCCESS:
        settle_format(request, state);
        return 0;
    default:
        return cli_parse_reading(&request->reading, key, value, state);
    }
}

static const struct argp_option options[] = {
    {"format", 'f', "NAME",
     .doc = "text (default), markdown, json, firefox, flamegraph, pprof, speedscope, collapsed, "
            "callgrind, trace, stackprof or dot"},
    {"output", 'o', "FILE", .doc = "Write to a file, whose ending picks the format"},
    {"measure", OPTION_MEASURE, "M",
     .doc = CLI_MEASURES " (default: cpu for tables, otherwise as recorded)"},
    {"by", OPTION_BY, "KEY",
     .doc =
         "method, line, file, gem, thread, process, state, label, query, peer, class or require"},
    {"method", OPTION_METHOD, "NAME", .doc = "Show one method's callers, callees and lines"},
    {"limit", OPTION_LIMIT, "N", .doc = "Show at most this many rows in each table"},
    {"source", OPTION_SOURCE, .doc = "Embed source text in a Firefox profile"},
    {"source-root", OPTION_SOURCE_ROOT, "DIR", .doc = "The same, looking in this folder first"},
    {0},
};

static const struct argp parser = {
    options,
    parse_option,
    "RECORDING...",
    "Say where the time went, or convert recordings to another format. Several recordings, or a "
    "folder of them, are merged.\v"
    "Examples:\n"
    "  rbsample report app.rbsample\n"
    "  rbsample report app.rbsample --measure wall --by line --thread 'puma*'\n"
    "  rbsample report app.rbsample --by query --label 'OrdersController#*'\n"
    "  rbsample report app.rbsample --app --no-idle -o app.html\n"
    "  rbsample report app.rbsample --measure gvl-blame\n"
    "  rbsample report app.rbsample --measure retained --by line\n"
    "  rbsample report app.rbsample --method 'Order#total'\n"
    "  rbsample report app.rbsample --from 10s --to 20s -o slice.json.gz",
    .children = cli_filter_children,
};

int cli_report(int argc, char **argv)
{
    struct request request = {0};
    cli_parse(&parser, argc, argv, 0, &request);

    struct error error;
    SCOPED(profile_free_scoped)
    struct profile *profile =
        cli_load(request.names, request.name_count, &request.reading.filter, &error);
    if (!profile || !profile_has_measure(profile, request.reading.options.measure, &error))
        return cli_fail(&error);
    if (request.reading.options.key == KEY_LABEL)
        cli_explain_missing_labels(profile);
    SCOPED_FREE char *method = NULL;
    if (request.reading.options.method) {
        request.reading.options.method = method = cli_find_method(
            profile, request.reading.options.measure, request.reading.options.method, &error);
        if (!method)
            return cli_fail(&error);
    }
    enum profile_measure measure = request.reading.options.measure;
    if (request.reading.options.has_measure && profile->header.mode == MODE_CPU &&
        (measure == MEASURE_WALL || measure == MEASURE_GVL_WAIT))
        cli_warn("this was recorded with --mode cpu, which leaves out the time spent waiting");

    SCOPED(sources_free_scoped)
    struct sources *sources = request.reading.options.source
                                  ? cli_sources_new(request.reading.options.source_root)
                                  : NULL;
    request.reading.options.sources = sources;
    SCOPED(output_file_close) struct output_file file = {.fd = STDOUT_FILENO};
    bool written = (!request.output || cli_open_output(&file, request.output, &error)) &&
                   report_write(profile, request.format, &request.reading.options, file.fd,
                                request.output ? request.output : "standard output", &error) &&
                   output_file_commit(&file, &error);
    cli_warn_of_withheld(sources);
    return written ? EXIT_SUCCESS : cli_fail(&error);
}
