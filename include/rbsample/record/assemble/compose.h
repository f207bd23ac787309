/* From a sample to the frames that the user sees. */
#pragma once

#include "rbsample/record/batch.h"
#include "rbsample/record/target.h"

/* Exactly one of the first three is set. It has no padding, so it can be compared as bytes. */
struct shown_frame {
    const struct ruby_method *method;
    struct native_function *native;
    const char *marker; /* a phase of GC, or a note of missing frames */
    line_number line;
    uint16_t kind; /* a func_kind */
    bool plumbing;
    bool superseded; /* a backtrace shows it, but a profile must not count the method twice */
};

struct live_line {
    const struct ruby_method *method;
    int64_t line;
};

/* Lines that are known to run, since a sample has caught each in the middle. */
struct live_lines {
    TABLE(struct live_line) seen;
};

/* Zeroed at first, and used again and again. */
struct composer {
    VEC(struct shown_frame) frames; /* outermost first */
    uint64_t failed_unwinds;
    uint64_t failed_weaves;
    native_frame_list native;
    woven_list woven;
    struct live_lines lines;
};

/* Replaces the composer's frames with those of a sample event. */
void compose_stack(struct composer *composer, const struct batch *batch, const struct event *event);
/* Appends the frames of GC, if that is what the sample caught. */
void compose_gc(struct composer *composer, const struct sample *sample);
void composer_free(struct composer *composer);
