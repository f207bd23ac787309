/* The processes that died of a signal, and what their threads were doing then. */
#pragma once

#include "rbsample/profile/profile.h"

/* Zero unless it died of one within the profile's time. */
int profile_fatal_signal(const struct profile *profile, const struct profile_process *process);

/*
 * Appends a line for each of the few threads that matter most, the running ones first, such as
 * "worker (running): Image.resize < Upload#call (upload.rb:9)". Gives how many it left out.
 */
size_t profile_last_stacks(const struct profile *profile, const struct profile_process *process,
                           struct strings *lines);
