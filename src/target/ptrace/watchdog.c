/*
 * The watchdog's process, and the memory that the tracer shares with it. It counts its own checks
 * and reads no clock, so a pause of the whole machine or container is not taken for a stall.
 */
#include "rbsample/target/ptrace/watchdog.h"
#include "../live/thread_status.h"
#include "rbsample/base/alloc.h"
#include "rbsample/base/companion.h"

#include <errno.h>
#include <poll.h>
#include <sched.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum {
    CHECK_PERIOD_MS = 100,
    CHECKS_BEFORE_KILL = 6,
    DEATH_TIMEOUT_MS = 5000,
    /* The kernel's PID_MAX_LIMIT. Only the pages of the bitmap that are used take memory. */
    TID_LIMIT = 1 << 22,
    WORD_BITS = 64,
};
/* A runnable tracer that has had less CPU time than this is starved, and needs a CPU even to die.
 */
static const nanoseconds STARVED = 50 * MILLISECOND;

/* The tracer's thread writes all but `has_continued`. */
struct shared {
    _Atomic pid_t tracer;
    _Atomic uint64_t heartbeats;
    _Atomic uint32_t seized_count;
    atomic_bool has_continued;
    _Atomic uint64_t seized[TID_LIMIT / WORD_BITS];
};

struct watchdog {
    struct companion process;
    struct shared *shared;
    enum watchdog_progress progress;
    pid_t owner;
};

/* A time without heartbeats. */
struct stall {
    uint64_t heartbeats;
    pid_t waiter;           /* a thread of the target that waits for the tracer, or zero */
    uint32_t checks;        /* that have found it waiting */
    nanoseconds tracer_cpu; /* at the first of them */
};

/* A dead thread waits too: it holds up exec and its parent's wait until its tracer reaps it. */
static bool waits_for(pid_t tid, pid_t tracer)
{
    struct thread_status status;
    return thread_status_read(tid, &status) && status.tracer == tracer &&
           (status.state == 't' || status.state == 'Z');
}

static pid_t find_waiter(const struct shared *shared)
{
    for (size_t word = 0; word < ARRAY_COUNT(shared->seized); word++) {
        for (uint64_t bits = shared->seized[word]; bits; bits &= bits - 1) {
            pid_t tid = (pid_t)(word * WORD_BITS) + __builtin_ctzll(bits);
            if (waits_for(tid, shared->tracer))
                return tid;
        }
    }
    return 0;
}

/* Gives true once only the tracer's death will free the target. */
static bool check(const struct watchdog *watchdog, struct stall *stall)
{
    struct shared *shared = watchdog->shared;
    uint64_t heartbeats = shared->heartbeats;
    struct thread_status tracer;
    if (heartbeats != stall->heartbeats || !shared->seized_count ||
        !thread_status_read(shared->tracer, &tracer) ||
        (tracer.state == 'R' && watchdog->progress == PROGRESS_BY_RUNNING)) {
        *stall = (struct stall){.heartbeats = heartbeats};
        return false;
    }
    nanoseconds cpu = thread_cpu_time(watchdog->owner, shared->tracer);
    if (!stall->waiter || !waits_for(stall->waiter, shared->tracer))
        *stall = (struct stall){heartbeats, find_waiter(shared), .tracer_cpu = cpu};
    if (!stall->waiter)
        return false;
    if (tracer.state == 'T') {
        shared->has_continued = true;
        /* Sent to a thread that blocks it, so that a wrapper does not pass it on to its command. */
        tgkill(watchdog->owner, shared->tracer, SIGCONT);
    }
    bool is_starved = tracer.state == 'R' && cpu - stall->tracer_cpu < STARVED;
    return ++stall->checks >= CHECKS_BEFORE_KILL && !is_starved;
}

static bool owner_ends_within(const struct watchdog *watchdog, int milliseconds)
{
    return poll(&(struct pollfd){.fd = watchdog->process.socket, .events = POLLIN}, 1,
                milliseconds) > 0;
}

static _Noreturn void run(const struct watchdog *watchdog)
{
    sigset_t all;
    sigfillset(&all);
    sigprocmask(SIG_SETMASK, &all, NULL);
    /* A SIGSTOP to our process group must not reach it, nor a spinning tracer keep it off a CPU. */
    setsid();
    sched_setscheduler(0, SCHED_FIFO, &(struct sched_param){.sched_priority = 2});

    struct stall stall = {0};
    do {
        if (owner_ends_within(watchdog, CHECK_PERIOD_MS))
            _exit(0);
    } while (!check(watchdog, &stall));
    kill(watchdog->owner, SIGKILL);
    /* It goes on if it is the first process of a container, which cannot be killed from within. */
    if (owner_ends_within(watchdog, DEATH_TIMEOUT_MS))
        dprintf(STDERR_FILENO,
                "rbsample: sampling stalled while thread %d of the target was stopped, so rbsample "
                "was killed to let it go\n"
                "A recording keeps what was written before that, and `rbsample report` reads it. "
                "--nonblocking never stops a thread.\n",
                stall.waiter);
    _exit(0);
}

struct watchdog *watchdog_start(enum watchdog_progress progress, struct error *error)
{
    struct watchdog *watchdog = xcalloc(1, sizeof *watchdog);
    watchdog->progress = progress;
    watchdog->owner = getpid();
    watchdog->shared = mmap(NULL, sizeof *watchdog->shared, PROT_READ | PROT_WRITE,
                            MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (watchdog->shared != MAP_FAILED && companion_fork(&watchdog->process, "tracer-watchdog")) {
        if (!watchdog->process.pid)
            run(watchdog);
        return watchdog;
    }
    error_set(error, "cannot start the process that guards the target: %s", strerror(errno));
    error_remedy(error, "Raise the limit on processes, or use --nonblocking, which needs none.");
    watchdog_stop(watchdog);
    return NULL;
}

void watchdog_stop(struct watchdog *watchdog)
{
    if (!watchdog)
        return;
    companion_stop(&watchdog->process);
    if (watchdog->shared != MAP_FAILED)
        munmap(watchdog->shared, sizeof *watchdog->shared);
    free(watchdog);
}

pid_t watchdog_pid(const struct watchdog *watchdog)
{
    return watchdog ? watchdog->process.pid : 0;
}

bool watchdog_has_continued(const struct watchdog *watchdog)
{
    return watchdog && watchdog->shared->has_continued;
}

void watchdog_watch_this_thread(struct watchdog *watchdog)
{
    if (watchdog)
        watchdog->shared->tracer = gettid();
}

void watchdog_set_seized(struct watchdog *watchdog, pid_t tid, bool is_seized)
{
    if (!watchdog || tid <= 0 || tid >= TID_LIMIT)
        return;
    _Atomic uint64_t *word = &watchdog->shared->seized[tid / WORD_BITS];
    uint64_t bit = (uint64_t)1 << (tid % WORD_BITS);
    if (((*word & bit) != 0) == is_seized)
        return;
    *word ^= bit;
    if (is_seized)
        watchdog->shared->seized_count++;
    else
        watchdog->shared->seized_count--;
}

void watchdog_heartbeat(struct watchdog *watchdog)
{
    if (watchdog)
        watchdog->shared->heartbeats++;
}
