/* One or more recordings in memory, filtered. It is read-only once loaded. */
#pragma once

#include "rbsample/base/alloc.h"
#include "rbsample/base/error.h"
#include "rbsample/base/moment.h"
#include "rbsample/profile/model.h"

#include <string.h>

/* zlib packs a thousand bytes into one, so a small file could ask for any amount of memory. */
#define PROFILE_MAX_MEMORY ((uint64_t)4 << 30)

/* Stands for a stack with none of the application's frames, where only those are shown. */
#define OUTSIDE_THE_APPLICATION "(outside the application)"

/* What to keep. A zeroed filter keeps everything. */
struct profile_filter {
    const char *thread; /* a glob for any name that the thread has had */
    const char *label;  /* a glob; unlabelled samples never match */
    int pid;
    nanoseconds from; /* since the earliest recording began, or Unix times if `absolute` */
    nanoseconds to;   /* zero for no limit */
    bool absolute;
    struct moment from_moment; /* these stand in for those two, where they are set */
    struct moment to_moment;
    bool has_native; /* otherwise each recording's own mode is used */
    enum native_mode native;
    bool no_gc;          /* drops the samples that were taken during GC */
    bool no_idle;        /* drops the spans that are idle (profile/idle.h) */
    bool app;            /* drops every frame that is not the application's */
    uint64_t max_memory; /* for all the recordings together; zero for PROFILE_MAX_MEMORY */
};

enum func_origin {
    ORIGIN_APPLICATION,
    ORIGIN_GEM,
    ORIGIN_STANDARD, /* the standard library, and the parts of the core written in Ruby */
    ORIGIN_CFUNC,
    ORIGIN_NATIVE,
    ORIGIN_GC,
    ORIGIN_NOTE,
    ORIGIN_COUNT,
};

struct profile_library {
    string_id path;
    string_id build_id;
    string_id arch; /* as `uname -m` prints it; empty means x86_64 */
};

struct profile_func {
    uint64_t address;
    uint64_t size;
    enum func_kind kind;
    string_id name; /* the same for one piece of code in every run, and for no other code */
    string_id path;
    line_number line;
    library_id library;
    enum func_origin origin;
    string_id gem;   /* without its version */
    string_id label; /* what Ruby calls it */
};

struct profile_frame {
    func_id func;
    line_number line;
};

/* A caller's id is lower than its callees'. No span's stack is empty: "(no stack)" stands in. */
struct profile_stack {
    stack_id caller;
    frame_id frame;
};

struct profile_reading {
    nanoseconds time;
    uint64_t value;
};

typedef VEC(struct profile_reading) profile_reading_list;

struct profile_process {
    int pid;
    uint64_t identity;
    string_id ruby_version;
    string_id title; /* the last one */
    nanoseconds start;
    nanoseconds end; /* zero if it outlived the recording */
    int signal;      /* that it died of, or zero */
    profile_reading_list counters[COUNTER_COUNT];
    nanoseconds timed_until; /* the end of the last of its threads' intervals, or zero */
};

struct profile_naming {
    nanoseconds time;
    string_id name;
};

typedef VEC(uint8_t) packed_bytes;

struct profile_object {
    struct profile_allocation allocation;
    enum object_fate fate; /* FATE_FREED if it was not followed */
    uint64_t last_objects; /* what it stood for at the end */
    uint64_t last_bytes;
    uint64_t resident; /* the part of those that made the process grow */
};

/* Over all of a thread's time, whatever the filter. */
struct contention {
    nanoseconds wait;
    nanoseconds blame;
    nanoseconds gc;
};

struct profile_thread {
    uint32_t process; /* an index into `processes` */
    uint32_t serial;
    int tid;
    bool main;
    uint32_t fiber_of; /* a thread's serial, if this holds the waits of its suspended fibers */
    bool has_served;   /* a sample found it in a request, a job, a test or a query */
    string_id name;    /* the last one it had; else "main", or "thread N" after its serial */
    VEC(struct profile_naming) namings;
    nanoseconds start;
    nanoseconds end; /* zero if it outlived the recording */
    nanoseconds wall;
    nanoseconds cpu;
    size_t span_count;
    packed_bytes packed;                    /* read through profile/views/timeline.h */
    struct profile_span last;               /* the span that the next one is packed against */
    VEC(struct profile_object) objects;     /* oldest first */
    VEC(struct profile_interval) intervals; /* by their ends, which are Unix times */
    bool is_timed; /* by --exact throughout, so that its samples are scaled to what that found */
    stack_id no_stack; /* for what was timed and never sampled */
    struct contention timed;
    struct contention sampled;
};

struct profile_meta {
    string_id key;
    string_id value;
};

/* Times are Unix times. */
struct profile {
    struct profile_header header; /* the earliest start and the shortest interval */
    struct profile_stats stats;   /* summed over the recordings, whatever the filter */
    nanoseconds start;            /* the part of the time that the filter kept */
    nanoseconds end;
    size_t recording_count;
    bool complete;
    VEC(struct error) losses;   /* what is missing from each recording that is not complete */
    VEC(struct error) warnings; /* of what is odd in a recording that is whole */
    bool leaves_out_work;       /* the filter keeps only some of what each process did */
    bool overlaps;              /* two recordings hold the same time of one thread */

    /* Ids index these directly: row 0 of each table is zeroed, and stands for none. */
    struct strings strings;
    TABLE(struct profile_library) libraries;
    TABLE(struct profile_func) funcs;
    TABLE(struct profile_frame) frames;
    TABLE(struct profile_stack) stacks;

    TABLE(struct profile_meta) meta;
    VEC(struct profile_process) processes; /* those with a thread below */
    VEC(struct profile_thread) threads;    /* those with a sample, by process and then by age */
};

struct profile_input {
    int fd; /* of a regular file, read from its start; the caller keeps it */
    const char *name;
};

/*
 * Merges recordings. A thread that goes on from one to the next stays one thread. Damage past a
 * recording's header is not a failure: it is told in `losses`. Passing the limit of memory is
 * one. `filter` may be NULL.
 */
struct profile *profile_load(const char *const *paths, size_t count,
                             const struct profile_filter *filter, struct error *error);
struct profile *profile_load_inputs(const struct profile_input *inputs, size_t count,
                                    const struct profile_filter *filter, struct error *error);
/* Whether the file starts as a recording does, whatever its name. */
bool profile_is_recording(const char *path);
void profile_free(struct profile *profile);
DEFINE_SCOPED(struct profile, profile_free)

/* "application", "gem" and so on. */
const char *func_origin_name(enum func_origin origin);

static inline const char *profile_text(const struct profile *profile, string_id id)
{
    return strings_text(&profile->strings, id);
}

/* Whether it is no thread, but holds the CPU time of its process that no sample saw. */
static inline bool profile_thread_is_unsampled(const struct profile *profile,
                                               const struct profile_thread *thread)
{
    return !thread->tid && !thread->wall &&
           strcmp(profile_text(profile, thread->name), "(unsampled)") == 0;
}

/* The innermost frame of a stack, and its function. */
static inline const struct profile_frame *profile_stack_frame(const struct profile *profile,
                                                              stack_id stack)
{
    return &profile->frames.items[profile->stacks.items[stack].frame];
}

static inline const struct profile_func *profile_stack_func(const struct profile *profile,
                                                            stack_id stack)
{
    return &profile->funcs.items[profile_stack_frame(profile, stack)->func];
}

/* Whether a user who gives this name, or Ruby's label from any run, means the function. */
bool profile_func_is_named(const struct profile *profile, const struct profile_func *func,
                           const char *name);

/* Whether it is the application's own code, as code_is_application has it. */
bool profile_func_is_application(const struct profile *profile, const struct profile_func *func);

/* For each stack, the longest part of it that ends in the application, or zero. The caller frees.
 */
stack_id *profile_application_stacks(const struct profile *profile);

/* How many allocations were sampled. */
uint64_t profile_object_count(const struct profile *profile);

typedef VEC(stack_id) stack_path;

/* Replaces `path` with a stack and all its callers, outermost first. */
void profile_stack_path(const struct profile *profile, stack_id stack, stack_path *path);
/* How many frames each stack has, by its id. The caller frees it. */
uint32_t *profile_stack_depths(const struct profile *profile);
