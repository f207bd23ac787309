/*
 * One thread's page faults, through perf_event_open. Every so many of them stop the thread as a
 * watchpoint does. Those taken inside a system call are left out, since a signal could cut it
 * short.
 */
#pragma once

#include "rbsample/base/memory.h"

#include <sys/types.h>

struct fault_counter {
    int fd; /* also what a stop's `trap` holds */
    struct perf_event_mmap_page *ring;
};

struct page_fault {
    remote_addr pc;
    remote_addr address;
    bool is_fresh; /* no page was there, so this was no copy on write */
};

/* It counts from now on, so the thread must be kept by a tracer already. */
bool fault_counter_open(struct fault_counter *counter, pid_t tid, uint64_t period);
void fault_counter_close(struct fault_counter *counter);
/* Counting from now. The thread must not be running. */
void fault_counter_set_period(struct fault_counter *counter, uint64_t period);
/* The latest fault that has signalled, if there is one since the last call. */
bool fault_counter_take(struct fault_counter *counter, struct page_fault *fault);
