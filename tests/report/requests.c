/*
 * `requests` and the reports that start from the user's code, on a made-up server. After 10 ms of
 * waiting for work, one thread serves, back to back:
 *
 *   Orders#index  50 times: 1 ms of middleware under its route, then 4 queries of 2 ms from one
 *                 line, then 11 ms of a gem. The 20th also spends 300 ms in Prices.rebuild.
 *   Ping#show     once: 1 ms, then 1 ms with a label that could not be read, then 1 ms for a lock
 *
 * Then it waits for 100 ms more. A second thread waits throughout, for the last 111 ms for the GVL.
 */
#include "report/report_test.h"

#define GEM "/gems/puma-6.6.0/lib/puma.rb"
#define SQL "SELECT * FROM users WHERE id = ?"
#define RUN(command, ...) command_output(ARGS(RBSAMPLE, command, write_server(), __VA_ARGS__))

static void spend(struct draft *draft, unsigned milliseconds, struct profile_span span)
{
    span.wall = milliseconds * MILLISECOND;
    span.cpu = span.state == STATE_RUNNING ? span.wall : 0;
    draft_spans(draft, 1, span);
}

static void write_orders(struct draft *draft, stack_id server, uint32_t request)
{
    stack_id loop = draft_call(draft, server, "Orders#index", "/app/orders.rb", 3);
    stack_id render = draft_call(draft, server, "Orders#index", "/app/orders.rb", 4);
    struct profile_span span = {.stack = server, .request = request};
    span.label = profile_writer_string(draft->writer, "GET /orders");
    spend(draft, 1, span);

    span.label = profile_writer_string(draft->writer, "Orders#index");
    struct profile_span query = span;
    query.stack = draft_call(draft, loop, "Adapter#log", GEM, 1);
    query.query = profile_writer_string(draft->writer, SQL);
    query.state = STATE_IO;
    for (uint32_t half = 0; half < 8; half++) {
        query.query_call = 4 * request + half / 2;
        spend(draft, 1, query);
    }
    span.stack = draft_call(draft, render, "Json.dump", GEM, 2);
    spend(draft, 11, span);
    span.stack = draft_call(draft, render, "Prices.rebuild", "/app/prices.rb", 2);
    if (request == 20)
        spend(draft, 300, span);
}

static const char *write_server(void)
{
    struct draft draft = draft_open("my app.rbsample", SAMPLE_START);
    stack_id pool = draft_call(&draft, 0, "block in Puma::ThreadPool#spawn_thread", GEM, 1);
    stack_id server = draft_call(&draft, pool, "Puma::Request#handle_request", GEM, 5);
    struct profile_span idle = {.stack = draft_call(&draft, pool, "Thread::Queue#pop", GEM, 9),
                                .state = STATE_WAIT};
    spend(&draft, 10, idle);
    for (uint32_t request = 1; request <= 50; request++)
        write_orders(&draft, server, request);
    struct profile_span ping = {.stack = draft_call(&draft, server, "Ping#show", "/app/ping.rb", 2),
                                .request = 51,
                                .waiters = 1};
    for (int step = 0; step < 3; step++) {
        ping.label = step == 1 ? 0 : profile_writer_string(draft.writer, "Ping#show");
        ping.state = step == 2 ? STATE_LOCK : STATE_RUNNING;
        spend(&draft, 1, ping);
    }
    spend(&draft, 100, idle);

    draft.thread = profile_writer_thread(draft.writer, draft.process, 2, 101, false, SAMPLE_START);
    draft.time = SAMPLE_START;
    spend(&draft, 1302, idle);
    idle.state = STATE_GVL_WAIT;
    spend(&draft, 111, idle);
    return draft_finish(&draft);
}

Test(requests, are_counted_and_timed)
{
    json_t *all = json_parse(RUN("requests", "-f", "json"));
    cr_expect_str_eq(
        json_show(json_at(all, "labels")),
        json_show(json_parse(
            "[{\"name\": \"Orders#index\", \"count\": 50, \"total_ms\": 1300.0, \"p50_ms\": 20.0,"
            "  \"p99_ms\": 320.0, \"max_ms\": 320.0, \"states\": {\"running\": 900.0, \"io\": "
            "400.0},"
            "  \"too_short\": false},"
            " {\"name\": \"Ping#show\", \"count\": 1, \"total_ms\": 3.0, \"p50_ms\": 3.0,"
            "  \"p99_ms\": 3.0, \"max_ms\": 3.0, \"states\": {\"running\": 2.0, \"lock\": 1.0},"
            "  \"too_short\": true}]")));
    cr_expect_eq(json_number_at(all, "slowest/0/start_ms"), 10 + 19 * 20);
    cr_expect_eq(json_number_at(all, "slowest/0/duration_ms"), 320);
    cr_expect_eq(json_array_size(json_at(all, "slow_because")), 0);

    const char *text = RUN("requests", "--limit", "2");
    cr_expect_str_eq(line_with(text, "Orders"), "99.8% 1.30 s 50 20 ms 320 ms 320 ms Orders#index");
    cr_expect_str_eq(line_with(text, "Ping"), "0.2% 3.0 ms ~1 ~3.0 ms 3.0 ms 3.0 ms Ping#show");
    expect_contains(text, "too short to time at 1,000 Hz");
    expect_contains(RUN("requests", "-f", "markdown"), "| 69% | 31% | 0% | Orders#index |\n");
}

Test(requests, each_slow_one_has_a_command_that_shows_it_alone)
{
    const char *command =
        json_text_at(json_parse(RUN("requests", "-f", "json")), "slowest/0/command");
    json_t *table = json_parse(command_output(
        ARGS("sh", "-c", test_format("%s/%s -f json --measure wall", BUILD_DIR, command))));
    cr_expect_eq(json_number_at(table, "total"), 320);
    cr_expect_str_eq(json_text_at(table, "rows/0/name"), "Prices.rebuild");
}

Test(requests, of_one_label_say_why_the_slow_ones_were)
{
    json_t *one = json_parse(RUN("requests", "-f", "json", "--label", "Orders#*"));
    cr_expect_str_eq(json_show(json_at(one, "slow_because")),
                     json_show(json_parse("[{\"name\": \"Prices.rebuild\", \"slow_ms\": 300.0,"
                                          "  \"typical_ms\": 0.0}]")));
    cr_expect_eq(json_number_at(one, "labels/0/total_ms"), 1300);
    expect_contains(RUN("requests", "--label", "Ping#show"), "No run stands out");
}

Test(requests, cut_by_a_filter_are_counted_and_not_timed)
{
    json_t *cut = json_parse(RUN("requests", "-f", "json", "--from", "25ms", "--to", "55ms"));
    cr_expect_eq(json_number_at(cut, "labels/0/count"), 3);
    cr_expect_eq(json_number_at(cut, "labels/0/p50_ms"), 20);
}

Test(requests, keep_one_label_across_a_sample_that_was_not_read)
{
    struct draft draft = draft_open("gap.rbsample", SAMPLE_START);
    struct profile_span span = {.stack = draft_call(&draft, 0, "App#call", GEM, 1), .request = 1};
    for (const char *const *label = ARGS("GET /a", "", "GET /a", "A#show"); *label; label++) {
        span.label = **label ? profile_writer_string(draft.writer, *label) : 0;
        spend(&draft, 1, span);
    }
    profile_writer_stats(
        draft.writer,
        &(struct profile_stats){.duration = 4 * MILLISECOND, .samples = 4, .unread_labels = 1});
    const char *gap = draft_finish(&draft);
    json_t *all = json_parse(command_output(ARGS(RBSAMPLE, "requests", gap, "-f", "json")));
    cr_expect_eq(json_array_size(json_at(all, "labels")), 1, "%s", json_show(all));
    cr_expect_eq(json_number_at(all, "labels/0/total_ms"), 4);

    cr_expect_eq(json_number_at(all, "unread_labels"), 1);
    expect_contains(command_output(ARGS(RBSAMPLE, "requests", gap)), "could not be read: 1 of 4.");
}

Test(filters, take_a_worker_that_rake_started_for_idle_only_in_its_loop)
{
    struct draft draft = draft_open("rake.rbsample", SAMPLE_START);
    stack_id task = draft_call(&draft, 0, "Rake::Task#execute", GEM, 1);
    stack_id loop = draft_call(&draft, task, "Delayed::Worker#start", GEM, 2);
    struct profile_span span = {.label = profile_writer_string(draft.writer, "rake jobs:work"),
                                .request = 1,
                                .state = STATE_SLEEP};
    span.stack = draft_call(&draft, loop, "Kernel#sleep", GEM, 3);
    spend(&draft, 100, span);
    span.stack = draft_call(&draft, task, "Thread#join", GEM, 4);
    spend(&draft, 7, span);
    cr_expect_str_eq(command_output(ARGS(RBSAMPLE, "report", draft_finish(&draft), "-f",
                                         "collapsed", "--no-idle")),
                     "Rake::Task#execute;Thread#join 7\n");
}

Test(requests, say_why_there_are_none)
{
    struct draft draft = draft_open("plain.rbsample", SAMPLE_START);
    spend(&draft, 5, (struct profile_span){.stack = draft_call(&draft, 0, "<main>", "/a.rb", 1)});
    const char *plain = draft_finish(&draft);
    expect_contains(command_run(ARGS(RBSAMPLE, "requests", plain)).err, "--label-rules");
    expect_contains(command_run(ARGS(RBSAMPLE, "report", plain, "--label", "A")).err,
                    "--label-rules");
    expect_contains(
        command_run(ARGS(RBSAMPLE, "requests", write_server(), "--label", "Orders")).err,
        "such as Orders#index");
}

Test(queries, are_ranked_and_their_repeats_found)
{
    json_t *table = json_parse(RUN("report", "--by", "query", "-f", "json"));
    cr_expect_eq(json_number_at(table, "total"), 400);
    cr_expect_str_eq(json_text_at(table, "rows/0/name"), SQL);
    cr_expect_str_eq(json_text_at(table, "repeated_queries/0/line"), "/app/orders.rb:3");
    cr_expect_eq(json_number_at(table, "repeated_queries/0/at_least"), 4);
    cr_expect_eq(json_number_at(table, "repeated_queries/0/runs"), 50);
}

Test(queries, and_requests_are_one_marker_each)
{
    size_t slices[2] = {0};
    json_each (event, json_parse(RUN("report", "-f", "trace"))) {
        slices[0] += strcmp(json_text_at(event, "name"), SQL) == 0;
        slices[1] += strcmp(json_text_at(event, "name"), "Orders#index") == 0;
    }
    cr_expect_eq(slices[0], 200);
    cr_expect_eq(slices[1], 50);
    size_t markers = 0;
    json_each (data, json_at(json_parse(RUN("report", "-f", "firefox")), "threads/0/markers/data"))
        markers += json_object_get(data, "sql") && strcmp(json_text_at(data, "sql"), SQL) == 0;
    cr_expect_eq(markers, 200);
}

Test(overview, leads_with_labels_queries_and_own_lines)
{
    const char *text = RUN("report", "-f", "text");
    const char *rest = text;
    for (const char *const *part = ARGS("Labelled wall time", "by query", "lower bounds",
                                        "application's lines", "by state", "by method");
         *part; part++) {
        rest = strstr(rest, *part);
        cr_assert_not_null(rest, "%s is out of place in:\n%s", *part, text);
    }
    cr_expect_str_eq(line_with(text, "orders.rb:4"), "38.9% 550 ms /app/orders.rb:4 Orders#index");
    cr_expect_str_eq(line_with(text, "by state"), "Wall time by state (1.41 s)");
    expect_contains(text, "they waited 1.41 s for work");
    /* Of 1,413 ms, the GVL was held for 902 and queued for during 111. */
    cr_expect_str_eq(line_with(text, "0.08"), "64% 0.08 1 2 100 ");
}

Test(filters, leave_the_application_at_work)
{
    cr_expect_str_eq(RUN("report", "-f", "collapsed", "--app", "--no-idle"),
                     "Ping#show 3\nOrders#index 950\nOrders#index;Prices.rebuild 300\n"
                     "(outside the application) 50\n"
                     "(outside the application);(waiting for GVL) 111\n");
}

Test(annotate, starts_with_the_application)
{
    test_file_write("orders.rb", "class Orders\n  def index\n    load\n    render\n  end\nend\n");
    const char *text = RUN("annotate", "--source-root", ".");
    cr_expect_eq(strstr(text, "/app/orders.rb"), text, "%s", text);
    expect_contains(line_with(text, "render"), "850 ms");
}

Test(locks, have_a_table)
{
    struct draft draft = draft_open("locks.rbsample", SAMPLE_START);
    struct profile_span span = {.stack = draft_call(&draft, 0, "Bank#pay", "/app/bank.rb", 7)};
    spend(&draft, 100, span);
    span.state = STATE_LOCK;
    spend(&draft, 30, span);
    const char *text = command_output(ARGS(RBSAMPLE, "report", draft_finish(&draft)));
    expect_contains(text, "Monitor, by line (30 ms)\n 100.0%    30 ms  /app/bank.rb:7  Bank#pay\n");
}
