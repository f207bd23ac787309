/* A thread is held as it takes a fresh page of slots. */
#pragma once

#include "state.h"

struct refill {
    struct watchpoint_aim aim; /* that caught it */
    const struct registers *registers;
    uint64_t block; /* how many it stands for */
};

/* Chooses slots of the page to sample. */
void take_refill(struct allocations *allocations, const struct refill *refill);
