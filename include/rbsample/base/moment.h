/* Moments in a recording, as people write and read them. */
#pragma once

#include "rbsample/base/clock.h"

#include <stdbool.h>

enum moment_kind {
    MOMENT_NONE,
    MOMENT_OFFSET,      /* since the recording began */
    MOMENT_TIME_OF_DAY, /* since midnight, by the local clock's face */
    MOMENT_UNIX,
};

struct moment {
    enum moment_kind kind;
    nanoseconds value;
};

/*
 * "90s" and the other durations, "15:18", "15:18:00.250", or ISO 8601 such as
 * "2026-03-01T15:18:00+01:00". A time with no zone is local.
 */
bool moment_parse(const char *text, struct moment *moment);
/*
 * The Unix time that it means for what was recorded from `first` until at least `last`. A time of
 * day is the first one in that stretch, or else the nearest to it.
 */
nanoseconds moment_resolve(struct moment moment, nanoseconds first, nanoseconds last);

struct moment_text {
    char text[64];
};

/* A Unix time as "2026-03-01 15:18:00.250 CET". */
struct moment_text moment_text(nanoseconds time);
