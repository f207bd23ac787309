/* Sampling with watchpoints that stop a thread, which stays traced throughout. */
#pragma once

#include "state.h"

/* Gives new threads their watchpoints, and forgets those that have ended. A failure will last. */
bool stops_tick(struct allocations *allocations, struct error *error);
/* False if the thread is not one of this process's. Otherwise it is resumed. */
bool stops_take_trap(struct allocations *allocations, const struct ptrace_stop *trap);
