/* The window of files: what it holds, its limits, and what it outlasts. */
#include "daemon.h"

#include <signal.h>
#include <stdio.h>
#include <unistd.h>

static json_t *served_table(struct daemon daemon, const char *parameters)
{
    return json_parse(daemon_get(daemon, test_format("/profile?format=json&%s", parameters)));
}

MEASURED_TEST(window, has_a_burst_that_ended_before_the_request)
{
    struct child *target = target_start();
    struct daemon daemon = daemon_start_on(target, ARGS("--rotate", "200ms"));
    json_t *burst = target_do(target, "request('GET /burst') { burst(500) }");
    json_t *after = target_do(target, "aftermath(200)");

    json_t *all = served_table(daemon, "last=60s");
    expect_near(table_total(all, "Object#burst"), json_number_at(burst, "cpu"), 60);
    expect_near(table_total(all, "Object#aftermath"), json_number_at(after, "cpu"), 60);
    cr_expect(json_is_true(json_at(all, "recording/complete")));

    json_t *slice = served_table(daemon, test_format("measure=wall&%s", range_of(burst)));
    expect_near(table_total(slice, "Object#burst"), length_of(burst), 40);
    expect_near(table_total(slice, "Object#aftermath"), 0, 25);
    json_t *labelled = served_table(daemon, "measure=wall&label=GET+%2Fb*");
    expect_near(json_number_at(labelled, "total"), length_of(burst), 40);
    expect_near(json_number_at(served_table(daemon, "pid=1"), "total"), 0, 0);
    daemon_stop(daemon);
}

MEASURED_TEST(window, has_no_gap_between_files_and_each_stands_alone)
{
    struct child *target = target_start();
    struct daemon daemon = daemon_start_on(target, ARGS("--rotate", "100ms"));
    double from = unix_time() + 0.05;
    WAIT_UNTIL(count_of(files_like(WINDOW_FILES)) >= 8 && unix_time() > from + 0.3);
    double to = unix_time();
    const char *range = test_format("measure=wall&from=%.6f&to=%.6f", from, to);
    json_t *whole = served_table(daemon, range);
    /* One sample speaks for a quarter of a second at most, so a longer stall leaves a true gap. */
    if (!expect_under(daemon_metric(daemon, "rbsample_missed_ticks_total"), 20))
        return;
    cr_expect_float_eq(json_number_at(whole, "total"), 1000 * (to - from), 0.1);

    json_t *threads = table_of("window", "wall", "thread");
    cr_expect_eq(json_array_size(json_at(threads, "rows")), 1);
    struct child *viewer = child_start(ARGS(RBSAMPLE, "view", "--no-browser", "window"));
    const char *page = strstr(child_wait_line(viewer, "Flame graph:"), "http://127.0.0.1:");
    cr_assert_not_null(page);
    expect_contains(command_output(ARGS(test_tool("curl"), "-qsS", "--noproxy", "*", page)),
                    "Fixture.await");
    daemon_stop(daemon);
    const char *const *files = files_like(WINDOW_FILES);
    for (size_t i = 1; i < 6; i++) {
        json_t *file = table_of(files[i], "wall", "method");
        cr_expect(table_total(file, "Fixture.await") > 0 ||
                      json_number_at(file, "recording/duration_ms") == 0,
                  "%s", json_show(file));
    }
}

Test(window, drops_what_is_old_and_nothing_that_it_did_not_write)
{
    struct child *target = target_start();
    const char *const *options = ARGS("--rotate", "100ms", "--keep", "1s");
    daemon_stop(daemon_start_on(target, options));
    const char *first = files_like(WINDOW_FILES)[0];
    const char *const *others = ARGS(
        "window/mine.rbsample", "window/window-20200101T000000.000Z-1a2b3c.rbsample",
        test_format("%s.copy", first), "window/saved/slow-20200101T000000.000Z-1a2b3c.rbsample");
    for (const char *const *other = others; *other; other++) {
        command_output(ARGS("install", "-D", first, *other));
        command_output(ARGS("touch", "-d", "1 year ago", *other));
    }

    struct daemon daemon = daemon_start_on(target, options);
    json_t *burst = target_do(target, "burst(50)");
    WAIT_UNTIL(daemon_try(daemon, test_format("/profile?%s", range_of(burst))).status == 404);
    cr_expect_geq(unix_time(), json_number_at(burst, "to") + 0.95);
    expect_contains(test_file_read("body"), "The window runs from");
    WAIT_UNTIL(!test_file_exists(first));
    daemon_stop(daemon);
    for (const char *const *other = others; *other; other++)
        cr_expect(test_file_exists(*other), "%s was deleted", *other);
}

Test(window, stays_within_the_disk_limit_with_its_slow_saves)
{
    struct child *target = target_start();
    struct daemon daemon =
        daemon_start_on(target, ARGS("--max-disk", "96K", "--rotate", "100ms", "--save-slower-than",
                                     "50ms", "--save-interval", "100ms"));
    const char *first = files_like(WINDOW_FILES)[0];
    child_send(target, "loop { request('slow') { burst(110) }; sleep 0.02 }");
    double most = 0;
    for (nanoseconds start = clock_now();
         daemon_metric(daemon, "rbsample_saves_total{trigger=\"slow\"}") < 14;) {
        double bytes = folder_bytes();
        most = bytes > most ? bytes : most;
        test_pause(start, "fourteen saves");
    }
    cr_expect_leq(most, 96 << 10);
    cr_expect_gt(most, 48 << 10);
    cr_expect_not(test_file_exists(first));
    cr_expect_lt(count_of(files_like("window/saved/slow-*")), 14);
    expect_contains(daemon_get(daemon, "/profile?format=collapsed"), "Object#burst");
    daemon_stop(daemon);
}

MEASURED_TEST(window, loses_under_a_second_to_sigkill)
{
    struct child *target = target_start();
    struct daemon killed = daemon_start_on(target, NO_OPTIONS);
    json_t *burst = target_do(target, "burst(1600)");
    kill(killed.child->pid, SIGKILL);
    child_finish(killed.child);

    struct daemon daemon = daemon_start_on(target, ARGS("--listen", killed.port));
    cr_expect_str_eq(daemon.token, killed.token);
    json_t *after = target_do(target, "aftermath(200)");
    json_t *table = served_table(daemon, "measure=wall");
    expect_over(table_total(table, "Object#burst"), length_of(burst) - 1000);
    expect_near(table_total(table, "Object#aftermath"), length_of(after), 40);
    daemon_get(daemon, "/profile?format=rbsample");
    expect_near(table_total(table_of("body", "wall", "method"), "Object#burst"),
                table_total(table, "Object#burst"), 0.01);
    daemon_stop(daemon);
}

Test(window, is_served_past_files_that_are_damaged_or_gone)
{
    struct child *target = target_start();
    struct daemon daemon = daemon_start_on(target, ARGS("--rotate", "100ms"));
    WAIT_UNTIL(count_of(files_like(WINDOW_FILES)) >= 5);
    const char *const *files = files_like(WINDOW_FILES);
    cr_assert_eq(unlink(files[0]), 0);
    cr_expect(json_is_true(json_at(served_table(daemon, "last=1m"), "recording/complete")));
    cr_assert_eq(truncate(files[1], 20), 0);
    cr_assert_eq(truncate(files[2], 0), 0);
    json_t *table = served_table(daemon, "measure=wall");
    cr_expect(json_is_false(json_at(table, "recording/complete")));
    cr_expect_gt(table_total(table, "Fixture.await"), 0);

    struct outcome report = command_run(ARGS(RBSAMPLE, "report", "window"));
    cr_expect_eq(report.status, 0);
    expect_contains(report.err, "damaged at its very start");
    daemon_stop(daemon);
}

Test(window, has_one_daemon)
{
    struct daemon daemon = daemon_start(ARGS("--pidfile", "none"));
    expect_refusal(command_run(daemon_command(ARGS("--pidfile", "none"))), 1,
                   "another daemon is using");
    expect_refusal(command_run(daemon_command(
                       ARGS("--pidfile", "none", "--dir", "a/b", "--listen", daemon.port))),
                   1, "already in use");
    daemon_stop(daemon);
}

Test(recordings, one_that_is_named_twice_counts_once)
{
    struct child *recorder =
        run_launch(NO_OPTIONS, test_ruby_command("system", ARGS("-e", "$stdin.gets")));
    run_wait_for(recorder, NO_OPTIONS, ";IO#gets;", 0);
    run_finish(recorder);
    cr_expect_str_eq(
        command_output(ARGS(RBSAMPLE, "report", "run.rbsample", "./run.rbsample", ".")),
        command_output(ARGS(RBSAMPLE, "report", "run.rbsample")));
    expect_contains(command_run(ARGS(RBSAMPLE, "report", ".", "--from", "1h")).err, "past the end");
}

Test(window, goes_on_after_ctrl_z_and_the_target_runs_meanwhile)
{
    struct child *target = target_start();
    struct daemon daemon = daemon_start_on(target, NO_OPTIONS);
    kill(daemon.child->pid, SIGTSTP);
    WAIT_UNTIL(strstr(test_file_read(test_format("/proc/%d/stat", daemon.child->pid)), ") T "));
    target_do(target, "burst(50)");
    kill(daemon.child->pid, SIGCONT);
    daemon_await_work(daemon, target, "aftermath(50)", ";Object#aftermath;");
    daemon_stop(daemon);
}
