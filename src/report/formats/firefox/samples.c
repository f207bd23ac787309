/*
 * A thread's table of samples. Each column is one more pass over its spans, so none is held.
 *
 * The stack chart draws a row until the next one. The track paints it from halfway to the one
 * before, as high as the CPU time since that one. So every span and every gap starts with a row
 * at its first tick and ends with one at its last.
 */
#include "firefox.h"

enum column {
    COLUMN_STACK,
    COLUMN_TIME,
    COLUMN_WEIGHT,
    COLUMN_CPU,
    COLUMN_COUNT,
};

struct pass {
    struct firefox *firefox;
    const struct profile_thread *thread;
    enum column column;
    struct json_list list;
    int64_t time;
    struct rounding weight;
    struct rounding cpu;
};

/* The row stands at the span's last tick. A span with no stack is a gap. */
static void write_row(struct pass *pass, const struct profile_span *span)
{
    struct firefox *firefox = pass->firefox;
    struct report_sink *sink = json_list_item(&pass->list);
    if (pass->column == COLUMN_STACK && !span->stack) {
        sink_text(sink, "null");
    } else if (pass->column == COLUMN_STACK) {
        sink_integer(sink, firefox_stack(firefox, span));
    } else if (pass->column == COLUMN_TIME) {
        nanoseconds interval = firefox->profile->header.interval;
        nanoseconds before_last = span->wall > interval ? span->wall - interval : 0;
        int64_t time = firefox_time(firefox, span->start + before_last);
        sink_decimal(sink, time - pass->time, 3);
        pass->time = time;
    } else if (pass->column == COLUMN_WEIGHT) {
        uint64_t value = profile_thread_value(pass->thread, span, firefox->options->measure);
        sink_decimal(sink, (int64_t)rounding_add(&pass->weight, value), 3);
    } else {
        sink_integer(sink, (int64_t)rounding_add(&pass->cpu, span->cpu));
    }
}

/* One tick, and then pieces of at most `longest_row`. A wait used its CPU time as it began. */
static void write_span(struct pass *pass, struct profile_span rest)
{
    struct profile_span piece = rest;
    for (nanoseconds limit = pass->firefox->profile->header.interval;;) {
        piece.wall = rest.wall < limit ? rest.wall : limit;
        piece.cpu = piece.wall < rest.wall && thread_state_is_busy(rest.state)
                        ? (nanoseconds)((double)rest.cpu * (double)piece.wall / (double)rest.wall)
                        : rest.cpu;
        write_row(pass, &piece);
        rest.wall -= piece.wall;
        rest.cpu -= piece.cpu;
        if (rest.wall == 0)
            return;
        piece.start += piece.wall;
        limit = pass->firefox->longest_row;
    }
}

/* Time that a filter or the recording's mode left out. */
static void write_gap(struct pass *pass, nanoseconds from, nanoseconds to)
{
    nanoseconds interval = pass->firefox->profile->header.interval;
    if (from + interval <= to)
        write_row(pass, &(struct profile_span){.start = from});
    if (from + 2 * interval <= to)
        write_row(pass, &(struct profile_span){.start = to - interval});
}

static void write_column(struct pass *pass)
{
    const struct profile_thread *thread = pass->thread;
    const struct profile *profile = pass->firefox->profile;
    /* Before the first row, the viewer would say that a buffer had overflowed. */
    nanoseconds end = thread->start > profile->start ? thread->start : profile->start;
    struct profile_cursor cursor = {.thread = thread};
    for (struct profile_span run; profile_cursor_next_run(profile, &cursor, RUN_SAMPLE, &run);) {
        write_gap(pass, end, run.start);
        write_span(pass, run);
        end = cursor.span.start + cursor.span.wall;
    }
}

/* A track is as high as its CPU use, so it would show nothing of waiting for the GVL. */
static bool shows_cpu(enum profile_measure measure)
{
    return measure != MEASURE_GVL_WAIT;
}

void firefox_write_samples(struct firefox *firefox, const struct profile_thread *thread)
{
    static const char *const keys[COLUMN_COUNT] = {"stack", "timeDeltas", "weight",
                                                   "threadCPUDelta"};
    enum column end = shows_cpu(firefox->options->measure) ? COLUMN_COUNT : COLUMN_CPU;
    size_t length = 0;
    sink_text(firefox->sink, "\"samples\":{");
    for (enum column column = 0; column < end; column++) {
        struct pass pass = {firefox,
                            thread,
                            column,
                            json_list_open(firefox->sink, keys[column]),
                            .weight.unit = MICROSECOND,
                            .cpu.unit = MICROSECOND};
        write_column(&pass);
        json_list_close(&pass.list);
        sink_text(firefox->sink, ",");
        length = pass.list.count;
    }
    sink_format(firefox->sink, "\"weightType\":\"tracing-ms\",\"length\":%zu}", length);
}
