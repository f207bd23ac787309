/* Chrome's trace events, for Perfetto: each thread's states as slices, under its labels and
 * queries. */
#include "rbsample/profile/views/exact.h"
#include "rbsample/report/output/json_out.h"
#include "rbsample/report/output/writers.h"

enum {
    /* Above any tid that Linux gives out. */
    SPARE_TIDS = 1 << 23
};

struct trace {
    struct json_list events;
    const struct profile *profile;
    const stack_id *places; /* by stack */
    int pid;
    int64_t tid;
};

/* Writes all but the event's arguments and its closing brace. */
static struct report_sink *open_event(struct trace *trace, char phase, const char *category,
                                      const char *name, nanoseconds time)
{
    struct report_sink *sink = json_list_item(&trace->events);
    sink_format(sink, "\n{\"ph\":\"%c\",\"cat\":\"%s\",\"pid\":%d,\"tid\":", phase, category,
                trace->pid);
    sink_integer(sink, trace->tid);
    sink_text(sink, ",\"name\":");
    json_out_string(sink, name);
    sink_text(sink, ",\"ts\":");
    sink_decimal(sink, (int64_t)(time - trace->profile->start), 3);
    return sink;
}

static void close_event(struct report_sink *sink, json_t *arguments)
{
    sink_text(sink, ",\"args\":");
    json_out_value(sink, arguments);
    sink_text(sink, "}");
}

static void write_name(struct trace *trace, const char *what, const char *name)
{
    close_event(open_event(trace, 'M', "__metadata", what, trace->profile->start),
                json_pack("{ss}", "name", name));
}

/* The innermost line of Ruby, which says more of a wait than the C method that does it. */
static stack_id *find_places(const struct profile *profile)
{
    stack_id *places = xcalloc(profile->stacks.count, sizeof *places);
    for (stack_id stack = 1; stack < profile->stacks.count; stack++) {
        const struct profile_func *func = profile_stack_func(profile, stack);
        bool is_place = func->kind == FUNC_RUBY && func->origin != ORIGIN_STANDARD;
        places[stack] = is_place ? stack : places[profile->stacks.items[stack].caller];
    }
    return places;
}

static json_t *describe_place(const struct profile *profile, stack_id place)
{
    if (!place)
        return NULL;
    const struct profile_func *func = profile_stack_func(profile, place);
    return json_sprintf("%s (%s:%d)", profile_text(profile, func->name),
                        profile_text(profile, func->path),
                        profile_stack_frame(profile, place)->line);
}

static void write_slices(struct trace *trace, const struct profile_thread *thread,
                         enum profile_run_kind kind)
{
    const struct profile *profile = trace->profile;
    struct profile_cursor cursor = {.thread = thread};
    bool state = kind == RUN_STATE;
    bool query = kind == RUN_QUERY;
    for (struct profile_span run; !sink_has_failed(trace->events.sink) &&
                                  profile_cursor_next_run(profile, &cursor, kind, &run);) {
        if (state && profile_run_is_timed(profile, thread, &run))
            continue;
        const char *name = state ? thread_state_name(run.state)
                                 : profile_text(profile, query ? run.query : run.label);
        struct report_sink *sink = open_event(trace, 'X',
                                              state   ? "state"
                                              : query ? "query"
                                                      : "label",
                                              name, run.start);
        sink_text(sink, ",\"dur\":");
        sink_decimal(sink, (int64_t)run.wall, 3);
        bool placed =
            query || (state && (run.state == STATE_GC || !thread_state_is_busy(run.state)));
        close_event(sink,
                    json_pack("{so so*}", "cpu_ms", json_milliseconds(run.cpu), "in",
                              describe_place(profile, placed ? trace->places[run.stack] : 0)));
    }
}

static void write_intervals(struct trace *trace, const struct profile_thread *thread)
{
    vec_each (interval, &thread->intervals) {
        struct profile_span span = profile_interval_span(interval);
        struct report_sink *sink =
            open_event(trace, 'X', "state", thread_state_name(span.state), span.start);
        sink_text(sink, ",\"dur\":");
        sink_decimal(sink, (int64_t)span.wall, 3);
        if (span.state == STATE_GC)
            close_event(sink, json_pack("{ss sI}", "kind", span.gc == GC_MINOR ? "minor" : "major",
                                        "count", (json_int_t)span.gc_run));
        else
            close_event(sink,
                        json_pack("{so*}", "others_waited_ms",
                                  span.state == STATE_RUNNING ? json_milliseconds(interval->detail)
                                                              : NULL));
    }
}

static void write_process(struct trace *trace, const struct profile_process *process)
{
    static const char *const names[COUNTER_COUNT][2] = {
        [COUNTER_RESIDENT] = {"Resident memory", "bytes"},
        [COUNTER_ALLOCATED] = {"Objects allocated", "objects"},
        [COUNTER_GC_RUNS] = {"GC runs", "runs"},
    };
    write_name(trace, "process_name",
               process->title ? profile_text(trace->profile, process->title) : "ruby");
    for (size_t i = 0; i < COUNTER_COUNT; i++) {
        vec_each (reading, &process->counters[i])
            close_event(open_event(trace, 'C', "counter", names[i][0], reading->time),
                        json_pack("{sI}", names[i][1], (json_int_t)reading->value));
    }
}

void trace_write(struct report_sink *sink, const struct profile *profile,
                 const struct report_options *options, const char *name)
{
    (void)options;
    (void)name;
    SCOPED_FREE stack_id *places = find_places(profile);
    struct trace trace = {{.sink = sink}, .profile = profile, .places = places};
    TABLE(int) tids = {0};
    sink_text(sink, "[");
    for (size_t i = 0; i < profile->threads.count; i++) {
        const struct profile_thread *thread = &profile->threads.items[i];
        const struct profile_process *process = &profile->processes.items[thread->process];
        bool unused;
        table_put(&tids, &thread->tid, &unused);
        trace.pid = process->pid;
        trace.tid = thread->tid && unused ? thread->tid : SPARE_TIDS + (int64_t)i;
        if (i == 0 || thread[-1].process != thread->process)
            write_process(&trace, process);
        write_name(&trace, "thread_name", profile_text(profile, thread->name));
        /* Slices on one track must nest, which timed ones and sampled ones do not. */
        if (thread->intervals.count) {
            SCOPED_FREE char *sampled =
                xasprintf("%s (sampled)", profile_text(profile, thread->name));
            write_intervals(&trace, thread);
            trace.tid = SPARE_TIDS + (int64_t)(profile->threads.count + i);
            write_name(&trace, "thread_name", sampled);
        }
        write_slices(&trace, thread, RUN_LABEL);
        write_slices(&trace, thread, RUN_QUERY);
        write_slices(&trace, thread, RUN_STATE);
    }
    sink_text(sink, "\n]\n");
    table_free(&tids);
}
