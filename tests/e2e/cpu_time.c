/* Every part of a process's CPU time is in some row, and rbsample leaves the target its share. */
#include "support/harness.h"

#include <sched.h>

struct cued_run {
    struct run run;
    json_t *truth;
};

/* The fixture is idle before its cue and after its truth, so the recording holds just that work. */
static struct cued_run record_work(const char *ruby, const char *const *args)
{
    struct child *target = test_ruby_start(ruby, args);
    struct child *recorder = run_start(target->pid_text, NO_OPTIONS);
    child_send(target, "go");
    json_t *truth = json_parse(child_wait_line(target, "truth"));
    return (struct cued_run){run_stop(recorder), truth};
}

static void expect_whole_clock(struct cued_run cued)
{
    double clock = json_number_at(cued.truth, "process");
    expect_near(json_number_at(run_table(cued.run, "cpu", "thread", NO_OPTIONS), "total"), clock,
                0.03 * clock);
}

/* The sanitizers make a tick so slow that it misses more of the start of a thread's life. */
#ifdef __SANITIZE_ADDRESS__
static const double SHORT_THREAD_POINTS = 8;
#else
static const double SHORT_THREAD_POINTS = 5;
#endif

static void expect_short_threads(const char *capture, const char *ruby)
{
    measure_alone();
    use_capture(capture);
    struct cued_run cued = record_work(ruby, ARGS(FIXTURE("short_threads.rb"), "1500"));
    expect_whole_clock(cued);
    const struct collapsed *stacks = run_stacks(cued.run, ARGS("--measure", "cpu"));
    for (const char *const *method = ARGS("early", "late"); *method; method++) {
        expect_near(collapsed_percent(stacks, test_format(";Object#%s;", *method)),
                    100 * json_number_at(cued.truth, *method) /
                        json_number_at(cued.truth, "process"),
                    SHORT_THREAD_POINTS);
    }
}

/* Up to 3.2, Ruby gives a new thread the native thread of one that has ended. */
MEASURED_TEST(cpu_time, of_threads_that_live_a_millisecond_is_shared_out_in_the_kernel)
{
    expect_short_threads("kernel", "system");
    expect_short_threads("kernel", "stripped-4.0.6");
}

MEASURED_TEST(cpu_time, of_threads_that_live_a_millisecond_is_shared_out_under_ptrace)
{
    expect_short_threads("ptrace", "system");
    expect_short_threads("ptrace", "stripped-4.0.6");
}

static void expect_native_thread(const char *capture)
{
    use_capture(capture);
    struct cued_run cued = record_work("stripped-3.4.8", ARGS(FIXTURE("native_pool.rb")));
    expect_whole_clock(cued);
    double pool = json_number_at(cued.truth, "pool");
    const struct collapsed *stacks =
        run_stacks(cued.run, ARGS("--measure", "cpu", "--thread", "cruncher (native)"));
    expect_near(stacks->total, pool, 0.05 * pool);
    expect_percent_over(stacks, "^;\\(native thread\\);fixture_pool_thread;fixture::crunch", 80);
}

MEASURED_TEST(cpu_time, of_a_c_librarys_thread_has_its_stacks_in_the_kernel)
{
    expect_native_thread("kernel");
}

MEASURED_TEST(cpu_time, of_a_c_librarys_thread_has_its_stacks_under_ptrace)
{
    expect_native_thread("ptrace");
}

/* The thread may block in such a call, so the first tick that finds it there does not stop it. */
MEASURED_TEST(cpu_time, without_native_frames_says_so_and_is_counted)
{
    use_capture("ptrace");
    const char *script =
        "Fixture.await_sampling; 100.times { NativeFixture.crunch_without_gvl(2); sleep 0.002 }";
    struct run run = run_ruby("system", NO_OPTIONS,
                              ARGS("-rnative_fixture", "-r", FIXTURE("support.rb"), "-e", script));
    const struct collapsed *stacks = collapsed_with(run_stacks(run, ARGS("--measure", "cpu")),
                                                    ";NativeFixture.crunch_without_gvl;");
    cr_expect_gt(collapsed_count(stacks, ";\\(no native frames\\);$"), 0);
    expect_percent_under(stacks, ";NativeFixture.crunch_without_gvl;$", 10);
    json_t *report = json_parse(run_report(run, "json", NO_OPTIONS));
    cr_expect_gt(json_number_at(report, "recording/without_native"), 0);
    expect_contains(run.outcome.err, "without their native frames");
}

static bool misses_most_ticks(void)
{
    struct outcome report = command_run(ARGS(RBSAMPLE, "report", "run.rbsample", "-f", "json"));
    json_t *facts = report.status ? NULL : json_at(json_parse(report.out), "recording");
    return facts && json_number_at(facts, "missed_ticks") > json_number_at(facts, "ticks");
}

static void expect_lowered_rate(const char *capture)
{
    use_capture(capture);
    const char *script = "def down(n) = n.zero? ? Fixture.spin(1) : down(n - 1)\n"
                         "down(6000) until Fixture.cued?";
    const char *const *record =
        ARGS("taskset", "--cpu-list", test_format("%d", sched_getcpu()), RBSAMPLE, "record",
             capture_option(), "-o", "run.rbsample", "--");
    struct child *recorder = child_start(args_join(
        record, test_ruby_command("system", ARGS("-r", FIXTURE("support.rb"), "-e", script))));
    WAIT_UNTIL(strstr(test_file_read(recorder->err_path), "the rate is lowered"));
    WAIT_UNTIL(misses_most_ticks());
    expect_contains(run_finish(recorder).outcome.err, "shares its CPU time with the target");
}

Test(cpu_time, that_is_shared_with_the_target_lowers_the_rate_in_the_kernel)
{
    expect_lowered_rate("kernel");
}

Test(cpu_time, that_is_shared_with_the_target_lowers_the_rate_under_ptrace)
{
    expect_lowered_rate("ptrace");
}
