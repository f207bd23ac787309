/* What the eBPF program and its loader share: the rows of the maps, and the records in the ring. */
#pragma once

#include "rbsample/target/kernel/grid.h"
#include "rbsample/target/kernel/plan.h"

enum {
    NAMESPACE_LIMIT = 256,
    PROCESS_LIMIT = 1024,
    PENDING_LIMIT = 32,
    CPU_LIMIT = 1024,
    TRAP_LIMIT = 4,
    REGISTER_WORDS = 36,
    PIECE_LIMIT = 4096 /* in bytes; no page is smaller */
};

struct pid_namespace {
    uint64_t device;
    uint64_t inode; /* zero for a place that is free */
};

/* A process or a thread. The id is the one that it has in its own pid namespace. */
struct task_key {
    uint32_t pid_namespace; /* a place in `namespaces` */
    uint32_t id;
};

/* What a thread was at its last event. */
struct thread_row {
    uint64_t thread; /* zero if it runs no Ruby thread */
    uint64_t ractor;
    uint64_t time;
    uint64_t fingerprint; /* of the tops of its stacks */
    uint64_t held_gvl;
    uint64_t registers[REGISTER_WORDS];
};

/* A thread that has left its CPU, and has not been copied since. */
struct pending_wait {
    uint64_t tid; /* zero for a place that is free */
    uint64_t since;
    uint64_t held_gvl;
};

struct trap_row {
    uint64_t address; /* zero once a word that is followed has been written */
    uint64_t is_counted;
    uint64_t block;     /* of hits, which the next one that is sampled stands for */
    int64_t skips;      /* before that one */
    int64_t block_rest; /* after it */
};

/* The map `processes`, which both sides have in memory, has these. `places` says which is whose. */
struct process_row {
    struct kernel_plan plan;
    uint32_t serial;
    uint32_t pid_namespace;
    struct kernel_grid grid;
    uint64_t next_instant;
    uint64_t switches;
    uint64_t busy_until; /* when the time that copies have taken will have been paid off */
    uint64_t gc_count;   /* at the last record */
    struct pending_wait pending[PENDING_LIMIT]; /* by the remainder of the tid */
    struct trap_row traps[TRAP_LIMIT];
    uint64_t trap_block;
    uint64_t trap_cost; /* in nanoseconds */
};

enum aimer_need {
    NEED_HANDLER,
    NEED_NEXT_AIM,
    NEED_NO_AIM,
};

/* Why a CPU's aimer was last woken. */
struct aimer_call {
    uint64_t time; /* the sample's */
    uint64_t address;
    uint32_t place; /* the process's */
    uint16_t trap;
    uint16_t need;
};

/* The one row of the map `globals`, which both sides have in memory too. */
struct globals {
    uint64_t overflows; /* samples that found the ring full */
    uint64_t spent;     /* nanoseconds, in making copies */
    uint32_t registers_size;
    uint32_t sp_word;
    uint32_t namespace_count;
    struct pid_namespace namespaces[NAMESPACE_LIMIT];
    struct thread_row blank_thread; /* there is no room for one on the program's stack */
    struct aimer_call calls[CPU_LIMIT];
};

/* A sample is some pieces and then its summary. Records from other CPUs may come between them. */
enum record_kind {
    RECORD_MEMORY,
    RECORD_ENVS,      /* a `struct kernel_env` for each control frame, from the one at `address` */
    RECORD_QUEUE,     /* the addresses of the threads that wait for the GVL */
    RECORD_ABANDONED, /* in place of a summary, and of no time, if the thread moved meanwhile */
    RECORD_TIMER,     /* these three are summaries */
    RECORD_SWITCH,
    RECORD_REQUEST,
    RECORD_WATCH,
    RECORD_TRAP,
};

struct record_head {
    uint64_t time; /* monotonic, and the same in all the records of a sample */
    uint64_t address;
    uint32_t cpu;
    uint16_t kind;
    uint16_t size; /* of a piece's bytes, which follow */
};

enum copy_outcome {
    COPY_DONE,
    COPY_UNREADABLE,
    COPY_TOO_COSTLY, /* nothing was copied, since copies have lately taken too much of the time */
};

/* Its head's address is the Ruby thread, or zero if the task runs none. */
struct summary_record {
    struct record_head head;
    uint32_t process; /* its serial */
    uint32_t tid;
    uint32_t outcome;
    uint32_t has_queue; /* the whole of it was read */
    uint64_t ractor;
    uint64_t gvl_holder;
    uint64_t lock_owner;
    uint64_t registers[REGISTER_WORDS];
};

/* Its head's address is the one that was written. */
struct watch_record {
    struct record_head head;
    uint32_t process;
    uint32_t tid;
    uint64_t value;
};

struct trap_record {
    struct summary_record summary;
    uint64_t address;
    uint64_t block;
};
