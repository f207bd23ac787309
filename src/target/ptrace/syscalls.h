/* What a stop can have done to the system call that it interrupted. */
#pragma once

#include "rbsample/arch/registers.h"

#include <sys/types.h>

/* The call that a stopped thread with these registers is returning from. */
struct system_call system_call_of(pid_t tid, const struct register_set *set);
/* Whether the call has failed with EINTR having done nothing, so that it can safely be made again.
 */
bool system_call_needs_restart(const struct system_call *call);
/*
 * Whether it would have waited to move all of its bytes and has moved only some, or has failed with
 * EINTR and cannot be made again.
 */
bool system_call_was_cut_short(pid_t tid, const struct system_call *call);
