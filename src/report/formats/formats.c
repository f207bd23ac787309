/* The table of formats. */
#include "rbsample/base/text.h"
#include "rbsample/profile/views/wait_frames.h"
#include "rbsample/report/output/writers.h"

#include <string.h>

const struct report_format report_formats[] = {
    {"firefox", {".json"}, .write = firefox_write},
    {"collapsed", {".collapsed", ".folded"}, .has_only_stacks = true, .write = collapsed_write},
    {"pprof", {".pb.gz", ".pprof"}, .compressed = true, .write = pprof_write},
    {"speedscope", {".speedscope.json"}, .has_only_stacks = true, .write = speedscope_write},
    {"callgrind", {".callgrind"}, .has_only_stacks = true, .write = callgrind_write},
    {"trace", {".trace.json"}, .write = trace_write},
    {"stackprof", {".stackprof.json"}, .has_only_stacks = true, .write = stackprof_write},
    {"dot", {".dot"}, .has_only_stacks = true, .write = dot_write},
    {"flamegraph", {".html", ".svg"}, .write = flamegraph_write},
    {"text", {".txt"}, .table = true, .write = text_write},
    {"markdown", {".md"}, .table = true, .write = markdown_write},
    {"json", {NULL}, .table = true, .write = rows_write},
    {0},
};

const struct report_format *report_format_named(const char *name)
{
    for (const struct report_format *format = report_formats; format->name; format++) {
        if (strcmp(format->name, name) == 0)
            return format;
    }
    return NULL;
}

/* The longest ending wins, so that ".trace.json" is not taken for ".json". */
static const struct report_format *find_ending(const char *path, size_t *stem)
{
    *stem = strlen(path);
    SCOPED_FREE char *plain = xstrndup(path, *stem - (text_ends_with(path, ".gz") ? 3 : 0));
    const struct report_format *found = NULL;
    for (const struct report_format *format = report_formats; format->name; format++) {
        for (const char *const *ending = format->endings; *ending; ending++) {
            const char *name = text_ends_with(*ending, ".gz") ? path : plain;
            if (text_ends_with(name, *ending) && strlen(name) - strlen(*ending) < *stem) {
                *stem = strlen(name) - strlen(*ending);
                found = format;
            }
        }
    }
    return found;
}

const struct report_format *report_format_of_path(const char *path)
{
    size_t stem;
    return find_ending(path, &stem);
}

size_t report_path_stem(const char *path)
{
    size_t stem;
    find_ending(path, &stem);
    return stem;
}

bool report_write(const struct profile *profile, const struct report_format *format,
                  const struct report_options *options, int fd, const char *name,
                  struct error *error)
{
    struct report_options settled = options ? *options : (struct report_options){0};
    /* Queries and peers are waited for, and a boot is as slow whatever it waits for. */
    bool ranks_work = format->table && settled.key != KEY_QUERY && settled.key != KEY_PEER &&
                      settled.key != KEY_REQUIRE;
    if (!settled.has_measure)
        settled.measure =
            ranks_work || profile->header.mode == MODE_CPU ? MEASURE_CPU : MEASURE_WALL;
    if (!profile_has_measure(profile, settled.measure, error))
        return false;
    SCOPED(profile_wait_frames_free) struct profile marked = {0};
    if (format->has_only_stacks && settled.measure == MEASURE_WALL) {
        marked = profile_with_wait_frames(profile);
        profile = &marked;
    }
    struct report_sink *sink =
        sink_open(fd, format->compressed || text_ends_with(name, ".gz"), settled.max_output);
    do
        format->write(sink, profile, &settled, name);
    while (sink_needs_repeat(sink));
    return sink_close(sink, name, error);
}
