/* Sentences and tables of allocations, retained memory and growth. */
#include "memory.h"
#include "rbsample/profile/views/estimates.h"
#include "rbsample/report/output/grid.h"
#include "tables.h"

/* Less growth than this is within what a process gains and gives back all the time. */
static const int64_t NOTABLE_GROWTH = 1 << 20;

static void say_retained(struct overview *overview)
{
    SCOPED(profile_estimates_free)
    struct profile_estimates kept =
        profile_estimates_of(overview->page.profile, MEASURE_RETAINED, KEY_PROCESS);
    if (kept.total.is_sound)
        page_sentence(&overview->page,
                      "Objects and buffers of %s (%s to %s) survived every GC since, going by %s "
                      "sample%s.",
                      phrase_of_amount(UNIT_BYTES, kept.total.value).text,
                      phrase_of_amount(UNIT_BYTES, kept.total.low).text,
                      phrase_of_amount(UNIT_BYTES, kept.total.high).text,
                      phrase_of_count(kept.total.samples).text, kept.total.samples == 1 ? "" : "s");
    else
        page_sentence(&overview->page,
                      "Of those samples, %s survived every GC since, which is too few to say what "
                      "is kept.",
                      kept.total.samples ? phrase_of_count(kept.total.samples).text : "none");
    page_sentence(&overview->page,
                  "Another %s is unexamined: no GC has judged it yet (--measure unexamined).",
                  phrase_of_amount(UNIT_BYTES, overview->sums[MEASURE_UNEXAMINED]).text);
}

static void say_growth(struct overview *overview)
{
    const struct profile *profile = overview->page.profile;
    int64_t growth = profile_resident_growth(profile);
    SCOPED(profile_estimates_free)
    struct profile_estimates explained =
        profile_estimates_of(profile, MEASURE_RESIDENT, KEY_PROCESS);
    struct phrase change = phrase_of_amount(UNIT_BYTES, (uint64_t)llabs(growth));
    const char *verb = growth < 0 ? "fell" : "grew";
    if (explained.total.is_sound)
        page_sentence(&overview->page,
                      "The resident size %s by %s. Memory that was kept explains %s of growth (%s "
                      "to %s).",
                      verb, change.text, phrase_of_amount(UNIT_BYTES, explained.total.value).text,
                      phrase_of_amount(UNIT_BYTES, explained.total.low).text,
                      phrase_of_amount(UNIT_BYTES, explained.total.high).text);
    else
        page_sentence(&overview->page, "The resident size %s by %s%s.", verb, change.text,
                      growth >= NOTABLE_GROWTH ? ", and too few samples explain any of that" : "");
    if (growth - (int64_t)explained.total.high >= NOTABLE_GROWTH)
        page_sentence(&overview->page,
                      "The rest may be garbage, free space that malloc holds, or buffers that no "
                      "sample met. `rbsample heap --owners --growth 1m` counts objects exactly.");
}

void say_memory(struct overview *overview)
{
    const struct profile *profile = overview->page.profile;
    const uint64_t *sums = overview->sums;
    if (profile->header.memory == MEMORY_NONE)
        return;
    if (profile_object_count(profile) == 0)
        page_sentence(&overview->page, "No allocation was sampled, so there is no estimate.");
    else
        page_sentence(&overview->page,
                      "About %s objects were allocated, in %s of slots, going by %s samples.",
                      phrase_of_amount(UNIT_OBJECTS, sums[MEASURE_ALLOCATIONS]).text,
                      phrase_of_amount(UNIT_BYTES, sums[MEASURE_ALLOCATED_BYTES]).text,
                      phrase_of_count(profile_object_count(profile)).text);
    if (profile->header.memory == MEMORY_RETAINED && profile_object_count(profile) > 0)
        say_retained(overview);
    if (profile->header.has_growth)
        say_growth(overview);
}

static void add_estimate(struct grid *grid, enum profile_unit unit,
                         const struct profile_estimates *estimates, size_t index)
{
    const struct profile_estimate *row = &estimates->rows[index];
    grid_add(grid, "%.1f%%", percent_of(row->value, estimates->total.value));
    grid_add(grid, "%s", phrase_of_amount(unit, row->value).text);
    grid_add(grid, "%s to %s", phrase_of_amount(unit, row->low).text,
             phrase_of_amount(unit, row->high).text);
    grid_add(grid, "%s", phrase_of_count(row->samples).text);
    grid_add(grid, "%s", estimates->ranking.rows.items[index].name);
}

void show_estimates(struct overview *overview, enum profile_measure measure, enum profile_key key,
                    size_t rows)
{
    struct page *page = &overview->page;
    enum profile_unit unit = profile_measure_unit(measure);
    const char *subject = profile_key_names[key < KEY_COUNT ? key : KEY_METHOD];
    SCOPED(profile_estimates_free)
    struct profile_estimates estimates = profile_estimates_of(page->profile, measure, key);
    /* A method's own share is mostly that of some C method, so these need their totals. */
    if (key == KEY_METHOD && estimates.total.is_sound) {
        show_methods(overview, measure, key, rows);
        return;
    }
    size_t most = overview_rows(overview, rows, estimates.ranking.rows.count);
    uint64_t unnamed = 0;
    for (size_t i = 0; i < estimates.ranking.rows.count; i++)
        unnamed += estimates.rows[i].is_sound ? 0 : estimates.rows[i].value;
    page_heading(page, "%s by %s", measure_phrase(measure), subject);
    /* If the largest row cannot be named, the next would be taken for the culprit. */
    if (estimates.ranking.rows.count == 0 || !estimates.rows[0].is_sound) {
        page_sentence(page, "There are too few samples to name any %s.", subject);
        page_sentence(page, "Record for longer, or with --allocation-cost 25%%; or run `rbsample "
                            "heap --owners --growth 1m`, which does not sample.");
        return;
    }
    struct grid grid = GRID("share", profile_unit_names[unit], "95% interval", "samples", subject);
    for (size_t i = 0, shown = 0; i < estimates.ranking.rows.count && shown < most; i++) {
        if (estimates.rows[i].is_sound)
            add_estimate(&grid, unit, &estimates, i);
        shown += estimates.rows[i].is_sound;
    }
    page_grid(page, &grid);
    if (percent_of(unnamed, estimates.total.value) < NOTABLE_PERCENT)
        return;
    page_paragraph(page);
    page_sentence(page, "Another %s is in rows that have too few samples to be named.",
                  phrase_of_amount(unit, unnamed).text);
}

void show_memory(struct overview *overview, size_t rows)
{
    const uint64_t *sums = overview->sums;
    show_ranking(overview, MEASURE_ALLOCATIONS, KEY_LINE, rows, 1);
    show_ranking(overview, MEASURE_ALLOCATIONS, KEY_CLASS, SHORT_TABLE, 1);
    if (sums[MEASURE_RETAINED] > 0) {
        show_estimates(overview, MEASURE_RETAINED, KEY_LINE, rows);
        show_estimates(overview, MEASURE_RETAINED, KEY_CLASS, SHORT_TABLE);
    }
    /* The two differ only by C code's memory, and by what has taken the place of other memory. */
    if (sums[MEASURE_RESIDENT] > 0 && sums[MEASURE_RESIDENT] != sums[MEASURE_RETAINED])
        show_estimates(overview, MEASURE_RESIDENT, KEY_LINE, rows);
}
