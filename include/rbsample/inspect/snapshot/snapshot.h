/* Every thread and suspended fiber of a tree of processes, of a core or of a recording, once. */
#pragma once

#include "rbsample/profile/profile.h"
#include "rbsample/record/options.h"
#include "rbsample/target/waits.h"

#include <sys/types.h>

struct snapshot_local {
    const char *name;
    const char *value;
};

struct snapshot_frame {
    const char *label;
    const char *path; /* NULL unless it is Ruby code */
    line_number line; /* zero when unknown */
    enum func_kind kind;
    const char *self;   /* NULL unless its values were read */
    size_t first_local; /* in its thread's `locals` */
    size_t local_count;
};

typedef VEC(uint32_t) snapshot_ids;

/* A thread, or a suspended fiber. */
struct snapshot_thread {
    uint32_t id;       /* from 1, within its process; the fibers come after the threads */
    uint32_t fiber_of; /* the thread of a fiber; zero for a thread */
    pid_t tid;         /* zero for a fiber, and for a parked M:N thread */
    const char *name;
    const char *label;
    const char *query;
    bool main;
    bool was_read;  /* if not, its state is a guess and it has no frames */
    bool is_idle;   /* it waits for work, and nothing waits for it */
    bool is_parked; /* a fiber that no scheduler will resume, such as an Enumerator's */
    bool has_crashed;
    enum thread_state state;
    uint32_t waits_for;       /* the thread that holds its lock, or that it joins */
    uint32_t waits_for_fiber; /* the suspended fiber that holds its lock, or that it awaits */
    wait_list waits;
    snapshot_ids pool_holders; /* of the connections in the pool that it waits for */
    bool has_blocked_time;
    bool may_be_longer; /* a recording did not see the wait begin */
    nanoseconds blocked_time;
    VEC(struct snapshot_frame) frames; /* innermost first */
    VEC(struct snapshot_local) locals;
};

typedef VEC(struct snapshot_thread) snapshot_thread_list;

struct snapshot_process {
    pid_t pid;
    const char *title;
    const char *ruby_version;
    nanoseconds time;             /* the Unix time of a moment in a recording; otherwise zero */
    int signal;                   /* that it died of, or zero */
    bool is_stopped;              /* by job control */
    snapshot_thread_list threads; /* these two by id */
    snapshot_thread_list fibers;
    VEC(snapshot_ids) deadlocks;       /* in each, a thread waits for the next */
    VEC(snapshot_ids) fiber_deadlocks; /* the same, where at least one is a fiber */
};

/* Owns all of its text. A name or label that is not there is NULL. */
struct snapshot {
    VEC(struct snapshot_process) processes;
    VEC(struct error) warnings;
    struct strings strings;
};

/* A process and those under it, or else a core file. */
struct snapshot_request {
    pid_t pid;
    const char *core;
    const char *root; /* of the core's files, or NULL */
    bool wants_locals;
    bool shows_crash_natively; /* whatever the options say of native frames */
};

/* These fill in a zeroed snapshot. Free it whatever the outcome; it may have warnings too. */
bool snapshot_take(struct snapshot *snapshot, const struct snapshot_request *request,
                   const struct record_options *options, struct error *error);
/*
 * Of the profile at a Unix time. A process that had just died of a signal is as it last was. At the
 * profile's end, so is every one that crashed.
 */
bool snapshot_recall(struct snapshot *snapshot, const struct profile *profile, nanoseconds time,
                     struct error *error);
void snapshot_free(struct snapshot *snapshot);

/* A thread or a fiber. NULL if the process has no such one. */
struct snapshot_thread *snapshot_thread_by_id(const struct snapshot_process *process, uint32_t id);
