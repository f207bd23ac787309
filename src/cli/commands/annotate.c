/* The `annotate` command. */
#include "../reading.h"
#include "../sources.h"

#include <string.h>
#include <unistd.h>

struct request {
    char *recording;
    const char *subject;
    struct cli_reading reading;
};

static error_t parse_option(int key, char *value, struct argp_state *state)
{
    struct request *request = state->input;
    switch (key) {
    case ARGP_KEY_ARG:
        if (state->arg_num > 1)
            cli_usage_error(state, "give one recording, and at most one file or method");
        if (state->arg_num == 0)
            request->recording = value;
        else
            request->subject = value;
        return 0;
    default:
        return cli_parse_reading(&request->reading, key, value, state);
    }
}

static const struct argp_option options[] = {
    {"source-root", OPTION_SOURCE_ROOT, "DIR",
     .doc = "Look for source here first, if the recording was made elsewhere"},
    {"measure", OPTION_MEASURE, "M", .doc = CLI_MEASURES " (default: cpu)"},
    {"limit", OPTION_LIMIT, "N", .doc = "Show at most this many files (default: 5)"},
    {0},
};

static const struct argp parser = {
    options,
    parse_option,
    "RECORDING [FILE[:LINE]|METHOD]",
    "Show source code beside each line's self and total time. With no file or method, show the "
    "hottest lines of the hottest files, the application's first.\v"
    "Examples:\n"
    "  rbsample annotate app.rbsample\n"
    "  rbsample annotate app.rbsample 'Order#total'\n"
    "  rbsample annotate app.rbsample models/order.rb --measure wall\n"
    "  rbsample annotate production.rbsample --source-root ~/src/shop",
    .children = cli_filter_children,
};

int cli_annotate(int argc, char **argv)
{
    struct request request = {.reading.options.colour = cli_wants_colour(STDOUT_FILENO)};
    cli_parse(&parser, argc, argv, 0, &request);

    struct error error;
    SCOPED(profile_free_scoped)
    struct profile *profile = cli_load(&request.recording, 1, &request.reading.filter, &error);
    if (!profile)
        return cli_fail(&error);
    const char *file = request.subject;
    SCOPED_FREE char *method = NULL;
    if (file && !report_has_file(profile, file)) {
        request.reading.options.method = method =
            cli_find_method(profile, request.reading.options.measure, file, &error);
        if (!method && (strchr(file, '/') || strstr(file, ".rb"))) {
            error_set(&error, "no sample is in a file called %s", file);
            error_remedy(&error, "`rbsample report RECORDING --by file` lists them.");
        }
        if (!method)
            return cli_fail(&error);
        file = NULL;
    }
    SCOPED(sources_free_scoped)
    struct sources *sources = cli_sources_new(request.reading.options.source_root);
    request.reading.options.sources = sources;
    if (!report_write_annotated(profile, file, &request.reading.options, STDOUT_FILENO, &error))
        return cli_fail(&error);
    cli_warn_of_withheld(sources);
    return EXIT_SUCCESS;
}
