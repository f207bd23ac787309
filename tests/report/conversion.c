/* The end of `record`, where the recording becomes a profile: limits, a full disk and signals. */
#include "rbsample/base/file.h"
#include "report/report_test.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/stat.h>
#include <unistd.h>

static const char *start_target(void)
{
    const char *script = "puts :ready; $stdout.flush; loop { rand.to_s }";
    return test_ruby_start("system", ARGS("-e", script))->pid_text;
}

static void expect_whole(const char *recording)
{
    json_t *report = json_parse(command_output(ARGS(RBSAMPLE, "report", recording, "-f", "json")));
    cr_expect(json_is_true(json_at(report, "recording/complete")));
}

Test(conversion, a_limit_fails_even_a_quiet_record_and_keeps_the_recording)
{
    const char *pid = start_target();
    for (const char *const *limit = ARGS("--max-memory", "--max-output"); *limit; limit++) {
        struct outcome run = command_run(ARGS(RBSAMPLE, "record", "-q", "-p", pid, "-d", "300ms",
                                              "-o", "a.json", *limit, "100"));
        cr_expect_eq(run.status, 1);
        expect_contains(run.err, "`rbsample report a.rbsample -f firefox -o a.json`");
        expect_contains(run.err, *limit);
        cr_expect_not(test_file_exists("a.json"));
        expect_whole("a.rbsample");
    }
}

Test(conversion, a_recording_that_a_full_disk_cut_is_not_called_safe)
{
    struct outcome run = command_run(ARGS("prlimit", "--fsize=2000", RBSAMPLE, "record", "-q", "-p",
                                          start_target(), "-o", "a.json"));
    cr_expect_eq(run.status, 1);
    expect_contains(run.err, "anything later is missing");
    expect_contains(run.err, "The recording is cut short");
    expect_lacks(run.err, "safe");
}

Test(conversion, a_signal_ends_it_and_says_how_to_make_the_profile)
{
    /* A pipe that is never read makes the conversion last for ever. */
    cr_assert_eq(mkfifo(test_path("pipe"), 0600), 0);
    SCOPED_FD int fifo = open(test_path("pipe"), O_RDWR | O_NONBLOCK | O_CLOEXEC);
    cr_assert_gt(fcntl(fifo, F_SETPIPE_SZ, 4096), 0);
    struct child *recorder = child_start(ARGS(RBSAMPLE, "record", "-q", "-p", start_target(), "-d",
                                              "300ms", "-f", "flamegraph", "-o", "pipe"));
    char first;
    WAIT_UNTIL(read(fifo, &first, 1) == 1);
    kill(recorder->pid, SIGTERM);
    WAIT_UNTIL(!child_is_alive(recorder));
    struct outcome run = child_finish(recorder);
    cr_expect_eq(run.status, 128 + SIGTERM);
    expect_contains(run.err, "interrupted before the profile was written");
    const char *name = strstr(run.err, "rbsample-");
    cr_assert_not_null(name);
    expect_whole(test_format("%.*s", (int)strcspn(name, " "), name));
}

Test(conversion, compare_starts_no_further_run_after_a_signal)
{
    test_file_write("run.rb", "exit if File.exist?('started')\ntrap('TERM') { exit }\n"
                              "File.write('started', '')\nloop { rand }\n");
    const char *command = test_format("exec %s run.rb", test_ruby("system"));
    struct child *compare = child_start(ARGS(RBSAMPLE, "compare", "--base", command, "--new",
                                             command, "--runs", "1", "--keep", "."));
    WAIT_UNTIL(test_file_exists("started") && (test_file_exists("base/run-001.rbsample") ||
                                               test_file_exists("new/run-001.rbsample")));
    kill(compare->pid, SIGTERM);
    struct outcome run = child_finish(compare);
    cr_expect_eq(run.status, 1);
    expect_contains(run.err, "ended with status 143");
}
