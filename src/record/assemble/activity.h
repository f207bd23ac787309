/* Following each thread's state and labels from one recording into the next, for a listener. */
#pragma once

#include "rbsample/record/batch.h"
#include "rbsample/record/listener.h"

/* `interval` is the time between two ticks when none is missed. */
struct activity *activity_new(struct record_listener *listener, nanoseconds interval);
void activity_free(struct activity *activity);

/* `epoch` is the Unix time of the schedule's origin. */
void activity_add(struct activity *activity, const struct batch *batch, const struct event *event,
                  nanoseconds epoch);
/* A waiting thread has no events. This counts its time, up to the end of the last tick. */
void activity_advance(struct activity *activity, nanoseconds until);
