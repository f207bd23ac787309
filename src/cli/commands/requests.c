/* The `requests` command. */
#include "rbsample/report/requests.h"
#include "../reading.h"

#include <inttypes.h>
#include <string.h>
#include <unistd.h>

struct request {
    struct run_opener opener;
    char **names;
    size_t name_count;
    enum requests_format format;
    struct cli_reading reading;
};

static error_t parse_option(int key, char *value, struct argp_state *state)
{
    static const char *const formats[] = {
        [REQUESTS_TEXT] = "text", [REQUESTS_MARKDOWN] = "markdown", [REQUESTS_JSON] = "json", NULL};
    struct request *request = state->input;
    switch (key) {
    case 'f':
        request->format = cli_parse_word(state, "--format", value, formats);
        return 0;
    case ARGP_KEY_ARGS:
        request->names = state->argv + state->next;
        request->name_count = (size_t)(state->argc - state->next);
        return 0;
    default:
        return cli_parse_reading(&request->reading, key, value, state);
    }
}

static const struct argp_option options[] = {
    {"format", 'f', "text|markdown|json", .doc = "How to write it (default: text)"},
    {"limit", OPTION_LIMIT, "N", .doc = "Show at most this many rows in each table"},
    {0},
};

static const struct argp parser = {
    options,
    parse_option,
    "RECORDING...",
    "Count and time each request, job and test, and list the slowest. With --label, also say what "
    "the slow runs did that the typical ones did not.\v"
    "Examples:\n"
    "  rbsample requests app.rbsample\n"
    "  rbsample requests app.rbsample --label 'OrdersController#index'\n"
    "  rbsample requests /var/lib/rbsample -f json",
    .children = cli_filter_children,
};

static void add_words(char **command, const char *option, const char *value)
{
    SCOPED_FREE char *before = *command;
    SCOPED_FREE char *quoted = cli_quote_path(value);
    *command = xasprintf("%s %s%s", before, option, quoted);
}

static char *command_of_run(const struct run_opener *opener, const struct profile *profile,
                            const struct profile_run *run)
{
    const struct request *request = CONTAINER_OF(opener, const struct request, opener);
    const struct profile_thread *thread = &profile->threads.items[run->thread];
    SCOPED_FREE char *command = xstrdup("rbsample report");
    for (size_t i = 0; i < request->name_count; i++)
        add_words(&command, *request->names[i] == '-' ? "./" : "", request->names[i]);
    add_words(&command, "--label ", profile_text(profile, run->label));
    add_words(&command, "--thread ", profile_text(profile, thread->name));
    nanoseconds from = run->start - profile->header.start;
    return xasprintf("%s --pid %d --from %" PRIu64 "ms --to %" PRIu64 "ms", command,
                     profile->processes.items[thread->process].pid, from / MILLISECOND,
                     (from + run->duration + MILLISECOND - 1) / MILLISECOND);
}

int cli_requests(int argc, char **argv)
{
    struct request request = {.opener = {command_of_run}};
    cli_parse(&parser, argc, argv, 0, &request);

    struct error error;
    SCOPED(profile_free_scoped)
    struct profile *profile =
        cli_load(request.names, request.name_count, &request.reading.filter, &error);
    if (!profile)
        return cli_fail(&error);
    cli_explain_missing_labels(profile);
    struct requests_options settings = {
        .format = request.format,
        .compares = request.reading.filter.label != NULL,
        .colour = cli_wants_colour(STDOUT_FILENO),
        .limit = request.reading.options.limit,
        .max_output = request.reading.options.max_output,
        .opener = &request.opener,
    };
    return report_write_requests(profile, &settings, STDOUT_FILENO, &error) ? EXIT_SUCCESS
                                                                            : cli_fail(&error);
}
