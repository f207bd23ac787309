/* A job has a thread of its own, whose end lets go of any tracee that has been slow to stop. */
#include "rbsample/target/ptrace/tracer_job.h"
#include "rbsample/base/alloc.h"

#include <pthread.h>
#include <string.h>

DEFINE_SCOPED(struct watchdog, watchdog_stop)

struct running_job {
    struct tracer_job *job;
    struct watchdog *watchdog;
    sigset_t job_control;
};

static void *run(void *argument)
{
    struct running_job *running = argument;
    struct tracer *tracer = tracer_new(0, running->watchdog);
    tracer_allow_when_idle(tracer, &running->job_control);
    running->job->run(running->job, tracer);
    tracer_free(tracer);
    return NULL;
}

bool tracer_job_run(struct tracer_job *job, struct error *error)
{
    SCOPED(watchdog_stop_scoped) struct watchdog *watchdog = NULL;
    if (!job->is_nonblocking && !(watchdog = watchdog_start(PROGRESS_BY_RUNNING, error)))
        return false;
    struct running_job running = {.job = job, .watchdog = watchdog};
    sigemptyset(&running.job_control);
    sigaddset(&running.job_control, SIGTSTP);
    sigaddset(&running.job_control, SIGTTIN);
    sigaddset(&running.job_control, SIGTTOU);

    sigset_t before;
    pthread_t thread;
    pthread_sigmask(SIG_BLOCK, &running.job_control, &before);
    int failure = pthread_create(&thread, NULL, run, &running);
    if (!failure)
        pthread_join(thread, NULL);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return !failure || error_set(error, "cannot start a thread: %s", strerror(failure));
}
