/* Recording, reporting and expectations that the end-to-end tests share. */
#include "support/harness.h"
#include "rbsample/base/text.h"

#include <fnmatch.h>
#include <math.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

static const char recording[] = "run.rbsample";

/* Its samples would end a wait for those of the next. */
static void forget_earlier_recording(void)
{
    unlink(test_path(recording));
}

static const char *chosen_capture;

void use_capture(const char *name)
{
    if (strcmp(name, "kernel") == 0 && geteuid() != 0)
        test_skip("kernel capture needs root");
    chosen_capture = test_format("--capture=%s", name);
}

/*
 * Unless it chooses, a test has one source of stacks in the plain build and the other under the
 * sanitizers. Tests for several Rubies take turns too, so that each build tries both.
 */
const char *capture_option(void)
{
    const char *forced = getenv("RBSAMPLE_TEST_CAPTURE");
#ifdef __SANITIZE_ADDRESS__
    bool is_kernel = test_ruby_is_odd();
#else
    bool is_kernel = !test_ruby_is_odd();
#endif
    return chosen_capture ? chosen_capture
           : forced       ? test_format("--capture=%s", forced)
           : is_kernel    ? "--capture=auto"
                          : "--capture=ptrace";
}

struct child *run_launch(const char *const *options, const char *const *command)
{
    forget_earlier_recording();
    const char *const *record =
        args_join(ARGS(RBSAMPLE, "record", capture_option(), "-o", recording), options);
    return child_start(args_join(args_join(record, ARGS("--")), command));
}

struct run run_finish(struct child *recorder)
{
    return (struct run){recording, child_succeed(recorder)};
}

struct run run_command(const char *const *options, const char *const *command)
{
    return run_finish(run_launch(options, command));
}

struct run run_ruby(const char *ruby, const char *const *options, const char *const *args)
{
    return run_command(options, test_ruby_command(ruby, args));
}

struct run run_attached(const char *const *launcher, const char *pid, const char *duration)
{
    const char *const *record =
        ARGS("record", capture_option(), "-o", recording, "-d", duration, "--pid", pid);
    return (struct run){recording, child_succeed(child_start(args_join(launcher, record)))};
}

static double count_so_far(struct child *recorder, const char *name, const char *const *filters,
                           const char *pattern)
{
    if (!child_is_alive(recorder))
        test_fail("rbsample ended early: %s", child_finish(recorder).err);
    if (!test_file_exists(name))
        return 0;
    const char *const *report = ARGS(RBSAMPLE, "report", name, "-f", "collapsed");
    return collapsed_count(collapsed_parse(command_run(args_join(report, filters)).out), pattern);
}

static void wait_for_samples(struct child *recorder, const char *name, const char *const *filters,
                             const char *pattern, double least)
{
    for (nanoseconds start = clock_now(); count_so_far(recorder, name, filters, pattern) <= least;)
        test_pause(start, test_format("over %.0f samples of %s", least, pattern));
}

void run_wait_for(struct child *recorder, const char *const *filters, const char *pattern,
                  double least)
{
    wait_for_samples(recorder, recording, filters, pattern, least);
}

struct child *run_start(const char *pid, const char *const *options)
{
    forget_earlier_recording();
    struct child *recorder = child_start(args_join(
        ARGS(RBSAMPLE, "record", capture_option(), "-o", recording, "--pid", pid), options));
    run_wait_for(recorder, NO_OPTIONS, ";", 0);
    return recorder;
}

struct run run_stop(struct child *recorder)
{
    kill(recorder->pid, SIGINT);
    return run_finish(recorder);
}

json_t *run_truth(struct run run)
{
    const char *line = strstr(run.outcome.out, "truth ");
    if (!line)
        test_fail("the fixture told no truth:\n%s%s", run.outcome.out, run.outcome.err);
    line += strlen("truth ");
    return json_parse(test_format("%.*s", (int)strcspn(line, "\n"), line));
}

const char *run_report(struct run run, const char *format, const char *const *options)
{
    return command_output(
        args_join(ARGS(RBSAMPLE, "report", run.recording, "-f", format), options));
}

const struct collapsed *run_stacks(struct run run, const char *const *options)
{
    return collapsed_parse(run_report(run, "collapsed", options));
}

json_t *run_table(struct run run, const char *measure, const char *key, const char *const *filters)
{
    return json_parse(
        run_report(run, "json", args_join(ARGS("--measure", measure, "--by", key), filters)));
}

json_t *run_firefox(struct run run)
{
    run_report(run, "firefox", ARGS("-o", "run.json"));
    return firefox_read("run.json");
}

json_t *run_recording_facts(struct run run)
{
    return json_at(json_parse(run_report(run, "json", NO_OPTIONS)), "recording");
}

static double table_sum(json_t *table, const char *glob, const char *column)
{
    double sum = 0;
    json_each (row, json_at(table, "rows")) {
        if (fnmatch(glob, json_text_at(row, "name"), 0) == 0)
            sum += json_number_at(row, column);
    }
    return sum;
}

double table_self(json_t *table, const char *glob)
{
    return table_sum(table, glob, "self");
}

double table_total(json_t *table, const char *glob)
{
    return table_sum(table, glob, "total");
}

json_t *snapshot_take(const char *pid, const char *const *options)
{
    const char *const *snapshot = ARGS(RBSAMPLE, "snapshot", "--json", "--pid", pid);
    return json_at(json_parse(command_output(args_join(snapshot, options))), "processes/0");
}

json_t *snapshot_thread(json_t *process, const char *name)
{
    return json_pick(json_at(process, "threads"), "name", name);
}

const char *const *as_ordinary_user(const char *const *args)
{
    if (geteuid() != 0)
        return args_join(NO_OPTIONS, args);
    cr_assert_eq(chmod(test_folder(), 0777), 0);
    return args_join(ARGS("setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"), args);
}

const char *copy_within_reach(const char *path)
{
    command_output(ARGS("install", "-m", "755", path, FIXTURE("support.rb"), "."));
    return test_path(text_base_name(path));
}

void require_root(void)
{
    if (geteuid() != 0)
        test_skip("this test needs two users, so it runs only as root");
}

const char *libruby_of(const char *ruby)
{
    return command_output(test_ruby_command(
        ruby, ARGS("-e", "print File.read('/proc/self/maps')[%r{/.*/libruby.*}]")));
}

void spin_wait_for(struct child *recorder, const char *name, double least)
{
    wait_for_samples(recorder, name, ARGS("--measure", "cpu"), SPIN_STACK, least);
}

static void wait_for_both_threads(struct child *recorder)
{
    spin_wait_for(recorder, recording, 30);
    run_wait_for(recorder, NO_OPTIONS, NAP_STACK, 0);
}

struct run spin_attached(const char *const *record, const char *pid)
{
    forget_earlier_recording();
    struct child *recorder =
        child_start(args_join(record, ARGS(capture_option(), "-o", recording, "--pid", pid)));
    wait_for_both_threads(recorder);
    /* To the group, since rbsample may be running under another program. */
    kill(-recorder->pid, SIGINT);
    return run_finish(recorder);
}

struct run spin_launched(const char *const *options, const char *const *command)
{
    struct child *recorder = run_launch(options, command);
    wait_for_both_threads(recorder);
    return run_finish(recorder);
}

void expect_spin_profile(struct run run)
{
    const struct collapsed *cpu = run_stacks(run, ARGS("--measure", "cpu", "--thread", "main"));
    cr_expect_gt(collapsed_count(cpu, SPIN_STACK), 0, "%s", collapsed_show(cpu));
    cr_expect_eq(collapsed_count(cpu, ";Object#nap;"), 0, "%s", collapsed_show(cpu));
    const struct collapsed *napper = run_stacks(run, ARGS("--thread", "napper"));
    cr_expect_gt(collapsed_count(napper, NAP_STACK), 0, "%s", collapsed_show(napper));
    expect_none(napper, ";Object#busy;");
}

const char *without_load_warnings(const char *err)
{
    const char *kept = "";
    for (char *rest = test_format("%s", err); rest && *rest;) {
        const char *line = strsep(&rest, "\n");
        if (text_starts_with(line, "rbsample: warning:") && strstr(line, "the rate is lowered"))
            strsep(&rest, "\n"); /* its remedy */
        else
            kept = test_format("%s%s\n", kept, line);
    }
    return kept;
}

void expect_refusal(struct outcome outcome, int status, const char *cause)
{
    cr_expect_eq(outcome.status, status, "status %d, not %d: %s", outcome.status, status,
                 outcome.err);
    cr_expect(strcasestr(outcome.err, cause), "\"%s\" is not in: %s", cause, outcome.err);
    cr_expect_str_empty(outcome.out);
}

void expect_percent_within(const struct collapsed *profile, const char *pattern, double least,
                           double most, const char *file, int line)
{
    double percent = profile->total > 0 ? collapsed_percent(profile, pattern) : NAN;
    const struct collapsed *strays =
        percent > most ? collapsed_with(profile, pattern) : collapsed_without(profile, pattern);
    struct measured share = {.value = percent,
                             .name = test_format("the percentage of %s", pattern),
                             .detail = collapsed_show(strays)};
    measure_expect(share, (struct measure_range){least, most}, file, line);
}
