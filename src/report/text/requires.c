/* Showing the costliest part of the tree of required files. */
#include "requires.h"
#include "rbsample/profile/views/requires.h"
#include "rbsample/report/output/grid.h"
#include "rbsample/report/output/json_out.h"

#define SLOW_BOOT_PERCENT 20.0

static int compare_descending(const void *left, const void *right)
{
    uint64_t a = *(const uint64_t *)left;
    uint64_t b = *(const uint64_t *)right;
    return (a < b) - (a > b);
}

/* No file costs more than the one that loaded it, so those above a total are a tree too. */
static uint64_t least_total(const struct profile_requires *loaded, size_t rows)
{
    SCOPED_FREE uint64_t *totals = xcalloc(loaded->files.count, sizeof *totals);
    for (size_t i = 0; i < loaded->files.count; i++)
        totals[i] = loaded->files.items[i].cost.total;
    qsort(totals, loaded->files.count, sizeof *totals, compare_descending);
    return totals[rows - 1];
}

static void show_tree(struct overview *overview, const struct profile_requires *loaded,
                      enum profile_measure measure, size_t rows)
{
    struct page *page = &overview->page;
    enum profile_unit unit = profile_measure_unit(measure);
    page_heading(page, "%s in loading files (%s)", measure_phrase(measure),
                 phrase_of_amount(unit, loaded->total).text);
    rows = overview_rows(overview, rows, loaded->files.count);
    if (!rows) {
        page_sentence(page, "No sample was inside a require.");
        return;
    }
    uint64_t least = least_total(loaded, rows);
    size_t ties = rows;
    vec_each (file, &loaded->files)
        ties -= file->cost.total > least;
    struct grid grid = GRID("own", "total", "file");
    vec_each (file, &loaded->files) {
        if (file->cost.total < least || (file->cost.total == least && !ties))
            continue;
        ties -= file->cost.total == least;
        grid_add(&grid, "%s", phrase_of_amount(unit, file->cost.self).text);
        grid_add(&grid, "%s", phrase_of_amount(unit, file->cost.total).text);
        grid_add(&grid, "%*s%s", (int)(2 * file->depth), "", file->name);
    }
    page_grid(page, &grid);
    if (rows == loaded->files.count)
        return;
    page_paragraph(page);
    page_sentence(page, "That is %zu of %s rows; --by require --limit N shows more.", rows,
                  phrase_of_count(loaded->files.count).text);
    /* The file that does the work may lie below all of those. */
    SCOPED(profile_ranking_free)
    struct profile_ranking ranking = profile_ranking_of(page->profile, measure, KEY_REQUIRE);
    page_heading(page, "The files that cost most by themselves");
    page->unit = unit;
    page_ranking(
        page, &ranking,
        (struct page_table){"file", loaded->total, SHORT_TABLE, .flat = true, .self_only = true});
}

void show_requires(struct overview *overview, enum profile_measure measure)
{
    SCOPED(profile_requires_free)
    struct profile_requires loaded = profile_requires_of(overview->page.profile, measure);
    show_tree(overview, &loaded, measure, 2 * LONG_TABLE);
}

void show_slow_boot(struct overview *overview)
{
    const struct profile *profile = overview->page.profile;
    SCOPED(profile_requires_free)
    struct profile_requires loaded = profile_requires_of(profile, MEASURE_WALL);
    if (loaded.total >= 100 * profile->header.interval &&
        percent_of(loaded.total, overview->sums[MEASURE_WALL]) >= SLOW_BOOT_PERCENT)
        show_tree(overview, &loaded, MEASURE_WALL, MAIN_TABLE);
}

json_t *requires_json(const struct profile *profile, enum profile_measure measure)
{
    SCOPED(profile_requires_free)
    struct profile_requires loaded = profile_requires_of(profile, measure);
    json_t *list = json_array();
    vec_each (file, &loaded.files)
        json_array_append_new(list, json_pack("{ss sI so so}", "name", file->name, "depth",
                                              (json_int_t)file->depth, "self",
                                              json_amount(measure, file->cost.self), "total",
                                              json_amount(measure, file->cost.total)));
    return list;
}
