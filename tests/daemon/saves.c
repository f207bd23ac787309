/* The flight recorder. */
#include "daemon.h"

#include <signal.h>

#define SLOW_FILES "window/saved/slow-*.rbsample"

MEASURED_TEST(saves, sigusr1_keeps_the_window_past_its_limits)
{
    struct child *target = target_start();
    struct daemon daemon = daemon_start_on(target, ARGS("--rotate", "100ms", "--keep", "2s"));
    json_t *burst = target_do(target, "request('GET /burst') { burst(500) }");
    /* On a busy disk, the save may last until the window has moved on. */
    const char *route = "/profile?format=collapsed&label=GET*";
    const struct collapsed *served = collapsed_parse(daemon_get(daemon, route));
    kill(daemon.child->pid, SIGUSR1);
    WAIT_UNTIL(strstr(daemon_log(daemon), "saved the window to window/saved/manual-"));
    WAIT_UNTIL(daemon_try(daemon, test_format("/profile?%s", range_of(burst))).status == 404);
    daemon_stop(daemon);

    const char *const *files = files_like("window/saved/*");
    cr_assert_eq(count_of(files), 1);
    const struct collapsed *saved =
        run_stacks((struct run){.recording = files[0]}, ARGS("--label", "GET /burst"));
    expect_percent_over(saved, ";Object#request;.*;Object#burst;Fixture.spin;", 90);
    /* The last tick may have come after it was served. */
    expect_near(saved->total, served->total, 1);
    cr_expect(json_is_true(json_at(table_of(files[0], "wall", "label"), "recording/complete")));
}

MEASURED_TEST(saves, a_slow_request_is_saved_and_a_train_of_fast_ones_is_not)
{
    struct child *target = target_start();
    struct daemon daemon = daemon_start_on(target, ARGS("--save-slower-than", "500ms"));
    json_t *fast = target_do(target, "30.times { request('GET /fast') { burst(25) } }");
    target_do(target, "sleep 0.55");
    /* No sample has this label for long, since the queries have their own. */
    json_t *slow = target_do(
        target, "request('GET /slow') { 10.times { burst(40); request('Load') { sleep 0.05 } } }");
    target_do(target, "request('GET /next') { sleep 0.95 }");
    /* After a long enough stall, a request that should have been fast really was slow. */
    if (!expect_under(length_of(fast), 750 + 400) || !expect_under(length_of(slow), 900 + 400))
        return;
    WAIT_UNTIL(strstr(daemon_log(daemon), "saved `"));
    daemon_await_ticks(daemon, 3);
    cr_expect_eq(daemon_metric(daemon, "rbsample_slow_requests_total"), 2);
    daemon_stop(daemon);

    const char *const *files = files_like(SLOW_FILES);
    cr_assert_eq(count_of(files), 1);
    json_t *labels = table_of(files[0], "wall", "label");
    cr_expect_str_eq(json_text_at(labels, "recording/meta/slow_label"), "GET /slow");
    expect_near(strtod(json_text_at(labels, "recording/meta/slow_ms"), NULL), length_of(slow), 90);
    expect_near(table_self(labels, "GET /slow") + table_self(labels, "Load"), length_of(slow), 40);
    expect_over(table_self(labels, "GET /fast"), 600);
    expect_over(table_self(labels, "GET /next"), 850);
}

Test(saves, a_request_that_hangs_is_saved_while_it_does)
{
    struct child *target = target_start();
    struct daemon daemon =
        daemon_start_on(target, ARGS("--save-slower-than", "200ms", "--keep", "1500ms"));
    child_send(target, "request(\"stuck\\e[2J\\n\") { sleep }");
    WAIT_UNTIL(daemon_metric(daemon, "rbsample_slow_requests_total") == 1);
    /* A save that is still due is not lost to a stop. */
    const char *log = daemon_stop(daemon);
    expect_contains(log, "saved `stuck\\x1B[2J");
    expect_contains(log, "still running after");
    cr_expect_gt(table_self(table_of(files_like(SLOW_FILES)[0], "wall", "label"), "stuck*"), 200);
}

Test(saves, a_fast_request_is_not_made_slow_by_a_pause_of_the_daemon)
{
    struct child *target = target_start();
    struct daemon daemon = daemon_start_on(target, ARGS("--save-slower-than", "1s"));
    child_send(target, "request('GET /fast') { Fixture.say(:inside); Fixture.await }");
    child_wait_line(target, "inside");
    daemon_await_ticks(daemon, 3);
    kill(daemon.child->pid, SIGTSTP);
    WAIT_UNTIL(strstr(test_file_read(test_format("/proc/%d/stat", daemon.child->pid)), ") T "));
    json_t *fast = target_do(target, "this line ends the request");
    target_do(target, "sleep 1.5");
    kill(daemon.child->pid, SIGCONT);
    daemon_await_ticks(daemon, 3);
    /* On a machine that stalls, the request may really have been slow. */
    cr_expect_leq(daemon_metric(daemon, "rbsample_slow_requests_total"), length_of(fast) > 950);
    daemon_stop(daemon);
}
