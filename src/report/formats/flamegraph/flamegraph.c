/* Choosing a flame graph's colours and its form. */
#include "rbsample/report/formats/flamegraph/flamegraph.h"
#include "rbsample/base/text.h"
#include "rbsample/profile/views/wait_frames.h"

#include <string.h>

/* Frames are coloured by their origins, and by this one more kind. */
enum {
    KIND_GVL_WAIT = ORIGIN_COUNT,
    KIND_COUNT
};

static bool is_picture(const char *name)
{
    return text_ends_with(name, ".svg") || text_ends_with(name, ".svg.gz");
}

void flamegraph_draw(struct report_sink *sink, const struct flamegraph *graph, const char *name)
{
    if (is_picture(name))
        flamegraph_write_svg(sink, graph);
    else
        flamegraph_write_html(sink, graph);
}

static uint8_t kind_of(const struct profile *profile, const struct profile_func *func)
{
    if (func->kind == FUNC_NOTE && strcmp(profile_text(profile, func->name), GVL_WAIT_FRAME) == 0)
        return KIND_GVL_WAIT;
    return (uint8_t)(report_func_is_placeless(profile, func) ? ORIGIN_NOTE : func->origin);
}

void flamegraph_write(struct report_sink *sink, const struct profile *profile,
                      const struct report_options *options, const char *name)
{
    static const char *const colours[KIND_COUNT] = {
        [ORIGIN_APPLICATION] = "#f7998d", [ORIGIN_GEM] = "#a9d8a0",
        [ORIGIN_STANDARD] = "#b5e2ee",    [ORIGIN_CFUNC] = "#f6e08b",
        [ORIGIN_NATIVE] = "#a3b8f2",      [ORIGIN_GC] = "#fbb660",
        [ORIGIN_NOTE] = "#d2d2d2",        [KIND_GVL_WAIT] = "#d3b4f5",
    };
    const char *names[KIND_COUNT] = {[KIND_GVL_WAIT] = "GVL wait"};
    for (enum func_origin origin = 0; origin < ORIGIN_COUNT; origin++)
        names[origin] = func_origin_name(origin);
    /* The page offers wall time whatever it opens on. */
    SCOPED(profile_wait_frames_free) struct profile marked = {0};
    if (options->measure == MEASURE_WALL || !is_picture(name)) {
        marked = profile_with_wait_frames(profile);
        profile = &marked;
    }
    SCOPED_FREE uint8_t *kinds = xcalloc(profile->funcs.count, sizeof *kinds);
    for (func_id func = 0; func < profile->funcs.count; func++)
        kinds[func] = kind_of(profile, &profile->funcs.items[func]);
    struct flamegraph_colouring colouring = {KIND_COUNT, names, colours, kinds};
    flamegraph_draw(sink, &(struct flamegraph){profile, options->measure, &colouring, NULL}, name);
}
