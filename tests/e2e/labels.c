/* Labels and queries by the user's own rules, on every layout and with objects on the move. */
#include "frameworks.h"

static const char *const names[] = {"resize", "encode", "upload", NULL};

static struct run record_workers(const char *ruby, const char *ruby_option,
                                 const char *const *options)
{
    struct child *workers =
        test_ruby_start(ruby, ARGS(ruby_option, FIXTURE("labelled/workers.rb"), "--compact"));
    struct child *recorder =
        run_start(workers->pid_text,
                  args_join(ARGS("--label-rules", FIXTURE("labelled/workers.json")), options));
    child_send(workers, "start");
    run_wait_for(recorder, ARGS("--label", "job *"), ";Worker#run;", 800);
    child_send(workers, "stop");
    const char *truth = child_wait_line(workers, "truth");
    struct run run = run_stop(recorder);
    run.outcome.out = test_format("truth %s\n", truth);
    return run;
}

static void expect_workers(struct run run)
{
    json_t *requests = run_requests(run, NO_OPTIONS);
    cr_expect_eq(json_array_size(json_at(requests, "labels")), 3, "%s", json_show(requests));
    for (const char *const *name = names; *name; name++) {
        const char *label = test_format("job %s", *name);
        const struct collapsed *stacks = run_stacks(run, ARGS("--label", label));
        const char *method = test_format(";Worker#%s;", *name);
        cr_expect_eq(collapsed_count(stacks, ";Worker#(resize|encode|upload);"),
                     collapsed_count(stacks, method));
        expect_over(collapsed_count(stacks, method),
                    0.8 * collapsed_count(run_stacks(run, NO_OPTIONS), method));

        double count = json_number_at(run_truth(run), *name);
        expect_near(json_number_at(requests_label(requests, label), "count"), count, count / 10);
        json_t *queries = run_table(run, "wall", "query", ARGS("--label", label));
        cr_expect_eq(json_array_size(json_at(queries, "rows")), 1);
        cr_expect_str_eq(json_text_at(queries, "rows/0/name"),
                         test_format("SELECT ? FROM %s", *name));
    }
    expect_lacks(run.outcome.err, "named nothing");
}

MEASURED_TEST_ON(STRIPPED_RUBIES, rules, name_each_call)
{
    expect_workers(record_workers(ruby, "-W0", NO_OPTIONS));
}

MEASURED_TEST(rules, name_each_call_under_yjit)
{
    expect_workers(record_workers("stripped-4.0.6", "--yjit-call-threshold=1", NO_OPTIONS));
}

MEASURED_TEST(rules, name_each_call_without_a_stop)
{
    expect_workers(record_workers("stripped-3.4.8", "--yjit", ARGS("--nonblocking")));
}

MEASURED_TEST(rules, whose_text_may_change_are_not_read_late)
{
    test_file_write("rules.json", "{\"rules\": [{\"method\": \"Consumer#handle\","
                                  "\"label\": \"{self.@topic}\"}]}");
    struct child *consumer = test_ruby_start("system", ARGS(FIXTURE("labelled/turns.rb")));
    struct child *recorder = run_start(consumer->pid_text, ARGS("--label-rules", "rules.json"));
    run_wait_for(recorder, ARGS("--label", "orders"), ";Consumer#handle;", 200);
    struct run run = run_stop(recorder);
    expect_percent_under(run_stacks(run, ARGS("--label", "orders")), ";Consumer#refunds;", 15);
}

static double unread_labels(void)
{
    struct outcome report = command_run(ARGS(RBSAMPLE, "report", "run.rbsample", "-f", "json"));
    return report.status ? 0 : json_number_at(json_parse(report.out), "recording/unread_labels");
}

Test(rules, that_gc_keeps_from_being_read_are_counted)
{
    use_capture("kernel");
    test_file_write("rules.json", "{\"rules\": [{\"method\": \"Object#litter\","
                                  "\"label\": \"{name}\", \"once\": true}]}");
    const char *script = "def litter(name) = 20_000.times { 'x' * 50 };"
                         "puts :ready; STDOUT.flush; loop { litter(+'young') }";
    struct child *target = test_ruby_start("stripped-3.4.8", ARGS("-e", script));
    struct child *recorder = run_start(target->pid_text, ARGS("--label-rules", "rules.json"));
    WAIT_UNTIL(unread_labels() > 0);
    expect_contains(run_stop(recorder).outcome.err, "whose label or query could not be read: ");
}

Test(rules, and_keys_that_give_no_label_say_why)
{
    test_file_write("rules.json", "{\"rules\": [{\"method\": \"Object#nap\", \"label\": \"{tim}\"},"
                                  "{\"method\": \"Object#nop\", \"label\": \"{time}\"}]}");
    struct child *recorder =
        run_launch(ARGS("--label-rules", "rules.json", "--label", "request_id"),
                   test_ruby_command("system", ARGS("-e", "def nap(time) = $stdin.gets; nap(1)")));
    run_wait_for(recorder, NO_OPTIONS, ";Object#nap;", 100);
    struct run run = run_finish(recorder);
    expect_contains(run.outcome.err, "Object#nap ran, but its paths led to no text");
    expect_contains(run.outcome.err, "rule 2 of rules.json has named nothing: no sample was in");
    expect_contains(run.outcome.err, "--label request_id has given no label");

    test_file_write("rules.json", "{\"rules\": [{}]}");
    expect_refusal(command_run(ARGS(RBSAMPLE, "snapshot", "--label-rules", "rules.json", "--pid",
                                    child_start(ARGS("cat"))->pid_text)),
                   1, "in rule 1, it has no \"method\"");
}

/* One stall of the sampler can hide all of something this brief, so even zero is only a miss. */
static bool expect_brief_time(double sampled, double truth, double tolerance, const char *what)
{
    struct measured error = {.value = sampled - truth,
                             .name = test_format("the error in %s", what)};
    return measure_expect(error, measure_around(0, tolerance), __FILE__, __LINE__);
}

MEASURED_TEST_ON(DEBIAN_RELEASES, suites, have_a_row_for_each_test_and_task)
{
    struct run run =
        run_command(NO_OPTIONS, ARGS(frameworks_ruby(ruby), FIXTURE("labelled/suites.rb")));
    json_t *requests = run_requests(run, NO_OPTIONS);
    const char *const *labels = ARGS(
        "OrderTest#test_total", "OrderTest#test_adds_tax", "OrderTest#test_runs_a_job",
        "Cart#test_0001_starts empty", "Invoice when overdue adds a fee",
        "Invoice when overdue sends a reminder", "rake db:migrate", "rake db:seed", "ReportJob");
    cr_assert_gt(json_array_size(json_at(requests, "labels")), 0, "%s", run.outcome.err);
    size_t count = 0;
    for (; labels[count]; count++) {
        json_t *row = json_find(json_at(requests, "labels"), "name", labels[count]);
        if (!expect_brief_time(row ? json_number_at(row, "states/sleep") : 0, 40, 15,
                               labels[count]))
            return;
        cr_expect_eq(json_number_at(row, "count"), 1);
    }
    cr_expect_eq(json_array_size(json_at(requests, "labels")), count, "%s", json_show(requests));
}

MEASURED_TEST_ON(DEBIAN_RELEASES, queries, have_their_time_and_no_literal)
{
    static const char *const queries[][2] = {
        {"exec", "SELECT pg_sleep([?]), [?], [?]"},
        {"params", "SELECT pg_sleep([?]) WHERE [?] IN ([?])"},
        {"prepared", "EXECUTE nap"},
        {"mysql", "UPDATE `users` SET token = [?], note = [?]"},
        {"sqlite", "WITH RECURSIVE * FROM n WHERE [?] <> [?]"},
        {"record", "SELECT pg_sleep([?]) AS \"nap\" WHERE [?] <> [?]"},
    };
    struct run run =
        run_command(NO_OPTIONS, ARGS(frameworks_ruby(ruby), FIXTURE("labelled/queries.rb"),
                                     postgresql_start()));
    json_t *table = run_table(run, "wall", "query", NO_OPTIONS);
    cr_assert_gt(table_self(table, "*[?]*"), 0, "no query was read: %s", run.outcome.err);
    for (size_t i = 0; i < ARRAY_COUNT(queries); i++) {
        /* The first spends 100 ms more in the block that takes its rows. */
        double took = json_number_at(run_truth(run), queries[i][0]) - (i == 0 ? 100 : 0);
        expect_brief_time(table_self(table, queries[i][1]), took, took / 5, queries[i][0]);
    }
    expect_not_recorded(run, "SECRET");
}
