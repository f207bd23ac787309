/* Sampling one thread: get a raw stack, then name it. */
#pragma once

#include "rbsample/record/capture/threads.h"

void capture_sample_thread(struct capture *capture, struct capture_thread *thread);
/*
 * For a holder of the GVL, if it has not been seen before. It is read as it runs, and at once:
 * finding its task takes long enough to skew the profile of a thread that lives for a millisecond.
 */
void capture_sample_newcomer(struct capture *capture, struct capture_thread *thread);
