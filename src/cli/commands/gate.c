/* The options, the output and the exit statuses of the regression gate. */
#include "gate.h"
#include "rbsample/base/text.h"

#include <string.h>
#include <unistd.h>

#define DEFAULT_THRESHOLD 0.1

enum {
    OPTION_FAIL_OVER = 0x1100,
    /* With --fail-over, 1 must mean a regression and nothing else. */
    EXIT_REGRESSION = 1,
    EXIT_GATE_ERROR = 2,
    EXIT_INCONCLUSIVE = 3,
};

static double parse_threshold(const struct argp_state *state, const char *text)
{
    size_t length = strspn(text, "0123456789.");
    char *end;
    double percent = strtod(text, &end);
    if (length == 0 || end != text + length || (*end && strcmp(end, "%") != 0) || percent > 1e6)
        cli_usage_error(state, "--fail-over takes a percentage such as 10%%, not `%s`", text);
    return percent / 100;
}

static enum diff_format format_of_path(const struct argp_state *state, const char *path)
{
    static const struct {
        const char *ending;
        enum diff_format format;
    } endings[] = {{".txt", DIFF_TEXT},
                   {".md", DIFF_MARKDOWN},
                   {".json", DIFF_JSON},
                   {".html", DIFF_FLAMEGRAPH},
                   {".svg", DIFF_FLAMEGRAPH}};
    for (size_t i = 0; i < ARRAY_COUNT(endings); i++) {
        if (text_ends_with(path, endings[i].ending))
            return endings[i].format;
    }
    cli_usage_error(state,
                    "the ending of %s names no format: use .txt, .md, .json, .html or .svg, or "
                    "give --format",
                    path);
}

static error_t parse_option(int key, char *value, struct argp_state *state)
{
    struct gate *gate = state->input;
    switch (key) {
    case ARGP_KEY_INIT:
        gate->diff = diff_new();
        gate->threshold = DEFAULT_THRESHOLD;
        gate->file.fd = STDOUT_FILENO;
        gate->limits = (struct cli_limits){&gate->options.max_memory, &gate->options.max_output};
        state->child_inputs[0] = &gate->limits;
        return 0;
    case OPTION_FAIL_OVER:
        gate->enforced = true;
        gate->threshold = parse_threshold(state, value);
        return 0;
    case 'f':
        gate->has_format = true;
        gate->options.format = cli_parse_word(state, "--format", value, diff_format_names);
        return 0;
    case 'o':
        gate->output = strcmp(value, "-") == 0 ? NULL : value;
        return 0;
    case ARGP_KEY_SUCCESS:
        if (gate->output && !gate->has_format)
            gate->options.format = format_of_path(state, gate->output);
        return 0;
    default:
        return ARGP_ERR_UNKNOWN;
    }
}

static const struct argp_option options[] = {
    {"fail-over", OPTION_FAIL_OVER, "PERCENT",
     .doc = "Exit with 1 if a method or the total is slower by more than this, 3 if that is "
            "unsettled and 2 on any error (without it, the verdict is for 10%)"},
    {"format", 'f', "NAME", .doc = "text (default), markdown, json or flamegraph"},
    {"output", 'o', "FILE", .doc = "Write to a file, whose ending picks the format"},
    {0},
};

static const struct argp_child children[] = {CLI_LIMITS_CHILD, {0}};
static const struct argp parser = {
    .options = options, .parser = parse_option, .children = children};
const struct argp_child gate_children[] = {{.argp = &parser}, {0}};

error_t gate_parse_rest(struct gate *gate, int key, struct argp_state *state)
{
    if (key == ARGP_KEY_INIT)
        state->child_inputs[0] = gate;
    return ARGP_ERR_UNKNOWN;
}

bool gate_open(struct gate *gate, struct error *error)
{
    return !gate->output || cli_open_output(&gate->file, gate->output, error);
}

/* A run that stopped early took less time, which must not be read as a speed-up. */
static bool ran_to_its_end(const struct profile *profile, const char *path, struct error *error)
{
    if (!profile->complete)
        return error_set(error, "%s is incomplete, so its times are too low", path);
    vec_each (entry, &profile->meta) {
        const char *value = profile_text(profile, entry->value);
        if (strcmp(profile_text(profile, entry->key), "exit_status") == 0 &&
            strcmp(value, "0") != 0)
            return error_set(error, "the command of %s failed, with status %s", path, value);
    }
    return true;
}

bool gate_add(const struct gate *gate, enum diff_side side, char *path, struct error *error)
{
    struct profile_filter filter = {.max_memory = gate->options.max_memory};
    SCOPED(profile_free_scoped) struct profile *profile = cli_load(&path, 1, &filter, error);
    if (!profile)
        return false;
    if (!ran_to_its_end(profile, path, error)) {
        error_remedy(error, "Record that run again, or remove it.");
        if (gate->enforced)
            return false;
        if (profile->complete) /* cli_load has warned of one that is not */
            cli_warn_error(error);
    }
    if (diff_add(gate->diff, side, profile))
        return true;
    error_set(error, "%s has no CPU time of Ruby in it", path);
    return error_remedy(error, "Each run must keep Ruby busy, best for 0.3 s or more.");
}

static int fail(const struct gate *gate, const struct error *error)
{
    int status = cli_fail(error);
    return gate->enforced ? EXIT_GATE_ERROR : status;
}

static int judge(struct gate *gate)
{
    static const int statuses[] = {[VERDICT_PASS] = EXIT_SUCCESS,
                                   [VERDICT_INCONCLUSIVE] = EXIT_INCONCLUSIVE,
                                   [VERDICT_REGRESSION] = EXIT_REGRESSION};
    enum diff_verdict verdict = diff_judge(gate->diff, gate->threshold);
    struct error error;
    gate->options.colour = !gate->output && cli_wants_colour(STDOUT_FILENO);
    if (!diff_write(gate->diff, &gate->options, gate->file.fd,
                    gate->output ? gate->output : "standard output", &error) ||
        !output_file_commit(&gate->file, &error))
        return fail(gate, &error);
    return gate->enforced ? statuses[verdict] : EXIT_SUCCESS;
}

int gate_close(struct gate *gate, bool has_runs, const struct error *error)
{
    int status = has_runs ? judge(gate) : fail(gate, error);
    output_file_close(&gate->file);
    diff_free(gate->diff);
    return status;
}
