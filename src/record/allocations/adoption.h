/* Whether a thread or a process is worth its watchpoints yet. */
#pragma once

#include "state.h"

/* After a refusal that may not last, as while job control has stopped the process. */
#define ADOPTION_PAUSE (20 * MILLISECOND)

/* For one that was found at this time. If so, its cost is counted. */
bool may_adopt(struct allocations *allocations, nanoseconds found_at);
/* Counts the cost of the threads that have inherited them. If not, it sets `adopt_at`. */
bool may_keep_traps(struct allocations *allocations);
