/* Each process's graphs of memory, allocations and collections. */
#include "firefox.h"

enum {
    MOST_COUNTED_PROCESSES = 2
};

static json_t *describe_counter(enum profile_counter counter)
{
    static const struct {
        const char *name, *category, *description, *graph, *unit, *colour;
    } styles[COUNTER_COUNT] = {
        [COUNTER_RESIDENT] = {"Resident memory", "Memory", "Resident set size", "line-accumulated",
                              "bytes", "orange"},
        [COUNTER_ALLOCATED] = {"Objects allocated", "Ruby", "Objects allocated", "line-rate", "",
                               "green"},
        [COUNTER_GC_RUNS] = {"GC runs", "Ruby", "Garbage collections", "line-rate", "", "purple"},
    };
    const char *name = styles[counter].name;
    const char *unit = styles[counter].unit;
    json_t *tooltip = json_pack("[{ss ss s{ss} ss}]", "type", "value", "source", "accumulated",
                                "format", "unit", *unit ? unit : "number", "label",
                                counter == COUNTER_RESIDENT ? name : "Since the start");
    if (counter != COUNTER_RESIDENT)
        json_array_insert_new(tooltip, 0,
                              json_pack("{ss ss s{ss} ss}", "type", "value", "source", "count",
                                        "format", "unit", "number", "label", name));
    json_t *display =
        json_pack("{ss ss ss sn si ss so}", "graphType", styles[counter].graph, "unit", unit,
                  "color", styles[counter].colour, "markerSchemaLocation", "sortWeight",
                  20 + (int)counter, "label", name, "tooltipRows", tooltip);
    return json_pack("{ss ss ss so}", "name", name, "category", styles[counter].category,
                     "description", styles[counter].description, "display", display);
}

/* Counts are differences and the viewer zeroes the first, so a row of nothing comes before them. */
static void write_readings(const struct firefox *firefox, const profile_reading_list *readings,
                           uint64_t base)
{
    struct report_sink *sink = firefox->sink;
    sink_format(sink, ",\"samples\":{\"length\":%zu,\"time\":[", readings->count + 1);
    sink_decimal(sink, firefox_time(firefox, readings->items[0].time), 3);
    vec_each (reading, readings) {
        sink_text(sink, ",");
        sink_decimal(sink, firefox_time(firefox, reading->time) + 1, 3);
    }
    sink_text(sink, "],\"count\":[0");
    vec_each (reading, readings) {
        sink_text(sink, ",");
        sink_integer(sink, (int64_t)(reading->value - base));
        base = reading->value;
    }
    sink_text(sink, "]}");
}

/* The viewer cannot be told to hide a counter, and they would outnumber the threads. */
static bool is_wanted(const struct profile *profile, const struct firefox_tracks *tracks,
                      uint32_t process, enum profile_counter counter)
{
    return counter == COUNTER_RESIDENT || profile->processes.count <= MOST_COUNTED_PROCESSES ||
           process == tracks->selected_process;
}

void firefox_write_counters(const struct firefox *firefox, const struct firefox_tracks *tracks,
                            const json_t *pids)
{
    const struct profile *profile = firefox->profile;
    struct json_list list = json_list_open(firefox->sink, "counters");
    for (size_t i = 0; i < profile->threads.count; i++) {
        uint32_t process = profile->threads.items[i].process;
        if (i > 0 && profile->threads.items[i - 1].process == process)
            continue;
        for (enum profile_counter counter = 0; counter < COUNTER_COUNT; counter++) {
            const profile_reading_list *readings =
                &profile->processes.items[process].counters[counter];
            if (readings->count == 0 || !is_wanted(profile, tracks, process, counter))
                continue;
            sink_format(json_list_item(&list), "\n{\"mainThreadIndex\":%zu,\"pid\":\"%s\",", i,
                        json_string_value(json_array_get(pids, process)));
            json_out_members(firefox->sink, describe_counter(counter));
            write_readings(firefox, readings,
                           counter == COUNTER_RESIDENT ? 0 : readings->items[0].value);
            sink_text(firefox->sink, "}");
        }
    }
    json_list_close(&list);
}
