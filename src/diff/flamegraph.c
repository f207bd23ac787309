/* A comparison as a flame graph: the new code's boxes, coloured by how their time changed. */
#include "rbsample/report/formats/flamegraph/flamegraph.h"
#include "rbsample/profile/format/writer.h"
#include "summary.h"

#include <errno.h>
#include <math.h>
#include <string.h>
#include <sys/mman.h>

enum shade {
    SHADE_NEW,
    SHADE_SLOWEST,
    SHADE_SLOWER,
    SHADE_SLOW,
    SHADE_SAME,
    SHADE_FAST,
    SHADE_FASTER,
    SHADE_COUNT,
};

static const char *const shade_names[SHADE_COUNT] = {
    "new",           "over 50% slower", "over 10% slower", "over 5% slower",
    "much the same", "over 5% faster",  "over 25% faster",
};
static const char *const shade_colours[SHADE_COUNT] = {
    "#dba6ee", "#f7695b", "#f9998d", "#fccfc8", "#e4e4e4", "#c6dcf7", "#88b6f2",
};

/* A node's time with its callees', summed over each side's runs. */
struct box {
    double sums[SIDE_COUNT];
    stack_id stack;
};

static double mean_of(const struct diff *diff, const struct box *box, enum diff_side side)
{
    return box->sums[side] / (double)diff->runs[side].count;
}

static enum shade shade_of(const struct diff *diff, const struct box *box)
{
    static const double floors[SHADE_COUNT] = {
        [SHADE_SLOWEST] = 1.5, [SHADE_SLOWER] = 1.1, [SHADE_SLOW] = 1.05,
        [SHADE_SAME] = 0.95,   [SHADE_FAST] = 0.75,
    };
    double base = mean_of(diff, box, SIDE_BASE);
    double new = mean_of(diff, box, SIDE_NEW);
    /* A count of samples varies by its root, which would paint every narrow box at random. */
    double variance = diff->interval * (base / (double)diff->runs[SIDE_BASE].count +
                                        new / (double)diff->runs[SIDE_NEW].count);
    if (fabs(new - base) < 2 * sqrt(variance))
        return SHADE_SAME;
    if (base == 0)
        return SHADE_NEW;
    enum shade shade = SHADE_SLOWEST;
    while (new / base < floors[shade])
        shade++;
    return shade;
}

static struct box *sum_boxes(const struct diff *diff)
{
    struct box *boxes = xcalloc(diff->nodes.count, sizeof *boxes);
    for (size_t id = diff->nodes.count - 1; id > 0; id--) {
        const struct diff_node *node = &diff->nodes.items[id];
        for (enum diff_side side = 0; side < SIDE_COUNT; side++) {
            boxes[id].sums[side] += node->self[side];
            boxes[node->step.caller].sums[side] += boxes[id].sums[side];
        }
    }
    return boxes;
}

/* Each box is a function of its own, whose address is its node. Loading renames no C method. */
static stack_id write_stack(struct profile_writer *writer, const struct diff *diff,
                            const struct diff_node *node, stack_id caller)
{
    struct profile_func_description func = {
        .kind = FUNC_CFUNC,
        .name = diff_text(diff, node->step.name),
        .path = diff_text(diff, node->path),
        .line = node->line,
        .address = (uint64_t)(node - diff->nodes.items),
    };
    frame_id frame = profile_writer_frame(writer, profile_writer_func(writer, &func), 0, false);
    return profile_writer_stack(writer, caller, frame);
}

/* Records the mean of the new runs as if it were one run. */
static bool write_mean_run(const struct diff *diff, int fd, const char *name, struct error *error)
{
    struct profile_header header = {.start = SECOND,
                                    .interval = MILLISECOND,
                                    .rate = 1000,
                                    .mode = MODE_CPU,
                                    .native = NATIVE_NONE};
    struct profile_writer *writer = profile_writer_new(fd, name, &header, error);
    if (!writer)
        return false;
    process_id process = profile_writer_process(writer, 1, 1, "", header.start);
    SCOPED(summary_free) struct summary summary = summary_of(diff);
    profile_writer_process_title(writer, process, summary.heading);
    thread_id thread = profile_writer_thread(writer, process, 1, 1, true, header.start);

    SCOPED_FREE struct box *boxes = sum_boxes(diff);
    struct profile_span span = {.start = header.start, .wall = header.interval};
    for (size_t id = 1; id < diff->nodes.count; id++) {
        const struct diff_node *node = &diff->nodes.items[id];
        if (boxes[id].sums[SIDE_NEW] == 0)
            continue;
        span.stack = boxes[id].stack =
            write_stack(writer, diff, node, boxes[node->step.caller].stack);
        span.cpu = diff_nanoseconds(node->self[SIDE_NEW] / (double)diff->runs[SIDE_NEW].count);
        profile_writer_span(writer, thread, &span);
        span.start += span.wall;
    }
    bool written = profile_writer_finish(writer, error);
    profile_writer_free(writer);
    return written;
}

struct profile *diff_mean_profile(const struct diff *diff, uint64_t max_memory, struct error *error)
{
    const char *name = "the flame graph's data";
    SCOPED_FD int fd = memfd_create("flamegraph", MFD_CLOEXEC);
    if (fd < 0) {
        error_set(error, "cannot hold %s: %s", name, strerror(errno));
        return NULL;
    }
    if (!write_mean_run(diff, fd, name, error))
        return NULL;
    return profile_load_inputs(&(struct profile_input){fd, name}, 1,
                               &(struct profile_filter){.max_memory = max_memory}, error);
}

/* `texts` keeps it. */
static const char *note_of(const struct diff *diff, const struct box *box, struct strings *texts)
{
    double base = mean_of(diff, box, SIDE_BASE);
    if (base == 0)
        return "not seen in the base";
    SCOPED_FREE char *note = xasprintf("was %s (%+.1f%%)", diff_phrase_of_time(base).text,
                                       100 * (mean_of(diff, box, SIDE_NEW) / base - 1));
    return strings_keep(texts, note);
}

static json_t *list_of(const char *const *texts, size_t count)
{
    json_t *list = json_array();
    for (size_t i = 0; i < count; i++)
        json_array_append_new(list, json_string(texts[i]));
    return list;
}

static json_t *describe_row(const struct summary_row *row)
{
    return json_pack("{so ss ss ss}", "cells", list_of(row->cells, CELL_COUNT), "name", row->name,
                     "remark", row->remark, "finding", row->cells[CELL_FINDING]);
}

static json_t *describe_summary(const struct diff *diff)
{
    SCOPED(summary_free) struct summary summary = summary_of(diff);
    json_t *rows = json_array();
    vec_each (row, &summary.rows)
        json_array_append_new(rows, describe_row(row));
    return json_pack("{ss ss so so so so}", "verdict", diff_verdict_name(diff->verdict), "heading",
                     summary.heading, "sentences",
                     list_of(summary.sentences.items, summary.sentences.count), "titles",
                     describe_row(&summary.titles), "rows", rows, "notes",
                     list_of(summary.notes.items, summary.notes.count));
}

void diff_write_flamegraph(struct report_sink *sink, const struct diff *diff,
                           const struct profile *mean, const char *name)
{
    SCOPED_FREE struct box *boxes = sum_boxes(diff);
    SCOPED_FREE uint8_t *shades = xcalloc(mean->funcs.count, sizeof *shades);
    SCOPED_FREE const char **notes = xcalloc(mean->funcs.count, sizeof *notes);
    SCOPED(strings_free) struct strings texts = {0};
    for (func_id func = 0; func < mean->funcs.count; func++) {
        const struct box *box = &boxes[mean->funcs.items[func].address];
        shades[func] = (uint8_t)shade_of(diff, box);
        notes[func] = note_of(diff, box, &texts);
    }
    json_auto_t *summary = describe_summary(diff);
    struct flamegraph_colouring colouring = {SHADE_COUNT, shade_names, shade_colours, shades};
    struct flamegraph_comparison comparison = {notes, summary};
    flamegraph_draw(sink, &(struct flamegraph){mean, MEASURE_CPU, &colouring, &comparison}, name);
}
