/*
 * When a thread may be stopped for a sample, and how long to wait for it. The policy makes no
 * system call of its own, so that tests can drive it.
 */
#pragma once

#include "rbsample/base/memory.h"
#include "rbsample/base/table.h"
#include "rbsample/target/ptrace/tracer.h"
#include "rbsample/target/tasks.h"

/* What the user must be told. */
enum stop_notice {
    NOTICE_REFUSED,       /* stops are refused, and will be tried only now and then */
    NOTICE_ALLOWED_AGAIN, /* after that */
    NOTICE_CALL_CUT,      /* only the first time */
};

/* The policy's view of the world. An implementation embeds this. */
struct stop_driver {
    enum pause_result (*pause)(struct stop_driver *driver, struct task *task, bool patient,
                               struct ptrace_stop *stop);
    /* How many times the task has been given a CPU. */
    uint64_t (*turns)(struct stop_driver *driver, struct task *task);
    void (*announce)(struct stop_driver *driver, enum stop_notice notice);
    nanoseconds (*now)(void);
};

/* Why one Ruby thread is being left alone. Most threads never have one. */
struct stop_exemption {
    remote_addr thread;
    nanoseconds back_off; /* after a call that was cut short; zero before any */
    nanoseconds back_off_until;
    pid_t starved_tid; /* its task, if that was too short of CPU to stop; otherwise zero */
    uint64_t starved_until_turn;
};

/* One target's. Set the first three, and zero the rest. */
struct stop_policy {
    struct stop_driver *driver;
    /* The time by which waits for slow stops will have been paid off. Targets share it. */
    nanoseconds *wait_debt;
    nanoseconds refusal_patience;

    TABLE(struct stop_exemption) exemptions;
    uint32_t refusals; /* in a row */
    nanoseconds refused_since;
    nanoseconds retry_at; /* zero unless the refusals have been announced */
    bool has_cut_a_call;
};

/* Stops the thread if it should and can. `state` is what its task was just seen doing. */
bool stop_policy_pause(struct stop_policy *policy, remote_addr thread, struct task *task,
                       enum task_state state, struct ptrace_stop *stop);
/* Learns from a stop, once the thread runs again. */
void stop_policy_note_stop(struct stop_policy *policy, remote_addr thread,
                           const struct ptrace_stop *stop);
void stop_policy_forget(struct stop_policy *policy, remote_addr thread);
void stop_policy_free(struct stop_policy *policy);
