/* What `requests` says, in words and as JSON. */
#include "rbsample/report/requests.h"
#include "labels.h"
#include "rbsample/report/output/grid.h"
#include "rbsample/report/output/json_out.h"
#include "sentences.h"
#include "tables.h"

#include <inttypes.h>

enum {
    SLOWEST_IN_JSON = 20
};

struct findings {
    const struct requests_options *options;
    struct profile_requests requests;
    struct profile_run *slowest;
    struct slow_causes causes;
};

static void show_states(struct overview *overview, const struct profile_requests *requests)
{
    size_t rows = overview_rows(overview, LONG_TABLE, requests->labels.count);
    enum thread_state states[STATE_COUNT];
    const char *headings[STATE_COUNT + 2] = {0};
    size_t count = 0;
    for (enum thread_state state = 0; state < STATE_COUNT; state++) {
        bool occurs = false;
        for (size_t i = 0; i < rows; i++)
            occurs |= requests->labels.items[i].states[state] > 0;
        states[count] = state;
        headings[count] = thread_state_name(state);
        count += occurs;
    }
    headings[count] = "label";
    struct grid grid = grid_with(headings);
    for (size_t i = 0; i < rows; i++) {
        const struct label_summary *label = &requests->labels.items[i];
        for (size_t column = 0; column < count; column++)
            grid_add(&grid, "%.0f%%", percent_of(label->states[states[column]], label->total));
        grid_add(&grid, "%s", profile_text(requests->profile, label->label));
    }
    page_heading(&overview->page, "Each label's time by state");
    page_grid(&overview->page, &grid);
}

static void show_slowest(struct overview *overview, const struct findings *findings)
{
    struct page *page = &overview->page;
    const struct run_opener *opener = findings->options->opener;
    size_t rows = overview_rows(overview, SHORT_TABLE, findings->requests.runs.count);
    page_heading(page, "The slowest runs (view takes the same arguments)");
    for (const struct profile_run *run = findings->slowest; run < findings->slowest + rows; run++) {
        SCOPED_FREE char *command = opener->command(opener, page->profile, run);
        sink_text(page->sink, page->markdown ? "- " : "  ");
        page_sentence(page, "%s%s  %s", run->is_whole ? "" : "over ",
                      phrase_of_time(run->duration).text, profile_text(page->profile, run->label));
        /* In a list, six spaces after an empty line make code, which no text can break out of. */
        sink_format(page->sink, page->markdown ? "\n      %s\n\n" : "    %s\n", command);
    }
}

static void show_causes(struct overview *overview, const struct slow_causes *causes)
{
    struct page *page = &overview->page;
    if (!causes->slow_count) {
        page_paragraph(page);
        page_sentence(page, "No run stands out: they are too few, or too much alike, to compare.");
        return;
    }
    page_heading(page, "What the slow runs did that typical ones did not");
    page_sentence(page, "%s%s slow run%s took %s on average, and %s typical one%s %s.",
                  page->markdown ? "" : "  ", phrase_of_count(causes->slow_count).text,
                  causes->slow_count == 1 ? "" : "s", phrase_of_time(causes->slow).text,
                  phrase_of_count(causes->typical_count).text,
                  causes->typical_count == 1 ? "" : "s", phrase_of_time(causes->typical).text);
    page_paragraph(page);
    struct grid grid = GRID("slow", "typical", "in, with all that it calls");
    for (size_t i = 0; i < overview_rows(overview, SHORT_TABLE, causes->causes.count); i++) {
        const struct slow_cause *cause = &causes->causes.items[i];
        SCOPED_FREE char *name = shorten_query(strings_text(&causes->names, cause->name));
        grid_add_time(&grid, cause->slow);
        grid_add_time(&grid, cause->typical);
        grid_add(&grid, "%s", name);
    }
    page_grid(page, &grid);
}

static bool is_labelled(const struct span_test *test, size_t thread,
                        const struct profile_span *span)
{
    (void)test;
    (void)thread;
    return span->label;
}

static void write_page(struct page page, const struct findings *findings)
{
    const struct profile_requests *requests = &findings->requests;
    SCOPED(profile_subset_free)
    struct profile_subset labelled =
        profile_subset_of(page.profile, &(struct span_test){is_labelled});
    page.profile = &labelled.profile;
    struct overview overview = overview_of(page, findings->options->limit);
    if (requests->labels.count == 0) {
        page_sentence(&overview.page, "There are no labels.");
        return;
    }
    show_requests(&overview, requests, LONG_TABLE);
    size_t shown = overview_rows(&overview, LONG_TABLE, requests->labels.count);
    if (shown < requests->labels.count) {
        page_paragraph(&overview.page);
        page_sentence(&overview.page, "That is %zu of %s labels; --limit shows more.", shown,
                      phrase_of_count(requests->labels.count).text);
    }
    if (page.profile->stats.unread_labels) {
        page_paragraph(&overview.page);
        say_unread_labels(&overview.page);
    }
    show_states(&overview, requests);
    if (findings->options->compares) {
        show_causes(&overview, &findings->causes);
        show_queries(&overview, SHORT_TABLE);
    }
    show_repeated_queries(&overview, SHORT_TABLE);
    if (findings->options->compares)
        show_own_lines(&overview, MEASURE_WALL, SHORT_TABLE);
    show_slowest(&overview, findings);
    if (!findings->options->compares) {
        page_paragraph(&overview.page);
        page_sentence(&overview.page, "With --label NAME, this says what made its slow runs slow.");
    }
}

static json_t *label_json(const struct profile *profile, const struct label_summary *label)
{
    json_t *states = json_object();
    for (enum thread_state state = 0; state < STATE_COUNT; state++) {
        if (label->states[state])
            json_object_set_new(states, thread_state_name(state),
                                json_milliseconds(label->states[state]));
    }
    return json_pack("{ss sI so so so so so sb}", "name", profile_text(profile, label->label),
                     "count", (json_int_t)label->count, "total_ms", json_milliseconds(label->total),
                     "p50_ms", json_milliseconds(label->p50), "p99_ms",
                     json_milliseconds(label->p99), "max_ms", json_milliseconds(label->max),
                     "states", states, "too_short", label_is_too_short(profile, label));
}

static json_t *run_json(const struct findings *findings, const struct profile_run *run)
{
    const struct profile *profile = findings->requests.profile;
    const struct profile_thread *thread = &profile->threads.items[run->thread];
    const struct run_opener *opener = findings->options->opener;
    SCOPED_FREE char *command = opener->command(opener, profile, run);
    return json_pack("{ss si ss so so sb ss}", "name", profile_text(profile, run->label), "pid",
                     profile->processes.items[thread->process].pid, "thread",
                     profile_text(profile, thread->name), "start_ms",
                     json_milliseconds(run->start - profile->header.start), "duration_ms",
                     json_milliseconds(run->duration), "whole", run->is_whole, "command", command);
}

static void write_item(struct json_list *list, json_t *item)
{
    sink_text(json_list_item(list), "\n");
    json_out_value(list->sink, item);
}

static void write_json(struct report_sink *sink, const struct findings *findings)
{
    const struct profile_requests *requests = &findings->requests;
    size_t limit = findings->options->limit;
    sink_text(sink, "{");
    struct json_list list = json_list_open(sink, "labels");
    for (size_t i = 0; i < requests->labels.count && (!limit || i < limit); i++)
        write_item(&list, label_json(requests->profile, &requests->labels.items[i]));
    json_list_close(&list);

    sink_text(sink, ",\n");
    list = json_list_open(sink, "slowest");
    for (size_t i = 0; i < requests->runs.count && i < (limit ? limit : SLOWEST_IN_JSON); i++)
        write_item(&list, run_json(findings, &findings->slowest[i]));
    json_list_close(&list);

    sink_text(sink, ",\n");
    list = json_list_open(sink, "slow_because");
    for (size_t i = 0; i < findings->causes.causes.count && (!limit || i < limit); i++) {
        const struct slow_cause *cause = &findings->causes.causes.items[i];
        write_item(&list, json_pack("{ss so so}", "name",
                                    strings_text(&findings->causes.names, cause->name), "slow_ms",
                                    json_milliseconds(cause->slow), "typical_ms",
                                    json_milliseconds(cause->typical)));
    }
    json_list_close(&list);

    sink_text(sink, ",\n\"repeated_queries\":");
    json_out_value(sink, repeated_queries_json(requests->profile));
    sink_format(sink, ",\n\"unread_labels\":%" PRIu64 "}\n",
                requests->profile->stats.unread_labels);
}

bool report_write_requests(const struct profile *profile, const struct requests_options *options,
                           int fd, struct error *error)
{
    struct findings findings = {options, .requests = profile_requests_of(profile)};
    findings.slowest = profile_requests_by_duration(&findings.requests);
    if (options->compares)
        findings.causes = slow_causes_of(&findings.requests);
    bool markdown = options->format == REQUESTS_MARKDOWN;
    struct report_sink *sink = sink_open(fd, false, options->max_output);
    do {
        if (options->format == REQUESTS_JSON)
            write_json(sink, &findings);
        else
            write_page(
                (struct page){sink, profile, markdown, .colour = options->colour && !markdown},
                &findings);
    } while (sink_needs_repeat(sink));
    slow_causes_free(&findings.causes);
    free(findings.slowest);
    profile_requests_free(&findings.requests);
    return sink_close(sink, "standard output", error);
}
