/* One process as the eBPF program knows it, and the perf events on its threads that run it. */
#pragma once

#include "rbsample/target/kernel/grid.h"
#include "rbsample/target/kernel/program.h"
#include "rbsample/target/kernel/sample.h"

struct kernel_process;

struct kernel_process *kernel_process_open(struct kernel_program *program, pid_t pid,
                                           const struct kernel_plan *plan, struct error *error);
/* Takes it from the program, after which it may be freed from any thread. */
void kernel_process_close(struct kernel_process *process);
/* Closes it if it is still open. Removing the events of many threads takes a while. */
void kernel_process_free(struct kernel_process *process);

void kernel_process_set_label_key(struct kernel_process *process, uint64_t key);
/* Spares the program a search, which it makes only among the newest threads. */
void kernel_process_add_thread(struct kernel_process *process, pid_t inner_tid, remote_addr thread,
                               remote_addr ractor);

/* The oldest sample that has been drained for it, or NULL. The caller releases it. */
struct kernel_sample *kernel_process_next(struct kernel_process *process);
void kernel_process_release(struct kernel_process *process, struct kernel_sample *sample);

/*
 * These put events on every thread, and on each that starts later, until an exec. They fail with
 * EAGAIN if threads keep starting meanwhile, and otherwise with perf_event_open's errno.
 */

/* Samples each thread once in every `period` of its CPU time, and perhaps its waits on the grid. */
bool kernel_stream_start(struct kernel_process *process, struct kernel_grid grid,
                         nanoseconds period, bool with_switches);
void kernel_stream_stop(struct kernel_process *process);
/* How many times its threads have left a CPU, while the stream was on. */
uint64_t kernel_process_switches(const struct kernel_process *process);

struct kernel_wait {
    pid_t inner_tid;
    nanoseconds since;
    bool held_gvl;
};

/*
 * A wait is overdue if it reached an instant before that time, and no thread has been running to
 * copy it. Each can be taken once.
 */
bool kernel_process_has_overdue(const struct kernel_process *process, nanoseconds before);
bool kernel_process_take_overdue(struct kernel_process *process, nanoseconds before,
                                 struct kernel_wait *wait);

struct kernel_watch {
    remote_addr address;
    uint32_t size; /* 1, 2, 4 or 8, and the address is a multiple of it */
};

bool kernel_watch_start(struct kernel_process *process, const struct kernel_watch *watches,
                        size_t count);
void kernel_watch_stop(struct kernel_process *process);

/*
 * Has a thread sampled at once, and waits for that. Gives NULL if it is not on a CPU, or none comes
 * in time. The caller releases the sample.
 */
struct kernel_sample *kernel_request(struct kernel_process *process, pid_t tid, pid_t inner_tid);
