/* Choosing the rows of each table in a report. */
#include "tables.h"

static const char *key_subject(enum profile_key key)
{
    return profile_key_names[key < KEY_COUNT ? key : KEY_METHOD];
}

static void show_table(struct overview *overview, const struct profile_ranking *ranking,
                       enum profile_measure measure, enum profile_key key, size_t rows)
{
    overview->page.unit = profile_measure_unit(measure);
    page_ranking(&overview->page, ranking,
                 (struct page_table){
                     key_subject(key), ranking->total, overview->limit ? overview->limit : rows,
                     .flat = !profile_key_nests(key) || key == KEY_RUBY_CODE,
                     .counts_rest = rows == LONG_TABLE, .self_only = key > KEY_COUNT});
}

void show_ranking(struct overview *overview, enum profile_measure measure, enum profile_key key,
                  size_t rows, size_t fewest)
{
    SCOPED(profile_ranking_free)
    struct profile_ranking ranking = profile_ranking_of(overview->page.profile, measure, key);
    if (ranking.rows.count < fewest)
        return;
    page_heading(&overview->page, "%s by %s (%s)", measure_phrase(measure), key_subject(key),
                 phrase_of_amount(profile_measure_unit(measure), ranking.total).text);
    show_table(overview, &ranking, measure, key, rows);
}

/* A framework's chain of calls has one total all the way down, and one row of it is enough. */
static void drop_wrappers(const struct profile *profile, struct profile_ranking *ranking)
{
    size_t kept = 0;
    vec_each (row, &ranking->rows) {
        bool wraps = row != vec_last(&ranking->rows) &&
                     profile->funcs.items[row->func].origin != ORIGIN_APPLICATION &&
                     percent_of(row->cost.self, row->cost.total) < 1 &&
                     percent_of(row[1].cost.total, row->cost.total) > 98;
        if (!wraps)
            ranking->rows.items[kept++] = *row;
    }
    ranking->rows.count = kept;
}

void show_methods(struct overview *overview, enum profile_measure measure, enum profile_key key,
                  size_t rows)
{
    const struct profile *profile = overview->page.profile;
    SCOPED(profile_ranking_free)
    struct profile_ranking ranking = profile_ranking_of(profile, measure, key);
    page_heading(&overview->page, "%s by method, largest self first (%s)", measure_phrase(measure),
                 phrase_of_amount(profile_measure_unit(measure), ranking.total).text);
    show_table(overview, &ranking, measure, key, rows);
    if (key == KEY_METHOD && ranking.rows.count <= (overview->limit ? overview->limit : rows))
        return;
    profile_ranking_sort_by_total(&ranking);
    bool thinned = key != KEY_METHOD && ranking.rows.count > rows;
    if (thinned)
        drop_wrappers(profile, &ranking);
    page_heading(&overview->page, "%s by method, largest total first%s", measure_phrase(measure),
                 thinned ? ", without libraries' wrappers" : "");
    show_table(overview, &ranking, measure, KEY_METHOD, rows);
}

void show_native(struct overview *overview)
{
    const struct profile *profile = overview->page.profile;
    SCOPED(profile_ranking_free)
    struct profile_ranking ranking = profile_ranking_of(profile, MEASURE_CPU, KEY_METHOD);
    size_t kept = 0;
    uint64_t sum = 0;
    vec_each (row, &ranking.rows) {
        if (profile->funcs.items[row->func].kind == FUNC_NATIVE && row->cost.self > 0) {
            sum += row->cost.self;
            ranking.rows.items[kept++] = *row;
        }
    }
    ranking.rows.count = kept;
    if (percent_of(sum, ranking.total) < NOTABLE_PERCENT)
        return;
    page_heading(&overview->page, "CPU time in the native code under those methods (%s)",
                 phrase_of_time(sum).text);
    show_table(overview, &ranking, MEASURE_CPU, KEY_METHOD, SHORT_TABLE);
}

void show_own_lines(struct overview *overview, enum profile_measure measure, size_t rows)
{
    struct page *page = &overview->page;
    SCOPED(profile_ranking_free)
    struct profile_ranking ranking = profile_ranking_of(page->profile, measure, KEY_OWN_LINE);
    uint64_t own = 0;
    vec_each (row, &ranking.rows)
        own += row->func ? row->cost.self : 0;
    if (percent_of(own, ranking.total) < NOTABLE_PERCENT)
        return;
    page_heading(page, "%s in the application's lines, with the gems and C that they call (%s)",
                 measure_phrase(measure), phrase_of_time(ranking.total).text);
    page->unit = UNIT_TIME;
    page_ranking(page, &ranking,
                 (struct page_table){"line", ranking.total,
                                     overview_rows(overview, rows, ranking.rows.count),
                                     .flat = true, .self_only = true});
}

void show_waits(struct overview *overview)
{
    show_ranking(overview, MEASURE_WALL, KEY_RUBY_METHOD, SHORT_TABLE, 1);
    show_ranking(overview, MEASURE_WALL, KEY_LINE, SHORT_TABLE, 1);
}

/* A wait that is a small part of the recording is no lead. */
void show_peers(struct overview *overview)
{
    SCOPED(profile_ranking_free)
    struct profile_ranking ranking =
        profile_ranking_of(overview->page.profile, MEASURE_WALL, KEY_PEER);
    if (ranking.total < 5 * overview->page.profile->header.interval ||
        ranking.total < overview->duration / 10)
        return;
    page_heading(&overview->page, "Waiting by peer (%s)", phrase_of_time(ranking.total).text);
    show_table(overview, &ranking, MEASURE_WALL, KEY_PEER, SHORT_TABLE);
}

void say_if_no_peers(struct overview *overview)
{
    const struct profile *profile = overview->page.profile;
    SCOPED(profile_ranking_free)
    struct profile_ranking ranking = profile_ranking_of(profile, MEASURE_WALL, KEY_PEER);
    if (ranking.rows.count)
        return;
    page_paragraph(&overview->page);
    page_sentence(&overview->page, "%s",
                  profile->header.mode == MODE_CPU
                      ? "A recording made with --mode cpu has no waits, and so no peers."
                      : "No sample waited on a socket, a file or a child, or an older rbsample "
                        "recorded this.");
}
