/* What the parts of the Firefox Profiler writer share. */
#pragma once

#include "holders.h"
#include "rbsample/report/output/json_out.h"
#include "rbsample/report/output/writers.h"

enum firefox_category {
    CATEGORY_OTHER,
    CATEGORY_APPLICATION,
    CATEGORY_GEM,
    CATEGORY_STANDARD,
    CATEGORY_CFUNC,
    CATEGORY_NATIVE,
    CATEGORY_GC,
    CATEGORY_GVL_WAIT,
    CATEGORY_IDLE,
    CATEGORY_REQUESTS, /* these two are only of markers */
    CATEGORY_THREAD,
    CATEGORY_COUNT,
};

/*
 * A sample's category is its innermost frame's, so some samples need a row of their own in the
 * stack table. These rows follow the profile's.
 */
struct firefox_leaf {
    stack_id stack;          /* zero for the one row that frees objects */
    enum thread_state state; /* a wait is one more frame */
    uint32_t subcategory;    /* an object's class is a subcategory of its last frame */
};

struct firefox {
    struct report_sink *sink;
    const struct profile *profile;
    const struct report_options *options;
    struct strings strings; /* the string array: an index is an id */
    TABLE(struct firefox_leaf) leaves;
    TABLE(string_id) classes; /* the commonest; a subcategory is an index plus one */
    gvl_hold_list holds;
    nanoseconds longest_row; /* that a wait may be */
};

/* Microseconds since the profile's start, which may be written with sink_decimal(..., 3). */
int64_t firefox_time(const struct firefox *firefox, nanoseconds time);
/* The same, in milliseconds. */
json_t *firefox_time_value(const struct firefox *firefox, nanoseconds time);
uint32_t firefox_string(struct firefox *firefox, const char *text);
/* The row of the stack table for a span. */
uint32_t firefox_stack(struct firefox *firefox, const struct profile_span *span);
uint32_t firefox_leaf(struct firefox *firefox, struct firefox_leaf leaf);

/* tracks.c: which threads the viewer opens on, and what it calls them. */
struct firefox_tracks {
    VEC(uint32_t) threads; /* indexes of the profile's, in the order in which they are written */
    VEC(uint32_t) visible; /* indexes of those; the first is selected */
    uint32_t selected_process;
    uint32_t top_process; /* the one that is put above the others */
};

struct firefox_tracks firefox_choose_tracks(const struct profile *profile);
void firefox_tracks_free(struct firefox_tracks *tracks);
/* The caller frees it. */
char *firefox_track_name(const struct profile *profile, const struct profile_thread *thread);

/* Fills `classes`. */
void firefox_choose_classes(struct firefox *firefox);

/* Each writes one member of an object. The tables come last, since the others add to them. */
void firefox_write_samples(struct firefox *firefox, const struct profile_thread *thread);
void firefox_write_object_samples(struct firefox *firefox, const struct profile_thread *thread);
void firefox_write_allocations(struct firefox *firefox, const struct profile_thread *thread);
void firefox_write_markers(struct firefox *firefox, const struct profile_thread *thread);
void firefox_write_meta(const struct firefox *firefox, const struct firefox_tracks *tracks);
/* `pids` has each process's, as the viewer knows it. */
void firefox_write_counters(const struct firefox *firefox, const struct firefox_tracks *tracks,
                            const json_t *pids);
void firefox_write_tables(struct firefox *firefox);
json_t *firefox_marker_schemas(void);
