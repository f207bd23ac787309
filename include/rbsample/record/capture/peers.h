/* What a thread or a fiber waits for. Each of these is about the stack that has just been named. */
#pragma once

#include "rbsample/record/capture/threads.h"
#include "rbsample/ruby/fibers.h"
#include "rbsample/target/kernel/sample.h"
#include "rbsample/target/waits.h"

#define POOL_NAME "Active Record's pool"

/* Asks about one target, and keeps the last answer. */
struct peers {
    struct waits *waits; /* NULL for a process that has no kernel to ask */
    wait_list found;
    char *name;
};

struct peers *peers_new(const struct target *target, enum wait_effort effort);
void peers_free(struct peers *peers);

/* These replace `found`. Call neither inside a round of value reads. */
void peers_find_for_thread(struct peers *peers, struct capture *capture,
                           const struct stack_request *request, enum thread_state state);
/* `fd` may be -1. */
void peers_find_for_fiber(struct peers *peers, struct capture *capture, int fd);

/* Gives the sample one name for all that was found, which is the same from one wait to the next. */
void peers_add_to_sample(struct peers *peers, struct batch *batch, struct sample *sample);

/* Gives the thread's sample of this tick its peer, or shows it to the context's watcher. */
void peers_finish_sample(struct capture *capture, struct capture_thread *thread,
                         const struct stack_request *request);

/*
 * The same for a sample that the kernel made when the wait began. Gives false if the peer
 * is right only as long as the wait has not ended yet, since a descriptor is soon used again.
 */
bool peers_finish_late_sample(struct capture *capture, struct capture_thread *thread,
                              struct kernel_sample *wait, struct sample *sample);
/* For when it had ended. */
void peers_take_back(struct batch *batch, struct sample *sample);

/* The frame in which the stack waits for Active Record's pool, whose `self` that is; or NULL. */
const struct ruby_frame *stack_pool_wait(const struct ruby_stack *stack);

struct fiber_wait {
    bool is_scheduled; /* a scheduler will resume it; otherwise it is parked, as an Enumerator is */
    enum thread_state state;
    int fd;                            /* or -1 */
    struct ruby_fiber_identity holder; /* of its Mutex, or the task that it waits for */
    remote_addr joined_thread;
};

/* For a suspended fiber. */
struct fiber_wait fiber_wait_of(struct capture *capture);
/* Adds its sample, which is of no thread yet. */
struct event *capture_add_fiber_sample(struct capture *capture, struct peers *peers,
                                       const struct fiber_wait *wait, struct label_memory **memory);
