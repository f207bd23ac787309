/* The profile as the flame graph's page reads it: tables, and totals that it can filter. */
#include "data.h"
#include "rbsample/profile/views/requests.h"
#include "rbsample/report/output/json_out.h"
#include "rbsample/report/output/page.h"

#include <string.h>

/* What the page can tell samples apart by. The label and the query are rows of their tables. */
struct total_key {
    stack_id stack;
    uint32_t thread;
    uint32_t label;
    uint32_t query;
    uint32_t is_idle;
};

struct total {
    struct total_key key;
    uint64_t values[MEASURE_COUNT];
};

struct query_calls {
    string_id query;
    VEC(nanoseconds) durations;
};

struct data {
    const struct profile *profile;
    TABLE(struct total) totals;
    TABLE(string_id) labels;
    TABLE(struct query_calls) queries;
};

/* With no `<` in it, the data can neither end its script element nor open a comment there. */
static void write_value(struct report_sink *sink, json_t *value)
{
    SCOPED_FREE char *text = json_dumps(value, JSON_COMPACT | JSON_ENCODE_ANY);
    sink_escaped(sink, text ? text : "null", "<", (const char *const[]){"\\u003c"});
    json_decref(value);
}

static void write_numbers(struct json_list *list, const uint64_t *numbers, size_t count)
{
    for (size_t i = 0; i < count; i++)
        sink_integer(json_list_item(list), (int64_t)numbers[i]);
}

static json_t *describe_threads(const struct profile *profile)
{
    json_t *threads = json_array();
    vec_each (thread, &profile->threads) {
        SCOPED_FREE char *title = report_thread_title(profile, thread);
        json_array_append_new(
            threads, json_pack("{ss ss si sI}", "name", profile_text(profile, thread->name),
                               "title", title, "pid", profile->processes.items[thread->process].pid,
                               "serial", (json_int_t)thread->serial));
    }
    return threads;
}

static json_t *describe_measures(const struct profile *profile)
{
    json_t *measures = json_array();
    for (enum profile_measure measure = 0; measure < profile_measure_end(profile); measure++)
        json_array_append_new(measures,
                              json_pack("{ss ss ss}", "key", profile_measure_names[measure], "name",
                                        measure_phrase(measure), "unit",
                                        profile_unit_names[profile_measure_unit(measure)]));
    return measures;
}

/* Each kind of library is called by those before it, and is hidden with them. */
static json_t *describe_categories(const struct flamegraph *graph)
{
    const struct flamegraph_colouring *colouring = graph->colouring;
    json_t *categories = json_array();
    for (size_t i = 0; i < colouring->count; i++) {
        bool is_library = !graph->comparison && i >= ORIGIN_GEM && i <= ORIGIN_NATIVE;
        json_array_append_new(categories,
                              json_pack("{ss ss sb}", "name", colouring->names[i], "colour",
                                        colouring->colours[i], "isLibrary", is_library));
    }
    return categories;
}

static json_t *describe(const struct flamegraph *graph)
{
    const struct profile *profile = graph->profile;
    SCOPED_FREE char *summary =
        xasprintf("%s at %u Hz%s", phrase_of_time(profile->end - profile->start).text,
                  profile->header.rate, profile->complete ? "" : "; the recording is incomplete");
    return json_pack("{sO? ss ss si so so so}", "comparison",
                     graph->comparison ? graph->comparison->summary : NULL, "title",
                     report_title(profile), "summary", summary, "measure", graph->measure,
                     "measures", describe_measures(profile), "categories",
                     describe_categories(graph), "threads", describe_threads(profile));
}

static void write_funcs(struct report_sink *sink, const struct flamegraph *graph)
{
    const struct profile *profile = graph->profile;
    SCOPED(strings_free) struct strings files = {0};
    struct json_list list = json_list_open(sink, "funcs");
    for (func_id id = 0; id < profile->funcs.count; id++) {
        const struct profile_func *func = &profile->funcs.items[id];
        string_id file = strings_intern(&files, report_func_file(profile, func), NULL);
        write_value(json_list_item(&list),
                    json_pack("[sIiis*]", profile_text(profile, func->name), (json_int_t)file,
                              func->line, graph->colouring->of_func[id],
                              graph->comparison ? graph->comparison->notes[id] : NULL));
    }
    sink_text(sink, "],\n");
    list = json_list_open(sink, "files");
    for (string_id file = 0; file < strings_count(&files); file++)
        write_value(json_list_item(&list), json_string(strings_text(&files, file)));
    sink_text(sink, "],\n");
}

static uint64_t *values_of(struct data *data, uint32_t thread, const struct profile_span *span)
{
    struct total_key key = {span->stack, thread, table_intern(&data->labels, &span->label, NULL),
                            table_intern(&data->queries, &span->query, NULL), span->is_idle};
    return table_put(&data->totals, &key, NULL)->values;
}

/* Only wall time is shown under the frame of a wait for the GVL. Any other would hide the code. */
static void add_spans(struct data *data, uint32_t thread)
{
    struct profile_cursor cursor = {.thread = &data->profile->threads.items[thread]};
    while (profile_cursor_next(&cursor)) {
        struct profile_span span = cursor.span;
        uint64_t *values = values_of(data, thread, &span);
        values[MEASURE_WALL] += span.wall;
        if (span.state == STATE_GVL_WAIT) {
            span.stack = data->profile->stacks.items[span.stack].caller;
            values = values_of(data, thread, &span);
        }
        for (enum profile_measure measure = MEASURE_CPU; measure < MEASURE_ALLOCATIONS; measure++)
            values[measure] += profile_thread_value(cursor.thread, &span, measure);
    }
}

static void add_objects(struct data *data, uint32_t thread)
{
    vec_each (object, &data->profile->threads.items[thread].objects) {
        struct profile_span place = {.stack = object->allocation.stack,
                                     .label = object->allocation.label};
        uint64_t *values = values_of(data, thread, &place);
        for (enum profile_measure measure = MEASURE_ALLOCATIONS; measure < MEASURE_COUNT; measure++)
            values[measure] += profile_object_value(object, measure);
    }
}

static int compare_durations(const void *left, const void *right)
{
    nanoseconds a = *(const nanoseconds *)left;
    nanoseconds b = *(const nanoseconds *)right;
    return (a > b) - (a < b);
}

static void write_runs(struct json_list *list, const char *name, struct label_summary runs)
{
    write_value(json_list_item(list),
                json_pack("{ss sI sI sI}", "name", name, "count", (json_int_t)runs.count, "median",
                          (json_int_t)runs.p50, "max", (json_int_t)runs.max));
}

static void write_labels(struct report_sink *sink, const struct data *data)
{
    SCOPED(profile_requests_free)
    struct profile_requests requests = profile_requests_of(data->profile);
    struct json_list list = json_list_open(sink, "labels");
    vec_each (label, &data->labels) {
        const struct label_summary *runs = table_find(&requests.labels, label);
        write_runs(&list, profile_text(data->profile, *label),
                   runs ? *runs : (struct label_summary){0});
    }
    sink_text(sink, "],\n");
}

static void write_queries(struct report_sink *sink, struct data *data)
{
    const struct profile *profile = data->profile;
    for (size_t i = 0; data->queries.count > 1 && i < profile->threads.count; i++) {
        struct profile_cursor cursor = {.thread = &profile->threads.items[i]};
        for (struct profile_span call;
             profile_cursor_next_run(profile, &cursor, RUN_QUERY, &call);) {
            struct query_calls *calls = table_put(&data->queries, &call.query, NULL);
            vec_push(&calls->durations, call.wall);
        }
    }
    struct json_list list = json_list_open(sink, "queries");
    vec_each (calls, &data->queries) {
        struct label_summary runs = {.count = calls->durations.count};
        if (runs.count > 0) {
            qsort(calls->durations.items, runs.count, sizeof(nanoseconds), compare_durations);
            runs.p50 = calls->durations.items[(runs.count - 1) / 2];
            runs.max = *vec_last(&calls->durations);
        }
        write_runs(&list, profile_text(profile, calls->query), runs);
        vec_free(&calls->durations);
    }
    sink_text(sink, "],\n");
}

static void write_totals(struct report_sink *sink, const struct profile *profile)
{
    struct data data = {.profile = profile};
    table_put(&data.labels, &(string_id){0}, NULL);
    table_put(&data.queries, &(string_id){0}, NULL);
    for (uint32_t thread = 0; thread < profile->threads.count; thread++) {
        add_spans(&data, thread);
        add_objects(&data, thread);
    }
    write_labels(sink, &data);
    write_queries(sink, &data);

    struct json_list list = json_list_open(sink, "totals");
    vec_each (row, &data.totals) {
        const struct total_key *key = &row->key;
        const uint64_t columns[] = {key->stack, key->thread, key->label, key->query, key->is_idle};
        write_numbers(&list, columns, ARRAY_COUNT(columns));
        write_numbers(&list, row->values, profile_measure_end(profile));
    }
    json_list_close(&list);
    table_free(&data.totals);
    table_free(&data.labels);
    table_free(&data.queries);
}

void flamegraph_write_data(struct report_sink *sink, const struct flamegraph *graph)
{
    const struct profile *profile = graph->profile;
    sink_text(sink, "{\"about\":");
    write_value(sink, describe(graph));
    sink_text(sink, ",\n");
    write_funcs(sink, graph);
    struct json_list list = json_list_open(sink, "stacks");
    vec_each (stack, &profile->stacks) {
        const struct profile_frame *frame = &profile->frames.items[stack->frame];
        write_numbers(&list, (uint64_t[]){stack->caller, frame->func}, 2);
        sink_integer(json_list_item(&list), frame->line);
    }
    sink_text(sink, "],\n");
    write_totals(sink, profile);
    sink_text(sink, "}");
}
