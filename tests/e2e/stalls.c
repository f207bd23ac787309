/* A stall of rbsample never becomes a stall of the target, nor makes rbsample deaf to signals. */
#include "support/observe.h"

#include <signal.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/wait.h>

static bool all_threads_are_traced(const struct child *target)
{
    const char *files = test_format("/proc/%d/task/*/status", target->pid);
    const char *script = test_format("grep -lx 'TracerPid:.0' %s | wc -l", files);
    /* Ruby's own timer thread, where it has one, is left alone. */
    return strtol(command_output(ARGS("sh", "-c", script)), NULL, 10) <= 1;
}

static void expect_to_outlast_a_burst_of_threads(const char *option)
{
    struct child *target = test_ruby_start("system", ARGS(FIXTURE("thread_burst.rb")));
    struct child *recorder = run_start(target->pid_text, ARGS(option, "--rate=10000"));
    WAIT_UNTIL(process_is_traced(target->pid));
    /* The worst case is a thread that is found just after a trap, so there are many chances. */
    for (int threads = 1500; threads <= 2000; threads += 50) {
        child_send(target, test_format("%d", threads));
        child_wait_line(target, "threads");
    }
    WAIT_UNTIL(all_threads_are_traced(target));
    child_send(target, "1000");
    child_wait_line(target, "threads");
    cr_expect(recording_is_complete(run_stop(recorder)));
    child_succeed(target);
}

Test(stalls, a_burst_of_threads_freezes_nothing_under_allocations)
{
    use_capture("ptrace");
    expect_to_outlast_a_burst_of_threads("--allocations");
}

Test(stalls, a_burst_of_threads_freezes_nothing_under_retained)
{
    expect_to_outlast_a_burst_of_threads("--retained");
}

TEST_IN_BOTH_MODES(stalls, sigstop_in_a_stop_is_undone)
{
    struct child *target = counter_start();
    struct child *recorder = run_start(target->pid_text, ARGS("--rate=10000", mode));
    counter_expect(target, recorder_freeze_in_stop(recorder, target));
    struct run run = run_stop(recorder);
    expect_contains(run.outcome.err, "SIGSTOP");
    cr_expect(recording_is_complete(run));
}

Test(stalls, a_tick_thread_that_cannot_go_on_is_killed)
{
    struct child *target = counter_start();
    struct child *recorder = run_start(target->pid_text, ARGS("--retained"));
    pid_t tick_thread;
    WAIT_UNTIL((tick_thread = process_tracer(target->pid)));
    /* As a debugger would. */
    cr_assert_eq(ptrace(PTRACE_SEIZE, tick_thread, NULL, NULL), 0);
    cr_assert_eq(ptrace(PTRACE_INTERRUPT, tick_thread, NULL, NULL), 0);
    WAIT_UNTIL(process_state(tick_thread) == 't');
    counter_expect(target, counter_signal(target->pid));

    int status;
    WAIT_UNTIL(waitpid(tick_thread, &status, WNOHANG | __WALL) > 0 && WIFSIGNALED(status));
    cr_expect_eq(child_finish(recorder).status, 128 + SIGKILL);
    WAIT_UNTIL(strstr(test_file_read(recorder->err_path), "sampling stalled"));
    cr_expect(recording_has_samples());
}

/* It has one perf event on itself throughout. */
static bool has_perf_watchpoints(const struct child *recorder)
{
    const char *script = test_format("ls -l /proc/%d/fd | grep -c perf_event", recorder->pid);
    return strtol(command_run(ARGS("sh", "-c", script)).out, NULL, 10) > 1;
}

/* Between its rounds it has no lock, as when it waits for a disk. */
static bool hold_writing_thread(pid_t pid)
{
    cr_assert_eq(ptrace(PTRACE_SEIZE, pid, NULL, NULL), 0);
    cr_assert_eq(ptrace(PTRACE_INTERRUPT, pid, NULL, NULL), 0);
    cr_assert_eq(waitpid(pid, NULL, __WALL), pid);
    if (process_system_call(pid) == SYS_rt_sigtimedwait)
        return true;
    cr_assert_eq(ptrace(PTRACE_DETACH, pid, NULL, NULL), 0);
    return false;
}

/* Deep stacks soon fill all that rbsample holds back for that thread. */
Test(stalls, output_that_is_stuck_leaves_no_watchpoint_set)
{
    const char *script = "def down(n) = n.zero? ? rand(9).times { 'x' * 900 } : down(n - 1)\n"
                         "Fixture.say(:ready); loop { down(rand(6000)) }";
    struct child *target =
        test_ruby_start("system", ARGS("-r", FIXTURE("support.rb"), "-e", script));
    use_capture("ptrace");
    struct child *recorder = run_start(target->pid_text, ARGS("--retained"));
    WAIT_UNTIL(has_perf_watchpoints(recorder));
    WAIT_UNTIL(hold_writing_thread(recorder->pid));
    WAIT_UNTIL(!has_perf_watchpoints(recorder));
    cr_assert_eq(ptrace(PTRACE_DETACH, recorder->pid, NULL, NULL), 0);
    WAIT_UNTIL(has_perf_watchpoints(recorder));
    cr_expect(recording_is_complete(run_stop(recorder)));
}

/* The tracer has a handler for its timer's signal from the moment that it starts. */
static bool has_a_tracer(pid_t pid)
{
    const char *status = test_file_read(test_format("/proc/%d/status", pid));
    return strtoull(strstr(status, "SigCgt:") + strlen("SigCgt:"), NULL, 16) >> (SIGRTMAX - 1);
}

/* `heap` waits half a minute for a collection to end. Its signals must not wait for that. */
Test(stalls, heap_answers_ctrl_z_and_ctrl_c_while_it_waits_for_gc)
{
    struct child *target =
        test_ruby_start("system", ARGS("-rharm_fixture", "-e", "HarmFixture.hang_in_gc"));
    struct child *heap = child_start(ARGS(RBSAMPLE, "heap", "--pid", target->pid_text));
    WAIT_UNTIL(has_a_tracer(heap->pid));
    nanoseconds giving_up = clock_now() + 25 * SECOND;
    kill(heap->pid, SIGTSTP);
    WAIT_UNTIL(process_state(heap->pid) == 'T');
    kill(heap->pid, SIGCONT);
    kill(heap->pid, SIGINT);
    struct outcome outcome = child_finish(heap);
    cr_expect_eq(outcome.status, 128 + SIGINT);
    cr_expect_lt(clock_now(), giving_up);
}
