/* How long a task has been off the CPU. */
#pragma once

#include "rbsample/base/clock.h"
#include "rbsample/base/table.h"

#include <sys/types.h>

struct cpu_clock {
    long cpu;
    nanoseconds offset;
    bool is_known;
};

/* Zeroed at first. The caller frees the table. */
struct cpu_clocks {
    TABLE(struct cpu_clock) rows;
};

/* `directory` is /proc/PID. This may move the calling thread to another CPU for a moment. */
bool task_blocked_time(struct cpu_clocks *clocks, int directory, pid_t tid, nanoseconds *time);
