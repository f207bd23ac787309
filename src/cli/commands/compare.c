/* The `compare` command: recording two commands in pairs. */
#include "../record/record.h"
#include "gate.h"
#include "rbsample/base/text.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/random.h>
#include <unistd.h>

enum {
    OPTION_BASE = 0x100,
    OPTION_NEW,
    OPTION_RUNS,
    OPTION_KEEP,
};

enum {
    DEFAULT_RUNS = 20,
    RUN_LIMIT = 10000,
    STREAM_COUNT = 3,
    SHOWN_OUTPUT_BYTES = 4096,
    PROGRESS_STEPS = 5, /* in a log, where a line cannot be redrawn */
};

static const char *const side_names[SIDE_COUNT] = {"base", "new"};

struct request {
    char *commands[SIDE_COUNT];
    unsigned runs;
    const char *keep;
    bool quiet;
    struct gate gate;
};

static error_t parse_option(int key, char *value, struct argp_state *state)
{
    struct request *request = state->input;
    switch (key) {
    case OPTION_BASE:
    case OPTION_NEW:
        request->commands[key == OPTION_NEW] = *value ? value : NULL;
        return 0;
    case OPTION_RUNS:
        request->runs = (unsigned)cli_parse_integer(state, "--runs", value, 1, RUN_LIMIT);
        return 0;
    case OPTION_KEEP:
        if (!*value)
            cli_usage_error(state, "--keep needs the name of a folder");
        request->keep = value;
        return 0;
    case 'q':
        request->quiet = true;
        return 0;
    case ARGP_KEY_ARG:
        cli_usage_error(state, "`%s` belongs to no option: put each command in quotes", value);
    case ARGP_KEY_END:
        if (!request->commands[SIDE_BASE] || !request->commands[SIDE_NEW])
            cli_usage_error(state, "give both commands, with --base and --new");
        return 0;
    default:
        return gate_parse_rest(&request->gate, key, state);
    }
}

static const struct argp_option options[] = {
    {"base", OPTION_BASE, "COMMAND", .doc = "The shell command to compare against"},
    {"new", OPTION_NEW, "COMMAND", .doc = "The shell command that may be slower"},
    {"runs", OPTION_RUNS, "N", .doc = "How many times to run each (default: 20)"},
    {"keep", OPTION_KEEP, "DIR", .doc = "Keep the recordings, in DIR/base and DIR/new"},
    {"quiet", 'q', .doc = "Show no progress"},
    {0},
};

static const struct argp parser = {
    .options = options,
    .parser = parse_option,
    .doc = "Record two commands in pairs, in random order, and say which methods got slower. A "
           "command's own output is shown only if it fails.\v"
           "Examples:\n"
           "  rbsample compare --base 'ruby old.rb' --new 'ruby new.rb'\n"
           "  rbsample compare --base 'cd ../main && ruby bench.rb' \\\n"
           "      --new 'ruby bench.rb' --fail-over 10% --keep runs -o comment.md",
    .children = gate_children,
};

/* Where the runs' recordings go. Unless they are kept, each is removed as soon as it has been read.
 */
struct run_folders {
    char *folders[SIDE_COUNT];
    bool temporary;
};

static bool run_folders_open(struct run_folders *run_folders, const char *keep, struct error *error)
{
    if (!keep) {
        const char *root = getenv("TMPDIR");
        SCOPED_FREE char *folder = xasprintf("%s/rbsample-XXXXXX", root && *root ? root : "/tmp");
        if (!mkdtemp(folder)) {
            error_set(error, "cannot make the folder %s: %s", folder, strerror(errno));
            return error_remedy(error, "Set TMPDIR, or name a folder with --keep.");
        }
        *run_folders = (struct run_folders){{xstrdup(folder), xstrdup(folder)}, true};
        return true;
    }
    for (enum diff_side side = 0; side < SIDE_COUNT; side++) {
        run_folders->folders[side] = xasprintf("%s/%s", keep, side_names[side]);
        if (!file_make_folders(run_folders->folders[side], error))
            return error_remedy(error, "Give --keep another folder.");
        /* A later `diff` would take runs of other code for more of these. */
        SCOPED(path_list_free) path_list earlier = {0};
        if (cli_list_folder(&earlier, run_folders->folders[side], error)) {
            error_set(error, "%s has recordings in it already", run_folders->folders[side]);
            return error_remedy(error, "Remove them, or give --keep another folder.");
        }
    }
    return true;
}

static void run_folders_close(struct run_folders *run_folders)
{
    if (run_folders->temporary)
        rmdir(run_folders->folders[0]);
    for (enum diff_side side = 0; side < SIDE_COUNT; side++)
        free(run_folders->folders[side]);
}

/* Records a command with no input and its output in `log`, so that each run is like the others. */
static int record_apart(char *command, const char *path, const char *pair, int log)
{
    SCOPED_FD int nothing = open("/dev/null", O_RDONLY | O_CLOEXEC);
    int saved[STREAM_COUNT];
    for (int fd = 0; fd < STREAM_COUNT; fd++) {
        saved[fd] = fcntl(fd, F_DUPFD_CLOEXEC, STREAM_COUNT);
        dup2(fd == STDIN_FILENO ? nothing : log, fd);
    }
    int status = cli_record_run((char *[]){"/bin/sh", "-c", command, NULL}, path,
                                (const char *[]){pair, NULL});
    for (int fd = 0; fd < STREAM_COUNT; fd++) {
        dup2(saved[fd], fd);
        fd_release(&saved[fd]);
    }
    return status;
}

static void show_end_of_log(int log)
{
    char bytes[SHOWN_OUTPUT_BYTES];
    off_t start = lseek(log, 0, SEEK_END) - (off_t)sizeof bytes;
    ssize_t length = pread(log, bytes, sizeof bytes, start > 0 ? start : 0);
    if (length <= 0)
        return;
    SCOPED_FREE char *text = text_clean_source(bytes, (size_t)length);
    (void)fprintf(stderr, "%s%s%s", start > 0 ? "…" : "", text,
                  text_ends_with(text, "\n") ? "" : "\n");
}

struct session {
    const struct request *request;
    struct run_folders run_folders;
    uint64_t identity; /* keeps these pairs apart from those of any other comparison */
    nanoseconds start;
};

static void show_progress(const struct session *session, unsigned done)
{
    unsigned runs = session->request->runs;
    bool redrawn = cli_is_terminal(STDERR_FILENO);
    if (session->request->quiet ||
        (!redrawn && done % ((runs + PROGRESS_STEPS - 1) / PROGRESS_STEPS) != 0))
        return;
    (void)fprintf(stderr, "%sRecorded %u of %u pairs", redrawn ? "\r\033[K" : "", done, runs);
    if (done > 0 && done < runs)
        (void)fprintf(stderr, ", about %" PRIu64 " s to go",
                      (clock_now() - session->start) / done * (runs - done) / SECOND + 1);
    (void)fputs(redrawn ? "" : "\n", stderr);
}

static void clear_progress(const struct session *session)
{
    if (!session->request->quiet && cli_is_terminal(STDERR_FILENO))
        (void)fputs("\r\033[K", stderr);
}

static bool record_side(struct session *session, enum diff_side side, unsigned number,
                        struct error *error)
{
    char *command = session->request->commands[side];
    SCOPED_FREE char *path =
        xasprintf("%s/run-%03u.rbsample", session->run_folders.folders[side], number);
    SCOPED_FREE char *pair =
        xasprintf(DIFF_PAIR_KEY "=%016" PRIx64 "-%u", session->identity, number);
    SCOPED_FD int log = memfd_create("output", MFD_CLOEXEC);
    if (log < 0)
        return error_set(error, "cannot hold a command's output: %s", strerror(errno));

    int status = record_apart(command, path, pair, log);
    bool added = status == 0 && gate_add(&session->request->gate, side, path, error);
    bool sampled = access(path, F_OK) == 0;
    /* A failed run that was kept would only stand in the way of the next try. */
    if (session->run_folders.temporary || status != 0)
        unlink(path);
    if (added)
        return true;
    clear_progress(session);
    show_end_of_log(log);
    struct error reason = *error;
    if (status == EXIT_WRAPPER_FAILED && !sampled) {
        error_set(&reason, "nothing was recorded");
        error_remedy(&reason, "Each command must run Ruby, best for 0.3 s or more.");
    } else if (status != 0) {
        error_set(&reason, "it ended with status %d", status);
    }
    error_set(error, "run %u of the %s command, `%s`, failed: %s", number, side_names[side],
              command, reason.cause);
    return error_remedy(error, "%s", reason.remedy);
}

static uint64_t random_bits(void)
{
    uint64_t bits = clock_now();
    /* The clock is random enough if the kernel has no better. */
    return getrandom(&bits, sizeof bits, GRND_NONBLOCK) < 0 ? bits / MICROSECOND : bits;
}

static bool record_pairs(struct session *session, struct error *error)
{
    if (cli_is_terminal(STDERR_FILENO))
        show_progress(session, 0);
    for (unsigned number = 1; number <= session->request->runs; number++) {
        bool base_first = random_bits() % 2;
        if (!record_side(session, base_first ? SIDE_BASE : SIDE_NEW, number, error) ||
            !record_side(session, base_first ? SIDE_NEW : SIDE_BASE, number, error))
            return false;
        show_progress(session, number);
    }
    clear_progress(session);
    return true;
}

int cli_compare(int argc, char **argv)
{
    struct request request = {.runs = DEFAULT_RUNS};
    cli_parse(&parser, argc, argv, 0, &request);

    struct error error = {0};
    struct session session = {&request, .identity = random_bits(), clock_now()};
    bool recorded = gate_open(&request.gate, &error) &&
                    run_folders_open(&session.run_folders, request.keep, &error) &&
                    record_pairs(&session, &error);
    run_folders_close(&session.run_folders);
    return gate_close(&request.gate, recorded, &error);
}
