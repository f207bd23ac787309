/* One recording from start to end, and being a transparent wrapper for its command meanwhile. */
#include "rbsample/host/witness.h"
#include "rbsample/target/ptrace/watchpoint.h"
#include "record.h"

#include <fcntl.h>
#include <unistd.h>

static const nanoseconds IDLE_POLL = 50 * MILLISECOND;
/* sudo and timeout pass on a signal that we were sent too, so one request often comes twice. */
static const nanoseconds REPEAT_TIME = 250 * MILLISECOND;
/* A profile that is this near its end is finished, whatever the signal. */
static const nanoseconds CONVERSION_GRACE = 600 * MILLISECOND;

struct run {
    const struct record_request *request;
    struct recorder *recorder;
    struct record_files files;
    struct held_signals signals;
    struct witness witness;
    struct progress progress;
    nanoseconds deadline; /* zero for none */
    bool sampling;
    bool failed;
    bool interrupted;
    int ending_signal; /* the latest request to end, even if it went on to the command */
    nanoseconds ending_time;
    pid_t child; /* zero when there is none, or no longer */
    int child_status;
    bool asked_to_stop; /* by job control */
};

static void fail(struct run *run, const struct error *error)
{
    progress_hide(&run->progress);
    cli_fail(error);
    run->failed = true;
}

static void show_warnings(struct run *run)
{
    for (struct error warning; recorder_next_warning(run->recorder, &warning);) {
        progress_hide(&run->progress);
        cli_warn_error(&warning);
    }
}

static void stop_sampling(struct run *run)
{
    struct error error;
    if (run->sampling && !recorder_stop(run->recorder, &error) && !run->failed)
        fail(run, &error);
    run->sampling = false;
    progress_hide(&run->progress);
    show_warnings(run);
}

static void suspend(struct run *run, int signal)
{
    progress_hide(&run->progress);
    recorder_hold(run->recorder);
    signals_stop_self(signal);
    recorder_release(run->recorder);
}

static bool is_stop_request(int signal)
{
    return signal == SIGTSTP || signal == SIGTTIN || signal == SIGTTOU;
}

/* SIGCONT and a stop signal each discard the other while it is pending, in the witness too. */
static bool is_overtaken(int signal)
{
    sigset_t pending;
    sigpending(&pending);
    if (signal == SIGCONT)
        return sigismember(&pending, SIGTSTP) || sigismember(&pending, SIGTTIN) ||
               sigismember(&pending, SIGTTOU);
    return is_stop_request(signal) && sigismember(&pending, SIGCONT);
}

static void forward(const struct run *run, const siginfo_t *info)
{
    bool sent_to_group = witness_saw(&run->witness, info->si_signo);
    /* A child that has left our group did not get the group's signals, and under `env` it would. */
    if ((sent_to_group && getpgid(run->child) == getpgrp()) || is_overtaken(info->si_signo))
        return;
    if (info->si_code == SI_QUEUE)
        sigqueue(run->child, info->si_signo, info->si_value);
    else
        kill(run->child, info->si_signo);
}

static bool note_ending(struct run *run, int signal)
{
    if (signal != SIGINT && signal != SIGTERM && signal != SIGHUP && signal != SIGQUIT)
        return false;
    if (!run->ending_signal || clock_now() - run->ending_time > REPEAT_TIME) {
        run->ending_signal = signal;
        run->ending_time = clock_now();
    }
    return true;
}

static void take_signal(struct run *run, const siginfo_t *info)
{
    int signal = info->si_signo;
    bool stops = is_stop_request(signal);
    /* SIGPIPE and SIGXFSZ from our own writes, which report their own errors. */
    if (signal == SIGCHLD || (info->si_code == SI_USER && info->si_pid == getpid()))
        return;
    if (run->child) {
        run->asked_to_stop = stops || (run->asked_to_stop && signal != SIGCONT);
        /* What the command sends to its parent is not meant for itself. */
        if (info->si_code > 0 || info->si_pid != run->child) {
            note_ending(run, signal);
            forward(run, info);
        } else {
            witness_saw(&run->witness, signal);
        }
    } else if (stops) {
        suspend(run, signal);
    } else if (note_ending(run, signal)) {
        run->interrupted = true;
    }
}

static void take_signals(struct run *run, nanoseconds timeout)
{
    for (siginfo_t info; signals_wait(&run->signals, timeout, &info); timeout = 0)
        take_signal(run, &info);
}

static void poll_child(struct run *run)
{
    int detail = 0;
    enum host_child_event event = host_child_poll(run->child, &detail);
    if (!run->child)
        return;
    if (event == CHILD_STOPPED) {
        /* The shell waits for us to stop too. A stop that is not the job's may be undone unseen. */
        take_signals(run, 0);
        if (run->asked_to_stop || (detail != SIGSTOP && tcgetpgrp(STDIN_FILENO) == getpgrp()))
            suspend(run, detail);
        return;
    }
    if (event == CHILD_KILLED)
        recorder_note_child_signal(run->recorder, detail - 128);
    run->child_status = event != CHILD_RUNNING ? detail : recorder_child_status(run->recorder);
    if (run->child_status < 0)
        return;
    /* The signal that ended it has reached us too, and is not a request to end early. */
    take_signals(run, 0);
    run->child = 0;
    SCOPED_FREE char *status = xasprintf("exit_status=%d", run->child_status);
    recorder_add_meta(run->recorder, status);
    witness_stop(&run->witness);
}

/* Whether sampling should go on. */
static bool poll_recorder(struct run *run)
{
    struct error error;
    bool written = recorder_poll(run->recorder, &error);
    struct recorder_status status = recorder_status(run->recorder);
    if (!written || (status.attached && !output_file_commit(&run->files.recording, &error))) {
        fail(run, &error);
        return false;
    }
    show_warnings(run);
    progress_show(&run->progress, &status);
    if (run->interrupted || (run->deadline && clock_now() >= run->deadline))
        return false;
    return run->child || status.recording || status.is_settling ||
           (!run->request->command && status.has_root);
}

static nanoseconds time_to_next_poll(const struct run *run)
{
    if (!run->sampling)
        return IDLE_POLL;
    nanoseconds wait = recorder_poll_interval(run->recorder);
    nanoseconds now = clock_now();
    if (!run->deadline || run->deadline > now + wait)
        return wait;
    return run->deadline > now ? run->deadline - now : 0;
}

static void mention_survivors(struct run *run, nanoseconds *mention_at)
{
    if (run->child || !run->request->command || run->request->quiet || *mention_at == UINT64_MAX)
        return;
    *mention_at = *mention_at ? *mention_at : clock_now() + SECOND;
    if (clock_now() < *mention_at)
        return;
    progress_hide(&run->progress);
    cli_warn("the command has exited, but Ruby that it started is still running and being "
             "recorded; Ctrl-C ends the recording");
    *mention_at = UINT64_MAX;
}

static bool launch(struct run *run, int *status, struct error *error)
{
    const struct record_request *request = run->request;
    struct host_user user;
    struct host_launch how = {
        .command = request->command,
        .user = !request->as_root && host_sudo_user(&user) ? &user : NULL,
        .blocked = run->signals.before,
        .ignore_sigchld = run->signals.child_action.sa_handler == SIG_IGN,
    };
    if (!request->options.no_children)
        host_child_adopt_orphans();
    witness_start(&run->witness);
    if (!host_child_launch(&how, &run->child, status, error))
        return false;
    record_files_name_after(&run->files, request, run->child);
    recorder_watch_child(run->recorder, run->child, run->witness.process.pid);
    return true;
}

/* What lasts from one step of a conversion to the next. */
struct patience {
    nanoseconds answered; /* the `ending_time` that ended the sampling or the command */
    nanoseconds give_up_at;
    nanoseconds mention_at;
};

/* A signal goes to the command while there is one. After that, a new one gives up the profile. */
static bool take_slow_step(struct run *run, record_step *step, struct patience *patience,
                           struct error *error)
{
    struct conversion conversion = {&run->files, run->request, step, .error = error};
    for (conversion_start(&conversion); !conversion_wait(&conversion, IDLE_POLL);) {
        take_signals(run, 0);
        if (run->child) {
            poll_child(run);
            patience->answered = run->ending_time;
        } else if (run->ending_time != patience->answered && patience->give_up_at == UINT64_MAX) {
            patience->give_up_at = run->ending_time + CONVERSION_GRACE;
        }
        if (clock_now() >= patience->give_up_at)
            conversion_abandon(&conversion, run->ending_signal);
        if (clock_now() >= patience->mention_at) {
            cli_note("sampling has ended, and the recording is being read; Ctrl-C skips that");
            patience->mention_at = UINT64_MAX;
        }
    }
    return conversion.succeeded;
}

/* Writes the profile from the recording, unless that was done before. */
static bool convert(struct run *run, bool summarise, struct error *error)
{
    struct record_files *files = &run->files;
    bool writes = run->request->format && !files->profile_is_done;
    files->profile_is_done = true;
    if (!writes && !summarise)
        return true;
    take_signals(run, 0);
    bool mentions = run->progress.enabled && !run->child;
    struct patience patience = {run->ending_time, UINT64_MAX,
                                mentions ? clock_now() + CONVERSION_GRACE : UINT64_MAX};
    bool done = take_slow_step(run, record_files_load, &patience, error);
    if (done && writes)
        done = record_files_reopen(files, run->request, error) &&
               take_slow_step(run, record_files_write, &patience, error) &&
               record_files_commit(files, run->request, error);
    if (done && summarise)
        done = take_slow_step(run, record_files_summarise, &patience, error);
    profile_free(files->loaded);
    files->loaded = NULL;
    return done;
}

/* A server may run for days after --duration. A stream waits, since the command may share it. */
static void write_profile_early(struct run *run)
{
    struct record_files *files = &run->files;
    struct error error;
    if (run->failed || files->recording.temporary || files->profile_is_stream)
        return;
    if (!convert(run, false, &error)) {
        fail(run, &error);
        files->profile_is_done = false; /* there may be room by the time the command ends */
    } else if (!run->request->quiet) {
        cli_note("sampling has ended and %s is written; the command runs on",
                 run->request->format ? files->profile.path : files->recording.path);
    }
}

static void sample_to_the_end(struct run *run)
{
    const struct record_request *request = run->request;
    struct error error;
    struct recorder_output output = {run->files.recording.fd, run->files.recording.path,
                                     request->meta};
    run->sampling = recorder_start(run->recorder, &output, &error);
    if (!run->sampling)
        fail(run, &error);
    run->deadline = request->duration ? clock_now() + request->duration : 0;

    for (nanoseconds mention_at = 0;;) {
        if (request->command)
            poll_child(run);
        if (run->sampling && !poll_recorder(run)) {
            stop_sampling(run);
            if (run->child)
                write_profile_early(run);
        }
        if (!run->sampling && !run->child)
            return;
        mention_survivors(run, &mention_at);
        take_signals(run, time_to_next_poll(run));
    }
}

/* A Ruby that is starting is waited for, and there is nothing to lose yet. */
static bool attach(struct run *run, struct error *error)
{
    const struct record_request *request = run->request;
    signals_let_end(&run->signals, true);
    bool attached = recorder_attach(run->recorder, request->pid, error);
    signals_let_end(&run->signals, false);
    return attached && (!request->options.memory || watchpoint_check_access(request->pid, error));
}

/* Opening a FIFO waits for a reader. */
static bool open_files(struct run *run, struct error *error)
{
    signals_let_end(&run->signals, true);
    bool opened = record_files_open(&run->files, run->request, error);
    signals_let_end(&run->signals, false);
    return opened;
}

static int record(struct run *run)
{
    const struct record_request *request = run->request;
    int failure = request->command ? EXIT_WRAPPER_FAILED : EXIT_FAILURE;
    int status = failure;
    struct error error;
    if ((!request->command && !attach(run, &error)) || !open_files(run, &error) ||
        (request->command && !launch(run, &status, &error))) {
        cli_fail(&error);
        return status;
    }
    sample_to_the_end(run);

    struct recorder_status seen = recorder_status(run->recorder);
    if (seen.attached && !run->files.recording.temporary && !convert(run, !request->quiet, &error))
        fail(run, &error);
    if (!seen.attached && !seen.refused && !run->failed)
        cli_warn("no Ruby process ran for long enough to be sampled, so no profile was written");
    if (run->failed || (!seen.attached && seen.refused))
        return failure;
    take_signals(run, 0);
    if (request->is_one_of_many && run->ending_signal && run->child_status == EXIT_SUCCESS)
        return 128 + run->ending_signal;
    return request->command ? run->child_status : EXIT_SUCCESS;
}

/* Or a file of ours would take the number, and the messages. The command still finds it closed. */
static void fill_closed_streams(void)
{
    SCOPED_FD int spare = -1;
    do
        spare = open("/dev/null", O_RDWR | O_CLOEXEC);
    while (spare >= 0 && spare <= STDERR_FILENO);
}

int record_run(const struct record_request *request, char **recording)
{
    fill_closed_streams();
    struct run run = {
        .request = request,
        .recorder = recorder_new(&request->options),
        .progress = {.enabled = !request->quiet && cli_is_terminal(STDERR_FILENO),
                     .shares_terminal = request->command != NULL},
    };
    signals_hold(&run.signals);
    struct error error;
    int status = recorder_choose_capture(run.recorder, &error) ? record(&run) : cli_fail(&error);
    bool kept = run.files.recording.path && !run.files.recording.temporary;
    *recording = kept ? xstrdup(run.files.recording.path) : NULL;
    witness_stop(&run.witness);
    recorder_free(run.recorder);
    record_files_close(&run.files);
    signals_release(&run.signals);
    return status;
}
