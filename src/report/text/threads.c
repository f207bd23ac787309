/* The tables of how threads got in each other's way: the GVL, and locks. */
#include "threads.h"
#include "rbsample/profile/views/gvl.h"
#include "rbsample/report/output/grid.h"
#include "rbsample/report/output/json_out.h"
#include "tables.h"

static double mean_queued(const struct gvl_use *use)
{
    return percent_of(use->queued, use->duration) / 100;
}

void show_gvl(struct overview *overview)
{
    struct page *page = &overview->page;
    const struct profile *profile = page->profile;
    SCOPED_FREE struct gvl_use *uses = profile_gvl_use(profile);
    size_t threaded = 0;
    for (size_t i = 0; i < profile->processes.count; i++)
        threaded += uses[i].threads > 1;
    if (!threaded || profile->leaves_out_work)
        return;
    size_t rows = overview_rows(overview, LONG_TABLE, threaded);
    struct grid grid = GRID("held", "mean queue", "longest", "threads", "process");
    for (size_t i = 0; rows; i++) {
        const struct profile_process *process = &profile->processes.items[i];
        if (uses[i].threads < 2)
            continue;
        rows--;
        grid_add(&grid, "%.0f%%", percent_of(uses[i].held, uses[i].duration));
        grid_add(&grid, "%.2f", mean_queued(&uses[i]));
        grid_add(&grid, "%u", uses[i].most_queued);
        grid_add(&grid, "%u", uses[i].threads);
        grid_add(&grid, "%d %s", process->pid, profile_text(profile, process->title));
    }
    page_heading(page, "The GVL by process");
    page_grid(page, &grid);
}

json_t *gvl_json(const struct profile *profile)
{
    if (profile->leaves_out_work)
        return json_null();
    SCOPED_FREE struct gvl_use *uses = profile_gvl_use(profile);
    json_t *list = json_array();
    for (size_t i = 0; i < profile->processes.count; i++) {
        const struct gvl_use *use = &uses[i];
        json_array_append_new(
            list,
            json_pack("{si so so so sI sI}", "pid", profile->processes.items[i].pid, "duration_ms",
                      json_milliseconds(use->duration), "held_ms", json_milliseconds(use->held),
                      "queued_ms", json_milliseconds(use->queued), "most_queued",
                      (json_int_t)use->most_queued, "threads", (json_int_t)use->threads));
    }
    return list;
}

static bool waits_for_lock(const struct span_test *test, size_t thread,
                           const struct profile_span *span)
{
    (void)test;
    (void)thread;
    return span->state == STATE_LOCK;
}

void show_locks(struct overview *overview)
{
    struct page *page = &overview->page;
    SCOPED(profile_subset_free)
    struct profile_subset waits =
        profile_subset_of(page->profile, &(struct span_test){waits_for_lock});
    SCOPED(profile_ranking_free)
    struct profile_ranking ranking = profile_ranking_of(&waits.profile, MEASURE_WALL, KEY_LINE);
    if (ranking.total < 5 * page->profile->header.interval ||
        percent_of(ranking.total, overview->busy) < NOTABLE_PERCENT)
        return;
    size_t rows = overview_rows(overview, SHORT_TABLE, ranking.rows.count);
    page_heading(page, "Waiting for a Mutex or Monitor, by line (%s)",
                 phrase_of_time(ranking.total).text);
    page->unit = UNIT_TIME;
    page_ranking(page, &ranking,
                 (struct page_table){"line", ranking.total, rows, .flat = true, .self_only = true});
}
