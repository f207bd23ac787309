/* What a recording is made of, for its writer and its readers alike. */
#pragma once

#include "rbsample/base/clock.h"
#include "rbsample/base/strings.h"
#include "rbsample/base/text.h"

/* Zero means none in each of these. As a stack, it is the empty one. */
typedef uint32_t library_id;
typedef uint32_t func_id;
typedef uint32_t frame_id;
typedef uint32_t stack_id;
typedef uint32_t process_id;
typedef uint32_t thread_id;

/* The numbers of these enums are stored in recordings. */
enum record_mode {
    MODE_WALL,
    MODE_CPU
};
enum native_mode {
    NATIVE_AUTO,
    NATIVE_ALL,
    NATIVE_NONE
};
enum memory_mode {
    MEMORY_NONE,
    MEMORY_ALLOCATIONS,
    MEMORY_RETAINED, /* allocations, and what became of them */
};

enum capture_method {
    CAPTURE_UNSTATED, /* by a recording; as an option, the best that is allowed */
    CAPTURE_KERNEL,
    CAPTURE_PTRACE,
    CAPTURE_NONBLOCKING,
};

enum func_kind {
    FUNC_RUBY,
    FUNC_CFUNC,
    FUNC_NATIVE,
    FUNC_GC,   /* "(garbage collection)" and its phases */
    FUNC_NOTE, /* a gap in the stack, "(truncated)" or "(uncertain)"; or "(new Foo)" */
};

enum thread_state {
    STATE_RUNNING,
    STATE_NATIVE, /* running without the GVL */
    STATE_GC,
    STATE_GVL_WAIT,
    STATE_IO,
    STATE_SLEEP,
    STATE_LOCK,
    STATE_WAIT,
    STATE_COUNT,
};

enum gc_kind {
    GC_NONE,
    GC_MINOR,
    GC_MAJOR
};

enum profile_counter {
    COUNTER_RESIDENT,
    COUNTER_ALLOCATED,
    COUNTER_GC_RUNS,
    COUNTER_COUNT
};

/*
 * One sample of a busy thread, or a run of equal samples of a waiting one. A thread's spans come
 * in order and do not overlap. `wall` is a whole number of intervals, and is zero for CPU time
 * that is handed over when a thread ends.
 */
struct profile_span {
    nanoseconds start; /* Unix time */
    nanoseconds wall;
    nanoseconds cpu;
    stack_id stack;
    string_id label;
    string_id query;     /* SQL, with its literals replaced */
    uint32_t request;    /* tells one run of a label on its thread from the next; zero if unknown */
    uint32_t query_call; /* the same for a query */
    bool is_idle;        /* the thread waits for work; this is judged as a recording is loaded */
    string_id peer;      /* what it waited on outside the process */
    uint32_t peer_kind;  /* an enum wait_kind */
    enum thread_state state;
    enum gc_kind gc;
    uint32_t gc_run;  /* GC.count, which tells one collection from the next */
    uint32_t waiters; /* threads whose wait for the GVL is blamed on this span */
};

enum interval_kind {
    INTERVAL_HOLD, /* of the GVL */
    INTERVAL_WAIT, /* for it */
    INTERVAL_MINOR_GC,
    INTERVAL_MAJOR_GC,
    INTERVAL_KIND_COUNT,
};

/* Something that one thread did, timed by `--exact`. A collection may pause it many times. */
struct profile_interval {
    enum interval_kind kind;
    nanoseconds start;
    nanoseconds length;
    uint64_t detail; /* of a hold, the time that others waited for it; of a pause, GC.count */
};

enum object_fate {
    FATE_UNEXAMINED, /* no collection is known to have judged it */
    FATE_SURVIVED,
    FATE_FREED,
    FATE_COUNT,
};

enum sample_source {
    SAMPLED_SLOT,
    /* These two are of memory outside slots. They count for nothing until they have a fate. */
    SAMPLED_FAULT,
    SAMPLED_MALLOC,
    SAMPLE_SOURCE_COUNT,
};

/* One sampled object, or piece of memory. */
struct profile_allocation {
    nanoseconds time;
    stack_id stack;
    string_id label;
    string_id klass;
    uint32_t slot_size;
    uint64_t objects; /* that it stands for */
    enum sample_source source;
};

/* The latest news of a sampled object, which replaces any before it. */
struct profile_fate {
    uint64_t serial; /* rises from one allocation to the next; zero if it is not followed */
    enum object_fate fate;
    uint64_t objects;
    uint64_t size; /* of each, with its buffer */
};

enum {
    CORRECTION_UNIT = 1000000
};

/* Scales what a process's samples since its last correction stand for, now and in their fates. */
struct profile_correction {
    uint32_t slot_size; /* of those samples, or zero for all */
    uint32_t factor;    /* in CORRECTION_UNITs */
};

/* How well the recording went. */
struct profile_stats {
    nanoseconds duration;
    nanoseconds paused;    /* summed over every stop */
    uint64_t ticks;        /* taken */
    uint64_t missed_ticks; /* due and not taken */
    uint64_t samples;      /* thread stacks that were read */
    uint64_t lost_samples; /* thread stacks that could not be */
    uint64_t stops;
    uint64_t cut_stacks;       /* deeper than the limit */
    uint64_t uncertain_stacks; /* changed while they were read */
    uint64_t failed_unwinds;   /* native stacks that did not reach their root */
    uint64_t failed_weaves;    /* native stacks that disagreed with the Ruby stack */
    uint64_t without_native;   /* samples of running threads that have no native stack */
    uint64_t overflows;        /* samples that found the kernel's ring full */
    uint64_t gvl_handoffs;     /* these four are from --exact */
    uint64_t collections;
    uint64_t exact_writes;
    uint64_t exact_failures; /* processes in which it had to be switched off */
    uint64_t unread_labels;  /* samples whose label or query could not be read */
};

struct profile_header {
    nanoseconds start; /* Unix time */
    nanoseconds interval;
    uint32_t rate;
    enum record_mode mode;
    /* Unless this is none, plumbing frames are stored too, and it is only the default view. */
    enum native_mode native;
    enum memory_mode memory;
    enum capture_method capture;
    bool exact;
    bool has_growth; /* set by the reader: not every recording of retained objects has it */
};

/* The key of the meta record that says "off" for --no-auto-labels. */
#define META_AUTO_LABELS "auto_labels"

/* "running", "gvl-wait" and so on. */
const char *thread_state_name(enum thread_state state);
