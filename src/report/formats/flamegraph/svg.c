/* The flame graph as a picture with no script in it, which can go wherever an image can. */
#include "captions.h"
#include "rbsample/report/formats/flamegraph/flamegraph.h"
#include "rbsample/report/output/page.h"

#include <string.h>

enum {
    MARGIN = 10,
    GRAPH_WIDTH = 1200,
    GRAPH_TOP = 58,
    ROW_HEIGHT = 17,
    TITLE_LIMIT = 120,
    /* A narrower box could not be seen. */
    NARROWEST_PART = GRAPH_WIDTH * 5,
};

/* Of a 12px monospace font, rounded up. */
#define LETTER_WIDTH 7.3

/* Calls of one function from one box are merged, whatever their lines. */
struct box_key {
    uint32_t parent;
    func_id func;
};

struct box {
    struct box_key key;
    uint32_t depth;
    uint64_t total;
    uint64_t start;
    uint64_t filled; /* by the children that have been placed */
};

/* Box 0 is the root, and a parent comes before its children. */
struct flame {
    const struct profile *profile;
    const struct flamegraph_colouring *colouring;
    const struct flamegraph_comparison *comparison;
    enum profile_unit unit;
    TABLE(struct box) boxes;
};

static void merge_stacks(struct flame *flame, enum profile_measure measure)
{
    const struct profile *profile = flame->profile;
    flame->unit = profile_measure_unit(measure);
    SCOPED(profile_tree_free) struct profile_tree tree = profile_tree_of(profile, measure, NULL);
    SCOPED_FREE uint32_t *box_of = xcalloc(profile->stacks.count, sizeof *box_of);
    uint64_t whole = tree.nodes[0].cost.total;
    struct box_key key = {0};
    table_put(&flame->boxes, &key, NULL)->total = whole;
    for (stack_id stack = 1; stack < profile->stacks.count; stack++) {
        if (tree.nodes[stack].cost.total == 0)
            continue;
        key = (struct box_key){box_of[profile->stacks.items[stack].caller],
                               profile_stack_frame(profile, stack)->func};
        box_of[stack] = table_intern(&flame->boxes, &key, NULL);
        struct box *box = &flame->boxes.items[box_of[stack]];
        box->depth = flame->boxes.items[key.parent].depth + 1;
        box->total += tree.nodes[stack].cost.total;
    }
}

static const char *box_name(const struct flame *flame, const struct box *box)
{
    const struct profile *profile = flame->profile;
    return box->depth ? profile_text(profile, profile->funcs.items[box->key.func].name) : "all";
}

static int compare_boxes(const void *left, const void *right, void *owner)
{
    const struct flame *flame = owner;
    const struct box *a = &flame->boxes.items[*(const uint32_t *)left];
    const struct box *b = &flame->boxes.items[*(const uint32_t *)right];
    if (a->depth != b->depth)
        return a->depth < b->depth ? -1 : 1;
    return strcmp(box_name(flame, a), box_name(flame, b));
}

/* Puts siblings in order of name, so that two pictures can be compared by eye. */
static void place_boxes(struct flame *flame)
{
    SCOPED_FREE uint32_t *order = xcalloc(flame->boxes.count, sizeof *order);
    for (uint32_t i = 0; i < flame->boxes.count; i++)
        order[i] = i;
    qsort_r(order, flame->boxes.count, sizeof *order, compare_boxes, flame);
    for (size_t i = 1; i < flame->boxes.count; i++) {
        struct box *box = &flame->boxes.items[order[i]];
        struct box *parent = &flame->boxes.items[box->key.parent];
        box->start = parent->start + parent->filled;
        parent->filled += box->total;
    }
}

static bool is_visible(const struct flame *flame, const struct box *box)
{
    return box->total > flame->boxes.items[0].total / NARROWEST_PART;
}

static void write_text(struct report_sink *sink, const char *text)
{
    SCOPED_FREE char *shown = xstrdup(text);
    /* XML cannot hold U+FFFE or U+FFFF, even escaped. They become U+FFFD. */
    for (char *at = shown; (at = strstr(at, "\xef\xbf")); at += 2) {
        if (at[2] == '\xbe' || at[2] == '\xbf')
            at[2] = '\xbd';
    }
    sink_escaped(sink, shown, "&<>", (const char *const[]){"&amp;", "&lt;", "&gt;"});
}

static void write_box(struct report_sink *sink, const struct flame *flame, const struct box *box,
                      uint32_t deepest)
{
    const struct profile_func *func = &flame->profile->funcs.items[box->key.func];
    const struct flamegraph_colouring *colouring = flame->colouring;
    uint64_t whole = flame->boxes.items[0].total;
    double x = MARGIN + percent_of(box->start, whole) * GRAPH_WIDTH / 100;
    double width = percent_of(box->total, whole) * GRAPH_WIDTH / 100;
    uint32_t y = GRAPH_TOP + (deepest - box->depth) * ROW_HEIGHT;

    sink_text(sink, "<g><title>");
    write_text(sink, box_name(flame, box));
    sink_format(sink, "\n%s, %.1f%%\n", phrase_of_amount(flame->unit, box->total).text,
                percent_of(box->total, whole));
    if (flame->comparison && box->depth) {
        write_text(sink, flame->comparison->notes[box->key.func]);
        sink_text(sink, "\n");
    }
    write_text(sink, report_func_file(flame->profile, func));
    if (func->line)
        sink_format(sink, ":%d", func->line);
    sink_format(sink,
                "</title><rect x=\"%.2f\" y=\"%u\" width=\"%.2f\" height=\"%d\" fill=\"%s\"/>", x,
                y, width > 2 ? width - 0.5 : width, ROW_HEIGHT - 1,
                box->depth ? colouring->colours[colouring->of_func[box->key.func]] : "lightgrey");
    size_t room = (size_t)(width / LETTER_WIDTH);
    if (room > 3) {
        sink_format(sink, "<text x=\"%.2f\" y=\"%u\">", x + 3, y + 12);
        SCOPED_FREE char *caption = caption_of_name(box_name(flame, box), room - 1);
        write_text(sink, caption);
        sink_text(sink, "</text>");
    }
    sink_text(sink, "</g>\n");
}

static void write_legend(struct report_sink *sink, const struct flamegraph_colouring *colouring)
{
    double x = MARGIN;
    for (size_t i = 0; i < colouring->count; i++) {
        sink_format(sink,
                    "<circle cx=\"%.0f\" cy=\"41\" r=\"6\" fill=\"%s\"/><text x=\"%.0f\" y=\"45\">",
                    x + 6, colouring->colours[i], x + 16);
        write_text(sink, colouring->names[i]);
        sink_text(sink, "</text>\n");
        x += (double)strlen(colouring->names[i]) * LETTER_WIDTH + 32;
    }
}

void flamegraph_write_svg(struct report_sink *sink, const struct flamegraph *graph)
{
    struct flame flame = {graph->profile, .colouring = graph->colouring,
                          .comparison = graph->comparison};
    merge_stacks(&flame, graph->measure);
    place_boxes(&flame);
    uint32_t deepest = 0;
    vec_each (box, &flame.boxes) {
        if (is_visible(&flame, box) && box->depth > deepest)
            deepest = box->depth;
    }

    int width = GRAPH_WIDTH + 2 * MARGIN;
    uint32_t height = GRAPH_TOP + (deepest + 1) * ROW_HEIGHT + MARGIN;
    sink_format(sink,
                "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"%d\" height=\"%u\" "
                "viewBox=\"0 0 %d %u\" font-family=\"monospace\" font-size=\"12\">\n"
                "<rect width=\"100%%\" height=\"100%%\" fill=\"white\"/>\n"
                "<text x=\"%d\" y=\"22\" font-weight=\"bold\">%s, %s: ",
                width, height, width, height, MARGIN, measure_phrase(graph->measure),
                phrase_of_amount(flame.unit, flame.boxes.items[0].total).text);
    SCOPED_FREE char *title = caption_cut(report_title(graph->profile), TITLE_LIMIT);
    write_text(sink, title);
    sink_text(sink, "</text>\n");
    write_legend(sink, graph->colouring);
    vec_each (box, &flame.boxes) {
        if (is_visible(&flame, box))
            write_box(sink, &flame, box, deepest);
    }
    sink_text(sink, "</svg>\n");
    table_free(&flame.boxes);
}
