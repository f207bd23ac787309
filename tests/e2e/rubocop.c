/* A real program on the system's Ruby: RuboCop, checking part of the standard library. */
#include "support/harness.h"

static const char *const *rubocop_command(void)
{
    const char *ruby = test_ruby("system");
    const char *tree =
        command_output(ARGS(ruby, "-e", "print RbConfig::CONFIG['rubylibdir'], '/uri'"));
    return args_join(
        ARGS(ruby, "-e", "$stdout.sync = true; load ARGV.shift", test_tool("rubocop")),
        ARGS("--cache", "false", "--force-default-config", "--fail-level", "fatal", tree));
}

static void expect_every_frame_named(struct run run)
{
    const struct collapsed *stacks = run_stacks(run, ARGS("--native", "none", "--no-gc"));
    expect_percent_over(stacks, ";RuboCop::CLI#run;(.*;)?RuboCop::Runner#run;", 20);
    expect_percent_over(stacks, ";RuboCop::Cop::Commissioner#investigate;", 5);
    expect_percent_over(stacks, ";Array#each;", 20);
    /* These stand for no one frame: a stack that changed as it was read, the VM's own exit, CPU
     * time that no sample saw, a wait for another thread, and a thread that is not Ruby's. */
    const char *notes = ";\\((uncertain|no stack|unsampled|waiting for GVL|native thread)\\);";
    expect_percent_under(stacks, notes, 3);
    /* Ruby itself writes (2 levels), (erb), (eval) and (required). */
    expect_none(collapsed_without(stacks, notes),
                ";;|;[(?]|[#. ];|[#. ][(?][^0-9er]|0x[0-9a-f]{4}|\\\\x");
}

MEASURED_TEST(rubocop, launched)
{
    expect_every_frame_named(run_command(NO_OPTIONS, rubocop_command()));
}

MEASURED_TEST(rubocop, attached)
{
    struct child *rubocop = child_start(rubocop_command());
    child_wait_line(rubocop, "Inspecting");
    expect_every_frame_named(run_attached(ARGS(RBSAMPLE), rubocop->pid_text, "1h"));
    expect_contains(child_succeed(rubocop).out, "files inspected");
}
