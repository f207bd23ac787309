/* `rbsample record`: its arguments, and repeating it. */
#include "../record/record.h"
#include "../sampling_options.h"
#include "../sources.h"
#include "rbsample/base/text.h"
#include "rbsample/target/ptrace/watchpoint.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

enum {
    OPTION_MODE = 0x100,
    OPTION_ALLOCATIONS,
    OPTION_RETAINED,
    OPTION_ALLOCATION_COST,
    OPTION_EXACT,
    OPTION_REPEAT,
    OPTION_META,
    OPTION_SOURCE,
    OPTION_OPEN,
    OPTION_AS_ROOT
};
enum {
    HIGHEST_RATE = 10000,
    MOST_REPEATS = 999
};

struct arguments {
    struct sampling_arguments sampling;
    struct record_request request;
    struct cli_limits limits;
    VEC(const char *) meta;
    unsigned repeat;
    bool open;
};

static const struct argp_option options[] = {
    {"output", 'o', "FILE", 0, "The profile; its ending picks the format", 0},
    {"format", 'f', "NAME", 0, "The format, whatever the ending", 0},
    {"rate", 'r', "HZ", 0, "Samples a second, from 1 to 10000 (default: 1000)", 0},
    {"duration", 'd', "TIME", 0, "Stop sampling and write the profile then; a command runs on", 0},
    {"mode", OPTION_MODE, "wall|cpu", 0, "Keep waiting threads too (the default), or not", 0},
    {"allocations", OPTION_ALLOCATIONS, 0, 0, "Sample allocations too (x86-64 only)", 0},
    {"retained", OPTION_RETAINED, 0, 0,
     "Sample memory as it is taken, and see which of it is kept (x86-64 only)", 0},
    {"allocation-cost", OPTION_ALLOCATION_COST, "PERCENT", 0,
     "The share of the target's time that sampling memory aims to take; more is more exact "
     "(default: 4)",
     0},
    {"exact", OPTION_EXACT, 0, 0,
     "Time every hand-off of the GVL and every GC, which costs the target a few microseconds each; "
     "needs kernel capture and x86-64",
     0},
    {"repeat", OPTION_REPEAT, "N", 0, "Run the command N times; -o names a folder", 0},
    {"meta", OPTION_META, "KEY=VALUE", 0, "Store this in the profile", 0},
    {"source", OPTION_SOURCE, 0, 0, "Embed source text in the Firefox profile", 0},
    {"open", OPTION_OPEN, 0, 0, "Go on to `rbsample view`", 0},
    {"as-root", OPTION_AS_ROOT, 0, 0, "Under sudo, keep the command and the files root's", 0},
    {"quiet", 'q', 0, 0, "No progress and no closing summary", 0},
    {0},
};

static void check_exact(const struct record_options *chosen, const struct argp_state *state)
{
    if (chosen->exact && chosen->memory)
        cli_usage_error(state,
                        "--exact takes three of a thread's four watchpoints, so it cannot go "
                        "with --allocations or --retained, which take them all; record twice");
    if (chosen->exact && chosen->capture == CAPTURE_PTRACE)
        cli_usage_error(state, "--exact logs its events in the kernel, so it cannot go with "
                               "--capture ptrace");
}

static void check(struct arguments *arguments, const struct argp_state *state)
{
    struct record_request *request = &arguments->request;
    if (!arguments->sampling.pid == !request->command)
        cli_usage_error(state, "give either --pid PID or -- COMMAND");
    if (arguments->sampling.options.nonblocking && arguments->sampling.options.memory)
        cli_usage_error(state, "sampling allocations holds the thread up, so --allocations "
                               "and --retained cannot go with --nonblocking");
    check_exact(&arguments->sampling.options, state);
    if (arguments->repeat) {
        if (!request->command || !request->output || request->format || arguments->open)
            cli_usage_error(state, "--repeat needs a command and -o FOLDER, and takes no --format "
                                   "or --open");
    } else if (request->output && text_ends_with(request->output, ".rbsample")) {
        if (request->format)
            cli_usage_error(state, "a name ending in .rbsample is the recording's; give --format "
                                   "another one");
    } else if (!request->format) {
        request->format = request->output ? cli_parse_ending(state, request->output)
                                          : report_format_named("firefox");
    }
    cli_check_source(state, request->source, request->format);
}

static uint32_t parse_percent(const struct argp_state *state, const char *option, const char *text)
{
    SCOPED_FREE char *number = xstrndup(text, strlen(text) - text_ends_with(text, "%"));
    return (uint32_t)cli_parse_integer(state, option, number, 1, 100);
}

static error_t parse(int key, char *text, struct argp_state *state)
{
    static const char *const modes[] = {[MODE_WALL] = "wall", [MODE_CPU] = "cpu", NULL};
    struct arguments *arguments = state->input;
    struct record_request *request = &arguments->request;
    switch (key) {
    case ARGP_KEY_INIT:
        state->child_inputs[0] = &arguments->sampling;
        arguments->limits = (struct cli_limits){&request->max_memory, &request->max_output};
        state->child_inputs[1] = &arguments->limits;
        break;
    case 'o':
        if (!*text)
            cli_usage_error(state, "--output needs a name");
        request->output = strcmp(text, "-") == 0 ? "/dev/stdout" : text;
        break;
    case 'f':
        request->format = cli_parse_format(state, text);
        break;
    case 'r':
        arguments->sampling.options.rate =
            (uint32_t)cli_parse_integer(state, "--rate", text, 1, HIGHEST_RATE);
        break;
    case 'd':
        request->duration = cli_parse_nonzero_duration(state, "--duration", text);
        break;
    case OPTION_MODE:
        arguments->sampling.options.mode = cli_parse_word(state, "--mode", text, modes);
        break;
    case OPTION_ALLOCATION_COST:
        arguments->sampling.options.allocation_cost =
            parse_percent(state, "--allocation-cost", text);
        /* fall through */
    case OPTION_ALLOCATIONS:
        if (arguments->sampling.options.memory == MEMORY_NONE)
            arguments->sampling.options.memory = MEMORY_ALLOCATIONS;
        break;
    case OPTION_RETAINED:
        arguments->sampling.options.memory = MEMORY_RETAINED;
        break;
    case OPTION_EXACT:
        arguments->sampling.options.exact = true;
        break;
    case OPTION_REPEAT:
        arguments->repeat = (unsigned)cli_parse_integer(state, "--repeat", text, 1, MOST_REPEATS);
        break;
    case OPTION_META:
        if (!strchr(text, '=') || *text == '=')
            cli_usage_error(state, "--meta takes KEY=VALUE");
        vec_push(&arguments->meta, text);
        break;
    case OPTION_SOURCE:
        request->source = true;
        break;
    case OPTION_OPEN:
        arguments->open = true;
        break;
    case OPTION_AS_ROOT:
        request->as_root = true;
        break;
    case 'q':
        request->quiet = true;
        break;
    case ARGP_KEY_ARG:
        /* A number is a forgotten --pid, which cli_parse explains, unless it comes after `--`. */
        if (!state->quoted && *text && !text[strspn(text, "0123456789")])
            return ARGP_ERR_UNKNOWN;
        request->command = state->argv + state->next - 1;
        state->next = state->argc;
        break;
    case ARGP_KEY_END:
        check(arguments, state);
        break;
    default:
        return ARGP_ERR_UNKNOWN;
    }
    return 0;
}

static const struct argp parser = {
    .options = options,
    .parser = parse,
    .children = cli_sampling_and_limits_children,
    .args_doc = "--pid PID\n-- COMMAND [ARG...]",
    .doc = "Profile a Ruby process and those under it, until they exit or Ctrl-C.\v"
           "The recording is kept beside the profile, as FILE.rbsample. With a command, the exit "
           "status is the command's; 125 if rbsample failed, 126 if the command could not be run "
           "and 127 if it was not found.\n\n"
           "Examples:\n"
           "  rbsample record --pid 4242 --duration 30s\n"
           "  rbsample record -o tests.json.gz -- bundle exec rspec\n"
           "  rbsample record --mode cpu -o flame.html -- ruby script.rb\n"
           "  rbsample record --retained --pid 4242 --duration 5m",
};

static int run_once(const struct record_request *request)
{
    SCOPED_FREE char *recording = NULL;
    int status = record_run(request, &recording);
    return status == EXIT_SUCCESS && !recording ? EXIT_WRAPPER_FAILED : status;
}

int cli_record_run(char *const *command, const char *recording_path, const char *const *meta)
{
    return run_once(&(struct record_request){.options = RECORD_DEFAULTS,
                                             .command = command,
                                             .output = recording_path,
                                             .meta = meta,
                                             .quiet = true,
                                             .is_one_of_many = true});
}

/* Under sudo, each folder that is made on the way is the caller's. */
static bool make_folders(const struct record_request *request, struct error *error)
{
    const char *path = request->output;
    for (size_t length = 1; length <= strlen(path); length++) {
        if (path[length] && path[length] != '/')
            continue;
        SCOPED_FREE char *folder = xstrndup(path, length);
        bool is_new = access(folder, F_OK) != 0;
        if (!file_make_folders(folder, error))
            return error_remedy(error, "Choose another place with -o.");
        SCOPED_FD int fd =
            is_new ? open(folder, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC) : -1;
        if (fd >= 0)
            record_give_to_user(request, fd);
    }
    return true;
}

/* Runs from two sittings in one folder would be compared as if they were of one program. */
static bool prepare_folder(const struct record_request *request, struct error *error)
{
    SCOPED(path_list_free) path_list earlier = {0};
    if (!cli_list_folder(&earlier, request->output, error))
        return make_folders(request, error);
    error_set(error, "%s already holds runs", request->output);
    return error_remedy(error, "Remove them, or choose another folder with -o.");
}

static int repeat(const struct record_request *request, unsigned count)
{
    struct error error;
    if (!prepare_folder(request, &error)) {
        cli_fail(&error);
        return EXIT_WRAPPER_FAILED;
    }
    for (unsigned number = 1; number <= count; number++) {
        SCOPED_FREE char *path = xasprintf("%s/run-%03u.rbsample", request->output, number);
        struct record_request one = *request;
        one.output = path;
        one.quiet = true;
        one.is_one_of_many = true;
        if (!request->quiet && cli_is_terminal(STDERR_FILENO))
            (void)fprintf(stderr, "Run %u of %u\n", number, count);
        int status = run_once(&one);
        if (status != EXIT_SUCCESS) {
            cli_warn("run %u of %u ended with status %d, and was the last", number, count, status);
            return status;
        }
    }
    if (!request->quiet)
        (void)fprintf(stderr, "Recorded %u runs. `rbsample diff BASE NEW` compares two folders.\n",
                      count);
    return EXIT_SUCCESS;
}

static int run(struct arguments *arguments)
{
    struct record_request *request = &arguments->request;
    struct error error;
    SCOPED(watchpoint_close) struct watchpoint probe = {.fd = -1};
    if (!cli_load_layout(&arguments->sampling, &error) ||
        (arguments->sampling.options.memory && !watchpoint_probe(&probe, &error))) {
        cli_fail(&error);
        return request->command ? EXIT_WRAPPER_FAILED : EXIT_FAILURE;
    }
    request->options = arguments->sampling.options;
    request->pid = arguments->sampling.pid;
    request->meta = arguments->meta.items;
    if (arguments->repeat)
        return repeat(request, arguments->repeat);

    SCOPED(sources_free_scoped)
    struct sources *sources = request->source ? sources_of_targets() : NULL;
    request->options.sources = sources ? sources_listener(sources) : NULL;
    SCOPED_FREE char *recording = NULL;
    int status = record_run(request, &recording);
    cli_warn_of_withheld(sources);
    int viewed = arguments->open && recording
                     ? cli_view_recording(recording, request->max_memory, request->max_output)
                     : EXIT_SUCCESS;
    if (status != EXIT_SUCCESS || viewed == EXIT_SUCCESS)
        return status;
    return request->command ? EXIT_WRAPPER_FAILED : viewed;
}

int cli_record(int argc, char **argv)
{
    struct arguments arguments = {.sampling.options = RECORD_DEFAULTS};
    cli_parse(&parser, argc, argv, ARGP_IN_ORDER, &arguments);
    vec_push(&arguments.meta, NULL);
    int status = run(&arguments);
    vec_free(&arguments.meta);
    return status;
}
