/*
 * Fibers that are not running. The VM keeps no list of them, but each fiber that has started and
 * not finished has one of the stacks of a pool. A thread's root fiber has none, and is not found.
 */
#pragma once

#include "rbsample/ruby/stack.h"

enum {
    RUBY_FIBER_STACK_LIMIT = 1 << 20,
    RUBY_FIBER_BATCH = 32
};

/* Whether any has started and not finished. */
bool ruby_fibers_exist(struct ruby_vm *vm);

/* A zeroed one is empty. */
struct ruby_fiber_pool {
    address_list stacks; /* where each keeps its VM stack; new ones are added at the end */
    uint64_t used;       /* how many of them fibers have now */

    uint64_t vm_stack_size;
    remote_addr newest_allocation;
    /* Once it is known: how far below its VM stack a fiber's machine stack points back at it. */
    uint32_t link_depth;
    uint32_t link_to_ec; /* what to add to that pointer */
};

/* One read of memory in the steady state. False if this VM's pool was not found. */
bool ruby_fiber_pool_update(struct ruby_vm *vm, struct ruby_fiber_pool *pool);
void ruby_fiber_pool_free(struct ruby_fiber_pool *pool);

/* A fiber as it was last seen. All zero for a stack that has none. */
struct ruby_fiber {
    remote_addr ec;
    remote_addr thread;
    remote_addr cfp;
    uint64_t digest; /* of its innermost frames, so it changes when the fiber has moved on */
};

/*
 * Brings up to date the fibers on `count` stacks of the pool from `first` on, in a few reads.
 * Stacks that had none are looked at only with `finds_new`. `count` is at most RUBY_FIBER_BATCH.
 */
void ruby_fibers_read(struct ruby_vm *vm, struct ruby_fiber_pool *pool, size_t first, size_t count,
                      bool finds_new, struct ruby_fiber *fibers);

/* Copies and names its stack alone, with no resumers. Fails if it is running. */
bool ruby_fiber_stack(struct ruby_vm *vm, const struct ruby_fiber *fiber,
                      struct ruby_stack_hint *hint, struct ruby_stack_copy *copy,
                      struct ruby_stack *stack);

/* Tells one fiber from any other, running or not. All zero for none. It has no padding. */
struct ruby_fiber_identity {
    remote_addr thread;
    uint64_t serial;
};

struct ruby_fiber_identity ruby_fiber_identity(struct ruby_vm *vm, remote_addr ec);
/* Of the fiber that holds a Mutex. Before Ruby 3.0 threads hold them, and this gives none. */
struct ruby_fiber_identity ruby_mutex_holder(struct ruby_vm *vm, ruby_value mutex);
/* Of a Fiber object. */
struct ruby_fiber_identity ruby_fiber_of_object(struct ruby_vm *vm, ruby_value fiber);
/* The thread of a Thread object, or zero. */
remote_addr ruby_thread_of_object(struct ruby_vm *vm, ruby_value thread);
