/* What the eBPF program copied in one run, put together again. */
#pragma once

#include "rbsample/arch/registers.h"
#include "rbsample/base/clock.h"
#include "rbsample/base/memory.h"
#include "rbsample/target/kernel/plan.h"

#include <sys/types.h>

enum kernel_cause {
    CAUSE_TIMER,   /* the thread had used another period of CPU time */
    CAUSE_SWITCH,  /* it was leaving its CPU */
    CAUSE_REQUEST, /* we asked */
    CAUSE_WRITE,   /* it had written to a word that is watched */
    CAUSE_TRAP,    /* it had hit a trap */
};

/* Part of one of a sample's lists, and where in the target it begins. */
struct kernel_run {
    remote_addr address;
    size_t start;
    size_t count;
};

typedef VEC(struct kernel_run) kernel_run_list;

struct kernel_sample {
    enum kernel_cause cause;
    nanoseconds time; /* monotonic */
    pid_t inner_tid;  /* in the target's pid namespace */

    /* For CAUSE_WRITE, which has only the collector's state in its memory, if that was written. */
    remote_addr written;
    uint64_t value;

    /* For CAUSE_TRAP: its aim, and if it counts hits, how many this one stands for. */
    remote_addr trap_address;
    uint64_t block;

    bool is_copied;
    bool was_too_costly; /* copies have taken too much of the target's time, so this was not made */
    bool is_in_system_call;
    struct system_call call; /* if so */
    struct registers registers;
    remote_addr thread; /* zero if the task runs no Ruby thread */
    remote_addr ractor;
    remote_addr gvl_holder;
    remote_addr lock_owner; /* the Ractor that has the VM's lock */
    bool has_queue;
    VEC(remote_addr) gvl_queue;

    /* It reads what was copied, and fails elsewhere. A page that was not in memory is zeros. */
    struct memory memory;
    VEC(uint8_t) bytes;
    kernel_run_list byte_runs;
    /* Each run is for the control frames from its address outward. */
    VEC(struct kernel_env) envs;
    kernel_run_list env_runs;
};

/* What was copied from `address` on, without a break. Gives NULL, and a size of zero, for none. */
static inline const uint8_t *kernel_sample_bytes(const struct kernel_sample *sample,
                                                 remote_addr address, size_t *size)
{
    const uint8_t *bytes = NULL;
    *size = 0;
    /* Runs can overlap, as where a thread's ec lies on its machine stack. */
    vec_each (run, &sample->byte_runs) {
        uint64_t offset = address - run->address;
        if (offset < run->count && run->count - offset > *size) {
            bytes = sample->bytes.items + run->start + offset;
            *size = run->count - offset;
        }
    }
    return bytes;
}
