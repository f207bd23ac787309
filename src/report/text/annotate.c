/* Source code, with each line's self and total cost beside it. */
#include "rbsample/base/text.h"
#include "rbsample/report/output/page.h"
#include "rbsample/report/output/source.h"

#include <string.h>

enum {
    DEFAULT_FILES = 5,
    CONTEXT_LINES = 2,
    CHOSEN_LINE_CONTEXT = 10,
    /* How far past a method's last sampled line its `end` is looked for. */
    END_SEARCH_LINES = 50,
};

/* Shares of the whole profile. With nothing chosen, colder lines and files are left out. */
#define HOT_PERCENT 0.5
#define STRONG_PERCENT 10.0

struct place {
    string_id path;
    line_number line;
};

struct annotation {
    struct page page;
    const struct report_options *options;
    uint64_t whole;
    TABLE(struct place) places; /* a key is an index plus one */
    struct profile_cost *costs; /* by key */
    struct profile_cost *own;   /* the same, with all else charged to the application's places */
};

struct source_line {
    const char *text;
    struct profile_cost cost;
    uint64_t own;
    bool shown;
};

/* Line N is item N; item 0 is unused. */
typedef VEC(struct source_line) source_lines;

/* Either may be the longer: the file may be named from here, and recorded from somewhere else. */
static bool is_tail(const char *path, const char *tail)
{
    size_t start = strlen(path) - strlen(tail);
    return text_ends_with(path, tail) && (start == 0 || path[start - 1] == '/' || *tail == '/');
}

/* The line of "order.rb:12", as reports print a place; or zero. */
static size_t line_of(const char *place)
{
    const char *colon = strrchr(place, ':');
    return colon && !colon[1 + strspn(colon + 1, "0123456789")] ? strtoul(colon + 1, NULL, 10) : 0;
}

static bool names_file(const char *place, const char *path)
{
    SCOPED_FREE char *name =
        xstrndup(place, line_of(place) ? (size_t)(strrchr(place, ':') - place) : strlen(place));
    const char *file = name;
    while (text_starts_with(file, "./") || text_starts_with(file, "../"))
        file = strchr(file, '/') + 1;
    return *file && *path && (is_tail(path, file) || is_tail(file, path));
}

bool report_has_file(const struct profile *profile, const char *file)
{
    vec_each (func, &profile->funcs) {
        if (names_file(file, profile_text(profile, func->path)))
            return true;
    }
    return false;
}

/* With `by_line` false, the places are whole files. */
static void tally_places(struct annotation *annotation, const struct profile_tree *tree,
                         bool by_line)
{
    const struct profile *profile = tree->profile;
    SCOPED_FREE uint32_t *keys = xcalloc(profile->stacks.count, sizeof *keys);
    for (stack_id stack = 1; stack < profile->stacks.count; stack++) {
        struct place place = {profile_stack_func(profile, stack)->path,
                              by_line ? profile_stack_frame(profile, stack)->line : 0};
        /* Core methods written in Ruby have no file to show, so they count as C methods do. */
        if (place.path && !text_starts_with(profile_text(profile, place.path), "<internal:"))
            keys[stack] = table_intern(&annotation->places, &place, NULL) + 1;
    }
    annotation->costs = profile_tree_tally(tree, keys, annotation->places.count + 1);
    SCOPED_FREE stack_id *own = profile_application_stacks(profile);
    for (stack_id stack = 1; stack < profile->stacks.count; stack++)
        keys[stack] = own[stack] == stack ? keys[stack] : 0;
    annotation->own = profile_tree_tally(tree, keys, annotation->places.count + 1);
}

static void annotation_free(struct annotation *annotation)
{
    table_free(&annotation->places);
    free(annotation->costs);
    free(annotation->own);
}

static source_lines split_lines(const struct annotation *annotation, string_id path, char *text)
{
    source_lines lines = {0};
    vec_push(&lines, (struct source_line){.text = ""});
    while (text && *text) {
        struct place place = {path, (line_number)lines.count};
        const struct place *known = table_find(&annotation->places, &place);
        struct source_line line = {.text = strsep(&text, "\n")};
        if (known) {
            line.cost = annotation->costs[known - annotation->places.items + 1];
            line.own = annotation->own[known - annotation->places.items + 1].self;
        }
        vec_push(&lines, line);
    }
    return lines;
}

static void show_range(source_lines *lines, size_t first, size_t last)
{
    for (size_t i = first; i <= last && i < lines->count; i++)
        lines->items[i].shown = true;
}

static void show_hot_lines(source_lines *lines, uint64_t whole)
{
    uint64_t most = 1;
    vec_each (line, lines)
        most = line->cost.self > most ? line->cost.self : most;
    for (size_t i = 1; i < lines->count; i++) {
        const struct profile_cost *cost = &lines->items[i].cost;
        if (cost->self == most || percent_of(cost->self, whole) >= HOT_PERCENT ||
            percent_of(lines->items[i].own, whole) >= HOT_PERCENT ||
            percent_of(cost->total, whole) >= STRONG_PERCENT)
            show_range(lines, i > CONTEXT_LINES ? i - CONTEXT_LINES : 1, i + CONTEXT_LINES);
    }
}

/* The first line from `last` on that closes what `first` opened, judged by its indentation. */
static size_t method_end(const source_lines *lines, size_t first, size_t last)
{
    if (first >= lines->count)
        return last;
    size_t depth = strspn(lines->items[first].text, " \t");
    for (size_t i = last + 1; i < lines->count && i <= last + END_SEARCH_LINES; i++) {
        const char *text = lines->items[i].text;
        size_t own = strspn(text, " \t");
        if (own > depth || !text[own])
            continue;
        if (own == depth && (text_starts_with(text + own, "end") || text[own] == '}'))
            return i;
        if (!text_starts_with(text + own, "rescue") && !text_starts_with(text + own, "ensure"))
            break;
    }
    return last;
}

static bool is_method(const struct profile *profile, const struct profile_func *func,
                      string_id path, const char *method)
{
    return func->path == path && profile_func_is_named(profile, func, method);
}

static void show_method_lines(const struct profile *profile, source_lines *lines, string_id path,
                              const char *method)
{
    vec_each (frame, &profile->frames) {
        const struct profile_func *func = &profile->funcs.items[frame->func];
        if (!is_method(profile, func, path, method))
            continue;
        size_t first = func->line > 0 ? (size_t)func->line : 1;
        size_t sampled = frame->line > 0 ? (size_t)frame->line : 1;
        show_range(lines, first, method_end(lines, first, sampled > first ? sampled : first));
    }
}

static void write_cost(struct annotation *annotation, uint64_t cost)
{
    struct report_sink *sink = annotation->page.sink;
    double percent = percent_of(cost, annotation->whole);
    bool strong = annotation->page.colour && percent >= STRONG_PERCENT;
    if (cost == 0)
        sink_format(sink, "%17s", "");
    else
        sink_format(sink, "%s%6.1f%% %8s%s ", strong ? "\033[1;31m" : "", percent,
                    phrase_of_amount(annotation->page.unit, cost).text, strong ? "\033[0m" : "");
}

static void write_lines(struct annotation *annotation, const source_lines *lines)
{
    struct report_sink *sink = annotation->page.sink;
    sink_format(sink, "%16s %16s %5s\n", "self", "total", "line");
    size_t previous = 0;
    for (size_t i = 1; i < lines->count; i++) {
        const struct source_line *line = &lines->items[i];
        if (!line->shown)
            continue;
        if (previous && previous + 1 < i)
            sink_format(sink, "%39s\n", "...");
        previous = i;
        write_cost(annotation, line->cost.self);
        write_cost(annotation, line->cost.total);
        sink_format(sink, "%5zu |%s%s\n", i, *line->text ? " " : "", line->text);
    }
}

static void annotate_file(struct annotation *annotation, string_id path, char *text,
                          const char *file)
{
    const struct profile *profile = annotation->page.profile;
    source_lines lines = split_lines(annotation, path, text);
    size_t chosen = file ? line_of(file) : 0;
    if (annotation->options->method)
        show_method_lines(profile, &lines, path, annotation->options->method);
    else if (chosen > 0 && chosen < lines.count)
        show_range(&lines, chosen > CHOSEN_LINE_CONTEXT ? chosen - CHOSEN_LINE_CONTEXT : 1,
                   chosen + CHOSEN_LINE_CONTEXT);
    else if (file)
        show_range(&lines, 1, lines.count);
    else
        show_hot_lines(&lines, annotation->whole);
    write_lines(annotation, &lines);
    vec_each (place, &annotation->places) {
        if (place->path == path && place->line >= (int64_t)lines.count) {
            page_sentence(&annotation->page,
                          "Line %d was sampled and is past the end: the file has changed since.",
                          place->line);
            break;
        }
    }
    vec_free(&lines);
}

struct file_cost {
    string_id path;
    struct profile_cost cost;
    uint64_t own; /* for a hot file of the application, its self cost with that of its gems */
};

typedef VEC(struct file_cost) file_costs;

static int compare_files(const void *left, const void *right)
{
    const struct file_cost *a = left;
    const struct file_cost *b = right;
    if (a->own != b->own)
        return a->own > b->own ? -1 : 1;
    if (a->cost.self != b->cost.self)
        return a->cost.self > b->cost.self ? -1 : 1;
    return a->path < b->path ? -1 : 1;
}

static bool is_wanted(const struct profile *profile, const struct file_cost *candidate,
                      const char *file, const char *method)
{
    if (!method)
        return file ? names_file(file, profile_text(profile, candidate->path))
                    : candidate->cost.self > 0 || candidate->own > 0;
    vec_each (func, &profile->funcs) {
        if (is_method(profile, func, candidate->path, method))
            return true;
    }
    return false;
}

static file_costs choose_files(const struct profile_tree *tree, const char *file,
                               const char *method)
{
    SCOPED(annotation_free) struct annotation all = {0};
    tally_places(&all, tree, false);
    file_costs files = {0};
    for (size_t i = 0; i < all.places.count; i++) {
        uint64_t own = all.own[i + 1].self;
        bool is_hot = percent_of(own, tree->nodes[0].cost.total) >= HOT_PERCENT;
        struct file_cost candidate = {all.places.items[i].path, all.costs[i + 1], is_hot ? own : 0};
        if (is_wanted(tree->profile, &candidate, file, method))
            vec_push(&files, candidate);
    }
    if (files.count > 0)
        qsort(files.items, files.count, sizeof *files.items, compare_files);
    return files;
}

/* Gives whether any source was shown. */
static bool write_annotated(struct report_sink *sink, const struct profile *profile,
                            const char *file, const struct report_options *options,
                            struct error *error)
{
    enum profile_measure measure = options->has_measure ? options->measure : MEASURE_CPU;
    if (!profile_has_measure(profile, measure, error))
        return false;
    SCOPED(profile_tree_free) struct profile_tree tree = profile_tree_of(profile, measure, NULL);
    SCOPED(annotation_free)
    struct annotation annotation = {
        {sink, profile, .colour = options->colour, .unit = profile_measure_unit(measure)},
        options,
        .whole = tree.nodes[0].cost.total};
    tally_places(&annotation, &tree, true);

    error_set(error, "there is no Ruby source to show for %s",
              options->method ? options->method : "these samples");
    if (options->method)
        error_remedy(error, "`rbsample report --method` shows what calls it.");
    else if (measure == MEASURE_CPU)
        error_remedy(error, "If the program only waited, try --measure wall.");
    else
        error_remedy(error, "`rbsample report RECORDING` shows what there is.");
    file_costs files = choose_files(&tree, file, options->method);
    size_t limit = options->limit ? options->limit : DEFAULT_FILES;
    bool shown = false;
    for (size_t i = 0; i < files.count && i < limit && !sink_has_failed(sink); i++) {
        const struct file_cost *chosen = &files.items[i];
        if (shown && !file && !options->method && !chosen->own &&
            percent_of(chosen->cost.self, annotation.whole) < HOT_PERCENT)
            break;
        const char *path = profile_text(profile, chosen->path);
        page_heading(&annotation.page, "%s (%s: %.1f%% self, %.1f%% total)", path,
                     measure_phrase(measure), percent_of(chosen->cost.self, annotation.whole),
                     percent_of(chosen->cost.total, annotation.whole));
        SCOPED_FREE char *text = sources_read(options->sources, path, error);
        if (text)
            annotate_file(&annotation, chosen->path, text, file);
        else
            page_sentence(&annotation.page, "  (%s)", error->cause);
        shown = shown || text;
    }
    vec_free(&files);
    return shown;
}

bool report_write_annotated(const struct profile *profile, const char *file,
                            const struct report_options *options, int fd, struct error *error)
{
    struct report_sink *sink = sink_open(fd, false, options->max_output);
    bool shown;
    do
        shown = write_annotated(sink, profile, file, options, error);
    while (sink_needs_repeat(sink));
    return sink_close(sink, "the annotated source", error) && shown;
}
