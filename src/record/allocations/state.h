/* What the parts of allocation sampling know of one process. */
#pragma once

#include "calibration.h"
#include "growth.h"
#include "pacing.h"
#include "rbsample/target/kernel/traps.h"
#include "survivors.h"
#include "watchpoint_set.h"

/* The watchpoints after the first are on sampled slots, but see marking_watchpoint. */
enum {
    REFILL_WATCHPOINT = 0,
    FIRST_SLOT_WATCHPOINT = 1
};

enum {
    OLD_CLASSES = 509,
    /* Once GC has overtaken the naming of a sample, this many are named while the thread waits. */
    NAMED_IN_STOP = 512
};

struct sampled_slot {
    remote_addr slot;
    remote_addr next_slot;
};

/* A page that is being filled, with the slots in it whose objects will be sampled. */
struct sampled_page {
    struct sampled_slot slots[PACING_MOST_SLOTS];
    size_t next;
    size_t count;
    double weight; /* of each, in objects */
    struct ruby_page page;
    remote_addr ractor;
    size_t pool;
    uint64_t sweeps; /* a sweep takes the page away from the allocator */
};

/* A new object that the kernel has sampled. Its page is as it was, with its slot next. */
struct unnamed_hit {
    struct kernel_sample *sample;
    struct sampled_page page;
};

struct old_class {
    ruby_value klass;
    uint64_t major_count; /* of collections, when it was seen to be old */
};

/* An instruction that every refill runs, whatever the pool, with the page in a register. */
struct refill_site {
    remote_addr address;
    register_mask registers;
    bool is_unsound; /* it is run at other times too, so this Ruby is not as its layout says */
};

struct allocations {
    struct capture *capture;
    struct tick_context *context; /* the capture's */
    bool has_failed;
    bool is_in_kernel; /* or else threads are stopped */
    bool has_traps;    /* the kernel's */
    bool has_fresh_aim;
    nanoseconds began;
    clockid_t cpu_clock;
    uint64_t count; /* of objects, at the last tick; or at the first, until it is verified */
    uint64_t unverified_count; /* at the last try for it */
    uint64_t first_count;      /* when the watchpoints were first aimed */
    bool awaits_first_trap;
    size_t pool_count; /* zero until the allocator has been verified */
    struct refill_site site;
    size_t search_turn;
    bool is_aimed_to_search;
    uint32_t failed_starts; /* of the kernel's traps, in a row */
    uint32_t missed_in_a_row;
    nanoseconds last_held_at;
    uint32_t repeated_pages; /* lately, among the refills that the site has reported */
    uint32_t named_in_stop;  /* how many more objects are to be named while their thread waits */
    struct ruby_page last_page;
    uint64_t last_sweeps;
    nanoseconds counted_cost; /* of pacing.spent, what the context has */
    nanoseconds adopt_at;
    nanoseconds poll_at;
    nanoseconds inheritance_debt; /* the time by which new threads' traps will have been paid off */
    pid_t newest_tid;             /* the capture's, when it last changed */
    nanoseconds newest_at;
    size_t ractor_count; /* at the last tick */
    nanoseconds parallel_until;
    struct watchpoint_set watchpoints;
    VEC(struct unnamed_hit) unnamed;
    struct old_class old_classes[OLD_CLASSES];
    struct pacing pacing;
    struct sampled_page pages[WATCHPOINT_LIMIT]; /* by watchpoint */
    size_t slot_watchpoint_end;
    uintptr_t last_methods[RUBY_POOL_LIMIT]; /* of each pool's last sampled slot; only compared */
    struct calibration calibration;
    /* From Ruby 3.3, each object that a compaction moves is counted as one more that was made. */
    struct ruby_allocated before_moves; /* its total is zero unless a compaction is under way */
    struct ruby_allocated moved;
    struct survivors survivors;
    struct growth growth;
    byte_list scratch;
    address_list free_slots;
};

static inline struct ruby_vm *vm_of(const struct allocations *allocations)
{
    return allocations->capture->target->vm;
}

static inline bool follows_objects(const struct allocations *allocations)
{
    return allocations->context->options->memory == MEMORY_RETAINED;
}

/* When objects are followed, the last watchpoint is kept for that, and the one before for malloc.
 */
static inline size_t marking_watchpoint(void)
{
    return watchpoint_count() - 1;
}

/*
 * With more pools than watchpoints, refills are caught by a breakpoint on the instruction that
 * makes them. Until that instruction is found, a few pools at a time are watched for it. Each
 * Ractor has pools of its own, and the kernel's traps are the same for all threads.
 */
static inline bool is_searching(const struct allocations *allocations)
{
    bool has_ractors = allocations->is_in_kernel && allocations->capture->world.ractors.count > 1;
    return (allocations->pool_count > 1 || has_ractors) && !allocations->site.address;
}
