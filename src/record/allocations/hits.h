/* Sampling with the kernel's traps, which stop nothing, and which new threads inherit. */
#pragma once

#include "state.h"

enum hits_obstacle {
    HITS_FREE,
    HITS_NOT_HELD,
    HITS_NOT_SET,
    HITS_LATE_FOR_LABELS,
};

/* Sets the traps, as the budget allows. An obstacle will last. */
enum hits_obstacle hits_tick(struct allocations *allocations);
/* `held` is the time of the sample whose thread is being kept off its CPU, or zero. */
void hits_take(struct allocations *allocations, nanoseconds held);
/* Whether those that have been taken should be named while a thread waits, lest GC come first. */
bool hits_are_urgent(struct allocations *allocations, nanoseconds now);
/* Adds the events of the objects that have been sampled so far. */
void hits_name(struct allocations *allocations);
void hits_let_go(struct allocations *allocations);
