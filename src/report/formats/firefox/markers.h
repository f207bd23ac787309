/* A marker, between being found in a thread's spans and being described. */
#pragma once

#include "firefox.h"

enum marker_kind {
    MARKER_RUNNING,
    MARKER_WAIT,
    MARKER_GVL_WAIT,
    MARKER_GC,
    MARKER_LABEL,
    MARKER_QUERY,
    MARKER_RENAME,
    MARKER_KINDS,
};

struct marker {
    enum marker_kind kind;
    enum firefox_category category;
    const char *name;
    const char *colour; /* in the marker chart */
    const char *detail; /* the value of its schema's first field */
    struct profile_span span;
    const struct profile_thread *thread;
};

/* marker_data.c */
void firefox_write_marker_data(struct firefox *firefox, const struct marker *marker);
