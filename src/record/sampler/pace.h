/* Measuring what sampling costs, and giving that to the schedule so that it can change the rate. */
#pragma once

#include "rbsample/record/schedule.h"
#include "rbsample/target/kernel/program.h"
#include "sampler.h"

/* Our clocks, as they stood when the rate was last adapted. A zeroed one is ready. */
struct pace {
    nanoseconds time;
    nanoseconds tick_thread;
    nanoseconds own;
    uint32_t shared_turns; /* in a row, at which sharing the CPUs kept the rate down */
    uint32_t worked_turns; /* likewise, since the tick thread's own work lowered it */
};

bool pace_is_due(const struct pace *pace);
/*
 * On the tick thread. `use` has the targets' part filled in, and `kernel` may be NULL. Says whether
 * the user should hear that the rate is lowered, and why.
 */
enum sampler_slowness pace_adapt(struct pace *pace, struct schedule *schedule,
                                 const struct kernel_program *kernel, struct cpu_use use);
