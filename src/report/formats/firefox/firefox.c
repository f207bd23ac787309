/* The Firefox Profiler's processed format, version 70: the whole, its libraries and its threads. */
#include "firefox.h"
#include "rbsample/base/text.h"

#include <ctype.h>
#include <string.h>

struct id_use {
    int id;
    unsigned count;
};

typedef TABLE(struct id_use) id_uses;

static json_t *end_value(const struct firefox *firefox, nanoseconds end)
{
    return end ? firefox_time_value(firefox, end) : json_null();
}

/* The first 16 bytes of the build ID, read as a little-endian GUID, and an age of zero. */
static json_t *breakpad_id(const char *build_id)
{
    static const uint8_t order[16] = {3, 2, 1, 0, 5, 4, 7, 6, 8, 9, 10, 11, 12, 13, 14, 15};
    size_t length = strspn(build_id, "0123456789abcdefABCDEF");
    char id[2 * sizeof order + 1];
    memset(id, '0', sizeof id);
    for (size_t i = 0; i < 2 * sizeof order; i++) {
        size_t from = 2 * (size_t)order[i / 2] + i % 2;
        if (from < length)
            id[i] = (char)toupper(build_id[from]);
    }
    return json_stringn(id, sizeof id);
}

static void write_libraries(const struct firefox *firefox)
{
    const struct profile *profile = firefox->profile;
    struct json_list list = json_list_open(firefox->sink, "libs");
    for (library_id id = 1; id < profile->libraries.count; id++) {
        const char *path = profile_text(profile, profile->libraries.items[id].path);
        const char *build_id = profile_text(profile, profile->libraries.items[id].build_id);
        const char *arch = profile_text(profile, profile->libraries.items[id].arch);
        json_out_value(json_list_item(&list),
                       json_pack("{ss ss ss ss ss so ss?}", "arch", *arch ? arch : "x86_64", "name",
                                 text_base_name(path), "path", path, "debugName",
                                 text_base_name(path), "debugPath", path, "breakpadId",
                                 breakpad_id(build_id), "codeId", *build_id ? build_id : NULL));
    }
    json_list_close(&list);
}

/* The viewer tells tracks apart by pid and tid, so one that is used again gets a suffix. */
static json_t *unique_id(id_uses *uses, int id, bool as_text)
{
    unsigned earlier = table_put(uses, &id, NULL)->count++;
    if (earlier > 0 || id == 0)
        return json_sprintf("%d.%u", id, earlier);
    return as_text ? json_sprintf("%d", id) : json_integer(id);
}

static void write_thread(struct firefox *firefox, const struct profile_thread *thread,
                         json_t *description)
{
    struct report_sink *sink = firefox->sink;
    sink_text(sink, "\n{\"pausedRanges\":[],\"showMarkersInTimeline\":true,");
    json_out_members(sink, description);
    sink_text(sink, ",");
    if (profile_measure_unit(firefox->options->measure) == UNIT_TIME)
        firefox_write_samples(firefox, thread);
    else
        firefox_write_object_samples(firefox, thread);
    sink_text(sink, ",");
    if (thread->objects.count > 0) {
        firefox_write_allocations(firefox, thread);
        sink_text(sink, ",");
    }
    firefox_write_markers(firefox, thread);
    sink_text(sink, "}");
}

static json_t *describe_thread(const struct firefox *firefox, const struct profile_thread *thread,
                               const struct profile_process *process, const char *title)
{
    return json_pack("{ss ss so so so so}", "name", title, "processName",
                     process->title ? profile_text(firefox->profile, process->title) : "ruby",
                     "processStartupTime", firefox_time_value(firefox, process->start),
                     "processShutdownTime", end_value(firefox, process->end), "registerTime",
                     firefox_time_value(firefox, thread->start), "unregisterTime",
                     end_value(firefox, thread->end));
}

/* The viewer puts processes of the default type first, and the rest in order of activity. */
static void identify_thread(json_t *description, json_t *pid, json_t *tid, bool main, bool on_top)
{
    json_object_update_new(description,
                           json_pack("{so so sb ss}", "pid", pid, "tid", tid, "isMainThread", main,
                                     "processType", on_top ? "default" : "tab"));
}

static void write_threads(struct firefox *firefox, const struct firefox_tracks *tracks,
                          const json_t *pids)
{
    const struct profile *profile = firefox->profile;
    struct json_list list = json_list_open(firefox->sink, "threads");
    id_uses tids = {0};
    vec_each (index, &tracks->threads) {
        const struct profile_thread *thread = &profile->threads.items[*index];
        SCOPED_FREE char *title = firefox_track_name(profile, thread);
        json_t *description =
            describe_thread(firefox, thread, &profile->processes.items[thread->process], title);
        /* The viewer wants a main thread in each process, even if the real one is filtered out. */
        bool first = thread == profile->threads.items || thread[-1].process != thread->process;
        identify_thread(description, json_incref(json_array_get(pids, thread->process)),
                        unique_id(&tids, thread->tid, false), first,
                        thread->process == tracks->top_process);
        json_list_item(&list);
        write_thread(firefox, thread, description);
    }
    /* The viewer refuses a profile with no thread. */
    if (list.count == 0) {
        const struct profile_thread none = {0};
        json_t *description =
            describe_thread(firefox, &none, &(struct profile_process){0}, "(no samples)");
        identify_thread(description, json_string("0"), json_integer(0), true, true);
        write_thread(firefox, &none, description);
    }
    json_list_close(&list);
    table_free(&tids);
}

/*
 * The viewer selects by row, so a range inside one long wait would hold no samples. Waits are cut
 * into pieces too small to see, unless that would add over a million of them.
 */
static nanoseconds longest_row(const struct profile *profile)
{
    nanoseconds interval = profile->header.interval;
    nanoseconds spread = 0;
    vec_each (thread, &profile->threads)
        spread += thread->wall / 1000000;
    nanoseconds longest = (profile->end - profile->start) / 500;
    longest = longest > spread ? longest : spread;
    return longest / interval > 20 ? longest / interval * interval : 20 * interval;
}

void firefox_write(struct report_sink *sink, const struct profile *profile,
                   const struct report_options *options, const char *name)
{
    (void)name;
    struct firefox firefox = {sink, profile, options, .holds = gvl_holds_of(profile),
                              .longest_row = longest_row(profile)};
    json_auto_t *pids = json_array();
    id_uses uses = {0};
    vec_each (process, &profile->processes)
        json_array_append_new(pids, unique_id(&uses, process->pid, true));
    table_free(&uses);
    SCOPED(firefox_tracks_free) struct firefox_tracks tracks = firefox_choose_tracks(profile);
    firefox_choose_classes(&firefox);

    sink_text(sink, "{");
    firefox_write_meta(&firefox, &tracks);
    sink_text(sink, ",\n");
    write_libraries(&firefox);
    sink_text(sink, ",\n");
    write_threads(&firefox, &tracks, pids);
    sink_text(sink, ",\n");
    firefox_write_counters(&firefox, &tracks, pids);
    sink_text(sink, ",\n");
    firefox_write_tables(&firefox);
    sink_text(sink, "}\n");
    strings_free(&firefox.strings);
    table_free(&firefox.leaves);
    table_free(&firefox.classes);
    vec_free(&firefox.holds);
}
