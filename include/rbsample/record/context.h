/* What the tick thread shares among all the targets that it samples. */
#pragma once

#include "rbsample/record/batch.h"
#include "rbsample/record/labels/labeller.h"

struct capture_thread;
struct stack_request;
struct kernel_aimers;
struct kernel_program;
struct tracer;

/* Is shown each thread's sample while the context still has its stack. */
struct sample_watcher {
    void (*sampled)(struct sample_watcher *watcher, struct capture_thread *thread,
                    const struct stack_request *request, const struct event *event);
};

/* One thread's stacks as bytes, before anything in them has a name. */
struct raw_stack {
    struct tick span;  /* the time that it stands for, whose length is its weight */
    nanoseconds taken; /* by clock_now */
    struct registers registers;
    struct ruby_stack_copy copy;
};

/* Set the first group, and zero the rest. */
struct tick_context {
    const struct record_options *options;
    struct batch *batch;
    struct tracer *tracer;
    struct sample_watcher *watcher; /* may be NULL; if not, peers and fibers are left to it */
    struct kernel_program *kernel;  /* NULL unless the kernel copies the stacks */
    struct kernel_aimers *aimers;   /* NULL unless it can sample allocations too */
    nanoseconds origin;             /* the monotonic time from which ticks count */
    nanoseconds refusal_patience;   /* how long ptrace must go on being refused to earn a warning */

    struct tick tick;
    nanoseconds slot; /* the time between ticks, as it is now */
    nanoseconds now;
    size_t target_count;
    nanoseconds wait_debt;       /* the stop policy's, since one thread waits for every target */
    nanoseconds allocation_cost; /* so far, to all the targets */
    nanoseconds adoption_debt; /* the time by which giving young threads watchpoints is paid off */
    bool has_skipped_threads;  /* for that debt, and has said so */
    bool has_fallen_back;      /* from traps to stops, and has said so */
    uint64_t last_allocation;  /* its serial */
    struct labeller *labeller; /* made for the first target */

    /* The sample that is being taken. The buffers are used again and again. */
    struct raw_stack raw;
    struct ruby_stack stack;
};

static inline void tick_context_free(struct tick_context *context)
{
    ruby_stack_copy_free(&context->raw.copy);
    vec_free(&context->stack.frames);
    labeller_free(context->labeller);
}

/* The event is valid until the next is added. */
static inline struct event *tick_add_event(struct tick_context *context, struct target *target,
                                           enum event_kind kind)
{
    struct event *event = vec_extend(&context->batch->events, 1);
    *event = (struct event){.kind = kind, .target = target, .tick = context->tick};
    return event;
}

static inline void tick_warn(struct tick_context *context, struct target *target,
                             const struct error *warning)
{
    tick_add_event(context, target, EVENT_WARNING)->text =
        batch_add_bytes(context->batch, warning, sizeof *warning);
}
