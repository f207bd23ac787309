/*
 * Sampling with no tick. The kernel copies a thread's stacks once in each interval of its CPU time,
 * and whenever it leaves its CPU. That says all that ticks would have seen, so the tick thread need
 * wake only now and then, to name what has come.
 *
 * Some processes do not suit this, and for as long as that lasts they are sampled tick by tick: see
 * suitability.h.
 */
#pragma once

#include "rbsample/record/capture/capture.h"

/* Objects that the copies point to are read this much later at most, or when GC begins. */
#define STREAM_LAG (10 * MILLISECOND)

/* The capture must have a kernel process, and must outlive it. */
struct stream *stream_new(struct capture *capture);
void stream_free(struct stream *stream);

/* In place of capture_tick. */
enum capture_result stream_tick(struct stream *stream);
/* Whether the process needs every tick. */
bool stream_needs_ticks(const struct stream *stream);
/* Call it before capture_restart. */
void stream_restart(struct stream *stream);
/* Takes every event off the target, until the next tick. */
void stream_hold(struct stream *stream);
/* When the next tick is due, if no process needs them all. */
nanoseconds stream_next_tick(const struct tick_context *context);
