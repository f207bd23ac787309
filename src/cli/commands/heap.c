/* `rbsample heap`. */
#include "../sampling_options.h"
#include "heap_output.h"
#include "rbsample/base/alloc.h"
#include "rbsample/host/headroom.h"
#include "rbsample/report/output/phrase.h"
#include "rbsample/ruby/graph.h"

#include <errno.h>
#include <malloc.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    OPTION_JSON = 0x100,
    OPTION_LIMIT,
    OPTION_NONBLOCKING,
    OPTION_CORE,
    OPTION_ROOT,
    OPTION_OWNERS,
    OPTION_GROWTH,
    OPTION_DUMP,
    OPTION_DUMP_STRINGS,
    OPTION_MAX_MEMORY
};
enum {
    DEFAULT_ROWS = 30,
    DEFAULT_OWNERS = 15,
    DEFAULT_JSON_OWNERS = 100,
    /* The rest of what is free stays for the target. */
    HEADROOM_SHARE = 2
};

struct arguments {
    struct sampling_arguments sampling;
    uint64_t max_memory;
    struct heap_request request;
    const char *dump_path;
    bool json;
    bool owners;
    size_t limit;
};

static bool dumps_to_stdout(const struct arguments *arguments)
{
    return arguments->dump_path && strcmp(arguments->dump_path, "-") == 0;
}

static void check(const struct argp_state *state, const struct arguments *arguments)
{
    const struct heap_request *request = &arguments->request;
    if (!arguments->sampling.pid && !request->core)
        cli_usage_error(state, "give the process with --pid PID, or a core file with --core FILE");
    if (arguments->sampling.pid && request->core)
        cli_usage_error(state, "give --pid or --core, not both");
    if (request->root && !request->core)
        cli_usage_error(state, "--root says where a core's files are, so it needs --core");
    if (request->growth && request->core)
        cli_usage_error(state, "--growth needs a running process, and a core does not change");
    if (request->dumps_strings && !arguments->dump_path)
        cli_usage_error(state, "--dump-strings needs --dump FILE");
    if (dumps_to_stdout(arguments) && (arguments->owners || arguments->json || request->growth))
        cli_usage_error(state, "--dump - takes standard output, so no report can go with it");
}

static error_t parse(int key, char *text, struct argp_state *state)
{
    struct arguments *arguments = state->input;
    struct heap_request *request = &arguments->request;
    switch (key) {
    case ARGP_KEY_INIT:
        state->child_inputs[0] = &arguments->sampling;
        return 0;
    case OPTION_JSON:
        arguments->json = true;
        return 0;
    case OPTION_LIMIT:
        arguments->limit = cli_parse_integer(state, "--limit", text, 1, UINT32_MAX);
        return 0;
    case OPTION_NONBLOCKING:
        arguments->sampling.options.nonblocking = true;
        return 0;
    case OPTION_CORE:
        request->core = text;
        return 0;
    case OPTION_ROOT:
        request->root = cli_parse_folder(state, "--root", text);
        return 0;
    case OPTION_OWNERS:
        arguments->owners = true;
        return 0;
    case OPTION_GROWTH:
        request->growth = cli_parse_nonzero_duration(state, "--growth", text);
        return 0;
    case OPTION_DUMP:
        arguments->dump_path = text;
        return 0;
    case OPTION_DUMP_STRINGS:
        request->dumps_strings = true;
        return 0;
    case OPTION_MAX_MEMORY:
        arguments->max_memory = cli_parse_nonzero_size(state, "--max-memory", text);
        return 0;
    case ARGP_KEY_END:
        check(state, arguments);
        return 0;
    default:
        return ARGP_ERR_UNKNOWN;
    }
}

static const struct argp_option options[] = {
    {"core", OPTION_CORE, "FILE", .doc = "Read a core file in place of a process"},
    {"root", OPTION_ROOT, "DIR", .doc = "Where the core's process had its files, if not in /"},
    {"owners", OPTION_OWNERS, .doc = "List what keeps the most memory alive, each with its path"},
    {"growth", OPTION_GROWTH, "TIME",
     .doc = "Read twice, this far apart, and rank by what was gained"},
    {"dump", OPTION_DUMP, "FILE",
     .doc = "Write every object, as ObjectSpace.dump_all does; - for standard output"},
    {"dump-strings", OPTION_DUMP_STRINGS,
     .doc = "Put the contents of Strings in the dump. They may be secret."},
    {"max-memory", OPTION_MAX_MEMORY, "SIZE",
     .doc = "The most memory for the object graph (default: half of what is free)"},
    {"json", OPTION_JSON, .doc = "Print JSON"},
    {"limit", OPTION_LIMIT, "N",
     .doc = "Show at most this many classes and owners (default: 30 and 15; all and 100 in JSON)"},
    {"nonblocking", OPTION_NONBLOCKING, .doc = "Never stop the target, and accept a rough count"},
    {0},
};

static const struct argp parser = {
    .options = options,
    .parser = parse,
    .children = cli_target_children,
    .args_doc = "--pid PID\n--core FILE",
    .doc = "Say what is on a Ruby's heap, by class, and what keeps it alive.\v"
           "The counts by class include garbage that has not been collected yet, except with "
           "--growth. Ruby code is paused while the heap is copied.\n\n"
           "Examples:\n"
           "  rbsample heap --pid 4242\n"
           "  rbsample heap --pid 4242 --owners --growth 1m\n"
           "  rbsample heap --core core.4242 --dump heap.json",
};

static void show_stage(struct heap_listener *listener, enum heap_stage stage)
{
    static const char *const stages[] = {
        [HEAP_COPYING] = "Copying the heap...",
        [HEAP_FINDING_OWNERS] = "Finding the owners. The target is not paused...",
        [HEAP_WAITING] = "Waiting for the second reading...",
        [HEAP_DUMPING] = "Writing the dump. The target is not paused...",
    };
    (void)listener;
    fprintf(stderr, "\r\033[2K%s", stages[stage]);
}

struct memory_limit {
    struct heap_budget budget;
    uint64_t given;       /* or zero */
    struct headroom room; /* when it was last asked */
};

static uint64_t measure_limit(struct heap_budget *budget)
{
    struct memory_limit *limit = CONTAINER_OF(budget, struct memory_limit, budget);
    limit->room = headroom_find("/");
    return limit->given ? limit->given : limit->room.bytes / HEADROOM_SHARE;
}

static void explain_limit(const struct memory_limit *limit, struct error *error)
{
    struct error cause = *error;
    if (limit->given)
        error_set(error, "%s within --max-memory", cause.cause);
    else
        error_set(error, "%s in half of the %s that %s has free", cause.cause,
                  phrase_of_amount(UNIT_BYTES, limit->room.bytes).text, limit->room.holder);
    error_remedy(error,
                 "Run rbsample from outside the target's cgroup, or on a core on another machine, "
                 "or allow more with --max-memory. No heap may have over %s slots. `heap` with no "
                 "options needs next to no memory.",
                 phrase_of_count(RUBY_GRAPH_MOST_SLOTS).text);
}

struct dump {
    struct output_file file;
    FILE *stream;
};

static void dump_close(struct dump *dump)
{
    if (dump->stream)
        fclose(dump->stream);
    output_file_close(&dump->file);
}

static bool dump_open(struct dump *dump, const struct arguments *arguments, struct error *error)
{
    const char *path = arguments->dump_path;
    struct stat core;
    struct stat existing;
    if (arguments->request.core && stat(arguments->request.core, &core) == 0 &&
        stat(path, &existing) == 0 && core.st_dev == existing.st_dev &&
        core.st_ino == existing.st_ino) {
        error_set(error, "%s is the core, and will not be replaced by its dump", path);
        return error_remedy(error, "Choose another name with --dump.");
    }
    if (!cli_open_output(&dump->file, dumps_to_stdout(arguments) ? "/dev/stdout" : path, error))
        return error_remedy(error, "Choose another place with --dump.");
    if (arguments->request.dumps_strings && dump->file.temporary)
        fchmod(dump->file.fd, S_IRUSR | S_IWUSR);
    dump->stream = fdopen(dup(dump->file.fd), "w");
    return dump->stream || error_set(error, "cannot write %s: %s", path, strerror(errno));
}

static bool dump_commit(struct dump *dump, struct error *error)
{
    if (fflush(dump->stream) != 0 || ferror(dump->stream))
        return error_set(error, "cannot write %s: %s", dump->file.path, strerror(errno));
    return output_file_commit(&dump->file, error);
}

static bool inspect(const struct arguments *arguments, struct heap_report *report,
                    struct error *error)
{
    SCOPED(dump_close) struct dump dump = {0};
    if (arguments->dump_path && !dump_open(&dump, arguments, error))
        return false;
    /* Left to itself, malloc would come to keep the large arrays of one stage for the next. */
    mallopt(M_MMAP_THRESHOLD, 128 << 10);
    struct memory_limit limit = {.budget = {measure_limit}, .given = arguments->max_memory};
    struct heap_listener listener = {show_stage};
    struct heap_request request = arguments->request;
    size_t owners = arguments->json ? DEFAULT_JSON_OWNERS : DEFAULT_OWNERS;
    request.pid = arguments->sampling.pid;
    request.options = arguments->sampling.options;
    request.most_owners = !arguments->owners ? 0 : arguments->limit ? arguments->limit : owners;
    request.dump = dump.stream;
    request.budget = &limit.budget;
    request.listener = cli_is_terminal(STDERR_FILENO) ? &listener : NULL;
    bool is_read = heap_inspect(&request, report, error);
    if (request.listener)
        fputs("\r\033[2K", stderr);
    vec_each (warning, &report->warnings)
        cli_warn_error(warning);
    if (!is_read && error->is_limit)
        explain_limit(&limit, error);
    return is_read && (!dump.stream || dump_commit(&dump, error));
}

int cli_heap(int argc, char **argv)
{
    struct arguments arguments = {.sampling.options = RECORD_DEFAULTS};
    cli_parse(&parser, argc, argv, 0, &arguments);

    struct error error;
    SCOPED(heap_report_free) struct heap_report report = {0};
    if (!cli_load_layout(&arguments.sampling, &error) || !inspect(&arguments, &report, &error))
        return cli_fail(&error);
    if (!report.is_exact)
        cli_warn("%s, so these counts are approximate",
                 arguments.request.core ? "the core was made in the middle of a GC"
                                        : "the heap changed while it was read");
    size_t rows = arguments.json ? SIZE_MAX : DEFAULT_ROWS;
    struct heap_view view = {.report = &report,
                             .most_rows = arguments.limit ? arguments.limit : rows,
                             .shows_owners = arguments.owners,
                             .is_core = arguments.request.core};
    if (!dumps_to_stdout(&arguments))
        (arguments.json ? heap_print_json : heap_print_text)(&view);
    return cli_finish_output(EXIT_SUCCESS);
}
