/*
 * Seize, interrupt, wait, detach.
 *
 * PTRACE_ATTACH and SIGSTOP are never used, since they leave the target stopped if we are killed.
 * Stops are observed with WNOWAIT: a signal whose stop has been waited for is lost if we die.
 */
#include "rbsample/target/ptrace/tracer.h"
#include "../live/thread_status.h"
#include "alarm.h"
#include "rbsample/base/alloc.h"
#include "rbsample/base/table.h"
#include "rbsample/target/live/procfs.h"
#include "registers.h"

#include <errno.h>
#include <pthread.h>
#include <sys/ptrace.h>
#include <sys/wait.h>
#include <unistd.h>

/* A thread must be given a CPU in order to stop. Longer than this, and the sample goes without. */
static const nanoseconds PATIENT_STOP = ALARM_PERIOD / 2;
static const nanoseconds PROMPT_STOP = 100 * MICROSECOND;
/* Waking us would take about as long as the rest of a stop, so for this long we do not sleep. */
static const nanoseconds SPIN = 40 * MICROSECOND;
static const nanoseconds LATE_POLL = 500 * MICROSECOND;
/* During long work, a thread that has stopped by itself is left waiting for about this long. */
static const nanoseconds LONGEST_NEGLECT = 25 * MILLISECOND;

enum {
    STOPS_AFTER_VAIN_SPIN = 16
};
/* __WNOTHREAD leaves the children of our other threads to them. */
enum {
    ANY_TRACEE = WSTOPPED | WEXITED | __WALL | __WNOTHREAD
};

/* A thread that is seized. */
struct tracee {
    pid_t tid;
    bool is_kept;
    bool is_awaited; /* it has been interrupted or killed, and has yet to report that */
};

struct tracer {
    TABLE(struct tracee) tracees;
    size_t kept_count;
    uint64_t losses;
    pid_t paused; /* the last thread that the caller was given, until it is resumed */
    pid_t rival;
    uint32_t spinless_pauses; /* yet to come, since a spin was in vain */
    uint32_t spinless_traps;
    bool expects_trap;
    bool doubts_waitid;
    VEC(struct ptrace_stop) traps; /* that came while we were waiting for something else */
    nanoseconds served_at;
    pid_t child;
    int child_status;
    struct alarm alarm;
    struct watchdog *watchdog;
    const sigset_t *idle_signals;
};

struct tracer *tracer_new(pid_t child, struct watchdog *watchdog)
{
    struct tracer *tracer = xcalloc(1, sizeof *tracer);
    tracer->child = child;
    tracer->child_status = -1;
    tracer->watchdog = watchdog;
    tracer->doubts_waitid = !procfs_shows_calls();
    alarm_start(&tracer->alarm);
    watchdog_watch_this_thread(watchdog);
    return tracer;
}

static struct tracee *remember(struct tracer *tracer, pid_t tid)
{
    watchdog_set_seized(tracer->watchdog, tid, true);
    return table_put(&tracer->tracees, &tid, NULL);
}

static void stop_keeping(struct tracer *tracer, struct tracee *tracee)
{
    tracer->kept_count -= tracee->is_kept;
    tracer->losses += tracee->is_kept;
    tracee->is_kept = false;
}

static void forget(struct tracer *tracer, pid_t tid)
{
    struct tracee *tracee = table_find(&tracer->tracees, &tid);
    if (tracee)
        stop_keeping(tracer, tracee);
    table_remove(&tracer->tracees, &tid);
    watchdog_set_seized(tracer->watchdog, tid, false);
}

static void forget_all(struct tracer *tracer)
{
    while (tracer->tracees.count)
        forget(tracer, vec_last(&tracer->tracees)->tid);
}

void tracer_free(struct tracer *tracer)
{
    alarm_stop(&tracer->alarm);
    forget_all(tracer);
    table_free(&tracer->tracees);
    vec_free(&tracer->traps);
    free(tracer);
}

static bool is_stop(const siginfo_t *info)
{
    return info->si_code == CLD_TRAPPED || info->si_code == CLD_STOPPED;
}

/* Until its tracer reaps it, a dead thread holds up exec and its real parent's wait. */
static void reap(struct tracer *tracer, pid_t tid)
{
    siginfo_t reaped = {0};
    waitid(P_PID, (id_t)tid, &reaped, WEXITED | WNOHANG | __WALL | __WNOTHREAD);
    if (reaped.si_pid && reaped.si_pid == tracer->child)
        tracer->child_status = proc_shell_status(&reaped);
    forget(tracer, tid);
}

/* Only a descriptor that was given F_SETSIG sends SIGURG with these codes. */
static int trap_of(pid_t tid)
{
    siginfo_t sent;
    bool is_ours = ptrace(PTRACE_GETSIGINFO, tid, NULL, &sent) == 0 &&
                   (sent.si_code == POLL_IN || sent.si_code == POLL_HUP);
    return is_ours ? sent.si_fd : -1;
}

/* A stop that has been waited for no longer answers every later wait. */
static void consume_stop(pid_t tid)
{
    siginfo_t info;
    waitid(P_PID, (id_t)tid, &info, WSTOPPED | WNOHANG | __WALL | __WNOTHREAD);
}

/* A thread that calls exec takes its leader's id, and ptrace denies that until the stop is taken.
 */
static void follow_exec(struct tracer *tracer, pid_t leader)
{
    unsigned long former;
    consume_stop(leader);
    if (ptrace(PTRACE_GETEVENTMSG, leader, NULL, &former) == 0 && (pid_t)former != leader)
        forget(tracer, (pid_t)former);
}

static bool begin_stop(struct tracer *tracer, const siginfo_t *info, struct ptrace_stop *stop)
{
    /* Our interrupt, job control and exec report an event in the high byte. A signal does not. */
    int event = info->si_status >> 8;
    int signal = info->si_status & 0xff;
    *stop = (struct ptrace_stop){
        .tid = info->si_pid,
        .trap = !event && signal == SIGURG ? trap_of(info->si_pid) : -1,
        .leaving = event == PTRACE_EVENT_EXEC || (event && signal != SIGTRAP),
        .since = clock_now(),
    };
    stop->signal = event || stop->trap >= 0 ? 0 : signal;
    if (event == PTRACE_EVENT_EXEC)
        follow_exec(tracer, stop->tid);
    remember(tracer, stop->tid)->is_awaited = false;
    return ptrace_stop_read_registers(stop);
}

static void release(struct tracer *tracer, const struct ptrace_stop *stop)
{
    struct tracee *tracee = remember(tracer, stop->tid);
    if (stop->leaving)
        stop_keeping(tracer, tracee);
    /* This fails only if the thread was killed meanwhile, and then it must be reaped. */
    if (ptrace(tracee->is_kept ? PTRACE_CONT : PTRACE_DETACH, stop->tid, NULL,
               (long)stop->signal) != 0)
        tracee->is_awaited = true;
    else if (!tracee->is_kept)
        forget(tracer, stop->tid);
}

static void put_aside(struct tracer *tracer, const struct ptrace_stop *trap)
{
    consume_stop(trap->tid);
    vec_push(&tracer->traps, *trap);
}

/* Lets go of a thread that nobody is waiting to read, unless it is a `trap`: then gives true. */
static bool dismiss(struct tracer *tracer, const siginfo_t *info, struct ptrace_stop *trap)
{
    if (!is_stop(info)) {
        reap(tracer, info->si_pid);
        return false;
    }
    if (begin_stop(tracer, info, trap) && trap->trap >= 0)
        return true;
    release(tracer, trap);
    return false;
}

/* gVisor's waitid loses a stop's signal and event. They are also in the stop's own siginfo. */
static void mend_report(siginfo_t *info)
{
    siginfo_t stop;
    if (ptrace(PTRACE_GETSIGINFO, info->si_pid, NULL, &stop) == 0) {
        bool is_event = stop.si_code > 0xff && (stop.si_code & 0xff) == stop.si_signo;
        info->si_code = CLD_TRAPPED;
        info->si_status = is_event ? stop.si_code : stop.si_signo;
    } else if (proc_is_misreported_stop(info)) {
        *info = (siginfo_t){0}; /* it has been killed since, and will report that */
    }
}

/* Gives false, with no pid, when there is no tracee left to wait for. */
static bool peek(struct tracer *tracer, bool blocking, siginfo_t *info)
{
    *info = (siginfo_t){0};
    watchdog_heartbeat(tracer->watchdog);
    int flags = ANY_TRACEE | WNOWAIT | (blocking && tracer->alarm.exists ? 0 : WNOHANG);
    if (waitid(P_ALL, 0, info, flags) != 0 && errno != EINTR) {
        forget_all(tracer);
        return false;
    }
    if (tracer->doubts_waitid && info->si_pid)
        mend_report(info);
    return true;
}

/* Answers every thread that is waiting for us. Traps go unsampled. */
static void release_waiting(struct tracer *tracer)
{
    siginfo_t info;
    struct ptrace_stop trap;
    while (tracer->traps.count)
        release(tracer, &tracer->traps.items[--tracer->traps.count]);
    for (size_t left = tracer->tracees.count; left > 0 && peek(tracer, false, &info) && info.si_pid;
         left--) {
        if (dismiss(tracer, &info, &trap))
            release(tracer, &trap);
    }
    tracer->served_at = clock_now();
}

void tracer_serve(struct tracer *tracer)
{
    if (tracer->tracees.count && clock_now() - tracer->served_at > LONGEST_NEGLECT)
        release_waiting(tracer);
}

static bool read_if_alive(pid_t tid, struct thread_status *status)
{
    return thread_status_read(tid, status) && status->state != 'Z' && status->state != 'X';
}

/* EPERM also comes for a thread that is exiting, and for one of ours that exec has renumbered. */
static enum pause_result classify_refusal(struct tracer *tracer, pid_t tid)
{
    struct thread_status status;
    if (!read_if_alive(tid, &status) || status.tracer == gettid())
        return PAUSE_MISSED;
    tracer->rival = status.tracer && thread_status_read(status.tracer, &status) ? status.pid : 0;
    return PAUSE_REFUSED;
}

/* The alarm may have cut the call short, or have rung just after it succeeded. */
static enum pause_result settle_seize(struct tracer *tracer, pid_t tid)
{
    struct thread_status status;
    bool is_alive = read_if_alive(tid, &status);
    bool is_seized = is_alive && status.tracer == gettid();
    /* One that is gone may be ours all the same: dead, or stopped in an exec under a new id. */
    if (is_seized || !is_alive)
        remember(tracer, tid);
    if (is_seized)
        return PAUSE_DONE;
    /* PTRACE_SEIZE waits for an exec to end, which may wait for us to reap those it killed. */
    release_waiting(tracer);
    return PAUSE_MISSED;
}

static enum pause_result seize(struct tracer *tracer, pid_t tid)
{
    int failure = alarm_bounded_seize(tid, PTRACE_O_TRACEEXEC);
    if (failure == EINTR)
        return settle_seize(tracer, tid);
    if (failure)
        return failure == ESRCH ? PAUSE_MISSED : classify_refusal(tracer, tid);
    remember(tracer, tid);
    return PAUSE_DONE;
}

/* It is in vain when the thread needs our CPU, or is waiting for another. */
static bool spin(struct tracer *tracer, uint32_t *spinless, siginfo_t *info)
{
    if (*spinless > 0) {
        --*spinless;
        return false;
    }
    for (nanoseconds end = clock_now() + SPIN; peek(tracer, false, info) && clock_now() < end;) {
        if (info->si_pid)
            return true;
    }
    *spinless = STOPS_AFTER_VAIN_SPIN;
    return false;
}

static const struct ptrace_stop *find_put_aside(const struct tracer *tracer, pid_t tid)
{
    vec_each (trap, &tracer->traps) {
        if (trap->tid == tid)
            return trap;
    }
    return NULL;
}

static bool is_awaited(const struct tracer *tracer, pid_t tid)
{
    const struct tracee *tracee = table_find(&tracer->tracees, &tid);
    return tracee && tracee->is_awaited;
}

/* Any tracee may answer first: a late one, or this one under a new id after an exec. */
static bool await_stop(struct tracer *tracer, pid_t tid, bool patient, struct ptrace_stop *stop)
{
    nanoseconds deadline = clock_now() + (patient ? PATIENT_STOP : PROMPT_STOP);
    for (siginfo_t info;
         spin(tracer, &tracer->spinless_pauses, &info) || peek(tracer, patient, &info);) {
        bool answered = info.si_pid == tid && is_stop(&info) && begin_stop(tracer, &info, stop);
        if (answered ? stop->trap >= 0 : info.si_pid && dismiss(tracer, &info, stop))
            put_aside(tracer, stop);
        if (info.si_pid == tid || !is_awaited(tracer, tid) || clock_now() > deadline)
            return answered;
        /* The thread may need this very CPU in order to stop. */
        if (!info.si_pid && !(patient && tracer->alarm.exists))
            clock_sleep_until(clock_now() + PROMPT_STOP / 4);
    }
    return false;
}

enum pause_result tracer_pause(struct tracer *tracer, pid_t tid, bool patient,
                               struct ptrace_stop *stop)
{
    const struct ptrace_stop *trap = find_put_aside(tracer, tid);
    if (trap) {
        *stop = *trap;
        return PAUSE_DONE;
    }
    if (is_awaited(tracer, tid))
        return PAUSE_MISSED;
    /* The caller may hold several threads at once, and the last must not be taken for a late one.
     */
    if (tracer->paused)
        consume_stop(tracer->paused);
    enum pause_result seized = tracer_keeps(tracer, tid) ? PAUSE_DONE : seize(tracer, tid);
    if (seized != PAUSE_DONE)
        return seized;
    remember(tracer, tid)->is_awaited = true;
    ptrace(PTRACE_INTERRUPT, tid, NULL, NULL);
    if (!await_stop(tracer, tid, patient, stop))
        return PAUSE_MISSED;
    tracer->paused = tid;
    return PAUSE_DONE;
}

nanoseconds tracer_resume(struct tracer *tracer, const struct ptrace_stop *stop)
{
    if (tracer->paused == stop->tid)
        tracer->paused = 0;
    /* A pause that met a trap leaves the thread where it is, for whoever handles the trap. */
    if (find_put_aside(tracer, stop->tid))
        return 0;
    release(tracer, stop);
    return clock_now() - stop->since;
}

pid_t tracer_rival(const struct tracer *tracer)
{
    return tracer->rival;
}

enum pause_result tracer_keep(struct tracer *tracer, pid_t tid)
{
    const struct tracee *tracee = table_find(&tracer->tracees, &tid);
    if (tracee)
        return tracee->is_kept ? PAUSE_DONE : PAUSE_MISSED;
    enum pause_result seized = seize(tracer, tid);
    if (seized == PAUSE_DONE) {
        remember(tracer, tid)->is_kept = true;
        tracer->kept_count++;
    }
    return seized;
}

bool tracer_keeps(const struct tracer *tracer, pid_t tid)
{
    const struct tracee *tracee = table_find(&tracer->tracees, &tid);
    return tracee && tracee->is_kept;
}

bool tracer_has_tracees(const struct tracer *tracer)
{
    return tracer->tracees.count > 0;
}

uint64_t tracer_losses(const struct tracer *tracer)
{
    return tracer->losses;
}

/* A kept thread stands still until we answer it, so it is waited for rather than polled. */
static bool await_kept(struct tracer *tracer, nanoseconds time, struct ptrace_stop *trap)
{
    siginfo_t info;
    bool is_expected = tracer->expects_trap;
    tracer->expects_trap = false;
    if (is_expected && spin(tracer, &tracer->spinless_traps, &info))
        return dismiss(tracer, &info, trap);
    alarm_set(&tracer->alarm, time);
    return peek(tracer, clock_now() < time, &info) && info.si_pid && dismiss(tracer, &info, trap);
}

static void sleep_holding_nothing(const struct tracer *tracer, nanoseconds time)
{
    if (tracer->idle_signals)
        pthread_sigmask(SIG_UNBLOCK, tracer->idle_signals, NULL);
    clock_sleep_until(time);
    if (tracer->idle_signals)
        pthread_sigmask(SIG_BLOCK, tracer->idle_signals, NULL);
}

static void poll_late(struct tracer *tracer, nanoseconds time)
{
    release_waiting(tracer);
    nanoseconds next = tracer->served_at + LATE_POLL;
    if (tracer->tracees.count)
        clock_sleep_until(next < time ? next : time);
    else
        sleep_holding_nothing(tracer, time);
}

bool tracer_wait_until(struct tracer *tracer, nanoseconds time, struct ptrace_stop *trap)
{
    if (tracer->traps.count) {
        *trap = tracer->traps.items[--tracer->traps.count];
        return true;
    }
    bool is_trapped = false;
    do {
        if (tracer->kept_count)
            is_trapped = await_kept(tracer, time, trap);
        else
            poll_late(tracer, time);
        tracer->served_at = clock_now();
    } while (!is_trapped && tracer->served_at < time);
    if (!is_trapped)
        alarm_set(&tracer->alarm, 0);
    return is_trapped;
}

void tracer_expect_trap(struct tracer *tracer)
{
    tracer->expects_trap = true;
}

void tracer_sleep_until(struct tracer *tracer, nanoseconds time)
{
    for (struct ptrace_stop trap; tracer_wait_until(tracer, time, &trap);)
        release(tracer, &trap);
}

void tracer_allow_when_idle(struct tracer *tracer, const sigset_t *signals)
{
    tracer->idle_signals = signals;
}

int tracer_child_status(const struct tracer *tracer)
{
    return tracer->child_status;
}
