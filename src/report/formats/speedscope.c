/* speedscope's file format: one sampled profile for each thread, in order of time. */
#include "rbsample/report/output/json_out.h"
#include "rbsample/report/output/writers.h"

static void write_frames(struct report_sink *sink, const struct profile *profile)
{
    struct json_list list = json_list_open(sink, "frames");
    for (func_id id = 1; id < profile->funcs.count; id++) {
        const struct profile_func *func = &profile->funcs.items[id];
        const char *file = report_func_file(profile, func);
        json_out_value(json_list_item(&list),
                       json_pack("{ss ss* so*}", "name", profile_text(profile, func->name), "file",
                                 *file ? file : NULL, "line",
                                 func->line ? json_integer(func->line) : NULL));
    }
    json_list_close(&list);
}

/* Joins the next values that have one stack. Gives their sum, or zero at the thread's end. */
static uint64_t next_sample(struct profile_values *values, stack_id *stack)
{
    uint64_t sum = 0;
    for (struct profile_values ahead = *values;
         profile_values_next(&ahead) && (sum == 0 || ahead.stack == *stack); *values = ahead) {
        *stack = ahead.stack;
        sum += ahead.value;
    }
    return sum;
}

static void write_stacks(struct report_sink *sink, const struct profile *profile,
                         struct profile_values values)
{
    struct json_list list = json_list_open(sink, "samples");
    stack_path path = {0};
    for (stack_id stack = 0; !sink_has_failed(sink) && next_sample(&values, &stack) > 0;) {
        profile_stack_path(profile, stack, &path);
        struct json_list frames = {.sink = json_list_item(&list)};
        sink_text(sink, "[");
        vec_each (each, &path)
            sink_integer(json_list_item(&frames), profile_stack_frame(profile, *each)->func - 1);
        json_list_close(&frames);
    }
    json_list_close(&list);
    vec_free(&path);
}

static void write_thread(struct report_sink *sink, const struct profile *profile,
                         const struct profile_thread *thread, enum profile_measure measure)
{
    SCOPED_FREE char *title = report_thread_title(profile, thread);
    static const char *const units[UNIT_COUNT] = {
        [UNIT_TIME] = "milliseconds", [UNIT_OBJECTS] = "none", [UNIT_BYTES] = "bytes"};
    enum profile_unit unit = profile_measure_unit(measure);
    unsigned decimals = unit == UNIT_TIME ? 6 : 0;
    sink_format(sink, "\n{\"type\":\"sampled\",\"unit\":\"%s\",\"name\":", units[unit]);
    json_out_value(sink,
                   json_sprintf("%s [%d]", title, profile->processes.items[thread->process].pid));
    sink_text(sink, ",");
    struct profile_values values = {{.thread = thread}, .measure = measure};
    write_stacks(sink, profile, values);
    sink_text(sink, ",");
    struct json_list weights = json_list_open(sink, "weights");
    uint64_t sum = 0;
    stack_id stack = 0;
    for (uint64_t value; (value = next_sample(&values, &stack)) > 0; sum += value)
        sink_decimal(json_list_item(&weights), (int64_t)value, decimals);
    json_list_close(&weights);
    sink_text(sink, ",\"startValue\":0,\"endValue\":");
    sink_decimal(sink, (int64_t)sum, decimals);
    sink_text(sink, "}");
}

/* Each frame of each sample takes a digit and a comma. */
static uint64_t least_size(const struct profile *profile, enum profile_measure measure)
{
    SCOPED_FREE uint32_t *depths = profile_stack_depths(profile);
    uint64_t size = 0;
    vec_each (thread, &profile->threads) {
        struct profile_values values = {{.thread = thread}, .measure = measure};
        for (stack_id stack = 0; next_sample(&values, &stack) > 0;)
            size += 2 * (uint64_t)depths[stack];
    }
    return size;
}

void speedscope_write(struct report_sink *sink, const struct profile *profile,
                      const struct report_options *options, const char *name)
{
    (void)name;
    if (!sink_expect(sink, least_size(profile, options->measure)))
        return;
    sink_text(sink, "{\"$schema\":\"https://www.speedscope.app/file-format-schema.json\","
                    "\"exporter\":\"rbsample@" RBSAMPLE_VERSION "\",\"name\":");
    json_out_string(sink, report_title(profile));
    sink_text(sink, ",\"shared\":{");
    write_frames(sink, profile);
    sink_text(sink, "},");

    struct json_list list = json_list_open(sink, "profiles");
    size_t busiest = 0;
    nanoseconds most = 0;
    vec_each (thread, &profile->threads) {
        if (!profile_values_next(
                &(struct profile_values){{.thread = thread}, .measure = options->measure}))
            continue;
        if (thread->cpu > most) {
            most = thread->cpu;
            busiest = list.count;
        }
        write_thread(json_list_item(&list), profile, thread, options->measure);
    }
    json_list_close(&list);
    sink_format(sink, ",\"activeProfileIndex\":%zu}\n", busiest);
}
