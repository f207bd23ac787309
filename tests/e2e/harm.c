/* Whatever happens to rbsample, the target goes on as it would have without it. */
#include "support/observe.h"

#include <signal.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    DEFAULT_KILLS = 20,
    JOB_CONTROL_ROUNDS = 20
};

TEST_IN_BOTH_MODES(harm, killing_rbsample_loses_no_signal_and_stops_nothing)
{
    struct child *target = counter_start();
    long kills = number_from_environment("RBSAMPLE_TEST_KILLS", DEFAULT_KILLS);
    unsigned short seed[3] = {1, 2, 3};
    long sent = 0;
    for (long round = 0; round < kills; round++) {
        unlink(test_path("run.rbsample"));
        struct child *recorder = child_start(ARGS(RBSAMPLE, "record", mode, "-r", "10000", "-o",
                                                  "run.rbsample", "--pid", target->pid_text));
        WAIT_UNTIL(test_file_exists("run.rbsample"));
        if (strcmp(mode, "--retained") == 0)
            WAIT_UNTIL(process_is_traced(target->pid));
        nanoseconds end = clock_now() + (nanoseconds)nrand48(seed) % (20 * MILLISECOND);
        while (clock_now() < end)
            sent += counter_signal(target->pid);
        /* Chance alone would seldom hit a stop, so every other kill waits for one. */
        if (round % 2)
            sent += recorder_freeze_in_stop(recorder, target);
        kill(recorder->pid, SIGKILL);
        sent += counter_signal(target->pid);
        cr_assert_eq(child_finish(recorder).status, 128 + SIGKILL);
        cr_assert_not(process_is_traced(target->pid));
        counter_expect(target, sent);
    }
    cr_log_info("%ld kills, at least %ld of them in a stop; %ld signals", kills, kills / 2, sent);
    child_succeed(target);
}

Test(harm, the_targets_own_sigurg_is_told_from_a_watchpoints)
{
    use_capture("ptrace");
    const char *number = test_format("%d", SIGURG);
    struct child *target = test_ruby_start("system", ARGS(FIXTURE("signals.rb"), number));
    struct child *recorder = run_start(target->pid_text, ARGS("--allocations"));
    for (long sent = 1; sent <= 20; sent++) {
        kill(target->pid, SIGURG);
        WAIT_UNTIL(counter_read(target, SIGURG) >= sent);
    }
    run_wait_for(recorder, ARGS("--measure", "allocations"), ";", 0);
    run_stop(recorder);
    cr_expect_eq(counter_read(target, SIGURG), 20);
}

static bool parent_sees_stop(pid_t pid)
{
    siginfo_t info = {0};
    return waitid(P_PID, (id_t)pid, &info, WSTOPPED | WNOHANG) == 0 && info.si_pid == pid;
}

TEST_IN_BOTH_MODES(harm, job_control_stops_and_continues_the_target)
{
    struct child *target = counter_start();
    struct child *recorder = run_start(target->pid_text, ARGS("--rate=10000", mode));
    for (int round = 0; round < JOB_CONTROL_ROUNDS; round++) {
        kill(target->pid, round % 2 ? SIGSTOP : SIGTSTP);
        WAIT_UNTIL(parent_sees_stop(target->pid));
        const char *before = test_file_read(target->out_path);
        child_send(target, "0");
        clock_sleep_until(clock_now() + 10 * MILLISECOND);
        cr_assert_str_eq(test_file_read(target->out_path), before, "it ran while stopped");
        kill(target->pid, SIGCONT);
        child_wait_line(target, "count");
    }
    cr_expect(recording_is_complete(run_stop(recorder)));
}

TEST_IN_BOTH_MODES(harm, suspending_rbsample_leaves_the_target_free)
{
    struct child *target = counter_start();
    struct child *recorder = run_start(target->pid_text, ARGS("--rate=10000", mode));
    long sent = 0;
    for (int round = 0; round < JOB_CONTROL_ROUNDS; round++) {
        kill(recorder->pid, SIGTSTP);
        WAIT_UNTIL(parent_sees_stop(recorder->pid));
        /* The tracer's thread has been joined, but the kernel may not be done with it. */
        WAIT_UNTIL(!process_is_traced(target->pid));
        sent += counter_signal(target->pid);
        counter_expect(target, sent);
        kill(recorder->pid, SIGCONT);
        clock_sleep_until(clock_now() + 5 * MILLISECOND);
    }
    struct run run = run_stop(recorder);
    expect_lacks(run.outcome.err, "was continued");
    cr_expect(recording_is_complete(run));
}

static struct child *record_as_ordinary_user(const char *mode, const char *script)
{
    const char *const *record =
        ARGS(copy_within_reach(RBSAMPLE), "record", mode, "-o", "run.rbsample", "-r", "10000", "--",
             test_ruby("system"), "--disable-gems", "-r./support", "-e", script);
    return child_start(as_ordinary_user(record));
}

/* For an ordinary user Ruby starts children with vfork, so this has those too. */
TEST_IN_BOTH_MODES(harm, setuid_children_keep_their_user)
{
    require_root();
    command_output(ARGS("install", "-o", "1", "-m", "4755", test_tool("id"), "setuid-id"));
    if (strcmp(command_output(as_ordinary_user(ARGS("./setuid-id", "-u"))), "1\n") != 0)
        test_skip("setuid has no effect in the temporary folder");
    if (strcmp(mode, "--retained") == 0 &&
        strtol(test_file_read("/proc/sys/kernel/perf_event_paranoid"), NULL, 10) > 2)
        test_skip("kernel.perf_event_paranoid denies watchpoints to an ordinary user");
    const char *script =
        "Fixture.await_sampling\n"
        "p Array.new(100) { Fixture.spin(2); Array.new(2000) { [] }; `./setuid-id -u`.to_i }.uniq";
    cr_expect_str_eq(child_succeed(record_as_ordinary_user(mode, script)).out, "[1]\n");
    cr_expect(recording_has_samples());
}

Test(harm, a_target_that_turns_undumpable_keeps_its_profile)
{
    const char *script = "Fixture.spin(5) until Fixture.cued?; syscall(157, 4, 0)\n"
                         "Fixture.spin(5) until Fixture.cued?; print :done";
    struct child *recorder = record_as_ordinary_user("--mode=wall", script);
    run_wait_for(recorder, NO_OPTIONS, ";Fixture.spin;", 0);
    child_send(recorder, "hide");
    WAIT_UNTIL(strstr(test_file_read(recorder->err_path), "dumpable"));
    struct run run = run_finish(recorder);
    cr_expect_str_eq(run.outcome.out, "done");
    cr_expect(recording_is_complete(run));
    cr_expect_gt(collapsed_count(run_stacks(run, NO_OPTIONS), ";Fixture.spin;"), 0);
}

static void expect_status_after_races(const char *ruby, const char *mode)
{
    const char *const *record =
        ARGS(RBSAMPLE, "record", mode, "-r", "10000", "-o", "run.rbsample", "--");
    struct outcome outcome =
        command_run(args_join(record, test_ruby_command(ruby, ARGS(FIXTURE("restless.rb"), "3"))));
    cr_expect_eq(outcome.status, 7, "status %d: %s", outcome.status, outcome.err);
    cr_expect(recording_is_complete((struct run){"run.rbsample", outcome}));
}

TEST_ON(MODERN_RUBIES, harm, exec_and_exit_race_with_stops)
{
    expect_status_after_races(ruby, capture_option());
}

TEST_IN_BOTH_MODES(harm, exec_and_exit_race_with_stops_on_the_system_ruby)
{
    expect_status_after_races("system", mode);
}
