/* The `top` command: its options, and the loop that serves the recorder, the keys and signals. */
#include "../sampling_options.h"
#include "rbsample/base/text.h"
#include "screen.h"
#include "terminal.h"
#include "window.h"

#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <sys/signalfd.h>
#include <unistd.h>

enum {
    OPTION_WINDOW = 0x100,
    OPTION_MEASURE,
};

enum {
    /* Plenty for a screenful of percentages, and cheap enough to leave running. */
    DEFAULT_RATE = 99,
    DEFAULT_WINDOW_SECONDS = 5,
    LONGEST_WINDOW_SECONDS = 60,
};

struct top {
    struct sampling_arguments sampling;
    struct recorder *recorder;
    struct window window;
    struct profile *profile;
    char *warning;
    struct screen screen;
    struct terminal terminal;
    int signals;
    bool stale; /* the screen is */
    bool done;
    bool target_ended;
};

static size_t parse_window(const struct argp_state *state, const char *text)
{
    nanoseconds window = cli_parse_duration(state, "--window", text);
    if (window < SECOND || window > LONGEST_WINDOW_SECONDS * SECOND)
        cli_usage_error(state, "--window takes 1s to %ds, not `%s`", LONGEST_WINDOW_SECONDS, text);
    return (window + SECOND / 2) / SECOND;
}

/* The measures of time, which come first. */
static enum profile_measure parse_measure(const struct argp_state *state, const char *text)
{
    const char *words[MEASURE_ALLOCATIONS + 1] = {0};
    memcpy(words, profile_measure_names, MEASURE_ALLOCATIONS * sizeof *words);
    return cli_parse_word(state, "--measure", text, words);
}

static error_t parse_option(int key, char *value, struct argp_state *state)
{
    struct top *top = state->input;
    if (key == ARGP_KEY_INIT)
        state->child_inputs[0] = &top->sampling;
    else if (key == 'r')
        top->sampling.options.rate = (uint32_t)cli_parse_integer(state, "--rate", value, 1, 10000);
    else if (key == OPTION_WINDOW)
        top->window.limit = parse_window(state, value);
    else if (key == OPTION_MEASURE)
        top->screen.measure = parse_measure(state, value);
    else
        return ARGP_ERR_UNKNOWN;
    return 0;
}

static const struct argp_option options[] = {
    {"rate", 'r', "HZ", .doc = "Samples a second (default: 99)"},
    {"window", OPTION_WINDOW, "TIME", .doc = "How far back the figures go (default: 5s)"},
    {"measure", OPTION_MEASURE, "M", .doc = "cpu (default), wall, gvl-wait, gvl-blame or gc"},
    {0},
};

static const struct argp parser = {
    options,
    parse_option,
    .doc = "Watch a running Ruby's threads and hottest methods.\v"
           "Keys: q quits, p pauses the screen, s sorts by self or total time, m changes the "
           "measure, and b groups by line, file, gem and so on.\n\n"
           "Examples:\n"
           "  rbsample top --pid 4242\n"
           "  rbsample top --pid 4242 --measure gvl-blame --window 30s",
    .children = cli_capture_children,
};

/* None of these may end or stop us by itself, with the terminal taken or the target paused. */
static int open_signals(void)
{
    static const int handled[] = {SIGINT,  SIGTERM, SIGHUP,  SIGQUIT, SIGPIPE,
                                  SIGTSTP, SIGTTIN, SIGCONT, SIGWINCH};
    sigset_t set;
    sigemptyset(&set);
    for (size_t i = 0; i < ARRAY_COUNT(handled); i++)
        sigaddset(&set, handled[i]);
    pthread_sigmask(SIG_BLOCK, &set, NULL);
    return signalfd(-1, &set, SFD_CLOEXEC);
}

/* Taking the terminal from the background stops us too, so it is done while nothing is seized. */
static void retake_terminal(struct top *top, bool suspend_first)
{
    recorder_hold(top->recorder);
    if (suspend_first) {
        terminal_give_back(&top->terminal);
        (void)raise(SIGSTOP);
    }
    top->done = !terminal_take(&top->terminal);
    recorder_release(top->recorder);
}

static void read_signal(struct top *top)
{
    struct signalfd_siginfo signal;
    if (read(top->signals, &signal, sizeof signal) != sizeof signal)
        return;
    if (signal.ssi_signo == SIGTSTP || signal.ssi_signo == SIGCONT)
        retake_terminal(top, signal.ssi_signo == SIGTSTP);
    else if (signal.ssi_signo != SIGWINCH)
        top->done = true;
}

static void read_keys(struct top *top)
{
    char keys[64];
    ssize_t count = read(STDIN_FILENO, keys, sizeof keys);
    if (count <= 0 || memchr(keys, 'q', (size_t)count))
        top->done = true;
    for (ssize_t i = 0; i < count; i++)
        screen_press(&top->screen, keys[i]);
}

static void wait_for_input(struct top *top)
{
    struct pollfd sources[] = {{top->signals, .events = POLLIN}, {STDIN_FILENO, .events = POLLIN}};
    struct timespec limit = clock_timespec(recorder_poll_interval(top->recorder));
    if (ppoll(sources, ARRAY_COUNT(sources), &limit, NULL) <= 0)
        return;
    top->stale = true;
    if (sources[0].revents)
        read_signal(top);
    else
        read_keys(top);
}

static bool refresh(struct top *top, struct error *error)
{
    if (!window_advance(&top->window, top->recorder, error))
        return false;
    if (top->screen.paused)
        return true;
    struct error warning;
    if (recorder_next_warning(top->recorder, &warning)) {
        free(top->warning);
        top->screen.warning = top->warning = text_clean_name(warning.cause, strlen(warning.cause));
    }
    profile_free_scoped(&top->profile);
    top->screen.profile = top->profile = window_load(&top->window, error);
    top->stale = true;
    return top->profile != NULL;
}

static bool watch(struct top *top, struct error *error)
{
    top->signals = open_signals();
    if (top->signals < 0 || !terminal_take(&top->terminal))
        return error_set(error, "cannot take over the terminal: %s", strerror(errno));
    if (!window_advance(&top->window, top->recorder, error))
        return false;
    /* The first screen comes early. */
    nanoseconds next_refresh = clock_now() + SECOND / 4;
    while (!top->done && !top->target_ended) {
        if (top->stale && !screen_draw(&top->screen))
            break;
        top->stale = false;
        wait_for_input(top);
        if (!recorder_poll(top->recorder, error))
            return false;
        if (clock_now() >= next_refresh) {
            next_refresh = clock_now() + SECOND;
            if (!refresh(top, error))
                return false;
        }
        /* A paused screen is being read, so it stays. */
        struct recorder_status status = recorder_status(top->recorder);
        top->target_ended = !status.recording && !status.has_root && !top->screen.paused;
    }
    return true;
}

static bool check_terminal(int pid, struct error *error)
{
    if (cli_is_terminal(STDIN_FILENO) && cli_is_terminal(STDOUT_FILENO))
        return true;
    error_set(error, "top needs a terminal");
    return error_remedy(error,
                        "Give ssh, docker or kubectl their -t, or for plain text use "
                        "`rbsample snapshot --pid %d`.",
                        pid);
}

int cli_top(int argc, char **argv)
{
    struct top top = {.sampling.options = RECORD_DEFAULTS,
                      .window.limit = DEFAULT_WINDOW_SECONDS,
                      .screen.measure = MEASURE_CPU,
                      .signals = -1,
                      .stale = true};
    top.sampling.options.rate = DEFAULT_RATE;
    top.sampling.options.native = NATIVE_NONE;
    top.sampling.needs_pid = true;
    cli_parse(&parser, argc, argv, 0, &top);

    struct error error;
    if (!cli_load_layout(&top.sampling, &error))
        return cli_fail(&error);
    top.screen.pid = top.sampling.pid;
    top.recorder = recorder_new(&top.sampling.options);
    bool watched = recorder_choose_capture(top.recorder, &error) &&
                   recorder_attach(top.recorder, top.screen.pid, &error) &&
                   check_terminal(top.screen.pid, &error) && watch(&top, &error);
    struct error ignored;
    (void)recorder_stop(top.recorder, &ignored);
    terminal_give_back(&top.terminal);
    recorder_free(top.recorder);
    window_free(&top.window);
    profile_free_scoped(&top.profile);
    free(top.warning);
    fd_release(&top.signals);
    if (top.target_ended)
        (void)fprintf(stderr, "Process %d has ended.\n", top.screen.pid);
    return watched ? EXIT_SUCCESS : cli_fail(&error);
}
