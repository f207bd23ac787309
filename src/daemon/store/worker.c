/* The worker's thread and its two queues. */
#include "worker.h"
#include "rbsample/base/alloc.h"
#include "rbsample/base/clock.h"

#include <errno.h>
#include <malloc.h>
#include <signal.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/resource.h>

/* A report matters less than the programs that it is about. */
enum {
    ADDED_NICENESS = 5
};

/* Most jobs end within this. A large report can take many seconds, and cannot be interrupted. */
static const nanoseconds STOP_PATIENCE = 150 * MILLISECOND;

STAILQ_HEAD(job_queue, job);

struct worker {
    pthread_t thread;
    int has_done; /* an eventfd */

    pthread_mutex_t lock; /* of what follows */
    pthread_cond_t changed;
    struct job_queue waiting;
    struct job_queue done;
    struct job *running; /* NULL if there is none, or nobody waits for it any more */
    bool stopping;
};

static void *run(void *argument)
{
    struct worker *worker = argument;
    setpriority(PRIO_PROCESS, 0, getpriority(PRIO_PROCESS, 0) + ADDED_NICENESS);
    pthread_mutex_lock(&worker->lock);
    while (!worker->stopping) {
        struct job *job = STAILQ_FIRST(&worker->waiting);
        if (!job) {
            pthread_cond_wait(&worker->changed, &worker->lock);
            continue;
        }
        STAILQ_REMOVE_HEAD(&worker->waiting, link);
        worker->running = job;
        pthread_mutex_unlock(&worker->lock);
        job->run(job);
        /* Otherwise the largest report ever made would set the daemon's size. */
        malloc_trim(0);
        pthread_mutex_lock(&worker->lock);
        if (worker->running)
            STAILQ_INSERT_TAIL(&worker->done, job, link);
        worker->running = NULL;
        pthread_cond_broadcast(&worker->changed);
        eventfd_write(worker->has_done, 1);
    }
    pthread_mutex_unlock(&worker->lock);
    return NULL;
}

bool worker_start_thread(pthread_t *thread, void *(*body)(void *), void *argument,
                         struct error *error)
{
    sigset_t all;
    sigset_t before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    int failure = pthread_create(thread, NULL, body, argument);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return !failure || error_set(error, "cannot start a thread: %s", strerror(failure));
}

struct worker *worker_new(struct error *error)
{
    struct worker *worker = xcalloc(1, sizeof *worker);
    *worker =
        (struct worker){.lock = PTHREAD_MUTEX_INITIALIZER, .changed = PTHREAD_COND_INITIALIZER};
    STAILQ_INIT(&worker->waiting);
    STAILQ_INIT(&worker->done);
    worker->has_done = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    if (worker->has_done < 0)
        error_set(error, "cannot start a thread: %s", strerror(errno));
    else if (worker_start_thread(&worker->thread, run, worker, error))
        return worker;
    fd_release(&worker->has_done);
    free(worker);
    return NULL;
}

bool worker_stop(struct worker *worker)
{
    struct timespec deadline = clock_timespec(clock_now() + STOP_PATIENCE);
    pthread_mutex_lock(&worker->lock);
    worker->stopping = true;
    STAILQ_CONCAT(&worker->done, &worker->waiting);
    pthread_cond_signal(&worker->changed);
    while (worker->running &&
           pthread_cond_clockwait(&worker->changed, &worker->lock, CLOCK_MONOTONIC, &deadline) == 0)
        continue;
    struct job *unfinished = worker->running;
    worker->running = NULL;
    pthread_mutex_unlock(&worker->lock);
    worker_collect(worker);
    if (unfinished) {
        unfinished->abandon(unfinished);
        return false;
    }
    pthread_join(worker->thread, NULL);
    fd_release(&worker->has_done);
    free(worker);
    return true;
}

void worker_submit(struct worker *worker, struct job *job)
{
    pthread_mutex_lock(&worker->lock);
    STAILQ_INSERT_TAIL(&worker->waiting, job, link);
    pthread_cond_signal(&worker->changed);
    pthread_mutex_unlock(&worker->lock);
}

int worker_descriptor(const struct worker *worker)
{
    return worker->has_done;
}

void worker_collect(struct worker *worker)
{
    pthread_mutex_lock(&worker->lock);
    struct job *job = STAILQ_FIRST(&worker->done);
    STAILQ_INIT(&worker->done);
    eventfd_t count;
    if (job)
        eventfd_read(worker->has_done, &count);
    pthread_mutex_unlock(&worker->lock);
    for (struct job *next; job; job = next) {
        next = STAILQ_NEXT(job, link);
        job->finish(job);
    }
}
