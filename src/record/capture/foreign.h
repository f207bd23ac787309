/*
 * Threads that Ruby did not start, such as a C library's pool. Every Ruby has one or two that do
 * next to nothing, so a thread joins the recording only once it has done some work.
 */
#pragma once

#include "rbsample/record/capture/threads.h"

/* For ticks: looks for busy ones among the tasks, and says whether it found any. */
bool foreign_search(struct capture *capture);
/* Samples those that have run since the last tick. */
void foreign_tick(struct capture *capture);
/* The CPU time that their clocks have counted, and no sample has been charged with. */
nanoseconds foreign_unspent(const struct capture *capture);
void foreign_reset_clocks(struct capture *capture);

/* For the stream: the context's raw stack is of this thread, and stands for `period`. */
void foreign_note_sample(struct capture *capture, pid_t inner_tid, nanoseconds period);
/* Ends those that have exited. */
void foreign_prune(struct capture *capture);

/* CPU time that no sample saw, as of threads that came and went between two, gets a track too. */
void foreign_add_unsampled(struct capture *capture, nanoseconds cpu);

void foreign_end_all(struct capture *capture);
void foreign_free(struct capture *capture);
