/* The thread that ticks. Everything here is called from the thread that made the sampler. */
#pragma once

#include "rbsample/record/batch.h"
#include "rbsample/record/options.h"
#include "rbsample/record/target.h"
#include "rbsample/target/kernel/program.h"
#include "rbsample/target/ptrace/watchdog.h"

/* `kernel` may be NULL, and must outlive the sampler. */
struct sampler *sampler_start(const struct record_options *options, struct kernel_program *kernel,
                              nanoseconds origin, pid_t child, struct error *error);
/* Ends the thread, after which the last batch can be taken. */
void sampler_stop(struct sampler *sampler);
/* Once it has stopped: adds the last events of the targets that have gone since the last tick. */
void sampler_end_those_gone(struct sampler *sampler);
void sampler_free(struct sampler *sampler);

void sampler_add(struct sampler *sampler, struct target *target);

enum sampler_next {
    NEXT_GOES_ON,
    NEXT_HAS_NEW_NAMES, /* its methods may not be at the addresses that they have had */
    NEXT_RESTARTS, /* and its statistics start from zero, and every thread is announced again */
};

/* Swaps an empty batch for the one being filled. Gives the end of the last tick. */
nanoseconds sampler_take(struct sampler *sampler, struct batch *batch, enum sampler_next next);

/* Returns once nothing is seized, and keeps it so until the release. */
void sampler_hold(struct sampler *sampler);
bool sampler_release(struct sampler *sampler, struct error *error);

enum sampler_slowness {
    NOT_SLOWED,
    SLOWED_BY_WORK,    /* there is more to sample than one thread can do */
    SLOWED_BY_SHARING, /* our CPU time would come out of the targets' */
};

/* Why the rate was first lowered. */
enum sampler_slowness sampler_slowness(struct sampler *sampler);
/* NULL when nothing is ever stopped. */
const struct watchdog *sampler_watchdog(const struct sampler *sampler);
int sampler_child_status(struct sampler *sampler);
