/* What the text and Markdown reports say, and the summary at the end of a recording. */
#include "deaths.h"
#include "labels.h"
#include "memory.h"
#include "rbsample/profile/views/estimates.h"
#include "requires.h"
#include "sentences.h"
#include "tables.h"
#include "threads.h"

/* What the user knows by name comes first. Gives whether there were labels. */
static bool show_lead(struct overview *overview, size_t rows)
{
    SCOPED(profile_requests_free)
    struct profile_requests requests = profile_requests_of(overview->page.profile);
    show_requests(overview, &requests, rows);
    show_queries(overview, SHORT_TABLE);
    show_repeated_queries(overview, rows / 3);
    show_peers(overview);
    bool has_labels = requests.labels.count > 0;
    bool waits_count = has_labels || overview_mostly_waited(overview);
    show_own_lines(overview, waits_count ? MEASURE_WALL : MEASURE_CPU, rows);
    return has_labels;
}

static void say_what_was_idle(struct overview *overview, const struct profile *whole)
{
    nanoseconds wall = 0;
    vec_each (thread, &whole->threads)
        wall += thread->wall;
    nanoseconds idle = wall - overview->sums[MEASURE_WALL];
    if (idle < overview->duration / 4)
        return;
    page_paragraph(&overview->page);
    page_sentence(&overview->page,
                  "Idle threads are left out: they waited %s for work. --measure wall shows them.",
                  phrase_of_time(idle).text);
}

static void show_overview(struct page page, size_t limit)
{
    const struct profile *profile = page.profile;
    SCOPED(profile_subset_free) struct profile_subset at_work = overview_at_work(profile);
    page.profile = &at_work.profile;
    struct overview whole = overview_of(page, limit);
    struct overview *overview = &whole;
    if (profile->processes.count > 0)
        page_heading(&overview->page, "%s", report_title(profile));
    else
        page_paragraph(&overview->page);
    say_extent(overview);
    say_deaths(&overview->page, profile);
    say_contention(overview);
    say_memory(overview);
    show_lead(overview, SUMMARY_TABLE);
    show_slow_boot(overview);
    show_ranking(overview, MEASURE_WALL, KEY_STATE, STATE_COUNT, 1);
    if (profile->threads.count > 0 && overview_did_work(overview))
        show_methods(overview, MEASURE_CPU, KEY_RUBY_METHOD, MAIN_TABLE);
    show_native(overview);
    if (overview_mostly_waited(overview))
        show_waits(overview);
    show_ranking(overview, MEASURE_CPU, KEY_GEM, SUMMARY_TABLE, 2);
    show_ranking(overview, MEASURE_CPU, KEY_PROCESS, SHORT_TABLE, 2);
    show_ranking(overview, MEASURE_CPU, KEY_THREAD, SHORT_TABLE, 2);
    show_gvl(overview);
    if (overview_is_notable(overview, MEASURE_GVL_BLAME))
        show_ranking(overview, MEASURE_GVL_BLAME, KEY_RUBY_CODE, SHORT_TABLE, 1);
    show_locks(overview);
    if (overview_is_notable(overview, MEASURE_GC))
        show_ranking(overview, MEASURE_GC, KEY_RUBY_CODE, SHORT_TABLE, 1);
    show_memory(overview, SUMMARY_TABLE);
    say_what_was_idle(overview, profile);
    say_quality(&overview->page);
}

static void show_method(struct overview *overview, const struct report_options *options)
{
    struct page *page = &overview->page;
    SCOPED(profile_tree_free)
    struct profile_tree tree = profile_tree_of(page->profile, options->measure, NULL);
    SCOPED(profile_method_free)
    struct profile_method method = profile_method_of(&tree, options->method);
    struct page_table table = {.whole = tree.nodes[0].cost.total,
                               .limit = options->limit ? options->limit : LONG_TABLE,
                               .counts_rest = true};
    page->unit = profile_measure_unit(options->measure);
    page_heading(page, "%s", options->method);
    page_sentence(page, "%s: %s (%.1f%%) self, %s (%.1f%%) total.",
                  measure_phrase(options->measure),
                  phrase_of_amount(page->unit, method.cost.self).text,
                  percent_of(method.cost.self, table.whole),
                  phrase_of_amount(page->unit, method.cost.total).text,
                  percent_of(method.cost.total, table.whole));
    page_heading(page, "Its %s, by caller", profile_unit_names[page->unit]);
    table.subject = "caller";
    page_ranking(page, &method.callers, table);
    page_heading(page, "What it calls");
    table.subject = "callee";
    page_ranking(page, &method.callees, table);
    page_heading(page, "Its lines");
    table.subject = "line";
    page_ranking(page, &method.lines, table);
}

static void write_page(struct page page, const struct report_options *options)
{
    if (!options->method && !options->has_key && !options->has_measure) {
        show_overview(page, options->limit);
        return;
    }
    struct overview overview = overview_of(page, options->limit);
    if (options->method)
        show_method(&overview, options);
    else if (options->key == KEY_REQUIRE)
        show_requires(&overview, options->measure);
    else if (profile_measure_is_estimated(options->measure))
        show_estimates(&overview, options->measure, options->has_key ? options->key : KEY_LINE,
                       LONG_TABLE);
    else if (options->has_key)
        show_ranking(&overview, options->measure, options->key, LONG_TABLE, 0);
    else
        show_methods(&overview, options->measure, KEY_METHOD, LONG_TABLE);
    if (options->key == KEY_PEER)
        say_if_no_peers(&overview);
    if (options->key == KEY_QUERY)
        explain_queries(&overview);
    if (profile_measure_unit(options->measure) != UNIT_TIME) {
        page_paragraph(&overview.page);
        say_memory(&overview);
    }
}

void text_write(struct report_sink *sink, const struct profile *profile,
                const struct report_options *options, const char *name)
{
    (void)name;
    write_page((struct page){sink, profile, .colour = options->colour}, options);
}

void markdown_write(struct report_sink *sink, const struct profile *profile,
                    const struct report_options *options, const char *name)
{
    (void)name;
    write_page((struct page){sink, profile, .markdown = true}, options);
}

static void write_summary(struct page page)
{
    const struct profile *profile = page.profile;
    SCOPED(profile_subset_free) struct profile_subset at_work = overview_at_work(profile);
    page.profile = &at_work.profile;
    struct overview overview = overview_of(page, 0);
    bool waited = overview_mostly_waited(&overview);
    page_paragraph(&overview.page);
    say_extent(&overview);
    say_deaths(&overview.page, profile);
    say_contention(&overview);
    say_memory(&overview);
    bool has_labels = show_lead(&overview, SHORT_TABLE);
    if (overview_did_work(&overview))
        show_ranking(&overview, MEASURE_CPU, KEY_RUBY_METHOD,
                     waited || has_labels ? SHORT_TABLE : SUMMARY_TABLE, 1);
    if (waited)
        show_ranking(&overview, MEASURE_WALL, KEY_RUBY_METHOD, SHORT_TABLE, 1);
    show_memory(&overview, SHORT_TABLE);
    say_what_was_idle(&overview, profile);
    say_quality(&overview.page);
}

bool report_write_summary(const struct profile *profile, int fd, bool colour, struct error *error)
{
    struct report_sink *sink = sink_open(fd, false, REPORT_MAX_OUTPUT);
    do
        write_summary((struct page){sink, profile, .colour = colour});
    while (sink_needs_repeat(sink));
    return sink_close(sink, "the summary", error);
}
