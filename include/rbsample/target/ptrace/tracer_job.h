/* Using a tracer once, in a command such as `snapshot` that then goes on to print. */
#pragma once

#include "rbsample/target/ptrace/tracer.h"

/* The caller embeds this, and finds itself with CONTAINER_OF. */
struct tracer_job {
    void (*run)(struct tracer_job *job, struct tracer *tracer);
    bool is_nonblocking; /* it stops no thread, and so needs no watchdog */
};

/*
 * Returns once the job is done and nothing is seized. Meanwhile Ctrl-C ends rbsample at once, which
 * frees the target, and Ctrl-Z waits for a moment when no thread is held.
 */
bool tracer_job_run(struct tracer_job *job, struct error *error);
