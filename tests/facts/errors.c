/* What cannot be done is refused with its cause, before a file is replaced or a command started. */
#include "support/harness.h"

#include <sys/stat.h>

/* Linux gives out no id this high. */
#define NO_SUCH_PID "4194304"

static void plant_old_files(void)
{
    cr_assert_eq(chmod(test_file_write("app.json", "old profile"), 0666), 0);
    cr_assert_eq(chmod(test_file_write("app.rbsample", "old recording"), 0666), 0);
}

static void expect_old_files(void)
{
    cr_expect_str_eq(test_file_read("app.json"), "old profile");
    cr_expect_str_eq(test_file_read("app.rbsample"), "old recording");
    cr_expect_str_empty(command_output(ARGS("find", ".", "-name", "*.tmp")));
}

static void expect_target_refused(const char *const *launcher, const char *pid, const char *cause)
{
    plant_old_files();
    expect_refusal(command_run(args_join(launcher, ARGS("record", "-o", "app.json", "--pid", pid))),
                   1, cause);
    expect_old_files();
    expect_refusal(command_run(args_join(launcher, ARGS("snapshot", "--pid", pid))), 1, cause);
    expect_refusal(command_run(args_join(launcher, ARGS("layout", "--pid", pid))), 1, cause);
}

static struct child *stranger_start(const char *const *args)
{
    struct child *stranger = child_start(args);
    child_wait_line(stranger, "ready");
    return stranger;
}

#define IDLE_SCRIPT "echo ready; read line"

Test(errors, missing_pid)
{
    expect_target_refused(ARGS(RBSAMPLE), NO_SUCH_PID, "no process");
}

Test(errors, not_ruby)
{
    struct child *shell = stranger_start(ARGS("sh", "-c", IDLE_SCRIPT));
    expect_target_refused(ARGS(RBSAMPLE), shell->pid_text, "not running Ruby");
}

Test(errors, jruby_by_its_command_line)
{
    const char *java = test_path("java");
    command_output(ARGS("cp", "/bin/sh", java));
    struct child *jruby =
        stranger_start(ARGS(java, "-c", IDLE_SCRIPT, "-cp", "jruby.jar", "org.jruby.Main"));
    expect_target_refused(ARGS(RBSAMPLE), jruby->pid_text, "JRuby");
}

Test(errors, truffleruby_by_its_library)
{
    command_output(ARGS("cp", BUILT_FIXTURE("impostor.so"), "librubyvm.so"));
    struct child *truffle =
        stranger_start(ARGS("env", "LD_PRELOAD=./librubyvm.so", "sh", "-c", IDLE_SCRIPT));
    expect_target_refused(ARGS(RBSAMPLE), truffle->pid_text, "TruffleRuby");
}

Test(errors, no_permission_names_the_remedy)
{
    require_root();
    struct child *target = test_ruby_start("system", ARGS(FIXTURE("states.rb")));
    const char *const *launcher = as_ordinary_user(ARGS(copy_within_reach(RBSAMPLE)));
    expect_target_refused(launcher, target->pid_text, "another user");
    expect_target_refused(launcher, target->pid_text, "sudo");
}

static void expect_output_refused(const char *const *launcher, const char *output)
{
    const char *const *record = ARGS("record", "-o", output, "--", "touch", "started");
    expect_refusal(command_run(args_join(launcher, record)), 125, "cannot write");
    cr_expect_not(test_file_exists("started"));
}

Test(errors, unwritable_output_starts_no_command)
{
    command_output(ARGS("mkdir", "-m", "555", "closed", "folder.json", "beside.rbsample"));
    test_file_write("beside.json", "old profile");
    expect_output_refused(ARGS(RBSAMPLE), "missing/app.json");
    expect_output_refused(ARGS(RBSAMPLE), "folder.json");
    expect_output_refused(ARGS(RBSAMPLE), "beside.json");
    expect_output_refused(as_ordinary_user(ARGS(copy_within_reach(RBSAMPLE))), "closed/app.json");
    cr_expect_str_eq(test_file_read("beside.json"), "old profile");
    cr_expect_not(test_file_exists("folder.rbsample"));
}

Test(errors, unwritable_output_when_attaching)
{
    struct child *target = test_ruby_start("system", ARGS(FIXTURE("states.rb")));
    expect_refusal(
        command_run(ARGS(RBSAMPLE, "record", "-o", "missing/app.json", "--pid", target->pid_text)),
        1, "missing/app.");
}

Test(errors, command_that_cannot_run)
{
    plant_old_files();
    expect_refusal(command_run(ARGS(RBSAMPLE, "record", "-o", "app.json", "--", "./absent")), 127,
                   "absent");
    test_file_write("plain", "");
    expect_refusal(command_run(ARGS(RBSAMPLE, "record", "-o", "app.json", "--", "./plain")), 126,
                   "plain");
    expect_old_files();
}

Test(errors, wrong_usage)
{
    static const char *const cases[][2] = {
        {"--rate", "0"},         {"--rate", "10001"}, {"--rate", "fast"},   {"--duration", "5x"},
        {"--duration", "-1"},    {"--mode", "idle"},  {"--native", "some"}, {"--format", "bmp"},
        {"--output", "app.bmp"}, {"--pid", "-5"},     {"--pid", "12abc"},
    };
    for (size_t i = 0; i < ARRAY_COUNT(cases); i++) {
        const char *const *record =
            ARGS(RBSAMPLE, "record", "--pid", NO_SUCH_PID, cases[i][0], cases[i][1]);
        expect_refusal(command_run(record), 2, cases[i][1]);
    }
    expect_refusal(command_run(ARGS(RBSAMPLE, "record")), 2, "--pid");
    expect_refusal(command_run(ARGS(RBSAMPLE, "snapshot")), 2, "--pid");
    expect_refusal(command_run(ARGS(RBSAMPLE, "record", "-q", "4242")), 2, "goes after --pid");
    expect_refusal(command_run(ARGS(RBSAMPLE, "record", "-q", "--", "4242")), 127, "not found");
    expect_refusal(command_run(ARGS(RBSAMPLE, "record", "--source", "-o", "a.html", "true")), 2,
                   "Firefox");
    expect_refusal(
        command_run(ARGS(RBSAMPLE, "record", "--pid", NO_SUCH_PID, "--", "touch", "started")), 2,
        "--pid");
    cr_expect_not(test_file_exists("started"));
}
