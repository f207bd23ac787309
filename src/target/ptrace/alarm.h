/* Timeouts for waitid and PTRACE_SEIZE, which have none: a timer that signals the thread. */
#pragma once

#include "rbsample/base/clock.h"

#include <stdbool.h>
#include <sys/types.h>

/* How often it rings while no time is set. Leaving it running costs a stop no system call. */
#define ALARM_PERIOD (50 * MILLISECOND)

struct alarm {
    bool exists;
    timer_t timer;
    nanoseconds due; /* zero while no time is set */
};

/* It interrupts the calling thread. */
void alarm_start(struct alarm *alarm);
void alarm_stop(struct alarm *alarm);
/* Has it ring at a monotonic time, or go back to its period if that is zero. */
void alarm_set(struct alarm *alarm, nanoseconds due);

/* PTRACE_SEIZE. Gives zero or an errno. After EINTR, the thread may or may not be seized. */
int alarm_bounded_seize(pid_t tid, long options);
