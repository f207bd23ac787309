/* Summing a profile by process, by label and by step of time, as JSON. */
#include "overview.h"
#include "rbsample/base/signal_name.h"
#include "rbsample/profile/views/deaths.h"
#include "rbsample/profile/views/ranking.h"
#include "rbsample/profile/views/timeline.h"

#include <errno.h>
#include <jansson.h>
#include <string.h>

enum {
    MOST_STEPS = 240,
    MOST_LABELS = 100
};

static const nanoseconds SHORTEST_STEP = 250 * MILLISECOND;

/* What work can be held up by. A thread that only waits for work is not held up. */
enum hold_up {
    HELD_BY_GVL,
    HELD_BY_IO,
    HELD_BY_LOCK,
    HELD_OTHERWISE, /* by a pool, a queue, a join or a sleep */
    NOT_HELD,
};

static const char *const hold_up_keys[NOT_HELD] = {"gvl_wait_ms", "io_ms", "lock_ms", "wait_ms"};

struct series {
    nanoseconds start;
    nanoseconds step;
    size_t count;
    nanoseconds cpu[MOST_STEPS];
    nanoseconds held[NOT_HELD][MOST_STEPS];
};

struct process_sum {
    nanoseconds from;
    nanoseconds to;
    nanoseconds cpu;
    nanoseconds held[NOT_HELD + 1];
};

static json_t *seconds(nanoseconds time)
{
    nanoseconds whole_milliseconds = time / MILLISECOND;
    return json_real((double)whole_milliseconds / 1000);
}

static json_t *milliseconds(nanoseconds time)
{
    return json_integer((json_int_t)((time + MILLISECOND / 2) / MILLISECOND));
}

static enum hold_up hold_up_of(const struct profile_span *span)
{
    if (span->state == STATE_GVL_WAIT)
        return HELD_BY_GVL;
    if (span->is_idle || thread_state_is_busy(span->state))
        return NOT_HELD;
    return span->state == STATE_IO     ? HELD_BY_IO
           : span->state == STATE_LOCK ? HELD_BY_LOCK
                                       : HELD_OTHERWISE;
}

/* A wait can be longer than a step. CPU time comes a sample at a time. */
static void add_to_series(struct series *series, const struct profile_span *span)
{
    size_t first = (span->start - series->start) / series->step;
    series->cpu[first < series->count ? first : series->count - 1] += span->cpu;
    nanoseconds at = span->start;
    enum hold_up held = hold_up_of(span);
    nanoseconds end = at + (held == NOT_HELD ? 0 : span->wall);
    for (size_t i = first; at < end && i < series->count; i++) {
        nanoseconds step_end = series->start + (i + 1) * series->step;
        series->held[held][i] += (end < step_end ? end : step_end) - at;
        at = step_end;
    }
}

static json_t *describe_processes(const struct profile *profile, struct series *series)
{
    SCOPED_FREE struct process_sum *sums = xcalloc(profile->processes.count + 1, sizeof *sums);
    vec_each (thread, &profile->threads) {
        struct process_sum *sum = &sums[thread->process];
        for (struct profile_cursor cursor = {.thread = thread}; profile_cursor_next(&cursor);) {
            const struct profile_span *span = &cursor.span;
            add_to_series(series, span);
            sum->cpu += span->cpu;
            sum->held[hold_up_of(span)] += span->wall;
            if (!sum->from || span->start < sum->from)
                sum->from = span->start;
            if (span->start + span->wall > sum->to)
                sum->to = span->start + span->wall;
        }
    }
    json_t *list = json_array();
    vec_each (process, &profile->processes) {
        const struct process_sum *sum = &sums[process - profile->processes.items];
        int signal = profile_fatal_signal(profile, process);
        struct signal_name name = signal_name(signal);
        json_t *shown =
            json_pack("{si ss ss so so sb ss? so}", "pid", process->pid, "title",
                      profile_text(profile, process->title), "ruby",
                      profile_text(profile, process->ruby_version), "from", seconds(sum->from),
                      "to", seconds(sum->to), "ended", process->end && process->end <= profile->end,
                      "signal", signal ? name.text : NULL, "cpu_ms", milliseconds(sum->cpu));
        for (enum hold_up held = 0; held < NOT_HELD; held++)
            json_object_set_new(shown, hold_up_keys[held], milliseconds(sum->held[held]));
        json_array_append_new(list, shown);
    }
    return list;
}

static int compare_wall_times(const void *left, const void *right)
{
    uint64_t a = ((const struct profile_total *)left)->values[MEASURE_WALL];
    uint64_t b = ((const struct profile_total *)right)->values[MEASURE_WALL];
    return (a < b) - (a > b);
}

static json_t *describe_labels(const struct profile *profile)
{
    SCOPED(profile_totals_free)
    struct profile_totals totals = profile_totals_of(profile, SPLIT_LABEL);
    if (totals.rows.count)
        qsort(totals.rows.items, totals.rows.count, sizeof *totals.rows.items, compare_wall_times);
    json_t *list = json_array();
    vec_each (row, &totals.rows) {
        if (row->group.label && json_array_size(list) < MOST_LABELS)
            json_array_append_new(list, json_string(profile_text(profile, row->group.label)));
    }
    return list;
}

static json_t *describe_steps(const nanoseconds *times, size_t count)
{
    json_t *list = json_array();
    for (size_t i = 0; i < count; i++)
        json_array_append_new(list, milliseconds(times[i]));
    return list;
}

bool overview_write(const struct profile *profile, int fd, struct error *error)
{
    nanoseconds length = profile->end - profile->start;
    struct series series = {.start = profile->start};
    series.step = (length / MOST_STEPS / SHORTEST_STEP + 1) * SHORTEST_STEP;
    series.count = length / series.step + 1;
    json_t *processes = describe_processes(profile, &series);
    json_t *steps = json_pack("{so so}", "seconds", seconds(series.step), "cpu_ms",
                              describe_steps(series.cpu, series.count));
    for (enum hold_up held = 0; held < NOT_HELD; held++)
        json_object_set_new(steps, hold_up_keys[held],
                            describe_steps(series.held[held], series.count));
    json_t *overview =
        json_pack("{so so so so so}", "from", seconds(profile->start), "to", seconds(profile->end),
                  "processes", processes, "labels", describe_labels(profile), "steps", steps);
    bool written = json_dumpfd(overview, fd, JSON_COMPACT | JSON_REAL_PRECISION(13)) == 0;
    json_decref(overview);
    return written || error_set(error, "cannot write the list of processes: %s", strerror(errno));
}
