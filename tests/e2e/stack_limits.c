/* Stacks and programs at the limits that docs/safety.md states, and past them. */
#include "rbsample/base/text.h"
#include "support/harness.h"

#include <signal.h>

#define LIMITS FIXTURE("limits.rb")

/* Records a program that is this deep. */
static struct run record_at_depth(const char *depth)
{
    struct child *target =
        child_start(args_join(ARGS("env", "RUBY_THREAD_VM_STACK_SIZE=16000000"),
                              test_ruby_command("system", ARGS(FIXTURE("deep.rb"), depth))));
    child_wait_line(target, "ready");
    struct child *recorder = run_start(target->pid_text, ARGS("--rate=20"));
    run_wait_for(recorder, NO_OPTIONS, ";Fixture.spin;", 0);
    return run_stop(recorder);
}

static const char *spinning_stack(struct run run)
{
    return collapsed_with(run_stacks(run, NO_OPTIONS), ";Fixture.spin;")->stacks.items[0].frames;
}

Test(depth, at_which_ruby_overflows_is_whole)
{
    const char *stack = spinning_stack(record_at_depth("12000"));
    cr_assert(text_starts_with(stack, ";<main>"), "%.100s", stack);
    const char *frame = stack + strlen(";<main>");
    int depth = 0;
    for (; strncmp(frame, ";Object#dive", strlen(";Object#dive")) == 0; depth++)
        frame += strlen(";Object#dive");
    cr_expect_eq(depth, 12000);
}

Test(depth, past_the_limit_is_visibly_cut)
{
    struct run run = record_at_depth("40000");
    const char *stack = spinning_stack(run);
    cr_expect(text_starts_with(stack, ";(truncated);Object#dive;"), "%.100s", stack);
    expect_contains(stack, ";Object#dive;Fixture.spin;");
    expect_contains(run_report(run, "text", NO_OPTIONS), "Stacks cut at the depth limit");
}

static const char *stack_in_fibers(const char *count)
{
    struct child *target = test_ruby_start("system", ARGS(LIMITS, "in_fibers", count));
    struct child *recorder = run_start(target->pid_text, ARGS("--rate=20"));
    run_wait_for(recorder, NO_OPTIONS, ";Fixture.spin;", 0);
    struct run run = run_stop(recorder);
    kill(target->pid, SIGKILL);
    return spinning_stack(run);
}

Test(fiber_chain, of_64_is_whole)
{
    const char *stack = stack_in_fibers("64");
    cr_expect(text_starts_with(stack, ";<main>;"), "%.100s", stack);
    cr_expect_eq(test_count_in(stack, ";Object#in_fibers;"), 64);
}

Test(fiber_chain, of_65_is_visibly_cut)
{
    const char *stack = stack_in_fibers("65");
    cr_expect(text_starts_with(stack, ";(truncated);"), "%.100s", stack);
    cr_expect_eq(test_count_in(stack, ";Object#in_fibers;"), 64);
}

static bool has_failed_unwinds(void)
{
    return strstr(run_report((struct run){.recording = "run.rbsample"}, "text", NO_OPTIONS),
                  "Native stacks that were not unwound to their root");
}

/* The most calls through C that any stack shows. Every stack must have all of the Ruby calls. */
static int count_native_callbacks(struct run run, int depth)
{
    int most = 0;
    const struct collapsed *profile = collapsed_with(run_stacks(run, NO_OPTIONS), ";Fixture.spin;");
    vec_each (stack, &profile->stacks) {
        cr_expect_eq(test_count_in(stack->frames, ";NativeFixture.call_back;"), depth);
        int count = test_count_in(stack->frames, ";fixture_outer;");
        most = count > most ? count : most;
    }
    return most;
}

/* `depth` calls from Ruby to C and back make a machine stack within a factor of two of the limit.
 */
static void expect_unwound(const char *native, double limit_kib, int depth, bool fits)
{
    struct child *target = child_start(
        test_ruby_command("conda-3.4.8", ARGS(LIMITS, "in_callbacks", test_format("%d", depth))));
    double bytes = json_number_at(json_parse(child_wait_line(target, "ready")), "machine_stack");
    double ratio = bytes / 1024 / limit_kib;
    cr_assert(ratio > 0.5 && ratio < 2 && (ratio < 1) == fits, "the stack has %.0f bytes", bytes);

    struct child *recorder = run_start(target->pid_text, ARGS("--rate=20", "--native", native));
    run_wait_for(recorder, NO_OPTIONS, fits ? ";fixture_outer;.*;Fixture.spin;" : ";Fixture.spin;",
                 5);
    WAIT_UNTIL(fits || has_failed_unwinds());
    int seen = count_native_callbacks(run_stop(recorder), depth);
    cr_expect(fits ? seen == depth : seen < depth, "%d of %d calls are seen", seen, depth);
    kill(target->pid, SIGKILL);
}

Test(machine_stack, is_unwound_up_to_256_kib)
{
    expect_unwound("auto", 256, 150, true);
    expect_unwound("auto", 256, 500, false);
}

Test(machine_stack, is_unwound_up_to_2_mib_with_native_all)
{
    expect_unwound("all", 2048, 1500, true);
    expect_unwound("all", 2048, 3000, false);
}

/* M:N threads, since a machine may not allow so many native ones. */
Test(threads, past_20000_are_left_out)
{
    setenv("RUBY_MN_THREADS", "1", 1);
    struct child *target =
        test_ruby_start("stripped-4.0.6", ARGS(LIMITS, "among_threads", "20010"));
    cr_expect_eq(json_array_size(json_at(snapshot_take(target->pid_text, NO_OPTIONS), "threads")),
                 20000);
}

Test(summary, counts_the_stacks_that_changed_as_they_were_read)
{
    const char *const *ruby = test_ruby_command("system", ARGS(FIXTURE("chains.rb"), "--cued"));
    struct child *recorder = run_launch(ARGS("--nonblocking"), ruby);
    run_wait_for(recorder, NO_OPTIONS, ";\\(uncertain\\);", 0);
    struct run run = run_finish(recorder);
    expect_contains(run.outcome.err, "Stacks that changed while they were read");
    expect_contains(run_report(run, "text", NO_OPTIONS),
                    "Stacks that changed while they were read");
}
