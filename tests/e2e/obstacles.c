/* When something keeps rbsample from stopping or watching a target, it says so, and says it truly.
 */
#include "support/observe.h"

#include <signal.h>
#include <sys/ptrace.h>
#include <sys/wait.h>
#include <unistd.h>

#define ALLOCATING "Fixture.say(:ready); loop { Array.new(2000) { [] } }"

static void wait_for_message(const struct child *child, const char *part)
{
    WAIT_UNTIL(strstr(test_file_read(child->err_path), part));
}

static struct child *start_allocating(const char *const *launcher)
{
    copy_within_reach(RBSAMPLE);
    struct child *target = child_start(args_join(
        launcher, ARGS(test_ruby("system"), "--disable-gems", "-r./support", "-e", ALLOCATING)));
    child_wait_line(target, "ready");
    return target;
}

static void detach_from(pid_t pid)
{
    cr_assert_eq(ptrace(PTRACE_INTERRUPT, pid, NULL, NULL), 0);
    cr_assert_eq(waitpid(pid, NULL, __WALL), pid);
    cr_assert_eq(ptrace(PTRACE_DETACH, pid, NULL, NULL), 0);
}

Test(obstacles, another_tracer_is_named_and_so_is_its_leaving)
{
    struct child *target = start_allocating(NO_OPTIONS);
    cr_assert_eq(ptrace(PTRACE_SEIZE, target->pid, NULL, NULL), 0);
    struct child *recorder = run_start(target->pid_text, ARGS("--capture=ptrace", "--allocations"));
    wait_for_message(recorder, test_format("is being traced by process %d,", getpid()));
    wait_for_message(recorder, "its allocations are not being sampled");
    detach_from(target->pid);
    wait_for_message(recorder, "samples stop it again");
    run_stop(recorder);
}

/* That thread takes the main thread's id, perhaps while we have it seized. */
TEST_IN_BOTH_MODES(obstacles, exec_from_a_thread_is_not_taken_for_another_tracer)
{
    struct run run =
        run_ruby("system", ARGS("-q", "--rate=10000", mode), ARGS(FIXTURE("exec_chain.rb"), "30"));
    expect_lacks(run.outcome.err, "trace");
}

/* strace makes each seizure outlast the tracer's alarm, and leaves the command alone. */
Test(obstacles, exec_from_a_thread_that_was_just_seized_is_not_left_stopped)
{
    const char *const *strace =
        ARGS("env", "ASAN_OPTIONS=detect_leaks=0", test_tool("strace"), "-f", "-b", "execve", "-qq",
             "-o", "/dev/null", "-e", "trace=ptrace", "-e", "inject=ptrace:delay_exit=20000");
    const char *const *record =
        args_join(ARGS(RBSAMPLE, "record", "--capture=ptrace", "-o", "run.rbsample", "--"),
                  test_ruby_command("system", ARGS(FIXTURE("exec_chain.rb"), "12")));
    struct outcome outcome = command_run(args_join(strace, record));
    /* If strace stalls for long, the watchdog frees the command its own way. */
    cr_expect(outcome.status == 0 || outcome.status == 128 + SIGKILL, "%s", outcome.err);
}

/* Each is refused now and then, for the microseconds of the other's stop. */
Test(obstacles, two_recorders_say_nothing_false_of_each_other)
{
    struct child *target = start_allocating(NO_OPTIONS);
    struct child *first = run_start(target->pid_text, ARGS("--capture=ptrace", "--rate=10000"));
    struct outcome second =
        command_run(ARGS(RBSAMPLE, "record", "--capture=ptrace", "--rate=10000", "-d", "3s", "-o",
                         "second.rbsample", "--pid", target->pid_text));
    const char *said[] = {second.err, run_stop(first).outcome.err};
    for (size_t i = 0; i < ARRAY_COUNT(said); i++)
        cr_expect(!strstr(said[i], "as with --nonblocking") || strstr(said[i], "while that lasts"),
                  "%s", said[i]);
    cr_expect_eq(second.status, 0);
}

Test(obstacles, a_target_that_blocks_sigurg_is_not_said_to_allocate_nothing)
{
    use_capture("ptrace");
    const char *script = test_format("HarmFixture.block(%d); " ALLOCATING, SIGURG);
    struct child *target = test_ruby_start(
        "system", ARGS("-rharm_fixture", "-r", FIXTURE("support.rb"), "-e", script));
    struct child *recorder = run_start(target->pid_text, ARGS("--allocations"));
    wait_for_message(recorder, "its allocations are not being sampled");
    expect_lacks(run_stop(recorder).outcome.err, "About 0 objects");
}

static const char *const *as_capable_user(const char *id, const char *const *args)
{
    static const char capabilities[] = "+sys_ptrace,+perfmon,+sys_admin,+dac_read_search";
    return args_join(ARGS("setpriv", "--reuid", id, "--regid", id, "--clear-groups", "--inh-caps",
                          capabilities, "--ambient-caps", capabilities, "./rbsample"),
                     args);
}

Test(obstacles, allocations_of_another_user_are_refused_whatever_the_capabilities)
{
    require_root();
    const char *pid = start_allocating(as_ordinary_user(NO_OPTIONS))->pid_text;
    const char *const *record =
        ARGS("record", "--allocations", "-d", "300ms", "-o", "run.rbsample", "--pid", pid);
    expect_refusal(command_run(as_capable_user("65533", record)), 1, "another user");
    expect_contains(command_output(as_capable_user("65533", ARGS("doctor", "--pid", pid))),
                    "--allocations and --retained will not work");

    cr_expect_eq(command_run(as_capable_user("65534", record)).status, 0);
    expect_contains(command_output(as_capable_user("65534", ARGS("doctor", "--pid", pid))),
                    "--retained can be used");
}

/* The command stays readable, and only the Ruby that it starts is out of reach. */
Test(obstacles, a_launched_ruby_that_is_out_of_reach_is_named)
{
    require_root();
    const char *const *record = ARGS("setpriv", "--bounding-set=-sys_ptrace", RBSAMPLE, "record",
                                     "--", "sh", "-c", "\"$@\"; true", "sh");
    struct child *recorder = child_start(args_join(
        record, as_ordinary_user(ARGS(test_ruby("system"), "--disable-gems", "-e", "gets"))));
    wait_for_message(recorder, "no permission to read process");
    struct outcome outcome = child_finish(recorder);
    expect_refusal(outcome, 125, "another user");
    expect_lacks(outcome.err, "long enough");
}
