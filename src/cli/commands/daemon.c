/* The `daemon` command: its options, its log and its signals. */
#include "rbsample/daemon/daemon.h"
#include "../record/record.h"
#include "../sampling_options.h"
#include "rbsample/base/text.h"

#include <stdio.h>
#include <unistd.h>

static const nanoseconds SAVES_POLL = 10 * MILLISECOND;
static const nanoseconds SAVES_NOTICE = 300 * MILLISECOND;

enum {
    OPTION_PIDFILE = 0x100,
    OPTION_MATCH,
    OPTION_ALL,
    OPTION_DIR,
    OPTION_LISTEN,
    OPTION_ROTATE,
    OPTION_KEEP,
    OPTION_MAX_DISK,
    OPTION_SAVE_SLOWER_THAN,
    OPTION_SAVE_INTERVAL,
    OPTION_TOKEN_FILE,
};

struct request {
    struct sampling_arguments sampling;
    struct daemon_settings settings;
    struct cli_limits limits;
    const char *match;
    regex_t pattern;
    bool all;
};

static nanoseconds parse_time(const struct argp_state *state, const char *option, const char *text,
                              nanoseconds shortest)
{
    nanoseconds time = cli_parse_duration(state, option, text);
    if (time < shortest)
        cli_usage_error(state, "%s must be at least %ums", option,
                        (unsigned)(shortest / MILLISECOND));
    return time;
}

static void settle_target(struct request *request, const struct argp_state *state)
{
    struct process_filter *wanted = &request->settings.wanted;
    if (!!request->sampling.pid + !!wanted->pidfile + !!request->match + request->all != 1)
        cli_usage_error(state, "give exactly one of --pid, --pidfile, --match and --all");
    if (!request->match)
        return;
    int failure = regcomp(&request->pattern, request->match, REG_EXTENDED | REG_NOSUB);
    if (failure) {
        char why[128];
        regerror(failure, &request->pattern, why, sizeof why);
        cli_usage_error(state, "--match takes an extended regular expression, not `%s`: %s",
                        request->match, why);
    }
    wanted->pattern = &request->pattern;
}

static void settle(struct request *request, const struct argp_state *state)
{
    struct daemon_settings *settings = &request->settings;
    if (!settings->folder || !*settings->folder)
        cli_usage_error(state, "name a folder for the recordings with --dir");
    if (settings->max_disk < DAEMON_SMALLEST_DISK)
        cli_usage_error(state, "--max-disk must be at least 64K");
    if (settings->save_slower_than >= settings->keep)
        cli_usage_error(state, "--save-slower-than must be shorter than --keep");
    if (settings->rotate > settings->keep)
        settings->rotate = settings->keep;
    settle_target(request, state);
}

/* An empty pattern is most often a variable that was not set, and would match every Ruby. */
static const char *parse_text(const struct argp_state *state, const char *option, const char *text)
{
    if (!*text)
        cli_usage_error(state, "%s is empty", option);
    return text;
}

static error_t parse_option(int key, char *value, struct argp_state *state)
{
    struct request *request = state->input;
    struct daemon_settings *settings = &request->settings;
    switch (key) {
    case ARGP_KEY_INIT:
        state->child_inputs[0] = &request->sampling;
        request->limits = (struct cli_limits){&settings->max_memory, &settings->max_output};
        state->child_inputs[1] = &request->limits;
        return 0;
    case OPTION_PIDFILE:
        settings->wanted.pidfile = parse_text(state, "--pidfile", value);
        return 0;
    case OPTION_MATCH:
        if (request->match)
            cli_usage_error(state, "give --match once, with `|` between its alternatives");
        request->match = parse_text(state, "--match", value);
        return 0;
    case OPTION_ALL:
        request->all = true;
        return 0;
    case OPTION_DIR:
        settings->folder = value;
        return 0;
    case OPTION_LISTEN:
        if (!http_address_parse(value, &settings->address))
            cli_usage_error(state, "--listen takes an address such as 127.0.0.1:7227, not `%s`",
                            value);
        return 0;
    case 'r':
        request->sampling.options.rate =
            (uint32_t)cli_parse_integer(state, "--rate", value, 1, 10000);
        return 0;
    case OPTION_ROTATE:
        settings->rotate = parse_time(state, "--rotate", value, 100 * MILLISECOND);
        return 0;
    case OPTION_KEEP:
        settings->keep = parse_time(state, "--keep", value, SECOND);
        return 0;
    case OPTION_MAX_DISK:
        settings->max_disk = cli_parse_size(state, "--max-disk", value);
        return 0;
    case OPTION_SAVE_SLOWER_THAN:
        settings->save_slower_than = parse_time(state, "--save-slower-than", value, MILLISECOND);
        return 0;
    case OPTION_SAVE_INTERVAL:
        settings->save_interval = parse_time(state, "--save-interval", value, 100 * MILLISECOND);
        return 0;
    case OPTION_TOKEN_FILE:
        settings->token_file = parse_text(state, "--token-file", value);
        return 0;
    case ARGP_KEY_SUCCESS:
        settle(request, state);
        return 0;
    default:
        return ARGP_ERR_UNKNOWN;
    }
}

static const struct argp_option options[] = {
    {"pidfile", OPTION_PIDFILE, "FILE", .doc = "The process that this file names, across restarts"},
    {"match", OPTION_MATCH, "REGEX", .doc = "Every Ruby whose command line matches"},
    {"all", OPTION_ALL, .doc = "Every Ruby on the host, in containers too"},
    {"dir", OPTION_DIR, "DIR", .doc = "The folder for the recordings; it is made if need be"},
    {"listen", OPTION_LISTEN, "ADDRESS:PORT", .doc = "Where to serve (default: 127.0.0.1:7227)"},
    {"rate", 'r', "HZ", .doc = "Samples a second (default: 99)"},
    {"rotate", OPTION_ROTATE, "TIME", .doc = "The length of each file (default: 10s)"},
    {"keep", OPTION_KEEP, "TIME", .doc = "How far back to keep (default: 15m)"},
    {"max-disk", OPTION_MAX_DISK, "SIZE", .doc = "The most disk space to use (default: 500M)"},
    {"save-slower-than", OPTION_SAVE_SLOWER_THAN, "TIME",
     .doc = "Save the time around a labelled request or job that takes longer"},
    {"save-interval", OPTION_SAVE_INTERVAL, "TIME",
     .doc = "The least time between two saves of slow requests, or two of crashes (default: 1m)"},
    {"token-file", OPTION_TOKEN_FILE, "FILE",
     .doc = "Read the token from here (default: make one in DIR/token)"},
    {0},
};

static const struct argp parser = {
    options,
    parse_option,
    "(--pid PID | --pidfile FILE | --match REGEX | --all) --dir DIR",
    "Sample without end at a low rate, keep the recent past and serve it over HTTP. SIGUSR1 saves "
    "what is kept to a file in DIR/saved.\v"
    "Examples:\n"
    "  rbsample daemon --all --dir /var/lib/rbsample\n"
    "  rbsample daemon --match 'puma|sidekiq' --dir window --save-slower-than 2s\n"
    "  curl --oauth2-bearer \"$(cat window/token)\" 'localhost:7227/profile?last=2m'\n"
    "  rbsample report window",
    .children = cli_sampling_and_limits_children,
};

/* One line for each message. systemd's journal adds the time itself. */
static void log_line(enum daemon_level level, const struct error *message)
{
    char stamp[32] = "";
    time_t now = time(NULL);
    struct tm parts;
    if (!getenv("JOURNAL_STREAM"))
        strftime(stamp, sizeof stamp, "%FT%TZ ", gmtime_r(&now, &parts));
    SCOPED_FREE char *text =
        xasprintf("%s%s%s", message->cause, *message->remedy ? ". " : "", message->remedy);
    SCOPED_FREE char *clean = text_clean_name(text, strlen(text));
    (void)fprintf(stderr, "%srbsample: %s%s\n", stamp, level == DAEMON_WARNING ? "warning: " : "",
                  clean);
}

static bool is_ending(int number)
{
    return number == SIGTERM || number == SIGINT || number == SIGHUP || number == SIGQUIT;
}

/* Gives the signal that ended it. */
static int serve(struct daemon *daemon, const struct held_signals *signals)
{
    for (;;) {
        siginfo_t info;
        if (!signals_wait(signals, daemon_poll(daemon), &info))
            continue;
        int number = info.si_signo;
        if (is_ending(number))
            return number;
        if (number == SIGUSR1) {
            daemon_save(daemon);
        } else if (number == SIGTSTP) {
            daemon_hold(daemon);
            signals_stop_self(number);
            daemon_release(daemon);
        }
    }
}

/* Until the notice, a second signal is taken to be the first again, as `timeout` sends it twice. */
static void await_saves(struct daemon *daemon, const struct held_signals *signals)
{
    nanoseconds notice_at = clock_now() + SAVES_NOTICE;
    for (bool has_told = false; !daemon_wind_up(daemon);) {
        siginfo_t info;
        if (signals_wait(signals, SAVES_POLL, &info) && is_ending(info.si_signo) && has_told)
            return;
        if (has_told || clock_now() < notice_at)
            continue;
        struct error notice;
        error_set(&notice, "sampling has stopped, and a save is being completed");
        error_remedy(&notice, "Signal again to give it up.");
        log_line(DAEMON_NOTE, &notice);
        has_told = true;
    }
}

static int run(struct request *request)
{
    struct error error;
    if (!cli_load_layout(&request->sampling, &error))
        return cli_fail(&error);
    request->settings.sampling = request->sampling.options;
    request->settings.pid = request->sampling.pid;

    struct held_signals signals;
    signals_hold(&signals);
    struct daemon *daemon = daemon_start(&request->settings, &error);
    if (!daemon)
        return cli_fail(&error);
    int ending = serve(daemon, &signals);
    daemon_stop(daemon);
    await_saves(daemon, &signals);
    bool is_at_rest = daemon_free(daemon);
    error_set(&error, "stopped on SIG%s", sigabbrev_np(ending));
    log_line(DAEMON_NOTE, &error);
    if (!is_at_rest)
        _exit(EXIT_SUCCESS);
    return EXIT_SUCCESS;
}

int cli_daemon(int argc, char **argv)
{
    struct request request = {
        .sampling.options = RECORD_DEFAULTS,
        .settings = {.rotate = 10 * SECOND,
                     .keep = 900 * SECOND,
                     .max_disk = (uint64_t)500 << 20,
                     .save_interval = 60 * SECOND,
                     .address = {HTTP_LOOPBACK, 7227},
                     .log = log_line},
    };
    request.sampling.options.rate = 99;
    cli_parse(&parser, argc, argv, 0, &request);
    int status = run(&request);
    if (request.match)
        regfree(&request.pattern);
    return status;
}
