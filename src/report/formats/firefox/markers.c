/* A thread's markers: its states, its collections, its labels and queries, and its changes of name.
 */
#include "markers.h"
#include "rbsample/profile/views/exact.h"

enum column {
    COLUMN_NAME,
    COLUMN_START,
    COLUMN_END,
    COLUMN_PHASE,
    COLUMN_CATEGORY,
    COLUMN_DATA,
    COLUMN_COUNT,
};

static void write_cell(struct firefox *firefox, struct json_list *list, enum column column,
                       const struct marker *marker)
{
    struct report_sink *sink = json_list_item(list);
    bool lasts = marker->kind != MARKER_RENAME;
    if (column == COLUMN_NAME)
        sink_integer(sink, firefox_string(firefox, marker->name));
    else if (column == COLUMN_START)
        sink_decimal(sink, firefox_time(firefox, marker->span.start), 3);
    else if (column == COLUMN_END && lasts)
        sink_decimal(sink, firefox_time(firefox, marker->span.start + marker->span.wall), 3);
    else if (column == COLUMN_END)
        sink_text(sink, "null");
    else if (column == COLUMN_PHASE)
        sink_integer(sink, lasts);
    else if (column == COLUMN_CATEGORY)
        sink_integer(sink, marker->category);
    else
        firefox_write_marker_data(firefox, marker);
}

static struct marker marker_of(const struct profile *profile, enum profile_run_kind kind,
                               const struct profile_span *run)
{
    /* The viewer paints these two names orange. */
    static const char *const gc_names[][2] = {[GC_NONE] = {"GC", "unknown"},
                                              [GC_MINOR] = {"GCMinor", "minor"},
                                              [GC_MAJOR] = {"GCMajor", "major"}};
    /* The Idle category has no colour, which would make a marker invisible. */
    static const struct marker states[STATE_COUNT] = {
        [STATE_RUNNING] = {MARKER_RUNNING, CATEGORY_THREAD, "Running", .colour = "red"},
        [STATE_NATIVE] = {MARKER_RUNNING, CATEGORY_THREAD, "Running without the GVL",
                          .colour = "blue"},
        [STATE_GVL_WAIT] = {MARKER_GVL_WAIT, CATEGORY_GVL_WAIT, "GVL wait", .colour = "purple"},
        [STATE_IO] = {MARKER_WAIT, CATEGORY_THREAD, "I/O", .colour = "teal"},
        [STATE_SLEEP] = {MARKER_WAIT, CATEGORY_THREAD, "Sleep", .colour = "grey"},
        [STATE_LOCK] = {MARKER_WAIT, CATEGORY_THREAD, "Lock", .colour = "magenta"},
        [STATE_WAIT] = {MARKER_WAIT, CATEGORY_THREAD, "Wait", .colour = "grey"},
    };
    if (kind == RUN_GC)
        return (struct marker){MARKER_GC, CATEGORY_GC,          gc_names[run->gc][0],
                               "orange",  gc_names[run->gc][1], .span = *run};
    if (kind == RUN_LABEL)
        return (struct marker){
            MARKER_LABEL, CATEGORY_REQUESTS, "Label", "green", profile_text(profile, run->label),
            .span = *run};
    if (kind == RUN_QUERY)
        return (struct marker){
            MARKER_QUERY, CATEGORY_REQUESTS, "Query", "yellow", profile_text(profile, run->query),
            .span = *run};
    struct marker marker = states[run->state];
    marker.detail = thread_state_name(run->state);
    marker.span = *run;
    return marker;
}

/* Gives how many there were. */
static size_t write_runs(struct firefox *firefox, struct json_list *list, enum column column,
                         struct profile_cursor cursor, enum profile_run_kind kind)
{
    size_t before = list->count;
    for (struct profile_span run; profile_cursor_next_run(firefox->profile, &cursor, kind, &run);) {
        if ((kind == RUN_STATE && run.state == STATE_GC) ||
            ((kind == RUN_STATE || kind == RUN_GC) &&
             profile_run_is_timed(firefox->profile, cursor.thread, &run)))
            continue;
        struct marker marker = marker_of(firefox->profile, kind, &run);
        marker.thread = cursor.thread;
        write_cell(firefox, list, column, &marker);
    }
    return list->count - before;
}

static void write_intervals(struct firefox *firefox, struct json_list *list, enum column column,
                            const struct profile_thread *thread)
{
    vec_each (interval, &thread->intervals) {
        struct profile_span span = profile_interval_span(interval);
        struct marker marker =
            marker_of(firefox->profile, span.state == STATE_GC ? RUN_GC : RUN_STATE, &span);
        marker.thread = thread;
        write_cell(firefox, list, column, &marker);
    }
}

static void write_renames(struct firefox *firefox, struct json_list *list, enum column column,
                          const struct profile_thread *thread)
{
    const struct profile *profile = firefox->profile;
    vec_each (naming, &thread->namings) {
        if (naming->time <= thread->start || naming->time <= profile->start ||
            naming->time > profile->end)
            continue;
        struct marker marker = {MARKER_RENAME,
                                CATEGORY_THREAD,
                                "Thread named",
                                "grey",
                                profile_text(profile, naming->name),
                                {.start = naming->time},
                                thread};
        write_cell(firefox, list, column, &marker);
    }
}

void firefox_write_markers(struct firefox *firefox, const struct profile_thread *thread)
{
    static const char *const keys[COLUMN_COUNT] = {"name",  "startTime", "endTime",
                                                   "phase", "category",  "data"};
    static const enum profile_run_kind kinds[] = {RUN_LABEL, RUN_QUERY, RUN_STATE, RUN_GC};
    bool absent[ARRAY_COUNT(kinds)] = {0};
    size_t length = 0;
    sink_text(firefox->sink, "\"markers\":{");
    for (enum column column = 0; column < COLUMN_COUNT; column++) {
        struct json_list list = json_list_open(firefox->sink, keys[column]);
        struct profile_cursor cursor = {.thread = thread};
        for (size_t i = 0; i < ARRAY_COUNT(kinds); i++)
            absent[i] = absent[i] || write_runs(firefox, &list, column, cursor, kinds[i]) == 0;
        write_intervals(firefox, &list, column, thread);
        write_renames(firefox, &list, column, thread);
        json_list_close(&list);
        sink_text(firefox->sink, ",");
        length = list.count;
    }
    sink_format(firefox->sink, "\"length\":%zu}", length);
}
