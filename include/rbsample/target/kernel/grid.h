/*
 * The instants at which waits are sampled: one at a random moment of each slot of time. The eBPF
 * program and its reader both work them out, and must agree.
 */
#pragma once

#include "rbsample/base/random.h"

/* In nanoseconds. Times are monotonic. */
struct kernel_grid {
    uint64_t origin;
    uint64_t slot;
    /* The reader wakes at each instant, and reads the waits that no thread was running to copy. */
    uint64_t is_attended;
};

static inline uint64_t grid_instant(const struct kernel_grid *grid, uint64_t slot)
{
    return grid->origin + slot * grid->slot + random_below(&(struct random){slot}, grid->slot);
}

static inline uint64_t grid_slot_at(const struct kernel_grid *grid, uint64_t time)
{
    return time > grid->origin ? (time - grid->origin) / grid->slot : 0;
}

/* The first slot whose instant is later than this time. */
static inline uint64_t grid_slot_after(const struct kernel_grid *grid, uint64_t time)
{
    uint64_t slot = grid_slot_at(grid, time);
    return slot + (time >= grid_instant(grid, slot));
}
