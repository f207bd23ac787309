/* Sampling one process's allocations. All of it happens under the sampler's lock. */
#pragma once

#include "rbsample/record/capture/threads.h"
#include "rbsample/target/ptrace/tracer.h"

struct allocations *allocations_new(struct capture *capture);
void allocations_free(struct allocations *allocations);

/* After each tick: gives new threads their watchpoints. */
void allocations_tick(struct allocations *allocations);
/* Between ticks. Gives when it is next wanted, as a monotonic time; or zero for the next tick. */
nanoseconds allocations_poll(struct allocations *allocations);
/* If the thread is one of this process's, deals with its stop and resumes it. */
bool allocations_take_trap(struct allocations *allocations, const struct ptrace_stop *trap);
/*
 * For what the kernel has sampled, once its ring has been drained. An aimer gives the time of the
 * sample that woke it. The tick thread gives zero, before each tick.
 */
void allocations_take_hits(struct allocations *allocations, nanoseconds held, bool may_name);

/* Takes every watchpoint away, before the tracer ends. The next tick starts again. */
void allocations_let_go(struct allocations *allocations);
/* Says what has become of the objects that were sampled, as a recording ends. */
void allocations_finish(struct allocations *allocations);
