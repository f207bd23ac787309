/* Stalls and crashes, as the daemon shows and saves them. */
#include "daemon.h"
#include "rbsample/base/file.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/stat.h>

static double last_whole_step(json_t *overview, const char *key)
{
    json_t *steps = json_at(overview, test_format("steps/%s", key));
    return json_number_value(json_array_get(steps, json_array_size(steps) - 2)) / 1000 /
           json_number_at(overview, "steps/seconds");
}

Test(stalls, of_every_puma_thread_stand_out_and_are_saved)
{
    struct child *puma =
        child_start(ARGS(test_cached("frameworks/debian-12/bin/ruby"),
                         test_cached("frameworks/debian-12/root/usr/bin/puma"), "-e", "production",
                         "-t", "5:5", "-b", "tcp://127.0.0.1:0", FIXTURE("incidents/shop.ru")));
    const char *silent = json_text_at(json_parse(child_wait_line(puma, "truth")), "silent");
    const char *url = test_format("%s/orders", child_wait_line(puma, "* Listening on"));
    struct daemon daemon = daemon_start_on(puma, ARGS("--save-slower-than", "200ms"));
    for (int request = 0; request < 5; request++)
        child_start(ARGS("curl", "--noproxy", "*", "-s", url));

    /* Two have a connection and wait for the silent server. The other three wait for the pool. */
    json_t *overview;
    WAIT_UNTIL((overview = json_parse(daemon_get(daemon, "/processes?last=1s"))) &&
               last_whole_step(overview, "io_ms") == 2 &&
               last_whole_step(overview, "wait_ms") == 3);
    WAIT_UNTIL(strstr(daemon_get(daemon, "/profile?last=1s"), silent));
    /* Over a second more of that, for each of the two. */
    static const char in_io[] = "rbsample_request_seconds_total{state=\"io\"}";
    double before = daemon_metric(daemon, in_io);
    WAIT_UNTIL(daemon_metric(daemon, in_io) > before + 3);
    cr_expect_eq(daemon_metric(daemon, "rbsample_requests_in_progress"), 5);
    cr_expect_gt(daemon_metric(daemon, "rbsample_oldest_request_seconds"), 1);
    WAIT_UNTIL(strstr(daemon_log(daemon), "still running after"));

    const char *report = daemon_get(daemon, "/profile?last=1s");
    expect_contains(report, silent);
    expect_contains(report, "(Active Record's pool)");
    expect_lacks(report, "Kernel#sleep");
    /* The first save may be from before the stall. Once the request is over, it is saved whole. */
    kill(puma->pid, SIGKILL);
    WAIT_UNTIL(strstr(daemon_log(daemon), "no longer sampling"));
    expect_contains(daemon_stop(daemon), "saved `OrdersController#index`");
    json_t *peers = table_of(files_like("window/saved/slow-*")[0], "wall", "peer");
    cr_expect_gt(table_self(peers, silent), 2000);
}

Test(stalls, on_a_lock_is_saved_early_and_then_whole_in_the_same_file)
{
    struct child *target = target_start();
    struct daemon daemon =
        daemon_start_on(target, ARGS("--save-slower-than", "100ms", "--keep", "30s"));
    target_do(target, "$lock = Mutex.new.lock; $stuck = Thread.new { request('GET /locked') { "
                      "$lock.lock } }");
    WAIT_UNTIL(strstr(daemon_log(daemon), "still running after"));
    WAIT_UNTIL(last_whole_step(json_parse(daemon_get(daemon, "/processes?last=1s")), "lock_ms") ==
               1);
    const char *file = files_like("window/saved/slow-*")[0];
    const char *key = "recording/meta/slow_ms";
    double early = strtod(json_text_at(table_of(file, "wall", "label"), key), NULL);
    target_do(target, "$lock.unlock; $stuck.join");
    WAIT_UNTIL(daemon_metric(daemon, "rbsample_requests_in_progress") == 0);
    cr_expect_eq(daemon_metric(daemon, "rbsample_slow_requests_total"), 1);
    daemon_stop(daemon);
    cr_expect_eq(count_of(files_like("window/saved/*")), 1);
    cr_expect_gt(strtod(json_text_at(table_of(file, "wall", "label"), key), NULL), early + 900);
}

Test(stalls, that_have_no_label_cannot_be_saved_and_the_log_says_so)
{
    struct child *target = target_start();
    struct daemon daemon = daemon_start_on(target, ARGS("--save-slower-than", "10ms"));
    WAIT_UNTIL(strstr(daemon_log(daemon), "--save-slower-than cannot fire"));
    child_send(target, "request('GET /') { sleep }");
    WAIT_UNTIL(strstr(daemon_log(daemon), "--save-slower-than can fire"));
    daemon_stop(daemon);
}

Test(crashes, are_logged_with_their_last_stacks_and_saved)
{
    /* Ruby's report of the crash does not fit in this, so Ruby cannot end before it is sampled. */
    cr_assert_eq(mkfifo(test_path("report"), 0600), 0);
    SCOPED_FD int report = open(test_path("report"), O_RDWR | O_CLOEXEC);
    cr_assert_gt(fcntl(report, F_SETPIPE_SZ, 4096), 0);
    struct child *target = child_start(
        args_join(ARGS("sh", "-c", "exec \"$@\" 2>report", "sh"),
                  test_ruby_command("stripped-3.4.8", ARGS(FIXTURE("incidents/crash.rb")))));
    child_wait_line(target, "ready");
    struct daemon daemon = daemon_start_on(target, NO_OPTIONS);
    child_send(target, "go");
    WAIT_UNTIL(strstr(daemon_get(daemon, "/profile?format=collapsed"), ";CrashFixture.fault"));
    child_start(ARGS("cat", "report"));
    /* Before Linux 6.15, nothing tells how a process ended once it has been reaped. */
    WAIT_UNTIL(strstr(daemon_log(daemon), " to window/saved/crash-"));
    cr_expect_eq(child_finish(target).status, 128 + SIGSEGV);
    WAIT_UNTIL(daemon_metric(daemon, "rbsample_crashes_total") == 1);
    cr_expect_str_eq(
        json_text_at(json_parse(daemon_get(daemon, "/processes")), "processes/0/signal"),
        "SIGSEGV");
    const char *log = daemon_stop(daemon);
    expect_contains(log, test_format("process %d died of SIGSEGV", target->pid));
    /* The native frames of the report may be so many that the line has no room for the method. */
    cr_expect(strstr(log, "CrashFixture.fault < Object#resize_image (crash.rb:") ||
                  strstr(log, "… < Object#resize_image (crash.rb:"),
              "%s", log);
    const char *saved = files_like("window/saved/crash-*")[0];
    expect_contains(command_output(ARGS(RBSAMPLE, "report", saved)), "died of SIGSEGV");
}
