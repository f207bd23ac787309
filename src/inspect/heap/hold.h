/* Holding a heap still while it is read. */
#pragma once

#include "rbsample/record/target.h"
#include "rbsample/ruby/graph.h"

enum heap_read {
    HEAP_READ,
    HEAP_READ_FAILED, /* another try may do better */
    HEAP_READ_REFUSED,
};

/* The caller embeds this, and finds itself with CONTAINER_OF. A reading may be tried many times. */
struct heap_reading {
    /* Runs while the heap is held. `guard` says when it has moved after all, and may be NULL. */
    enum heap_read (*read)(struct heap_reading *reading, const struct ruby_world *world,
                           struct ruby_graph_guard *guard);
    /* Reads the classes that `read` saw, while the target runs on if that is safe. May be NULL. */
    void (*complete)(struct heap_reading *reading);

    enum heap_read outcome;
    bool is_exact;
    uint64_t gc_runs;
    nanoseconds paused;
};

/* Fails only if it cannot start. */
bool heap_hold_and_read(struct target *target, bool is_nonblocking, struct heap_reading *reading,
                        struct error *error);
