/* Showing requests and queries, and saying why there are none. */
#include "labels.h"
#include "rbsample/profile/idle.h"
#include "rbsample/report/output/grid.h"
#include "rbsample/report/output/json_out.h"
#include "rbsample/report/requests.h"

#include <math.h>
#include <string.h>

enum {
    /* A run of fewer intervals is timed to no better than a fifth, and may be missed. */
    FEWEST_INTERVALS = 5,
    QUERY_HEAD = 60,
    QUERY_TAIL = 100,
};

/* Less than was asked for, if ticks were missed or the rate was lowered. */
static double real_rate(const struct profile *profile)
{
    const struct profile_stats *stats = &profile->stats;
    double kept = stats->ticks ? percent_of(stats->ticks, stats->ticks + stats->missed_ticks) : 100;
    return profile->header.rate * kept / 100;
}

bool label_is_too_short(const struct profile *profile, const struct label_summary *label)
{
    return (double)label->p50 / (double)SECOND * real_rate(profile) < FEWEST_INTERVALS;
}

static void say_limits(struct page *page, bool has_short)
{
    const struct profile *profile = page->profile;
    if (has_short || profile->header.mode == MODE_CPU)
        page_paragraph(page);
    if (has_short)
        page_sentence(page,
                      "Runs marked ~ are too short to time at %s Hz, and some were missed. Their "
                      "totals are still right.",
                      phrase_of_count((uint64_t)llround(real_rate(profile))).text);
    if (profile->header.mode == MODE_CPU)
        page_sentence(page, "With --mode cpu, a run lasts only from its first use of a CPU to its "
                            "last, and totals leave out waiting.");
}

void show_requests(struct overview *overview, const struct profile_requests *requests, size_t rows)
{
    struct page *page = &overview->page;
    if (requests->labels.count == 0)
        return;
    rows = overview_rows(overview, rows, requests->labels.count);
    page_heading(page, "Labelled wall time (%s)", phrase_of_time(requests->total).text);
    struct grid grid = GRID("share", "total", "count", "p50", "p99", "max", "label");
    bool has_short = false;
    for (size_t i = 0; i < rows; i++) {
        const struct label_summary *label = &requests->labels.items[i];
        const char *doubt = label_is_too_short(page->profile, label) ? "~" : "";
        has_short |= *doubt != '\0';
        grid_add(&grid, "%.1f%%", percent_of(label->total, requests->total));
        grid_add_time(&grid, label->total);
        grid_add(&grid, "%s%s", doubt, phrase_of_count(label->count).text);
        grid_add(&grid, "%s%s", doubt, phrase_of_time(label->p50).text);
        grid_add_time(&grid, label->p99);
        grid_add_time(&grid, label->max);
        grid_add(&grid, "%s", profile_text(page->profile, label->label));
    }
    page_grid(page, &grid);
    say_limits(page, has_short);
}

static const char *start_of_character(const char *text)
{
    while ((*text & 0xc0) == 0x80)
        text--;
    return text;
}

/* A long statement is mostly its list of columns, and its tables and conditions come last. */
char *shorten_query(const char *query)
{
    size_t length = strlen(query);
    if (length <= QUERY_HEAD + QUERY_TAIL)
        return xstrdup(query);
    return xasprintf("%.*s…%s", (int)(start_of_character(query + QUERY_HEAD) - query), query,
                     start_of_character(query + length - QUERY_TAIL));
}

void show_queries(struct overview *overview, size_t rows)
{
    struct page *page = &overview->page;
    SCOPED(profile_ranking_free)
    struct profile_ranking ranking = profile_ranking_of(page->profile, MEASURE_WALL, KEY_QUERY);
    if (ranking.rows.count == 0)
        return;
    rows = overview_rows(overview, rows, ranking.rows.count);
    for (size_t i = 0; i < rows; i++) {
        SCOPED_FREE char *name = shorten_query(ranking.rows.items[i].name);
        ranking.rows.items[i].name = strings_keep(&ranking.names, name);
    }
    page_heading(page, "Wall time by query (%s)", phrase_of_time(ranking.total).text);
    page->unit = UNIT_TIME;
    page_ranking(page, &ranking, (struct page_table){"query", ranking.total, rows, .flat = true});
}

/* The caller frees it. */
static char *line_of(const struct profile *profile, const struct repeated_query *repeat)
{
    const struct profile_frame *frame = &profile->frames.items[repeat->key.line];
    return xasprintf("%s:%d", profile_text(profile, profile->funcs.items[frame->func].path),
                     frame->line);
}

void show_repeated_queries(struct overview *overview, size_t rows)
{
    struct page *page = &overview->page;
    repeated_query_list repeats = repeated_queries_of(page->profile);
    rows = overview_rows(overview, rows, repeats.count);
    if (rows)
        page_heading(page, "Repeated queries (N+1); counts from samples are lower bounds");
    for (size_t i = 0; i < rows; i++) {
        const struct repeated_query *repeat = &repeats.items[i];
        SCOPED_FREE char *query = shorten_query(profile_text(page->profile, repeat->key.query));
        SCOPED_FREE char *line = line_of(page->profile, repeat);
        sink_text(page->sink, page->markdown ? "- " : "  ");
        page_sentence(
            page, "At least %s times in one %s, and %s in all:", phrase_of_count(repeat->most).text,
            profile_text(page->profile, repeat->key.label), phrase_of_time(repeat->total).text);
        page_sentence(page, "    %s", query);
        page_sentence(page, "    from %s", line);
    }
    vec_free(&repeats);
}

json_t *repeated_queries_json(const struct profile *profile)
{
    repeated_query_list repeats = repeated_queries_of(profile);
    json_t *list = json_array();
    vec_each (repeat, &repeats) {
        SCOPED_FREE char *line = line_of(profile, repeat);
        json_array_append_new(list, json_pack("{ss ss ss sI sI so}", "label",
                                              profile_text(profile, repeat->key.label), "query",
                                              profile_text(profile, repeat->key.query), "line",
                                              line, "at_least", (json_int_t)repeat->most, "runs",
                                              (json_int_t)repeat->runs, "total_ms",
                                              json_milliseconds(repeat->total)));
    }
    vec_free(&repeats);
    return list;
}

static bool had_no_rules(const struct profile *profile)
{
    string_id key = strings_find(&profile->strings, META_AUTO_LABELS);
    const struct profile_meta *meta = key ? table_find(&profile->meta, &key) : NULL;
    return meta && strcmp(profile_text(profile, meta->value), "off") == 0;
}

void explain_queries(struct overview *overview)
{
    const struct profile *profile = overview->page.profile;
    show_repeated_queries(overview, SUMMARY_TABLE);
    SCOPED(profile_ranking_free)
    struct profile_ranking ranking = profile_ranking_of(profile, MEASURE_WALL, KEY_QUERY);
    if (ranking.rows.count)
        return;
    page_paragraph(&overview->page);
    page_sentence(&overview->page, had_no_rules(profile)
                                       ? "Queries are not read with --no-auto-labels."
                                       : "No sample was in a query of Active Record, pg, mysql2 or "
                                         "sqlite3. --label-rules can add another driver.");
}

struct error report_why_unlabelled(const struct profile *profile)
{
    bool has_work = false;
    bool has_server = false;
    vec_each (func, &profile->funcs) {
        struct idle_evidence evidence = {0};
        idle_evidence_add(&evidence, idle_clue_of(func->kind, profile_text(profile, func->label),
                                                  profile_text(profile, func->path)));
        has_work |= evidence.is_at_work;
        has_server |= evidence.is_in_loop;
    }
    struct error why;
    if (had_no_rules(profile)) {
        error_set(&why, "no sample has a label, since this was recorded with --no-auto-labels");
        error_remedy(&why, "Record again without it.");
    } else if (has_work) {
        error_set(&why, "no sample has a label, though requests, jobs or tests were running");
        error_remedy(&why,
                     "Either an older rbsample recorded this, or this Ruby's variables cannot "
                     "be read; `rbsample doctor --pid PID` tells.");
    } else if (has_server) {
        error_set(&why, "no sample has a label: the server took no request or job that was seen");
        error_remedy(&why, "Record while it is under load, with its workers.");
    } else {
        error_set(&why,
                  "no sample has a label: none was in a Rack request, a Sidekiq or Active Job "
                  "job, a Minitest or RSpec test, or a Rake task");
        error_remedy(&why, "Name other work with `record --label-rules FILE`, or set "
                           "Thread.current[:rbsample] in the program.");
    }
    return why;
}
