/* The options of `record`, the files that it leaves and what it says. */
#include "support/harness.h"

#include <glob.h>
#include <signal.h>

static struct child *spin_start(void)
{
    return test_ruby_start("system", ARGS(FIXTURE("spin.rb")));
}

/* The options must name a profile whose recording is app.rbsample. */
static struct outcome record_spin(const char *const *options)
{
    struct child *target = spin_start();
    const char *const *record = ARGS(RBSAMPLE, "record", "--pid", target->pid_text);
    struct child *recorder = child_start(args_join(record, options));
    spin_wait_for(recorder, "app.rbsample", 30);
    struct outcome outcome = run_stop(recorder).outcome;
    cr_expect(child_is_alive(target));
    cr_expect_str_empty(outcome.out);
    kill(target->pid, SIGKILL);
    return outcome;
}

static size_t count_files(const char *pattern)
{
    glob_t found = {0};
    size_t count = glob(test_path(pattern), 0, NULL, &found) == 0 ? found.gl_pathc : 0;
    globfree(&found);
    return count;
}

MEASURED_TEST(record, attaches_for_a_duration)
{
    struct run run = run_attached(ARGS(RBSAMPLE), spin_start()->pid_text, "0.5");
    expect_percent_over(run_stacks(run, NO_OPTIONS), SPIN_STACK "|" NAP_STACK, 90);
    json_t *facts = json_at(run_table(run, "wall", "method", NO_OPTIONS), "recording");
    expect_near(json_number_at(facts, "duration_ms"), 545, 50);
    cr_expect_eq(json_number_at(facts, "rate_hz"), 1000);
    cr_expect(json_is_true(json_at(facts, "complete")));
    cr_expect_eq(count_files("*"), 1, "-o NAME.rbsample gives only the recording");
}

Test(record, ends_when_the_target_does)
{
    struct child *target = spin_start();
    struct child *recorder = run_start(target->pid_text, NO_OPTIONS);
    spin_wait_for(recorder, "run.rbsample", 30);
    run_wait_for(recorder, NO_OPTIONS, NAP_STACK, 0);
    kill(target->pid, SIGKILL);
    expect_spin_profile(run_finish(recorder));
}

Test(record, lets_a_command_outlast_the_duration)
{
    struct child *wrapper =
        run_launch(ARGS("-d", "50ms"), ARGS("sh", "-c", "sleep 0.3; echo outlasted"));
    cr_expect_str_eq(run_finish(wrapper).outcome.out, "outlasted\n");
}

MEASURED_TEST(record, writes_the_profile_at_the_duration_while_the_command_runs_on)
{
    struct child *wrapper =
        child_start(args_join(ARGS(RBSAMPLE, "record", "-d", "1s", "-o", "app.json", "--"),
                              test_ruby_command("system", ARGS("-e", "$stdin.gets; exit 7"))));
    WAIT_UNTIL(strstr(test_file_read(wrapper->err_path), "app.json is written"));
    firefox_read("app.json");
    cr_expect(child_is_alive(wrapper));
    struct outcome outcome = child_finish(wrapper);
    cr_expect_eq(outcome.status, 7);
    expect_contains(outcome.err, "Profile:   app.json");
    expect_near(run_stacks((struct run){"app.rbsample", outcome}, NO_OPTIONS)->total, 900, 200);
}

Test(record, repeats_into_a_folder_that_it_makes_and_never_into_earlier_runs)
{
    const char *script = "sleep 0.01 while Dir['runs/new/*.rbsample'].empty?";
    const char *const *record =
        args_join(ARGS(RBSAMPLE, "record", "--repeat", "1", "-o", "runs/new/", "--"),
                  test_ruby_command("system", ARGS("-e", script)));
    command_output(record);
    command_output(ARGS("mv", "runs/new/run-001.rbsample", "runs/new/other.rbsample"));
    expect_refusal(command_run(record), 125, "already holds runs");
}

MEASURED_TEST(record, counts_in_intervals_of_the_rate)
{
    struct run run = run_ruby("system", ARGS("-r", "50"), ARGS(FIXTURE("shares.rb"), "50", "1000"));
    json_t *facts = json_at(run_table(run, "wall", "method", NO_OPTIONS), "recording");
    cr_expect_eq(json_number_at(facts, "rate_hz"), 50);
    expect_near(json_number_at(facts, "ticks") + json_number_at(facts, "missed_ticks"),
                json_number_at(facts, "duration_ms") / 20, 5);
    expect_near(collapsed_count(run_stacks(run, NO_OPTIONS), ";Shares#"), 50, 5);
}

MEASURED_TEST(record, in_cpu_mode_drops_waiting_threads)
{
    record_spin(ARGS("--mode", "cpu", "-o", "app.collapsed"));
    /* That thread may have needed a last moment of CPU time to fall asleep. */
    cr_expect_leq(collapsed_count(collapsed_read("app.collapsed"), ";Object#nap;"), 1);
    expect_percent_over(collapsed_read("app.collapsed"), ";Object#busy;", 99);
}

MEASURED_TEST(record, in_wall_mode_keeps_them)
{
    record_spin(ARGS("-o", "app.folded"));
    expect_near(collapsed_percent(collapsed_read("app.folded"), ";Object#nap;"), 50, 5);
}

Test(record, names_its_files_by_date_and_pid)
{
    struct child *target = spin_start();
    command_output(ARGS(RBSAMPLE, "record", "-d", "100ms", "--pid", target->pid_text));
    cr_expect_eq(count_files(test_format("rbsample-2*-%d.json.gz", target->pid)), 1);
    cr_expect_eq(count_files(test_format("rbsample-2*-%d.rbsample", target->pid)), 1);
    cr_expect_eq(count_files("*") + count_files(".rbsample*"), 2);
}

Test(record, gzips_by_the_ending_and_keeps_the_recording)
{
    struct outcome outcome = record_spin(ARGS("-o", "app.json.gz"));
    firefox_read("app.json.gz");
    cr_expect(test_file_exists("app.rbsample"));
    expect_spin_profile((struct run){"app.json.gz", outcome});
}

Test(record, takes_the_format_over_the_ending)
{
    record_spin(ARGS("-o", "app.json", "-f", "collapsed"));
    cr_expect_gt(collapsed_count(collapsed_read("app.json"), SPIN_STACK), 0);
}

Test(record, closes_with_a_summary)
{
    const char *summary = record_spin(ARGS("-o", "app.json.gz")).err;
    const char *const *parts = ARGS("Fixture.count_to", "Sampled", "missed", "paused",
                                    "app.json.gz", "app.rbsample", "rbsample view");
    for (; *parts; parts++)
        expect_contains(summary, *parts);
    cr_expect_null(strpbrk(summary, "\r\033"), "only a terminal gets progress and colour");
}

Test(record, says_nothing_when_quiet)
{
    cr_expect_str_empty(without_load_warnings(record_spin(ARGS("-q", "-o", "app.json")).err));
    firefox_read("app.json");
}

/* What a terminal is sent while recording. `words` go before rbsample and `options` after. */
static const char *on_a_terminal(const char *words, const char *options)
{
    const char *line =
        test_format("env -u NO_COLOR TERM=xterm %s '%s' record %s -d 1.2 -o app.json --pid %d",
                    words, RBSAMPLE, options, spin_start()->pid);
    return command_output(ARGS(test_tool("script"), "-qec", line, "/dev/null"));
}

static int count_redraws(const char *screen)
{
    int count = 0;
    for (; (screen = strchr(screen, '\r')); screen++)
        count += screen[1] != '\n';
    return count;
}

Test(record, shows_progress_on_a_terminal)
{
    const char *screen = on_a_terminal("", "");
    cr_expect_geq(count_redraws(screen), 2, "%s", screen);
    expect_contains(screen, "\033[0m");
}

Test(record, honours_no_color)
{
    expect_lacks(on_a_terminal("NO_COLOR=1", ""), "\033[0m");
}

Test(record, is_quiet_on_a_terminal_too)
{
    cr_expect_str_empty(on_a_terminal("", "-q"));
}

static const char *ptrace_calls(const char *option)
{
    /* LeakSanitizer cannot work in a process that is being traced. */
    const char *const *traced =
        ARGS("env", "ASAN_OPTIONS=detect_leaks=0", test_tool("strace"), "-f", "-qq", "-e",
             "trace=ptrace", "-o", "calls", RBSAMPLE, "record");
    const char *const *record = args_join(traced, ARGS("-r", "100", option));
    expect_spin_profile(spin_attached(record, spin_start()->pid_text));
    return test_file_read("calls");
}

Test(record, calls_ptrace_unless_nonblocking)
{
    use_capture("ptrace");
    expect_lacks(ptrace_calls("--nonblocking"), "ptrace(");
    expect_contains(ptrace_calls("--quiet"), "PTRACE_SEIZE");
}

Test(record, never_calls_ptrace_under_kernel_capture)
{
    use_capture("kernel");
    expect_lacks(ptrace_calls("--quiet"), "ptrace(");
}

Test(commands, have_help_with_examples)
{
    const char *overview = command_output(ARGS(RBSAMPLE, "--help"));
    for (const char *const *name = ARGS("record", "snapshot", "layout", "doctor"); *name; name++) {
        expect_contains(overview, *name);
        const char *examples = strstr(command_output(ARGS(RBSAMPLE, *name, "--help")), "Example");
        expect_contains(examples, test_format("rbsample %s", *name));
    }
}
