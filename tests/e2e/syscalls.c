/* The target's system calls end as they would have without rbsample. */
#include "support/observe.h"

#include <signal.h>

/* How many of the calls were cut short or failed with EINTR. */
static long count_disturbed(const char *call, long calls, const char *option)
{
    if (strcmp(HOST_CPU, "x86_64") != 0 && strcmp(option, "--rate=10000") == 0)
        test_skip("only on x86-64 can a wait that a stop has failed be restarted");
    calls *= number_from_environment("RBSAMPLE_TEST_CALL_FACTOR", 1);
    struct child *target =
        test_ruby_start("system", ARGS(FIXTURE("blocking.rb"), call, test_format("%ld", calls)));
    struct child *recorder = run_start(target->pid_text, ARGS("--capture=ptrace", option));
    child_send(target, "go");
    long disturbed = strtol(child_wait_line(target, "disturbed"), NULL, 10);
    struct run run = run_stop(recorder);
    cr_expect_gt(collapsed_count(run_stacks(run, NO_OPTIONS), ";Object#disturbed\\?;"), 0);
    cr_log_info("%s %s: %ld of %ld disturbed", call, option, disturbed, calls);
    return disturbed;
}

/* A write is cut when it begins just as a stop is asked for, and stalls make that moment longer. */
MEASURED_TEST(syscalls, few_blocking_writes_are_cut_short)
{
    double calls = 1000 * (double)number_from_environment("RBSAMPLE_TEST_CALL_FACTOR", 1);
    expect_under(100 * (double)count_disturbed("syswrite", 1000, "--rate=1000") / calls, 0.55);
}

Test(syscalls, no_write_is_cut_short_when_nonblocking)
{
    cr_expect_eq(count_disturbed("syswrite", 500, "--nonblocking"), 0);
}

Test(syscalls, no_write_is_cut_short_under_kernel_capture)
{
    require_root();
    cr_expect_eq(count_disturbed("syswrite", 1000, "--capture=kernel"), 0);
}

Test(syscalls, epoll_wait_sees_no_eintr)
{
    cr_expect_eq(count_disturbed("epoll", 1000, "--rate=10000"), 0);
}

Test(syscalls, epoll_wait_without_the_gvl_sees_no_eintr)
{
    cr_expect_eq(count_disturbed("epoll_without_gvl", 1000, "--rate=10000"), 0);
}

Test(syscalls, epoll_wait_sees_no_eintr_when_nonblocking)
{
    cr_expect_eq(count_disturbed("epoll", 600, "--nonblocking"), 0);
}

Test(syscalls, recv_with_a_timeout_sees_no_eintr)
{
    cr_expect_eq(count_disturbed("timed_recv", 100, "--rate=10000"), 0);
}

/* The kernel drops an ignored signal only for a thread that has no tracer. */
TEST_IN_BOTH_MODES(syscalls, an_ignored_signal_fails_no_wait)
{
    struct child *target =
        test_ruby_start("system", ARGS(FIXTURE("blocking.rb"), "epoll", "1", "-1"));
    struct child *recorder = run_start(target->pid_text, ARGS(mode));
    child_send(target, "go");
    WAIT_UNTIL(strstr(command_output(ARGS(RBSAMPLE, "snapshot", "--pid", target->pid_text)),
                      "HarmFixture.epoll") &&
               process_state(target->pid) == 'S');
    WAIT_UNTIL(process_is_traced(target->pid) == (strcmp(mode, "--retained") == 0));
    for (int i = 0; i < 100; i++) {
        kill(target->pid, SIGWINCH);
        clock_sleep_until(clock_now() + MILLISECOND);
    }
    /* The last signal must be behind it, since nobody restarts a wait once rbsample has gone. */
    WAIT_UNTIL(process_state(target->pid) == 'S');
    run_stop(recorder);
    expect_contains(child_succeed(target).out, "disturbed 0");
}

/* Their short counts are the target's own doing, and no reason to warn or to go without stops. */
Test(syscalls, writes_that_need_not_wait_are_not_taken_for_cut_ones)
{
    static const char *const kinds[] = {"write_nonblock", "send_dontwait", "whole_writev"};
    for (size_t i = 0; i < ARRAY_COUNT(kinds); i++) {
        struct run run = run_ruby("system", ARGS("--capture=ptrace", "--rate=10000"),
                                  ARGS(FIXTURE("harmless_writes.rb"), kinds[i]));
        cr_expect(!strstr(run.outcome.err, "short count"), "%s: %s", kinds[i], run.outcome.err);
    }
}
