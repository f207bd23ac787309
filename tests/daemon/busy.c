/* Signals that come, and files that expire, while a worker is busy. */
#include "daemon.h"

#include <fcntl.h>
#include <signal.h>
#include <unistd.h>

/*
 * Whoever opens the file that this leases waits, for 45 seconds or until the descriptor is closed.
 * It stands in for a report or a save that takes long, at no cost in CPU time.
 */
static int lease_file(const char *path)
{
    cr_assert_neq(signal(SIGIO, SIG_IGN), SIG_ERR);
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    /* The daemon's own descriptor is in the way until it rotates. */
    WAIT_UNTIL(fcntl(fd, F_SETLEASE, F_WRLCK) == 0);
    return fd;
}

static struct child *start_request(struct daemon daemon, const char *route)
{
    return child_start(ARGS(test_tool("curl"), "-qsS", "--noproxy", "*", "-w", "%{http_code}",
                            "--oauth2-bearer", daemon.token, daemon_url(daemon, route)));
}

static void await_reader(int lease)
{
    WAIT_UNTIL(fcntl(lease, F_GETLEASE) != F_WRLCK);
}

Test(window, a_slow_report_keeps_the_files_that_expire_under_it)
{
    struct child *target = target_start();
    struct daemon daemon = daemon_start_on(target, ARGS("--rotate", "100ms", "--keep", "3s"));
    double from = unix_time();
    daemon_await_work(daemon, target, "burst(100)", ";Object#burst;");
    daemon_await_ticks(daemon, 30);
    const char *const *files = files_like(WINDOW_FILES);
    const char *newest = files[count_of(files) - 1];
    int lease = lease_file(newest);
    struct child *client =
        start_request(daemon, test_format("/profile?format=collapsed&from=%.6f", from));
    await_reader(lease);
    WAIT_UNTIL(!test_file_exists(newest));
    close(lease);
    expect_contains(child_succeed(client).out, ";Object#burst;");
    daemon_stop(daemon);
}

Test(stopping, does_not_wait_for_a_report)
{
    struct child *target = target_start();
    struct daemon daemon = daemon_start_on(target, ARGS("--rotate", "100ms"));
    int lease = lease_file(files_like(WINDOW_FILES)[0]);
    struct child *client = start_request(daemon, "/profile");
    await_reader(lease);
    daemon_stop(daemon);
    cr_expect_str_eq(child_succeed(client).out, "the daemon is stopping\n503");
    close(lease);
    cr_expect(json_is_true(json_at(table_of("window", "wall", "thread"), "recording/complete")));
}

static int stop_during_a_save(struct daemon daemon)
{
    int lease = lease_file(files_like(WINDOW_FILES)[0]);
    kill(daemon.child->pid, SIGUSR1);
    await_reader(lease);
    kill(daemon.child->pid, SIGINT);
    WAIT_UNTIL(strstr(daemon_log(daemon), "a save is being completed"));
    return lease;
}

Test(stopping, says_that_it_waits_for_a_save)
{
    struct daemon daemon = daemon_start_on(target_start(), ARGS("--rotate", "100ms"));
    close(stop_during_a_save(daemon));
    expect_contains(child_succeed(daemon.child).err, "saved the window");
    cr_expect_eq(count_of(files_like("window/saved/*")), 1);
}

Test(stopping, gives_up_a_save_at_a_second_signal)
{
    struct daemon daemon = daemon_start_on(target_start(), ARGS("--rotate", "100ms"));
    int lease = stop_during_a_save(daemon);
    kill(daemon.child->pid, SIGINT);
    expect_contains(child_succeed(daemon.child).err, "a save was given up");
    cr_expect_eq(count_of(files_like("window/saved/*")), 0);
    close(lease);
}
