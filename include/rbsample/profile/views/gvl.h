/* How much each process used its GVL, which is what sizes a pool of threads. */
#pragma once

#include "rbsample/profile/profile.h"

struct gvl_use {
    nanoseconds duration; /* for which the process was sampled */
    nanoseconds held;     /* more than that only if several Ractors ran */
    nanoseconds queued;   /* summed over the threads */
    uint32_t most_queued; /* at one time */
    uint32_t threads;
};

/* By the index of the process. The caller frees it. */
struct gvl_use *profile_gvl_use(const struct profile *profile);
