/* Printing a snapshot on standard output. */
#pragma once

#include "rbsample/inspect/snapshot/snapshot.h"

#include <stdio.h>

/* json.c */
void snapshot_print_json(const struct snapshot *snapshot);

/* text.c. Unless `all`, what repeats or is idle is summed up. */
void snapshot_print_text(const struct snapshot *snapshot, bool all);

/* verdict.c: the crash, the deadlocks, and then who waits on what. */
void snapshot_print_verdict(const struct snapshot_process *process);

/* words.c */

/* Threads or fibers that are printed as one. */
struct thread_group {
    const struct snapshot_thread *first;
    snapshot_ids ids;
    bool has_blocked_time; /* one of them, at least */
    bool may_be_longer;    /* likewise */
    nanoseconds shortest;
    nanoseconds longest;
};

/* A zeroed one is empty. */
struct thread_groups {
    struct strings keys;
    VEC(struct thread_group) all; /* in the order that they were begun */
};

typedef void thread_key_writer(FILE *out, const struct snapshot_process *process,
                               const struct snapshot_thread *thread);

/* Puts it with those for which `write_key` has written the same text. */
void thread_groups_add(struct thread_groups *groups, const struct snapshot_process *process,
                       const struct snapshot_thread *thread, thread_key_writer *write_key);
void thread_groups_free(struct thread_groups *groups);

/* `2 "first"`, or `1 (main)`. */
void words_name(FILE *out, const struct snapshot_thread *thread);
/* `thread 2 "first"`, or `threads 2 "first", 3 and 5 more`. */
void words_list(FILE *out, const struct snapshot_process *process, const snapshot_ids *ids);
/* `Bank#transfer`, then `between`, and then its place if it has one. */
void words_frame(FILE *out, const struct snapshot_frame *frame, const char *between);
/* `tcp 10.0.0.5:5432`, for each thing that the thread waits on. */
void words_waits(FILE *out, const struct snapshot_thread *thread);
/* ` for 4.1 s`, or ` for 2.0 to 4.1 s`; nothing if that is not known. */
void words_blocked_time(FILE *out, const struct thread_group *group);
