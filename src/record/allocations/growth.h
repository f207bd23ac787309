/*
 * Sampling memory that is not in a slot: large buffers, and what C code takes for itself. Sampled
 * slots would miss it, since a few objects have most of it, and some of it has no object.
 *
 * It is caught in two ways, as each misses what the other sees. A page fault shows memory that is
 * touched for the first time, however it was had. A call of malloc shows memory that is used again.
 * Either sample then lasts as long as the object that owns the memory, or else as the memory does.
 */
#pragma once

#include "blocks.h"
#include "rbsample/ruby/buffers.h"
#include "rbsample/target/ptrace/page_faults.h"
#include "survivors.h"
#include "watchpoint_set.h"

enum {
    MOST_CLUES = 64,
    RECENT_BUFFERS = 8
};

/* Words from a stopped thread's registers and stack. The object that it works on is among them. */
struct clues {
    ruby_value words[MOST_CLUES];
    size_t count;
};

struct fault_thread {
    pid_t tid;
    struct fault_counter counter; /* its ring is NULL if it could not be opened */
    uint64_t period;              /* on average, since it was last set */
};

struct fault_sampling {
    TABLE(struct fault_thread) threads;
    uint64_t losses; /* the watchpoint set's, when last looked at */
    double recent_faults;
    nanoseconds last_fault;
};

/* A sampled call of malloc, until its object has stored the pointer. */
struct fresh_buffer {
    struct block block;
    struct clues clues;
    bool may_be_native;
    nanoseconds give_up_at;
};

struct caught_buffer {
    remote_addr object;
    remote_addr start;
    uint64_t size;
};

struct malloc_sampling {
    bool is_open;
    double chance;         /* of being open for a tick */
    nanoseconds opened_at; /* of this tick, or zero if it is not being watched */
    nanoseconds spent;     /* in this tick */
    uint32_t calls;        /* in this tick */
    double calls_seen;     /* these three are averages for an open tick */
    double calls_made;
    double tick_cost;
    double allowance; /* for each tick */
    nanoseconds audited_at;
    nanoseconds audited_cpu;
    uint32_t ticks;
    nanoseconds tick_length;

    /* The call whose return is awaited. */
    pid_t caller;
    uint64_t size;
    double weight;
    bool is_from_ruby;

    VEC(struct fresh_buffer) fresh;
    struct caught_buffer recent[RECENT_BUFFERS];
    size_t recent_count;
};

struct growth {
    struct capture *capture;
    struct watchpoint_set *watchpoints;
    size_t watchpoint; /* the one for malloc */
    struct survivors *survivors;
    struct random random;
    clockid_t cpu_clock;
    struct fault_sampling faults;
    struct malloc_sampling mallocs;
    struct blocks blocks;
};

/* What a stop costs the target beyond the time that it is held, on a virtual machine. */
#define UNSEEN_TRAP_COST (15 * MICROSECOND)

/* samples.c */
bool is_in_ruby(const struct growth *growth, remote_addr address);
void clues_gather(struct growth *growth, const struct ptrace_stop *trap, struct clues *clues);
/* Adds the stopped thread's stack as a sample, and gives its serial. Zero if it cannot be read. */
uint64_t growth_add_sample(struct growth *growth, pid_t tid, enum sample_source source,
                           bool *is_in_extension);
/* A sample that stands for `weight` times `bytes`. */
struct profile_fate growth_fate(uint64_t serial, double weight, uint64_t bytes);

/* faults.c */
/* Gives a counter to each thread that has watchpoints. */
void faults_tick(struct growth *growth);
/* False if the trap was not a page fault's. */
bool faults_take_trap(struct growth *growth, const struct ptrace_stop *trap);
void faults_let_go(struct growth *growth);

/* mallocs.c */
void mallocs_tick(struct growth *growth);
void mallocs_take_trap(struct growth *growth, struct watched_thread *thread,
                       const struct ptrace_stop *trap);
void mallocs_note_stop(struct growth *growth, nanoseconds held);
/* Looks for the objects of the latest buffers. Do so before any collection can have freed them. */
void mallocs_find_owners(struct growth *growth);
/* Whether a sampled call of malloc stands for this address in this object's buffer already. */
bool mallocs_cover(const struct growth *growth, const struct ruby_buffer_owner *owner,
                   remote_addr address);
