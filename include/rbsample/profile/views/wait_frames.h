/* A profile in which waiting for the GVL is a frame, for the formats that hold only stacks. */
#pragma once

#include "rbsample/profile/profile.h"

#define GVL_WAIT_FRAME "(waiting for GVL)"

/* It borrows from `profile` all but its tables and its spans. Nothing may be looked up in them. */
struct profile profile_with_wait_frames(const struct profile *profile);
void profile_wait_frames_free(struct profile *marked);
