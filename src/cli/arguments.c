/* Parsing the values of options. */
#include "cli.h"
#include "rbsample/base/amount.h"

#include <inttypes.h>
#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

/* Stands after a command's own parser, and so gets only what that has no use for. */
static error_t parse_rest(int key, char *text, struct argp_state *state)
{
    switch (key) {
    case ARGP_KEY_INIT:
        state->err_stream = NULL; /* getopt names a bad option; the advice is cli_parse's */
        return 0;
    case 'h':
        argp_state_help(state, stdout, ARGP_HELP_STD_HELP & ~(unsigned)ARGP_HELP_EXIT_OK);
        exit(cli_finish_output(EXIT_SUCCESS));
    case ARGP_KEY_ARG:
        cli_usage_error(state, "`%s` belongs to no option%s", text,
                        text[strspn(text, "0123456789")] ? "" : ": a process goes after --pid");
    default:
        return ARGP_ERR_UNKNOWN;
    }
}

/* Drops argp's note on mandatory arguments. argp knows unchanged text by its address. */
static char *filter_help(int key, const char *text, void *input)
{
    (void)input;
    return key == ARGP_KEY_HELP_DUP_ARGS_NOTE ? NULL : (char *)text;
}

void cli_parse(const struct argp *argp, int argc, char **argv, unsigned flags, void *input)
{
    static const struct argp_option help[] = {{"help", 'h', .doc = "Print this help", -1}, {0}};
    static const struct argp rest = {.options = help, .parser = parse_rest};
    const struct argp_child children[] = {{.argp = argp}, {.argp = &rest, .group = -1}, {0}};
    const struct argp root = {.children = children, .help_filter = filter_help};
    if (argp_parse(&root, argc, argv, flags | ARGP_NO_HELP, NULL, input) == 0)
        return;
    (void)fprintf(stderr, "See `%s --help`.\n", argv[0]);
    exit(EXIT_USAGE);
}

void cli_usage_error(const struct argp_state *state, const char *format, ...)
{
    struct error error;
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(error.cause, sizeof error.cause, format, arguments);
    va_end(arguments);
    error_remedy(&error, "See `%s --help`.", state->name);
    cli_fail(&error);
    exit(EXIT_USAGE);
}

void cli_demand_recording(const struct argp_state *state)
{
    cli_usage_error(state, "name a recording, such as app.rbsample");
}

nanoseconds cli_parse_duration(const struct argp_state *state, const char *option, const char *text)
{
    nanoseconds duration;
    if (!amount_parse_duration(text, &duration))
        cli_usage_error(state, "%s takes a time such as 500ms, 30s, 5m or 2h, not `%s`", option,
                        text);
    return duration;
}

struct moment cli_parse_moment(const struct argp_state *state, const char *option, const char *text)
{
    struct moment moment;
    if (!moment_parse(text, &moment))
        cli_usage_error(state,
                        "%s takes a time such as 15:18:00 or 2026-03-01T15:18:00Z, or one from the "
                        "start such as 500ms or 5m, not '%s'",
                        option, text);
    return moment;
}

uint64_t cli_parse_size(const struct argp_state *state, const char *option, const char *text)
{
    uint64_t size;
    if (!amount_parse_size(text, &size))
        cli_usage_error(state, "%s takes a size such as 500M or 2G, not `%s`", option, text);
    return size;
}

static uint64_t require_nonzero(const struct argp_state *state, const char *option, uint64_t amount)
{
    if (amount == 0)
        cli_usage_error(state, "%s must be more than zero", option);
    return amount;
}

nanoseconds cli_parse_nonzero_duration(const struct argp_state *state, const char *option,
                                       const char *text)
{
    return require_nonzero(state, option, cli_parse_duration(state, option, text));
}

uint64_t cli_parse_nonzero_size(const struct argp_state *state, const char *option,
                                const char *text)
{
    return require_nonzero(state, option, cli_parse_size(state, option, text));
}

uint64_t cli_parse_integer(const struct argp_state *state, const char *option, const char *text,
                           uint64_t lowest, uint64_t highest)
{
    size_t digits = strspn(text, "0123456789");
    uint64_t value = strtoull(text, NULL, 10);
    if (digits == 0 || digits > 19 || text[digits] || value < lowest || value > highest)
        cli_usage_error(state, "%s takes a whole number from %" PRIu64 " to %" PRIu64 ", not `%s`",
                        option, lowest, highest, text);
    return value;
}

int cli_parse_pid(const struct argp_state *state, const char *text)
{
    return (int)cli_parse_integer(state, "--pid", text, 1, INT_MAX);
}

const char *cli_parse_folder(const struct argp_state *state, const char *option, const char *text)
{
    struct stat status;
    if (stat(text, &status) != 0 || !S_ISDIR(status.st_mode))
        cli_usage_error(state, "%s takes a folder, and there is none at %s", option, text);
    return text;
}

/* Adds to a list that reads "a, b or c". */
static void list_word(char **list, const char *word, bool last)
{
    SCOPED_FREE char *before = *list;
    *list = before ? xasprintf("%s%s%s", before, last ? " or " : ", ", word) : xstrdup(word);
}

unsigned cli_parse_word(const struct argp_state *state, const char *option, const char *text,
                        const char *const *words)
{
    SCOPED_FREE char *list = NULL;
    for (unsigned i = 0; words[i]; i++) {
        if (strcmp(words[i], text) == 0)
            return i;
        list_word(&list, words[i], !words[i + 1]);
    }
    cli_usage_error(state, "%s takes %s, not `%s`", option, list, text);
}

enum native_mode cli_parse_native(const struct argp_state *state, const char *text)
{
    static const char *const words[] = {
        [NATIVE_AUTO] = "auto", [NATIVE_ALL] = "all", [NATIVE_NONE] = "none", NULL};
    return cli_parse_word(state, "--native", text, words);
}

enum profile_measure cli_parse_measure(const struct argp_state *state, const char *text)
{
    return cli_parse_word(state, "--measure", text, profile_measure_names);
}

const struct report_format *cli_parse_format(const struct argp_state *state, const char *text)
{
    const struct report_format *format = report_format_named(text);
    if (format)
        return format;
    SCOPED_FREE char *list = NULL;
    for (format = report_formats; format->name; format++)
        list_word(&list, format->name, !format[1].name);
    cli_usage_error(state, "--format takes %s, not `%s`", list, text);
}

void cli_check_source(const struct argp_state *state, bool source,
                      const struct report_format *format)
{
    if (source && format != report_format_named("firefox"))
        cli_usage_error(
            state, "only a Firefox profile can hold source; `rbsample annotate` shows it as text");
}

const struct report_format *cli_parse_ending(const struct argp_state *state, const char *path)
{
    const struct report_format *format = report_format_of_path(path);
    if (format)
        return format;
    SCOPED_FREE char *list = NULL;
    for (format = report_formats; format->name; format++) {
        for (const char *const *ending = format->endings; *ending; ending++)
            list_word(&list, *ending, false);
    }
    cli_usage_error(
        state,
        "the ending of %s names no format: use one of %s (each also with .gz), or give --format",
        path, list);
}
