/* What rbsample should say of fixtures/guest/worker.rb, in the steps of fixtures/guest/hosts.sh. */
#pragma once

#include "guest/guest.h"

/* The step succeeded, and its recording has both threads' stacks, taken by that `capture`. */
struct run worker_expect_recording(const char *step, const char *capture);
/* The same for `record --pid`, and `snapshot`, `heap` and `doctor` are right too. */
void worker_expect_attached_jobs(const char *prefix, const char *capture);
