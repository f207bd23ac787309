/* `rbsample snapshot`. */
#include "../snapshot/snapshot.h"
#include "../sampling_options.h"

enum {
    OPTION_JSON = 0x100,
    OPTION_ALL,
    OPTION_LOCALS,
    OPTION_CORE,
    OPTION_ROOT,
    OPTION_AT
};

/* No --native can mean this. */
static const enum native_mode NATIVE_UNSAID = NATIVE_NONE + 1;

struct arguments {
    struct sampling_arguments sampling;
    struct snapshot_request request;
    VEC(char *) recordings;
    struct moment at;
    bool has_at;
    bool json;
    bool all;
};

static void check(const struct argp_state *state, const struct arguments *arguments)
{
    bool is_past = arguments->recordings.count > 0;
    const struct snapshot_request *request = &arguments->request;
    if (request->core && (is_past || arguments->sampling.pid))
        cli_usage_error(state, "give only one of --pid, --core and a recording");
    if (!request->core && !is_past && !arguments->sampling.pid)
        cli_usage_error(state,
                        "give the process with --pid PID, or else --core FILE or a recording");
    if (request->root && !request->core)
        cli_usage_error(state, "--root goes with --core");
    if (is_past && !arguments->has_at)
        cli_usage_error(
            state,
            "`%s` belongs to no option: a process needs --pid PID, and a recording needs --at TIME",
            arguments->recordings.items[0]);
    if (!is_past && arguments->has_at)
        cli_usage_error(state, "--at goes with a recording");
    if (is_past && request->wants_locals)
        cli_usage_error(state, "a recording holds no values, so --locals needs --pid or --core");
}

static error_t parse(int key, char *text, struct argp_state *state)
{
    struct arguments *arguments = state->input;
    switch (key) {
    case ARGP_KEY_INIT:
        state->child_inputs[0] = &arguments->sampling;
        return 0;
    case OPTION_JSON:
        arguments->json = true;
        return 0;
    case OPTION_ALL:
        arguments->all = true;
        return 0;
    case OPTION_LOCALS:
        arguments->request.wants_locals = true;
        return 0;
    case OPTION_CORE:
        arguments->request.core = text;
        return 0;
    case OPTION_ROOT:
        arguments->request.root = cli_parse_folder(state, "--root", text);
        return 0;
    case OPTION_AT:
        arguments->has_at = true;
        arguments->at =
            strcmp(text, "end") == 0 ? (struct moment){0} : cli_parse_moment(state, "--at", text);
        return 0;
    case ARGP_KEY_ARG:
        vec_push(&arguments->recordings, text);
        return 0;
    case ARGP_KEY_END:
        check(state, arguments);
        return 0;
    default:
        return ARGP_ERR_UNKNOWN;
    }
}

static const struct argp_option options[] = {
    {"locals", OPTION_LOCALS,
     .doc = "Show each frame's self, arguments and locals, masking what looks like a secret"},
    {"all", OPTION_ALL, .doc = "Print every stack whole, even if it repeats or is idle"},
    {"json", OPTION_JSON, .doc = "Print JSON, which leaves nothing out"},
    {"core", OPTION_CORE, "FILE", .doc = "Read a core file, from the kernel or from gcore"},
    {"root", OPTION_ROOT, "DIR", .doc = "Where the files of the core's process are now"},
    {"at", OPTION_AT, "TIME",
     .doc = "The moment in the recording: 15:18:00, ISO 8601, a time after its start, or end"},
    {0},
};

static const struct argp parser = {
    .options = options,
    .parser = parse,
    .children = cli_sampling_children,
    .args_doc = "--pid PID\n--core FILE\nRECORDING... --at TIME",
    .doc = "Say what is deadlocked, stuck or crashed and on what, and print the stacks.\v"
           "Native frames are left out unless --native asks for them, or the thread has crashed. "
           "With a recording, --pid picks one of its processes.\n\n"
           "Examples:\n"
           "  rbsample snapshot --pid 4242 --locals\n"
           "  rbsample snapshot --core core.4242\n"
           "  rbsample snapshot window --at 15:18:00",
};

static bool recall(struct snapshot *snapshot, const struct arguments *arguments,
                   struct error *error)
{
    struct profile_filter filter = {.pid = arguments->sampling.pid,
                                    .has_native = true,
                                    .native = arguments->sampling.options.native};
    SCOPED(profile_free_scoped)
    struct profile *profile =
        cli_load(arguments->recordings.items, arguments->recordings.count, &filter, error);
    if (!profile)
        return false;
    nanoseconds time = arguments->at.kind == MOMENT_NONE
                           ? profile->end
                           : moment_resolve(arguments->at, profile->start, profile->end);
    return snapshot_recall(snapshot, profile, time, error);
}

int cli_snapshot(int argc, char **argv)
{
    struct arguments arguments = {.sampling.options = RECORD_DEFAULTS};
    struct sampling_arguments *sampling = &arguments.sampling;
    sampling->options.native = NATIVE_UNSAID;
    cli_parse(&parser, argc, argv, 0, &arguments);
    arguments.request.pid = sampling->pid;
    arguments.request.shows_crash_natively = sampling->options.native == NATIVE_UNSAID;
    if (sampling->options.native == NATIVE_UNSAID)
        sampling->options.native = NATIVE_NONE;

    struct error error;
    SCOPED(snapshot_free) struct snapshot snapshot = {0};
    bool is_taken = arguments.recordings.count ? recall(&snapshot, &arguments, &error)
                                               : cli_load_layout(sampling, &error) &&
                                                     snapshot_take(&snapshot, &arguments.request,
                                                                   &sampling->options, &error);
    vec_free(&arguments.recordings);
    /* A live process's warnings would only say again why it could not be read. */
    vec_each (warning, &snapshot.warnings) {
        if (is_taken || arguments.request.core)
            cli_warn_error(warning);
    }
    if (!is_taken)
        return cli_fail(&error);
    if (arguments.json)
        snapshot_print_json(&snapshot);
    else
        snapshot_print_text(&snapshot, arguments.all);
    return cli_finish_output(EXIT_SUCCESS);
}
