/*
 * Where raw stacks come from. Each target has two sources: one that copies a stack in place, which
 * is exact only for a thread that is not moving, and if possible one for running threads.
 */
#pragma once

#include "rbsample/record/context.h"
#include "rbsample/record/target.h"
#include "rbsample/target/kernel/process.h"
#include "rbsample/target/tasks.h"

/* The thread whose stack is wanted, as it was seen a moment ago. */
struct stack_request {
    const struct ruby_thread *thread; /* NULL for one that Ruby did not start */
    struct ruby_stack_hint *hint;
    struct task *task; /* NULL while it has none that we know of */
    bool shares_task;  /* it is an M:N thread, which moves from task to task */
    enum task_state task_state;
    struct registers blocked_at; /* what is known of the registers of a blocked task */
};

enum take_result {
    TAKE_DONE,
    TAKE_FAILED,
    TAKE_DECLINED, /* it has no stack of this thread now, and has left `raw` as it was */
};

/* An implementation embeds this, and finds itself with CONTAINER_OF. */
struct stack_source {
    /* After TAKE_DONE, the thread may be standing still until `release`, which must follow soon. */
    enum take_result (*take)(struct stack_source *source, const struct stack_request *request,
                             struct raw_stack *raw);
    /* It is NULL for a source that never holds a thread. The next two may be NULL too. */
    void (*release)(struct stack_source *source);
    /* The Ruby thread at this address has ended. */
    void (*forget)(struct stack_source *source, remote_addr thread);
    /* Called between threads, so that a long tick does not neglect what cannot wait. */
    void (*serve)(struct stack_source *source);
    void (*free)(struct stack_source *source);
};

/* What every source of one target is made from. They must all outlive it. */
struct source_setup {
    struct tick_context *context;
    struct target *target;
    struct tasks *tasks;
    struct kernel_process *kernel; /* NULL unless the kernel copies its stacks */
};

static inline void source_release(struct stack_source *source)
{
    if (source->release)
        source->release(source);
}

/* Tells the context's eBPF program of a target. */
struct kernel_process *source_open_kernel(struct tick_context *context, struct target *target,
                                          struct error *error);
/* Fills all of `raw` but its span. It then refers to the sample. */
bool source_import(const struct tick_context *context, const struct target *target,
                   struct kernel_sample *sample, struct raw_stack *raw);

/* It stops nothing, so of a running thread it gets only the frames that two reads agree on. */
struct stack_source *no_stop_source_new(const struct source_setup *setup);
/* The best source of running threads' stacks that the options allow, or NULL if there is none. */
struct stack_source *running_source_new(const struct source_setup *setup);
