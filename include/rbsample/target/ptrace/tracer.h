/*
 * Stopping one thread for a few microseconds. A thread is seized for each stop and detached after
 * it, so that between stops nothing that happens to us can affect it. Only a thread with
 * watchpoints is kept seized. A tracer belongs to the thread that made it, and when that thread
 * ends the kernel lets go of whatever it still holds, without waking it.
 */
#pragma once

#include "rbsample/arch/registers.h"
#include "rbsample/base/clock.h"
#include "rbsample/target/ptrace/watchdog.h"

#include <signal.h>
#include <stdbool.h>
#include <sys/types.h>

struct ptrace_stop {
    pid_t tid;
    int signal;    /* one that was on its way to the thread, and is passed on */
    int trap;      /* the descriptor of the watchpoint that stopped it, or -1 */
    bool cut_call; /* the stop may have made a system call return a short count */
    bool leaving;  /* for a job-control stop or a new program, so that it cannot be kept */
    nanoseconds since;
    struct registers registers;
};

enum pause_result {
    PAUSE_DONE,
    PAUSE_MISSED,  /* it exited, or has not stopped yet and will be let go when it does */
    PAUSE_REFUSED, /* ptrace is not allowed, or it has another tracer */
};

/*
 * `child`, if not zero, is a child of ours whose exit status must not be lost. `watchdog` may be
 * NULL. The thread must have the signals of job control blocked, since Ctrl-Z in the middle of a
 * stop would leave the target stopped with us.
 */
struct tracer *tracer_new(pid_t child, struct watchdog *watchdog);
void tracer_free(struct tracer *tracer);
/* Lets these blocked signals in whenever it sleeps with no thread seized. It keeps the pointer. */
void tracer_allow_when_idle(struct tracer *tracer, const sigset_t *signals);

/*
 * Only for a thread that was just seen running: stopping a blocked one can fail its call. Unless
 * `patient`, it waits only as long as a thread that is on a CPU needs in order to stop.
 */
enum pause_result tracer_pause(struct tracer *tracer, pid_t tid, bool patient,
                               struct ptrace_stop *stop);
/* Returns how long the thread was held. */
nanoseconds tracer_resume(struct tracer *tracer, const struct ptrace_stop *stop);
/* After PAUSE_REFUSED: the process that was tracing the thread, or zero if none was. */
pid_t tracer_rival(const struct tracer *tracer);

/*
 * Keeps a thread seized, so that its watchpoints stop it, until it ends, calls exec or is stopped
 * by job control. Every signal that it gets then waits for us: see tracer_wait_until.
 */
enum pause_result tracer_keep(struct tracer *tracer, pid_t tid);
bool tracer_keeps(const struct tracer *tracer, pid_t tid);
/* Whether any thread is seized, and so may come to wait for us. */
bool tracer_has_tracees(const struct tracer *tracer);
/* Grows each time that a thread stops being kept. */
uint64_t tracer_losses(const struct tracer *tracer);

/* Sleeps until a monotonic time. Meanwhile it lets go of late threads and passes on signals. */
void tracer_sleep_until(struct tracer *tracer, nanoseconds time);
/* The same, but gives true as soon as a watchpoint has stopped a thread, which the caller resumes.
 */
bool tracer_wait_until(struct tracer *tracer, nanoseconds time, struct ptrace_stop *trap);
/* Says that a watchpoint is likely to stop a thread within microseconds. */
void tracer_expect_trap(struct tracer *tracer);
/*
 * For each step of work that grows with the target, while the caller holds no thread. Now and then
 * it answers the threads that have stopped meanwhile, whose traps then go unsampled.
 */
void tracer_serve(struct tracer *tracer);

/* If the child ended while it was seized, its status as a shell gives it; otherwise -1. */
int tracer_child_status(const struct tracer *tracer);
