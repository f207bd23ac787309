/* The same watchpoints on every thread of a process, since any of them may allocate next. */
#pragma once

#include "rbsample/ruby/heap.h"
#include "rbsample/target/ptrace/tracer.h"
#include "rbsample/target/ptrace/watchpoint.h"

struct watchpoint_order {
    struct watchpoint_aim aim;
    /*
     * Zero to use the aim's address. Otherwise each thread watches the `page_word` of pool number
     * `pool - 1` in its own Ractor.
     */
    size_t pool;
};

struct watched_thread {
    pid_t tid;
    remote_addr ractor;
    remote_addr page_words[RUBY_POOL_LIMIT];
    struct watchpoint watchpoints[WATCHPOINT_LIMIT];
    uint64_t block;      /* how many refills the next one that stops it stands for */
    uint64_t block_rest; /* how many of those come after it */
};

/* A zeroed one is empty. */
struct watchpoint_set {
    TABLE(struct watched_thread) threads;
    struct watchpoint_order orders[WATCHPOINT_LIMIT];
    uint32_t refusals; /* of ptrace, since a thread was last adopted */
    uint64_t losses;   /* the tracer's, when last looked at */
};

/* Fails only for a reason that will last. A thread that is missed is tried again next time. */
bool watchpoint_set_adopt(struct watchpoint_set *set, struct tracer *tracer, struct ruby_vm *vm,
                          remote_addr ractor, pid_t tid, struct error *error);
/* Forgets the threads that the tracer no longer keeps. Says whether there were any. */
bool watchpoint_set_prune(struct watchpoint_set *set, struct tracer *tracer);
void watchpoint_set_order(struct watchpoint_set *set, size_t index, struct watchpoint_order order);
/* Closes them all, which leaves the threads as they were before. */
void watchpoint_set_free(struct watchpoint_set *set);
