/* A thread that does long jobs in turn, for an owner that must not wait for them. */
#pragma once

#include "rbsample/base/error.h"

#include <pthread.h>
#include <sys/queue.h>

/* A job embeds this, and finds itself with CONTAINER_OF. */
struct job {
    void (*run)(struct job *job);     /* on the worker's thread */
    void (*finish)(struct job *job);  /* on the owner's, once, even if it never ran */
    void (*abandon)(struct job *job); /* in place of `finish`, while `run` goes on */
    STAILQ_ENTRY(job) link;
};

struct worker *worker_new(struct error *error);
/*
 * Starts no more jobs, finishes each, and frees the worker. If one is still running after a moment,
 * this abandons it and gives false: what that job uses must then last until the process ends.
 */
bool worker_stop(struct worker *worker);

void worker_submit(struct worker *worker, struct job *job);
/* Readable when there is something to collect. */
int worker_descriptor(const struct worker *worker);
/* Finishes the jobs that have run. */
void worker_collect(struct worker *worker);

/* Starts a thread that takes no signals. */
bool worker_start_thread(pthread_t *thread, void *(*body)(void *), void *argument,
                         struct error *error);
