/* One target's Ruby threads, followed from tick to tick. */
#pragma once

#include "rbsample/base/table.h"
#include "rbsample/record/sources/source.h"

/* For a thread that has ended, so that its task is not waited for. */
enum {
    NO_TASK = -1
};

/* A thread as the kernel's stream of samples has shown it. */
struct streamed {
    /* Of a wait whose peer is right only if it was still going on when that was looked up. */
    struct peer_doubt {
        size_t event;      /* one more than its index, unless the batch has been handed on */
        nanoseconds taken; /* its sample's */
        nanoseconds looked_up;
    } doubt;
    bool is_known;              /* if not, it may have been waiting since before the stream began */
    nanoseconds until;          /* the end of the time that its events cover */
    struct kernel_sample *wait; /* the one that it has entered, until that is told of */
    bool has_changed;
    remote_addr ractor;
    bool is_queued;
    bool holds_gvl; /* in its wait */
    uint32_t waiters;
    enum thread_state told_state;
    uint32_t told_waiters;
};

struct capture_thread {
    struct ruby_thread ruby;
    uint32_t serial;
    bool announced;   /* in this recording */
    bool is_owed_end; /* it has been announced, in this recording or an earlier one */
    bool listed;      /* by the VM, when its threads last changed */
    nanoseconds found_at;
    char *name;
    nanoseconds name_read_at;
    nanoseconds name_due_at;
    struct task *task;       /* NULL while it has none that we know of */
    remote_addr task_native; /* the `native` that `task` was found through */
    bool shares_task;
    struct ruby_stack_hint hint;
    struct label_memory *labels;
    struct label_memory *allocation_labels; /* apart, since the two are not named in order */
    struct streamed streamed;

    /* From this tick's reading of the GVL. */
    bool holds_gvl;
    bool queued;
    bool may_collect;
    uint32_t waiters;
    size_t sample_event; /* one more than the index of this tick's sample, or zero */

    /* From its last sample. */
    bool lasts;       /* it was blocked, so the sample holds until it runs */
    bool wants_retry; /* its label could not be read */
    bool was_queued;
    bool was_on_cpu;
    bool was_overtaken; /* by a GC, before its frames had been named */
    uint64_t gc_run;    /* that it was running, or zero */
};

struct capture_row {
    remote_addr address;
    struct capture_thread *thread;
};

/* A thread that Ruby did not start. */
struct foreign_thread {
    pid_t inner_tid;
    uint32_t serial; /* zero until it has been announced */
    struct task *task;
    uint64_t waits;     /* its count of them, at the last tick that it ran in */
    uint32_t uncounted; /* samples in the window, before it is announced */
    nanoseconds window_end;
};

/* The process's CPU clock, against what has been charged to samples. */
struct cpu_account {
    nanoseconds began; /* these two are by clock_now */
    nanoseconds audited_at;
    nanoseconds clock;
    nanoseconds charged;    /* with what the clock stood at when we began */
    nanoseconds usual_tick; /* a moving average of the time that one stands for */
    int64_t balance;
    int64_t error; /* the part of that which the timer's samples are to make up */
    bool is_clock_aside;
};

/* The requests on a VM stack where fibers wait. Each keeps its number as it runs and waits. */
struct fiber_labels {
    remote_addr stack;
    struct label_memory *labels;
};

/* The tick thread's state for one target. */
struct capture {
    struct tick_context *context;
    struct target *target;
    struct tasks *tasks;
    struct kernel_process *kernel; /* may be NULL */
    struct stack_source *no_stop_source;
    struct stack_source *running_source; /* may be NULL */
    struct peers *peers;                 /* these two are NULL when no waits are recorded */
    struct fiber_watch *fibers;
    TABLE(struct fiber_labels) fiber_labels;
    struct ruby_world world;
    TABLE(struct capture_row) threads;
    size_t listed_count; /* of those, how many the VM listed when it was last asked */
    TABLE(struct foreign_thread) foreign;
    nanoseconds foreign_searched_at;
    struct cpu_account cpu;
    bool is_kept_traced; /* for its allocations, so its stops must be answered at once */
    uint64_t ended_threads;
    nanoseconds last_end_at;
    uint32_t last_serial;
    pid_t newest_tid; /* the highest that a Ruby thread has had, since the ids last wrapped round */
    size_t parked_turn;
};

/* The event is valid until the next is added. `thread` may be NULL. */
static inline struct event *capture_add_event(struct capture *capture,
                                              const struct capture_thread *thread,
                                              enum event_kind kind)
{
    struct event *event = tick_add_event(capture->context, capture->target, kind);
    event->thread = thread ? thread->serial : 0;
    return event;
}

/* For each step of a loop over the threads. */
void capture_serve_sources(struct capture *capture);

struct capture_thread *capture_find_thread(struct capture *capture, remote_addr address);
/* Finds it, or makes a row for it. */
struct capture_thread *capture_add_thread(struct capture *capture, remote_addr address);
/* The first of these makes rows for the threads that the VM lists. The second ends the others. */
void capture_add_listed_threads(struct capture *capture);
void capture_drop_unlisted_threads(struct capture *capture);
/* Reads the thread's struct, and follows a change of its identity, name or task. */
bool capture_refresh_thread(struct capture *capture, struct capture_thread *thread);
/* The same, given the struct. `inner_tid` is the task that it was seen on, zero, or NO_TASK. */
bool capture_note_thread(struct capture *capture, struct capture_thread *thread,
                         const struct ruby_thread *seen, pid_t inner_tid);
/* The same, for the thread that the kernel has sampled. */
bool capture_note_copied_thread(struct capture *capture, struct capture_thread *thread,
                                struct kernel_sample *sample);
void capture_end_thread(struct capture *capture, struct capture_thread *thread);
void capture_free_threads(struct capture *capture);

/* Starts using the kernel's task behind a Ruby thread. NULL if it has none. */
struct task *capture_acquire_task(struct tasks *tasks, const struct ruby_native_thread *native);
