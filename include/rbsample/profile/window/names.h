/*
 * The names of a daemon's files, such as "window-20260102T030405.678Z-1a2b3c.rbsample". The last
 * part is a checksum of the rest, so that no file that someone else named is taken for one of them.
 */
#pragma once

#include "rbsample/base/clock.h"

#include <stdbool.h>

#define NAME_WINDOW "window"
#define NAME_SLOW "slow"
#define NAME_CRASH "crash"
#define NAME_MANUAL "manual"

/* `time` is a Unix time, of which whole milliseconds are kept. The caller frees the path. */
char *name_make(const char *folder, const char *kind, nanoseconds time);
/* Whether name_make would give this path's last part for this kind, and from what time. */
bool name_parse(const char *path, const char *kind, nanoseconds *time);
