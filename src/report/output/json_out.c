/* Passing jansson's output to a sink, and the commas of long arrays. */
#include "rbsample/report/output/json_out.h"

/* Enough for a year in microseconds, and few enough that 0.1 is not written with an error. */
#define FLAGS (JSON_COMPACT | JSON_ENCODE_ANY | JSON_REAL_PRECISION(15))

static int pass_on(const char *bytes, size_t size, void *sink)
{
    sink_bytes(sink, bytes, size);
    return sink_has_failed(sink) ? -1 : 0;
}

void json_out_value(struct report_sink *sink, json_t *value)
{
    (void)json_dump_callback(value, pass_on, sink, FLAGS);
    json_decref(value);
}

void json_out_members(struct report_sink *sink, json_t *value)
{
    (void)json_dump_callback(value, pass_on, sink, FLAGS | JSON_EMBED);
    json_decref(value);
}

void json_out_string(struct report_sink *sink, const char *text)
{
    json_out_value(sink, json_string_nocheck(text));
}

json_t *json_milliseconds(nanoseconds time)
{
    uint64_t microseconds = (time + MICROSECOND / 2) / MICROSECOND;
    return json_real((double)microseconds / 1000);
}

json_t *json_amount(enum profile_measure measure, uint64_t value)
{
    return profile_measure_unit(measure) == UNIT_TIME ? json_milliseconds(value)
                                                      : json_integer((json_int_t)value);
}

struct json_list json_list_open(struct report_sink *sink, const char *key)
{
    sink_text(sink, "\"");
    sink_text(sink, key);
    sink_text(sink, "\":[");
    return (struct json_list){.sink = sink};
}

struct report_sink *json_list_item(struct json_list *list)
{
    if (list->count++ > 0)
        sink_bytes(list->sink, ",", 1);
    return list->sink;
}

void json_list_close(struct json_list *list)
{
    sink_text(list->sink, "]");
}
