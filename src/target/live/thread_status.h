/* What procfs says of one thread, read with no allocation so that the watchdog can use it. */
#pragma once

#include "rbsample/base/clock.h"

#include <stdbool.h>
#include <sys/types.h>

struct thread_status {
    pid_t pid;
    char state;   /* the letter that `ps` shows: T is stopped by job control, and t by a tracer */
    pid_t tracer; /* the id of the thread that traces it, or zero */
};

bool thread_status_read(pid_t tid, struct thread_status *status);
/* In steps of a clock tick. Zero if it cannot be read. */
nanoseconds thread_cpu_time(pid_t pid, pid_t tid);
/* The same, from the text of its stat file. */
nanoseconds thread_stat_cpu_time(const char *stat);
/* Whether the thread's descriptor is open without O_NONBLOCK. */
bool thread_fd_is_blocking(pid_t tid, int fd);
