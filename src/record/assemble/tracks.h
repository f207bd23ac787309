/* Turning events into one recording. Times given here count from the schedule's origin. */
#pragma once

#include "rbsample/profile/format/writer.h"
#include "rbsample/record/assemble/compose.h"

/* Takes over the writer. `epoch` is the origin's Unix time. */
struct tracks *tracks_new(struct profile_writer *writer, enum record_mode mode, nanoseconds epoch);
void tracks_free(struct tracks *tracks);

/* It keeps no pointer to a target, here or below. */
void tracks_add(struct tracks *tracks, const struct batch *batch, const struct event *event);
/* Forgets the names and stacks that it has written, and writes again those that come back. */
void tracks_forget(struct tracks *tracks);
/* Reads the target's title and counters, if they are due or the recording is about to end. */
void tracks_observe(struct tracks *tracks, struct target *target, nanoseconds now, bool is_last);
/* Adds the failures that show only when stacks are unwound and woven. */
void tracks_count(const struct tracks *tracks, struct profile_stats *stats);

/* Writes out all that is known up to `end`. The last flush completes the recording. */
bool tracks_flush(struct tracks *tracks, nanoseconds end, const struct profile_stats *stats,
                  bool is_last, struct error *error);
