/* What is left of a recording that ends badly, and what becomes of odd names and files. */
#include "support/observe.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

static struct child *spin_start(void)
{
    return test_ruby_start("system", ARGS(FIXTURE("spin.rb")));
}

static struct child *record_start(const struct child *target)
{
    struct child *recorder =
        child_start(ARGS(RBSAMPLE, "record", "-o", "run.collapsed", "--pid", target->pid_text));
    spin_wait_for(recorder, "run.rbsample", 0);
    return recorder;
}

static void expect_whole_profile(struct child *recorder)
{
    cr_expect(recording_is_complete((struct run){"run.rbsample", child_succeed(recorder)}));
    cr_expect_gt(collapsed_count(collapsed_read("run.collapsed"), ";Object#busy;"), 0);
    unlink(test_path("run.rbsample"));
    unlink(test_path("run.collapsed"));
}

static void expect_no_temporary_file(void)
{
    cr_expect_str_empty(command_output(ARGS("find", ".", "-name", "*.tmp")));
}

Test(survival, int_term_and_hup_give_a_whole_profile)
{
    static const int signals[] = {SIGINT, SIGTERM, SIGHUP};
    struct child *target = spin_start();
    for (size_t i = 0; i < ARRAY_COUNT(signals); i++) {
        struct child *recorder = record_start(target);
        kill(recorder->pid, signals[i]);
        expect_whole_profile(recorder);
        cr_expect(child_is_alive(target));
    }
}

Test(survival, a_crash_of_the_target_gives_a_whole_profile)
{
    struct child *target = spin_start();
    command_output(ARGS("prlimit", "--core=0", "--pid", target->pid_text));
    struct child *recorder = record_start(target);
    kill(target->pid, SIGSEGV);
    expect_whole_profile(recorder);
    expect_contains(child_finish(target).err, "[BUG] Segmentation fault");
}

static void expect_readable_but_incomplete(void)
{
    struct outcome report = command_run(ARGS(RBSAMPLE, "report", "run.rbsample"));
    cr_expect_eq(report.status, 0, "%s", report.err);
    expect_contains(report.out, "Fixture.");
    expect_contains(report.out, "incomplete");
    cr_expect_not(recording_is_complete((struct run){.recording = "run.rbsample"}));
}

Test(survival, sigkill_leaves_what_was_written_and_the_old_profile)
{
    test_file_write("run.collapsed", "old 1\n");
    struct child *recorder = record_start(spin_start());
    kill(recorder->pid, SIGKILL);
    child_finish(recorder);
    expect_readable_but_incomplete();
    cr_expect_str_eq(test_file_read("run.collapsed"), "old 1\n");
    expect_no_temporary_file();
    command_output(ARGS(RBSAMPLE, "report", "run.rbsample", "-o", "run.json.gz"));
    firefox_read("run.json.gz");
}

static off_t recording_size(void)
{
    struct stat status;
    cr_assert_eq(stat(test_path("run.rbsample"), &status), 0);
    return status.st_size;
}

MEASURED_TEST(survival, a_block_is_written_every_half_second)
{
    record_start(spin_start());
    nanoseconds written[4];
    for (size_t i = 0; i < ARRAY_COUNT(written); i++) {
        off_t size = recording_size();
        WAIT_UNTIL(recording_size() > size);
        written[i] = clock_now();
    }
    expect_near((double)(written[3] - written[0]) / 3 / (double)MILLISECOND, 500, 100);
}

/* A file gets its temporary name by linkat: first the recording, and at the end the profile. */
Test(survival, a_signal_waits_for_the_profile)
{
    /* LeakSanitizer cannot work in a process that is being traced. */
    const char *const *strace =
        ARGS("env", "ASAN_OPTIONS=detect_leaks=0", test_tool("strace"), "-qq", "-o", "calls", "-e",
             "trace=linkat", "-e", "inject=linkat:signal=TERM:when=2");
    struct child *target = spin_start();
    struct child *recorder = child_start(args_join(
        strace, ARGS(RBSAMPLE, "record", "-o", "run.collapsed", "--pid", target->pid_text)));
    spin_wait_for(recorder, "run.rbsample", 0);
    kill(target->pid, SIGKILL);
    expect_whole_profile(recorder);
    expect_no_temporary_file();
    cr_expect_str_eq(command_output(ARGS("grep", "-c", "^linkat", "calls")), "2\n");
}

/* Leaves the recording no room for another block. */
static void fill_disk(const struct child *recorder)
{
    const char *limit = test_format("--fsize=%lld", (long long)recording_size() + 10);
    command_output(ARGS("prlimit", limit, "--pid", recorder->pid_text));
}

Test(survival, a_full_disk_is_reported_and_keeps_what_was_written)
{
    struct child *recorder = record_start(spin_start());
    fill_disk(recorder);
    expect_refusal(child_finish(recorder), 1, "run.rbsample");
    expect_readable_but_incomplete();
    expect_no_temporary_file();
}

Test(survival, a_full_disk_lets_the_command_finish)
{
    struct child *wrapper =
        child_start(args_join(ARGS(RBSAMPLE, "record", "-o", "run.rbsample", "--"),
                              test_ruby_command("system", ARGS(FIXTURE("signals.rb")))));
    child_wait_line(wrapper, "ready");
    run_wait_for(wrapper, ARGS("--measure", "cpu"), ";Fixture.spin;", 10);
    fill_disk(wrapper);
    WAIT_UNTIL(strstr(test_file_read(wrapper->err_path), "run.rbsample"));
    cr_expect_eq(counter_read(wrapper, 0), 0);
    cr_expect_eq(child_finish(wrapper).status, 125);
    expect_readable_but_incomplete();
}

Test(survival, closed_streams_send_no_message_into_the_files)
{
    const char *const *record =
        ARGS("sh", "-c", "exec \"$@\" <&- >&- 2>&-", "sh", RBSAMPLE, "record", "-o",
             "run.collapsed", "--pid", spin_start()->pid_text);
    struct child *recorder = child_start(record);
    spin_wait_for(recorder, "run.rbsample", 0);
    kill(recorder->pid, SIGINT);
    expect_whole_profile(recorder);
}

/* Which file would take the number of standard error depends on how many streams are closed. */
Test(survival, closed_streams_send_no_summary_into_a_commands_recording)
{
    const char *const *ruby =
        test_ruby_command("system", ARGS("-e", "sleep 0.01 until File.exist?('done')"));
    for (const char *const *closed = ARGS("2>&-", ">&- 2>&-", "<&- >&- 2>&-"); *closed; closed++) {
        command_output(ARGS("rm", "-f", "done", "run.rbsample"));
        const char *const *record = ARGS("sh", "-c", test_format("exec \"$@\" %s", *closed), "sh",
                                         RBSAMPLE, "record", "-o", "run.rbsample", "--");
        struct child *wrapper = child_start(args_join(record, ruby));
        run_wait_for(wrapper, NO_OPTIONS, ";Kernel#sleep;", 0);
        test_file_write("done", "");
        cr_expect(recording_is_complete(run_finish(wrapper)), "%s", *closed);
        cr_expect_str_eq(command_run(ARGS("grep", "-c", "Sampled", "run.rbsample")).out, "0\n");
    }
}

/* Repeats the signal, since the first may find it in an earlier call of the same kind. */
static void expect_term_to_end(struct child *child, long call)
{
    const char *in_call = test_format("grep -qs '^%ld ' /proc/%d/task/*/syscall", call, child->pid);
    WAIT_UNTIL(command_run(ARGS("sh", "-c", in_call)).status == 0);
    WAIT_UNTIL(kill(child->pid, SIGTERM) == 0 && !child_is_alive(child));
    cr_expect_eq(child_finish(child).status, 128 + SIGTERM);
}

Test(survival, a_pipe_that_is_not_read_does_not_hold_up_term)
{
    const char *const *record = ARGS(RBSAMPLE, "record", "-f", "flamegraph", "-o", "pipe", "-d",
                                     "100ms", "--pid", spin_start()->pid_text);
    cr_assert_eq(mkfifo(test_path("pipe"), 0600), 0);
    expect_term_to_end(child_start(record), SYS_openat);

    SCOPED_FD int full = open(test_path("pipe"), O_RDWR | O_NONBLOCK | O_CLOEXEC);
    while (write(full, "full", 4) > 0)
        continue;
    expect_term_to_end(child_start(record), SYS_write);
}

static void plant_link(const char *name)
{
    cr_assert_eq(symlink(test_file_write("precious", "untouched"), test_path(name)), 0);
}

Test(links, at_the_chosen_and_derived_names_are_replaced)
{
    plant_link("run.rbsample");
    plant_link("run.collapsed");
    struct child *recorder = record_start(spin_start());
    kill(recorder->pid, SIGINT);
    expect_whole_profile(recorder);
    cr_expect_str_eq(test_file_read("precious"), "untouched");
}

Test(links, at_the_default_names_are_replaced)
{
    struct child *target = spin_start();
    for (time_t start = time(NULL), second = start; second < start + 60; second++) {
        char date[32];
        strftime(date, sizeof date, "%Y%m%d-%H%M%S", gmtime(&second));
        plant_link(test_format("rbsample-%s-%d.rbsample", date, target->pid));
        plant_link(test_format("rbsample-%s-%d.json.gz", date, target->pid));
    }
    command_output(
        ARGS("env", "TZ=UTC", RBSAMPLE, "record", "-d", "100ms", "--pid", target->pid_text));
    cr_expect_str_eq(test_file_read("precious"), "untouched");
    const char *kinds = command_output(ARGS("find", ".", "-name", "rbsample-*", "-printf", "%y"));
    cr_expect_eq(strlen(kinds), 120, "the names were not among those planted");
    cr_expect_neq(strchr(kinds, 'f'), strrchr(kinds, 'f'), "two files should be real: %s", kinds);
}

Test(links, among_the_folders_or_to_a_device_are_followed)
{
    const char *const *record =
        ARGS(RBSAMPLE, "record", "-f", "collapsed", "--pid", spin_start()->pid_text);
    command_output(ARGS("mkdir", "real"));
    cr_assert_eq(symlink("real", test_path("linked")), 0);
    command_output(args_join(record, ARGS("-d", "100ms", "-o", "linked/app.collapsed")));
    cr_expect(test_file_exists("real/app.collapsed") && test_file_exists("real/app.rbsample"));

    cr_assert_eq(symlink("/dev/null", test_path("sink")), 0);
    command_output(args_join(record, ARGS("-d", "100ms", "-o", "sink")));
    cr_expect_str_eq(command_output(ARGS("find", "linked", "sink", "-printf", "%y")), "ll");
}

static void expect_safe_text(const char *text, const char *what)
{
    json_t *valid = json_string(text);
    cr_expect_not_null(valid, "%s is not UTF-8", what);
    json_decref(valid);
    cr_expect(!strpbrk(text, "\033\a\r") && !strstr(text, "\xC2\x9B"), "%s has a control", what);
}

Test(odd_names, become_safe_text_everywhere)
{
    struct child *target = test_ruby_start("system", ARGS(FIXTURE("odd_names.rb")));
    struct run run = run_stop(run_start(target->pid_text, NO_OPTIONS));
    expect_safe_text(run.outcome.err, "the summary");
    for (const char *const *format = ARGS("text", "markdown", "collapsed", "callgrind", "dot",
                                          "speedscope", "stackprof", "trace", "flamegraph");
         *format; format++)
        expect_safe_text(run_report(run, *format, NO_OPTIONS), *format);
    for (const char *const *key = ARGS("line", "file", "thread", "process", "label"); *key; key++)
        expect_safe_text(run_report(run, "text", ARGS("--by", *key)), *key);
    run_firefox(run);

    const char *snapshot = command_output(ARGS(RBSAMPLE, "snapshot", "--pid", target->pid_text));
    expect_safe_text(snapshot, "the snapshot");
    expect_contains(snapshot, "Object#café");
    expect_contains(snapshot, "wipe\\x1B[2J");
    expect_contains(snapshot, "éé…");
}
