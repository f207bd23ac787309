/* What `--retained` adds to the sampling of allocations: survivors, and growth. */
#pragma once

#include "state.h"

void retention_start(struct allocations *allocations);
/* Once the threads have their watchpoints. */
/* Its two watchpoints are its own from the start: a process may leak without making objects. */
void retention_aim(struct allocations *allocations);
void retention_tick(struct allocations *allocations);
/* If the trap is one of its own, deals with it and resumes the thread. */
bool retention_take_trap(struct allocations *allocations, struct watched_thread *thread,
                         const struct ptrace_stop *trap);
/* Says what has become of everything that is being followed. */
void retention_finish(struct allocations *allocations);
void retention_free(struct allocations *allocations);
