/* Comparing a snapshot of fixtures/awkward.rb with the backtraces that Ruby itself printed. */
#pragma once

#include "support/harness.h"

struct awkward {
    struct child *child;
    json_t *truth;
};

struct awkward awkward_start(const char *ruby);
/* From 3.4, a label names the class too. */
bool awkward_has_qualified_labels(json_t *truth);
/* The first way in which a thread of the snapshot differs from Ruby's backtrace, or NULL. */
const char *awkward_difference(json_t *truth, json_t *process);

/* Whether each thread's native stack reaches its root, in a snapshot with `--native all`. */
bool snapshot_is_unwound(json_t *process);
void snapshot_drop_native_frames(json_t *process);
