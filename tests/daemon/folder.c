/* A folder that is deleted, taken away or too small. */
#include "daemon.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

static int health_of(struct daemon daemon)
{
    return daemon_ask(daemon, "/healthz", NO_OPTIONS).status;
}

static mode_t mode_of(const char *name)
{
    struct stat status;
    cr_assert_eq(stat(test_path(name), &status), 0);
    return status.st_mode & 0777;
}

static void expect_samples_kept(struct daemon daemon, struct child *target)
{
    WAIT_UNTIL(health_of(daemon) == 200);
    daemon_await_work(daemon, target, "burst(50)", ";Object#burst;");
}

Test(folder, one_that_is_deleted_is_made_again_with_its_lock_and_token)
{
    struct child *target = target_start();
    struct daemon daemon = daemon_start_on(target, ARGS("--dir", "above/window", "--rotate", "5m"));
    /* Moving it first leaves no time in which half of it is there. */
    cr_assert_eq(rename(test_path("above"), test_path("doomed")), 0);
    command_output(ARGS("rm", "-r", "doomed"));
    WAIT_UNTIL(count_of(files_like("above/" WINDOW_FILES)) == 1);

    cr_expect_str_eq(test_file_read("above/window/token"), test_format("%s\n", daemon.token));
    cr_expect_eq(mode_of("above/window"), 0700);
    cr_expect_eq(mode_of("above/window/token"), 0600);
    expect_samples_kept(daemon, target);
    expect_refusal(command_run(daemon_command(ARGS("--pidfile", "none", "--dir", "above/window"))),
                   1, "another daemon is using");
    expect_contains(daemon_stop(daemon), "was deleted or moved");
}

Test(folder, one_that_is_emptied_is_filled_again_before_the_next_rotation)
{
    struct child *target = target_start();
    struct daemon daemon = daemon_start_on(target, ARGS("--rotate", "5m"));
    json_t *lost = target_do(target, "aftermath(50)");
    daemon_get(daemon, "/profile");
    command_output(ARGS("rm", "window/token", files_like(WINDOW_FILES)[0]));
    WAIT_UNTIL(count_of(files_like(WINDOW_FILES)) == 1);
    cr_expect(test_file_exists("window/token"));
    expect_samples_kept(daemon, target);
    cr_expect_eq(daemon_try(daemon, test_format("/profile?%s", range_of(lost))).status, 404);
    daemon_stop(daemon);
}

static void swap_with_window(const char *name)
{
    cr_assert_eq(
        renameat2(AT_FDCWD, test_path(name), AT_FDCWD, test_path("window"), RENAME_EXCHANGE), 0);
}

Test(folder, a_token_that_is_not_the_daemons_is_told_of_and_stops_nothing)
{
    struct child *target = target_start();
    struct daemon daemon = daemon_start_on(target, ARGS("--rotate", "100ms"));
    cr_assert_eq(mkdir(test_path("other"), 0700), 0);
    test_file_write("other/token", "stale\n");
    swap_with_window("other");
    WAIT_UNTIL(strstr(daemon_log(daemon), "window/token no longer holds the token"));
    expect_samples_kept(daemon, target);
    cr_assert_eq(unlink(test_path("window/token")), 0);
    WAIT_UNTIL(test_file_exists("window/token") &&
               strstr(test_file_read("window/token"), daemon.token));
    daemon_stop(daemon);
}

Test(folder, health_fails_until_it_can_be_written_again)
{
    struct child *target = target_start();
    struct daemon daemon = daemon_start_on(target, ARGS("--rotate", "100ms"));
    test_file_write("obstacle", "");
    swap_with_window("obstacle");
    WAIT_UNTIL(strstr(daemon_log(daemon), "Samples are dropped"));
    WAIT_UNTIL(daemon_metric(daemon, "rbsample_recording") == 0);
    cr_expect_eq(health_of(daemon), 503);

    swap_with_window("obstacle");
    WAIT_UNTIL(strstr(daemon_log(daemon), "writing to window again"));
    expect_samples_kept(daemon, target);
    daemon_stop(daemon);
}

Test(folder, one_that_another_daemon_has_taken_is_left_to_it)
{
    struct child *target = target_start();
    /* Only the first failure is logged, and a rotation that the swap cut would be another. */
    struct daemon daemon = daemon_start_on(target, ARGS("--rotate", "5m"));
    struct daemon other = daemon_start(ARGS("--pidfile", "none", "--dir", "other"));
    cr_assert_eq(symlink("other", test_path("link")), 0);
    swap_with_window("link");
    WAIT_UNTIL(strstr(daemon_log(daemon), "another daemon is using the folder window"));
    cr_expect_eq(health_of(daemon), 503);
    cr_expect_eq(health_of(other), 200);
    cr_expect_str_eq(test_file_read("other/token"), test_format("%s\n", other.token));
    daemon_stop(daemon);
    daemon_stop(other);
}

Test(folder, a_burst_of_samples_never_passes_the_disk_limit)
{
    struct child *target = target_start();
    struct daemon daemon = daemon_start_on(target, ARGS("--max-disk", "64K"));
    /* Random labels, which no compression shrinks: up to 200 kB of them between two flushes. */
    target_do(target, "$noise = 4.times.map { Thread.new { loop { "
                      "request(Random.bytes(2000).unpack1('H*')) { sleep 0.02 } } } }");
    double most = 0;
    for (nanoseconds start = clock_now();
         most <= 64 << 10 && daemon_metric(daemon, "rbsample_write_failures_total") < 2;) {
        double bytes = folder_bytes();
        most = bytes > most ? bytes : most;
        test_pause(start, "two bursts that do not fit");
    }
    cr_assert_leq(most, 64 << 10, "the folder took %.0f bytes", most);
    expect_contains(daemon_log(daemon), "Raise --max-disk");
    WAIT_UNTIL(health_of(daemon) == 503);

    target_do(target, "$noise.each(&:kill).each(&:join)");
    expect_samples_kept(daemon, target);
    daemon_stop(daemon);
}
