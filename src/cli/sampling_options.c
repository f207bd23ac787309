/* Parsing --pid, --native and the like. */
#include "sampling_options.h"
#include "rbsample/record/labels/rules.h"

enum {
    OPTION_LAYOUT = 0x300,
    OPTION_NATIVE,
    OPTION_NONBLOCKING,
    OPTION_NO_CHILDREN,
    OPTION_LABEL,
    OPTION_LABEL_RULES,
    OPTION_NO_AUTO_LABELS,
    OPTION_CAPTURE,
};

static const struct argp_option target_options[] = {
    {"pid", 'p', "PID", 0, "The process to attach to", 0},
    {"layout", OPTION_LAYOUT, "FILE", 0, "Use a layout printed by `rbsample layout`", 0},
    {0},
};

static const struct argp_option sampling_options[] = {
    {"native", OPTION_NATIVE, "auto|all|none", 0,
     "Native frames: the work under C methods, the interpreter's own as well, or none", 0},
    {"nonblocking", OPTION_NONBLOCKING, 0, 0, "Never stop the target", 0},
    {"no-children", OPTION_NO_CHILDREN, 0, 0, "This process only, not the tree under it", 0},
    {"label", OPTION_LABEL, "KEY", 0, "Read labels from Thread.current[:KEY] (default: rbsample)",
     0},
    {"label-rules", OPTION_LABEL_RULES, "FILE", 0, "Name requests and queries by these rules too",
     0},
    {"no-auto-labels", OPTION_NO_AUTO_LABELS, 0, 0,
     "Do not name requests, jobs, tests and queries by the built-in rules", 0},
    {0},
};

static const struct argp_option capture_options[] = {
    {"capture", OPTION_CAPTURE, "auto|kernel|ptrace", 0,
     "How stacks are copied: in the kernel, which stops nothing, or during a ptrace stop. The "
     "default is the kernel where that is allowed",
     0},
    {0},
};

static enum capture_method parse_capture(struct argp_state *state, const char *text)
{
    if (strcmp(text, "auto") == 0)
        return CAPTURE_UNSTATED;
    if (strcmp(text, "kernel") != 0 && strcmp(text, "ptrace") != 0)
        cli_usage_error(state, "--capture is auto, kernel or ptrace, not '%s'", text);
    return *text == 'k' ? CAPTURE_KERNEL : CAPTURE_PTRACE;
}

static error_t parse(int key, char *text, struct argp_state *state)
{
    struct sampling_arguments *arguments = state->input;
    switch (key) {
    case 'p':
        arguments->pid = cli_parse_pid(state, text);
        return 0;
    case OPTION_LAYOUT:
        arguments->layout_path = text;
        return 0;
    case OPTION_NATIVE:
        arguments->options.native = cli_parse_native(state, text);
        return 0;
    case OPTION_NONBLOCKING:
        arguments->options.nonblocking = true;
        return 0;
    case OPTION_NO_CHILDREN:
        arguments->options.no_children = true;
        return 0;
    case OPTION_LABEL:
        arguments->options.label_key = text + (*text == ':');
        if (!*arguments->options.label_key)
            cli_usage_error(state, "--label needs the name of a key, such as request_id");
        return 0;
    case OPTION_LABEL_RULES:
        if (arguments->rules_path)
            cli_usage_error(state, "--label-rules takes one file; put all the rules in it");
        arguments->rules_path = text;
        return 0;
    case OPTION_NO_AUTO_LABELS:
        arguments->options.no_auto_labels = true;
        return 0;
    case OPTION_CAPTURE:
        arguments->options.capture = parse_capture(state, text);
        return 0;
    case ARGP_KEY_END:
        if (arguments->needs_pid && !arguments->pid)
            cli_usage_error(state, "give the process with --pid PID");
        return 0;
    default:
        return ARGP_ERR_UNKNOWN;
    }
}

static error_t parse_sampling(int key, char *text, struct argp_state *state)
{
    if (key == ARGP_KEY_INIT)
        state->child_inputs[0] = state->input;
    return parse(key, text, state);
}

static const struct argp target_argp = {.options = target_options, .parser = parse};
const struct argp_child cli_target_children[] = {{.argp = &target_argp}, {0}};

static const struct argp sampling_argp = {
    .options = sampling_options, .parser = parse_sampling, .children = cli_target_children};
const struct argp_child cli_sampling_children[] = {{.argp = &sampling_argp}, {0}};

static const struct argp capture_argp = {
    .options = capture_options, .parser = parse_sampling, .children = cli_sampling_children};
const struct argp_child cli_capture_children[] = {{.argp = &capture_argp}, {0}};
const struct argp_child cli_sampling_and_limits_children[] = {
    {.argp = &capture_argp}, CLI_LIMITS_CHILD, {0}};

static void free_rules(int status, void *rules)
{
    (void)status;
    label_rules_free(rules);
}

bool cli_load_layout(struct sampling_arguments *arguments, struct error *error)
{
    if (arguments->rules_path) {
        struct label_rules *rules = label_rules_load(arguments->rules_path, error);
        if (!rules)
            return false;
        arguments->options.label_rules = rules;
        (void)on_exit(free_rules, rules);
    }
    if (!arguments->layout_path)
        return true;
    arguments->options.layout = &arguments->layout;
    return ruby_layout_load(arguments->layout_path, &arguments->layout, error);
}
