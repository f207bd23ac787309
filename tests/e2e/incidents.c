/* Outages in real servers, and moments in the past. */
#include "support/observe.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/stat.h>

static size_t count_waiting_on(json_t *process, const char *kind, json_t *ids)
{
    json_array_clear(ids);
    json_each (thread, json_at(process, "threads")) {
        /* The server's own threads wait on sockets too, but serve no request. */
        if (json_is_string(json_object_get(thread, "label")) &&
            json_find(json_at(thread, "waiting_on"), "kind", kind))
            json_array_append(ids, json_at(thread, "id"));
    }
    return json_array_size(ids);
}

/* Rails 6.1 and 7.2. */
#define FRAMEWORKS(X, ...) \
    FULL_RUN_ONLY(X(__VA_ARGS__, debian_12, "debian-12")) X(__VA_ARGS__, debian_13, "debian-13")

TEST_ON(FRAMEWORKS, incidents, an_exhausted_pool_is_traced_to_its_holders_and_their_peer)
{
    struct child *puma = child_start(
        ARGS(test_cached(test_format("frameworks/%s/bin/ruby", ruby)),
             test_cached(test_format("frameworks/%s/root/usr/bin/puma", ruby)), "-e", "production",
             "-t", "8:8", "-b", "tcp://127.0.0.1:0", FIXTURE("incidents/shop.ru")));
    const char *silent = json_text_at(json_parse(child_wait_line(puma, "truth")), "silent");
    const char *url = test_format("%s/orders", child_wait_line(puma, "* Listening on"));
    for (int request = 0; request < 5; request++)
        child_start(ARGS("curl", "--noproxy", "*", "-s", url));
    json_t *holders = json_parse("[]");
    json_t *waiters = json_parse("[]");
    json_t *process;
    WAIT_UNTIL((process = snapshot_take(puma->pid_text, NO_OPTIONS)) &&
               count_waiting_on(process, "tcp", holders) == 2 &&
               count_waiting_on(process, "pool", waiters) == 3);
    /* Blocked threads are read one by one, so that snapshot may have begun before all had settled.
     */
    child_wait_blocked(puma);
    process = snapshot_take(puma->pid_text, NO_OPTIONS);
    cr_assert_eq(count_waiting_on(process, "tcp", holders), 2);
    json_each (thread, json_at(process, "threads")) {
        json_t *pool = json_find(json_at(thread, "waiting_on"), "kind", "pool");
        if (!pool)
            continue;
        cr_expect_str_eq(json_text_at(thread, "label"), "OrdersController#index");
        cr_expect(json_equal(json_at(pool, "holders"), holders), "%s", json_show(pool));
    }

    const char *text = command_output(ARGS(RBSAMPLE, "snapshot", "--pid", puma->pid_text));
    const char *verdict = test_format("%.*s", (int)(strstr(text, "\n\n") - text), text);
    expect_contains(verdict, test_format(" on tcp %s\n    in PriceService#quote", silent));
    expect_contains(verdict, " on Active Record's pool\n    whose connections are held by threads");
    expect_contains(verdict, "serving OrdersController#index");
    cr_expect_lt(test_count_in(text, "\n"), 80, "%s", text);
    expect_contains(text, "\nIdle: ");
    cr_expect_gt(
        test_count_in(command_output(ARGS(RBSAMPLE, "snapshot", "--pid", puma->pid_text, "--all")),
                      "\n"),
        400);
}

static void expect_crash_told(const char *text)
{
    expect_contains(text, "died of SIGSEGV");
    expect_contains(text, "CrashFixture.fault");
    expect_contains(text, "Object#resize_image");
    expect_contains(text, "Object#watch");
}

Test(incidents, a_crash_is_in_the_summary_the_report_and_a_snapshot)
{
    /* Ruby's report of the crash does not fit in this, so Ruby cannot end before it is sampled. */
    cr_assert_eq(mkfifo(test_path("report"), 0600), 0);
    SCOPED_FD int report = open(test_path("report"), O_RDWR | O_CLOEXEC);
    cr_assert_gt(fcntl(report, F_SETPIPE_SZ, 4096), 0);
    struct child *recorder = run_launch(
        NO_OPTIONS,
        args_join(ARGS("sh", "-c", "exec \"$@\" 2>report", "sh"),
                  test_ruby_command("stripped-3.4.8", ARGS(FIXTURE("incidents/crash.rb")))));
    run_wait_for(recorder, NO_OPTIONS, ";Object#watch;", 10);
    child_send(recorder, "go");
    run_wait_for(recorder, NO_OPTIONS, ";CrashFixture.fault;", 0);
    child_start(ARGS("cat", "report"));
    struct run run = {"run.rbsample", child_finish(recorder)};
    cr_expect_eq(run.outcome.status, 128 + SIGSEGV);
    expect_crash_told(run.outcome.err);
    expect_crash_told(run_report(run, "text", NO_OPTIONS));
    expect_crash_told(
        command_output(ARGS(RBSAMPLE, "snapshot", run.recording, "--at", "end", "--all")));
    cr_expect_str_eq(
        json_text_at(run_table(run, "wall", "method", NO_OPTIONS), "recording/deaths/0/signal"),
        "SIGSEGV");
    expect_lacks(run_report(run, "text", ARGS("--to", "10ms")), "died");
}

Test(incidents, the_death_of_a_process_that_was_attached_to_is_told_and_a_plain_exit_is_not)
{
    struct child *target = test_ruby_start("system", ARGS(FIXTURE("incidents/crash.rb")));
    struct child *recorder = run_start(target->pid_text, NO_OPTIONS);
    kill(target->pid, SIGKILL);
    expect_contains(child_succeed(recorder).err,
                    test_format("Process %d died of SIGKILL", target->pid));
    struct child *exits =
        run_launch(NO_OPTIONS, test_ruby_command("system", ARGS("-e", "$stdin.gets; exit 139")));
    run_wait_for(exits, NO_OPTIONS, ";IO#gets;", 10);
    expect_lacks(child_finish(exits).err, "died");
}

Test(incidents, a_process_under_sigstop_is_said_to_be_stopped_and_stays_so)
{
    struct child *target = test_ruby_start("system", ARGS(FIXTURE("spin.rb")));
    cr_expect(json_is_false(json_at(snapshot_take(target->pid_text, NO_OPTIONS), "stopped")));
    kill(target->pid, SIGSTOP);
    WAIT_UNTIL(process_state(target->pid) == 'T');
    const char *text = command_output(ARGS(RBSAMPLE, "snapshot", "--pid", target->pid_text));
    expect_contains(text, "\nStopped: ");
    expect_lacks(text, "while holding the GVL");
    expect_contains(text, "Object#busy");
    WAIT_UNTIL(process_state(target->pid) == 'T');
}

static const char *at(struct run run, const char *time)
{
    return command_output(ARGS(RBSAMPLE, "snapshot", run.recording, "--at", time));
}

Test(incidents, a_past_moment_goes_by_the_clock_in_any_zone)
{
    setenv("TZ", "XYZ-5:30", 1);
    struct child *recorder =
        run_launch(NO_OPTIONS, test_ruby_command("system", ARGS(FIXTURE("incidents/moments.rb"))));
    run_wait_for(recorder, NO_OPTIONS, ";Object#early;Object#mark;Fixture.await;", 100);
    child_send(recorder, "next");
    run_wait_for(recorder, NO_OPTIONS, ";Object#late;Object#mark;Fixture.await;", 100);
    struct run run = run_finish(recorder);
    json_t *times = run_truth(run);
    const struct collapsed *whole = run_stacks(run, NO_OPTIONS);
    for (int form = 0; form < 2; form++) {
        const char *early = json_text_at(times, test_format("%d", form));
        const char *late = json_text_at(times, test_format("%d", 2 + form));
        expect_contains(at(run, early), "Object#early");
        expect_contains(at(run, late), "Object#late");
        expect_contains(at(run, late), test_format("%s XYZ", json_text_at(times, "2")));
        expect_none(run_stacks(run, ARGS("--from", late)), ";Object#early;");
        expect_none(run_stacks(run, ARGS("--to", early)), ";Object#late;");
        const struct collapsed *between = run_stacks(run, ARGS("--from", early, "--to", late));
        for (const char *const *method = ARGS(";Object#early;", ";Object#late;"); *method;
             method++) {
            cr_expect_gt(collapsed_count(between, *method), 0);
            cr_expect_lt(collapsed_count(between, *method), collapsed_count(whole, *method));
        }
    }
    struct outcome before =
        command_run(ARGS(RBSAMPLE, "snapshot", run.recording, "--at", "2001-02-03T04:05:06Z"));
    expect_refusal(before, 1, "2001-02-03 09:35:06.000 XYZ is before the recording began, at 2");
    expect_refusal(command_run(ARGS(RBSAMPLE, "snapshot", run.recording, "--at", "25:00")), 2,
                   "15:18");
    expect_refusal(command_run(ARGS(RBSAMPLE, "snapshot", run.recording)), 2, "--at");
    expect_refusal(command_run(ARGS(RBSAMPLE, "snapshot", run.recording, "--at", "1s", "--locals")),
                   2, "no values");
}
