/*
 * Sampling the fibers that wait under a fiber scheduler. Each of the pool's stacks is recorded as a
 * thread of its own, which has samples only while a fiber waits on it.
 */
#pragma once

#include "rbsample/record/capture/peers.h"

struct fiber_watch;

/* It keeps the pointer. */
struct fiber_watch *fiber_watch_new(struct capture *capture);
void fiber_watch_free(struct fiber_watch *watch);

/*
 * After the threads' samples; with none, no thread `has_run`. Its cost has a bound that the number
 * of fibers does not move.
 */
void fiber_watch_tick(struct fiber_watch *watch, bool has_run);
/* Starts afresh, as for a new recording. */
void fiber_watch_restart(struct fiber_watch *watch);
/* Adds the last events. */
void fiber_watch_end(struct fiber_watch *watch);
