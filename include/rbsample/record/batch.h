/* What capture hands on: events, with their frames, text and machine stacks in arenas beside. */
#pragma once

#include "rbsample/native/unwind.h"
#include "rbsample/profile/model.h"
#include "rbsample/record/schedule.h"
#include "rbsample/ruby/stack.h"

enum event_kind {
    EVENT_THREAD_START,
    EVENT_THREAD_NAME,
    EVENT_THREAD_END,
    EVENT_SAMPLE,
    EVENT_STATE,     /* the thread waits where it did, but its sample's state or waiters are new */
    EVENT_INTERVAL,  /* whose start counts from the schedule's origin */
    EVENT_CPU,       /* time that no sample could be charged with */
    EVENT_LOST,      /* the thread has moved on from its last sample, and could not be read */
    EVENT_FIBER_END, /* the fiber of the last sample has finished, and another may follow */
    EVENT_ALLOCATION,
    EVENT_FATE,
    EVENT_CORRECTION,
    EVENT_WARNING,     /* its text is a struct error */
    EVENT_TARGET_GONE, /* after these two, capture does not touch the target again */
    EVENT_TARGET_FORBIDDEN,
};

/* Part of one of the batch's arenas. */
struct slice {
    size_t start;
    size_t count;
};

enum sample_subject {
    SUBJECT_RUBY,
    SUBJECT_FOREIGN,   /* a thread that Ruby did not start */
    SUBJECT_UNSAMPLED, /* CPU time that no sample saw */
};

struct sample {
    enum sample_subject subject;
    enum thread_state state;
    bool on_cpu;
    bool lasts;         /* it holds until the thread's next event */
    bool repeats_stack; /* it has no frames, and stands on those of the thread's last sample */
    bool truncated;
    bool uncertain;
    bool lacks_native; /* it was running, and its machine stack could not be had */
    bool machine_reaches_root;
    uint32_t waiters;
    uint64_t label_object; /* the same when a label comes back after an inner one */
    uint32_t request;      /* these two are as in a profile_span */
    uint32_t query_call;
    struct slice query;    /* text, with its NUL; empty for none */
    struct slice ended_as; /* the same: a better label for an earlier request, which is over */
    uint32_t ended_request;
    struct slice peer; /* the same */
    uint32_t peer_kind;
    struct ruby_gc gc;
    struct slice frames;
    size_t fiber_start;
    struct ruby_line_boundary boundary;
    nanoseconds taken; /* by clock_now */
    struct slice machine;
    struct registers registers;
    remote_addr interpreter;
};

struct event {
    enum event_kind kind;
    struct target *target;
    uint32_t thread; /* its serial */
    struct tick tick;
    pid_t tid;
    bool is_main;
    uint32_t fiber_of; /* for a suspended fiber, its thread's serial */
    int signal;        /* that the target died of */
    struct slice text; /* a name or label, with its NUL; empty for none */
    nanoseconds cpu;
    struct sample sample;
    struct slice class_name;
    enum sample_source source;
    struct profile_fate fate;
    struct profile_correction correction;
    struct profile_interval interval;
};

struct batch {
    VEC(struct event) events;
    ruby_frame_list frames;
    byte_list bytes;
    struct profile_stats stats; /* capture's running totals */
};

static inline struct slice batch_add_bytes(struct batch *batch, const void *bytes, size_t count)
{
    struct slice slice = {batch->bytes.count, count};
    if (count)
        memcpy(vec_extend(&batch->bytes, count), bytes, count);
    return slice;
}

static inline struct slice batch_add_text(struct batch *batch, const char *text)
{
    return batch_add_bytes(batch, text, text ? strlen(text) + 1 : 0);
}

static inline const char *batch_text(const struct batch *batch, struct slice text)
{
    return text.count ? (const char *)batch->bytes.items + text.start : "";
}

static inline struct error batch_warning(const struct batch *batch, const struct event *event)
{
    struct error warning;
    memcpy(&warning, batch_text(batch, event->text), sizeof warning);
    return warning;
}

static inline size_t batch_size(const struct batch *batch)
{
    return batch->events.count * sizeof(struct event) +
           batch->frames.count * sizeof(struct ruby_frame) + batch->bytes.count;
}

/* How full a batch was, so that what has been added since can be taken back. */
struct batch_mark {
    size_t events;
    size_t frames;
    size_t bytes;
};

static inline struct batch_mark batch_mark(const struct batch *batch)
{
    return (struct batch_mark){batch->events.count, batch->frames.count, batch->bytes.count};
}

static inline void batch_rewind(struct batch *batch, struct batch_mark mark)
{
    batch->events.count = mark.events;
    batch->frames.count = mark.frames;
    batch->bytes.count = mark.bytes;
}

static inline void batch_clear(struct batch *batch)
{
    batch->events.count = batch->frames.count = batch->bytes.count = 0;
}

static inline void batch_free(struct batch *batch)
{
    vec_free(&batch->events);
    vec_free(&batch->frames);
    vec_free(&batch->bytes);
}
