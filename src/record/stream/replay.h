/* Turning the kernel's samples of one process into the events that ticks would have given. */
#pragma once

#include "rbsample/record/capture/threads.h"
#include "rbsample/target/kernel/process.h"

/* Set the first three, and zero the rest. */
struct replay {
    struct capture *capture;
    struct kernel_grid grid;
    nanoseconds period; /* the CPU time that each of the timer's samples stands for */

    uint64_t next_instant; /* the slot whose instant comes next */
    address_list changed;  /* threads with something to tell at that instant */
    address_list queued;   /* threads that were last seen in a GVL's queue */
};

/* Takes over the sample. They must come in order of time. */
void replay_sample(struct replay *replay, struct kernel_sample *sample);
/* Tells of the waits that have begun, without awaiting the next instant. Nothing is kept after. */
void replay_settle(struct replay *replay);
/* For a thread that has been sampled in the ordinary way, and is blocked. */
void replay_adopt(struct replay *replay, struct capture_thread *thread);
void replay_free(struct replay *replay);
