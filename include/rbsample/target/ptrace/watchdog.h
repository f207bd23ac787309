/*
 * The last defence of a target whose tracer has stalled. A seized thread that stops runs again only
 * when its tracer says so or dies, and no thread of ours can act while the whole of rbsample is
 * stopped. So a separate process looks on. If a thread is left waiting, it continues an rbsample
 * that has had SIGSTOP, and kills one that is stuck for any other reason.
 */
#pragma once

#include "rbsample/base/error.h"

#include <sys/types.h>

/* What shows that the tracer has not stalled. */
enum watchdog_progress {
    PROGRESS_BY_HEARTBEAT,
    PROGRESS_BY_RUNNING, /* also any work at all, for a command whose job is one long pause */
};

struct watchdog *watchdog_start(enum watchdog_progress progress, struct error *error);
/* The functions below take NULL for no watchdog. */
void watchdog_stop(struct watchdog *watchdog);
pid_t watchdog_pid(const struct watchdog *watchdog);
/* Whether it has had to undo a SIGSTOP. */
bool watchdog_has_continued(const struct watchdog *watchdog);

/* For the tracer's thread. Only the first makes a system call. */
void watchdog_watch_this_thread(struct watchdog *watchdog);
void watchdog_set_seized(struct watchdog *watchdog, pid_t tid, bool is_seized);
void watchdog_heartbeat(struct watchdog *watchdog);
