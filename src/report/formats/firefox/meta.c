/* What the viewer is told of the whole: its categories, its first screen, and how it was made. */
#include "firefox.h"
#include "rbsample/base/text.h"
#include "rbsample/report/output/phrase.h"

#include <string.h>

enum {
    PROFILE_VERSION = 70,
    GECKO_VERSION = 36,
};

/* What is no class, such as "(internal)", is in brackets already. */
static json_t *describe_class(const char *name)
{
    return *name == '(' ? json_string(name) : json_sprintf("(new %s)", name);
}

static json_t *describe_categories(const struct firefox *firefox)
{
    static const char *const styles[CATEGORY_COUNT][2] = {
        [CATEGORY_OTHER] = {"Other", "grey"},
        [CATEGORY_APPLICATION] = {"Application", "red"},
        [CATEGORY_GEM] = {"Gem", "green"},
        [CATEGORY_STANDARD] = {"Standard library", "lightblue"},
        [CATEGORY_CFUNC] = {"C method", "yellow"},
        [CATEGORY_NATIVE] = {"Native", "blue"},
        [CATEGORY_GC] = {"GC", "orange"},
        [CATEGORY_GVL_WAIT] = {"GVL wait", "purple"},
        [CATEGORY_IDLE] = {"Idle", "transparent"},
        [CATEGORY_REQUESTS] = {"Requests and jobs", "brown"},
        [CATEGORY_THREAD] = {"Thread state", "darkgrey"},
    };
    json_t *categories = json_array();
    for (size_t i = 0; i < CATEGORY_COUNT; i++) {
        json_t *parts = json_pack("[s]", "Other");
        for (enum thread_state state = STATE_IO; i == CATEGORY_IDLE && state < STATE_COUNT; state++)
            json_array_append_new(parts, json_string(thread_state_name(state)));
        for (size_t j = 0; i < CATEGORY_GC && j < firefox->classes.count; j++)
            json_array_append_new(
                parts, describe_class(profile_text(firefox->profile, firefox->classes.items[j])));
        json_array_append_new(categories, json_pack("{ss ss so}", "name", styles[i][0], "color",
                                                    styles[i][1], "subcategories", parts));
    }
    return categories;
}

static json_t *list_threads(const struct firefox_tracks *tracks, size_t count)
{
    json_t *indexes = json_array();
    for (size_t i = 0; i < count; i++)
        json_array_append_new(indexes, json_integer(tracks->visible.items[i]));
    return indexes;
}

/* The viewer calls every measure "Running Time" or "samples", so its title says which this is. */
static json_t *describe_product(const struct firefox *firefox)
{
    const char *title = report_title(firefox->profile);
    enum profile_measure measure = firefox->options->measure;
    return measure == MEASURE_WALL ? json_string(title)
                                   : json_sprintf("%s: %s", measure_phrase(measure), title);
}

static void add_entry(json_t *entries, const char *label, const char *format, json_t *value)
{
    json_array_append_new(
        entries, json_pack("{ss ss so}", "label", label, "format", format, "value", value));
}

static json_t *describe_glob(const char *glob)
{
    SCOPED_FREE char *clean = text_clean_name(glob, strlen(glob));
    return json_string(clean);
}

static void add_filter(json_t *entries, const struct profile *profile,
                       const struct profile_filter *filter)
{
    if (!filter)
        return;
    if (filter->label)
        add_entry(entries, "Only labels", "string", describe_glob(filter->label));
    if (filter->thread)
        add_entry(entries, "Only threads", "string", describe_glob(filter->thread));
    if (filter->pid)
        add_entry(entries, "Only process", "string", json_sprintf("%d", filter->pid));
    if (filter->from || filter->to)
        add_entry(entries, "Only a part", "string",
                  json_sprintf("%s of the recording",
                               phrase_of_time(profile->end - profile->start).text));
    if (filter->no_gc)
        add_entry(entries, "Left out", "string", json_string("GC"));
    if (filter->no_idle)
        add_entry(entries, "Left out", "string", json_string("idle threads"));
    if (filter->app)
        add_entry(entries, "Left out", "string", json_string("frames outside the application"));
}

/* For the viewer's Profile Info panel. */
static json_t *describe_recording(const struct firefox *firefox)
{
    const struct profile *profile = firefox->profile;
    json_t *entries = json_array();
    add_entry(entries, "Measure", "string", json_string(measure_phrase(firefox->options->measure)));
    add_filter(entries, profile, firefox->options->filter);
    if (!firefox->options->sources)
        add_entry(entries, "Source code", "string",
                  json_string("left out; `rbsample view` and --source include it"));
    if (profile->processes.count > 0)
        add_entry(entries, "Ruby", "string",
                  json_string(profile_text(profile, profile->processes.items[0].ruby_version)));
    add_entry(entries, "Ticks taken", "integer", json_integer((json_int_t)profile->stats.ticks));
    add_entry(entries, "Ticks missed", "integer",
              json_integer((json_int_t)profile->stats.missed_ticks));
    add_entry(entries, "Paused", "duration", json_milliseconds(profile->stats.paused));
    add_entry(entries, "Complete", "string", json_string(profile->complete ? "yes" : "no"));
    vec_each (entry, &profile->meta)
        add_entry(entries, profile_text(profile, entry->key), "string",
                  json_string(profile_text(profile, entry->value)));
    return json_pack("[{ss so}]", "label", "rbsample " RBSAMPLE_VERSION, "entries", entries);
}

void firefox_write_meta(const struct firefox *firefox, const struct firefox_tracks *tracks)
{
    const struct profile *profile = firefox->profile;
    struct report_sink *sink = firefox->sink;
    sink_format(sink,
                "\"meta\":{\"preprocessedProfileVersion\":%d,\"version\":%d,\"processType\":0,"
                "\"stackwalk\":1,\"symbolicated\":true,\"symbolicationNotSupported\":true,"
                "\"sourceCodeIsNotOnSearchfox\":true,\"usesOnlyOneStackType\":false,"
                "\"keepProfileThreadOrder\":true,\"profilingStartTime\":0,"
                "\"sampleUnits\":{\"time\":\"ms\",\"eventDelay\":\"ms\",\"threadCPUDelta\":\"µs\"},"
                "\"startTime\":",
                PROFILE_VERSION, GECKO_VERSION);
    sink_decimal(sink, (int64_t)(profile->start / MICROSECOND), 3);
    sink_text(sink, ",\"interval\":");
    sink_decimal(sink, (int64_t)profile->header.interval, 6);
    sink_text(sink, ",");
    json_out_members(sink,
                     json_pack("{so so so so so so so}", "product", describe_product(firefox),
                               "profilingEndTime", firefox_time_value(firefox, profile->end),
                               "initialVisibleThreads", list_threads(tracks, tracks->visible.count),
                               "initialSelectedThreads", list_threads(tracks, 1), "categories",
                               describe_categories(firefox), "markerSchema",
                               firefox_marker_schemas(), "extra", describe_recording(firefox)));
    sink_text(sink, "}");
}
