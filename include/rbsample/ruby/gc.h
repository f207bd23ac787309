/* What the garbage collector is doing. */
#pragma once

#include "rbsample/ruby/vm.h"

enum ruby_gc_phase {
    GC_PHASE_NONE,
    GC_PHASE_MARKING,
    GC_PHASE_SWEEPING,
    GC_PHASE_COMPACTING
};

/* All zero when the feature is off. */
struct ruby_gc {
    bool running; /* during_gc; false while Ruby code runs between the steps of a phase */
    bool minor;
    bool compacts; /* it will move objects, or is doing so */
    enum ruby_gc_phase phase;
    uint64_t count;
    uint64_t major_count;
};

/* How many collections have finished marking. The count goes up when one starts. */
static inline uint64_t ruby_gc_sweeps(const struct ruby_gc *gc)
{
    return gc->count - (gc->phase == GC_PHASE_MARKING);
}

bool ruby_gc_read(struct ruby_vm *vm, struct ruby_gc *gc);

/* A size pool holds the slots of one size. From 3.4, CRuby calls it a heap. */
enum {
    RUBY_POOL_LIMIT = 16
};

struct ruby_allocated {
    uint64_t total; /* GC.stat[:total_allocated_objects] */
    uint64_t by_pool[RUBY_POOL_LIMIT];
    size_t pool_count; /* one, where Ruby does not count them apart */
};

bool ruby_gc_allocated(struct ruby_vm *vm, struct ruby_allocated *allocated);
