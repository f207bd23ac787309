/*
 * One thread's hardware breakpoints, through perf_event_open. Each sends the thread SIGURG, which a
 * tracer that keeps the thread turns into a stop. They go with their descriptors, and SIGURG is
 * ignored by default, so our death leaves nothing behind that could hurt the target.
 */
#pragma once

#include "rbsample/arch/arch.h"
#include "rbsample/base/memory.h"

#include <sys/types.h>

enum watchpoint_kind {
    WATCH_WRITE, /* of an aligned word; the thread stops after the instruction */
    WATCH_EXECUTE,
};

struct watchpoint_aim {
    enum watchpoint_kind kind;
    remote_addr address; /* zero switches the watchpoint off */
};

struct watchpoint {
    int fd; /* also what a stop's `trap` holds */
    struct watchpoint_aim aim;
    uint64_t period;
};

/* How many watchpoints one thread can have. It is at most WATCHPOINT_LIMIT. */
size_t watchpoint_count(void);
/* Fails if that is none, and says that `user`, a feature, needs them. */
bool watchpoint_check_processor(const char *user, struct error *error);

/* Has any perf event stop the thread as a watchpoint does. Sets errno on failure. */
bool watchpoint_route_signal(int fd, pid_t tid);

/* It starts switched off, with a period of one. Sets errno on failure. */
bool watchpoint_open(struct watchpoint *watchpoint, pid_t tid);
void watchpoint_close(struct watchpoint *watchpoint);

/* Costs nothing if the aim is the same as before. */
bool watchpoint_set_aim(struct watchpoint *watchpoint, struct watchpoint_aim aim);
/* Signals only every so many hits, counting from now. The thread must not be running. */
bool watchpoint_set_period(struct watchpoint *watchpoint, uint64_t period);

/*
 * Opens a watchpoint on this thread, to learn whether the kernel allows them. Keep it open: the
 * first one on a machine takes tens of milliseconds to make.
 */
bool watchpoint_probe(struct watchpoint *watchpoint, struct error *error);
/* Whether a watchpoint of ours could signal this process. */
bool watchpoint_check_access(pid_t pid, struct error *error);
/* Explains an errno from watchpoint_open. Returns false. */
bool watchpoint_explain(int cause, struct error *error);
