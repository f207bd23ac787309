/* What happens when: GC, CPU time, counters, labels, and the lives of threads. */
#include "support/harness.h"

#include <fnmatch.h>
#include <sys/stat.h>

struct marker_sum {
    int count;
    double duration;
};

/* Of the markers whose name and data, side by side, match the glob. */
static struct marker_sum sum_markers(json_t *profile, const char *thread, const char *glob)
{
    struct marker_sum sum = {0};
    json_t *markers = json_at(json_pick(json_at(profile, "threads"), "name", thread), "markers");
    for (int row = 0; row < json_number_at(markers, "length"); row++) {
        const char *text =
            test_format("%s %s", firefox_string(profile, firefox_cell(markers, "name", row)),
                        json_show(json_array_get(json_at(markers, "data"), (size_t)row)));
        if (fnmatch(glob, text, FNM_CASEFOLD) == 0) {
            sum.count++;
            sum.duration +=
                firefox_cell(markers, "endTime", row) - firefox_cell(markers, "startTime", row);
        }
    }
    return sum;
}

static double growth(json_t *truth, const char *counter)
{
    return json_number_at(json_at(truth, "after"), counter) -
           json_number_at(json_at(truth, "before"), counter);
}

/* A counter's samples are differences. */
static double counter_end(json_t *profile, const char *glob)
{
    double value = 0;
    json_each (step,
               json_at(json_pick(json_at(profile, "counters"), "name", glob), "samples/count"))
        value += json_number_value(step);
    return value;
}

MEASURED_TEST_ON(STRIPPED_RUBIES, gc, is_charged_to_the_code_that_set_it_off)
{
    struct run run = run_ruby(ruby, NO_OPTIONS, ARGS(FIXTURE("garbage.rb"), "1500"));
    json_t *truth = run_truth(run);
    const struct collapsed *stacks =
        run_stacks(run, ARGS("--thread", "allocator", "--native", "none"));
    const struct collapsed *gc = collapsed_with(stacks, ";\\(garbage collection\\);");
    expect_percent_over(gc, ";Object#(churn|collect_fully);", 90);
    expect_percent_over(gc, ";\\(garbage collection\\);\\(marking\\);$", 5);
    expect_percent_over(gc, ";\\(garbage collection\\);\\(sweeping\\);$", 5);
    expect_none(run_stacks(run, ARGS("--thread", "sleeper")), "garbage collection");
    expect_none(collapsed_with(run_stacks(run, NO_OPTIONS), ";Thread#join;"), "garbage collection");

    /* GC.stat[:time] is CPU time, and came in 3.1. */
    double own = growth(truth, "gc_ms");
    const struct collapsed *cpu =
        run_stacks(run, ARGS("--thread", "allocator", "--measure", "cpu"));
    if (own > 0)
        expect_near(collapsed_count(cpu, ";\\(garbage collection\\);"), own, 0.15 * own);
    expect_near(
        json_number_at(run_table(run, "gc", "thread", ARGS("--thread", "allocator")), "total"),
        gc->total, gc->total / 20);

    json_t *profile = run_firefox(run);
    cr_expect_gt(sum_markers(profile, "*allocator*", "*major*").count, 2);
    cr_expect_gt(sum_markers(profile, "*allocator*", "*minor*").count, 2);
    cr_expect_eq(sum_markers(profile, "*sleeper*", "*m[ai][jn]or*").count, 0);

    /* Counting starts somewhere in the boot, before the fixture's first reading. */
    double allocated = growth(truth, "allocated");
    double booted = json_number_at(truth, "before/allocated");
    expect_near(counter_end(profile, "*[Aa]llocat*"), allocated + booted / 2,
                booted / 2 + allocated / 50);
    double early_runs = json_number_at(truth, "before/runs");
    expect_near(counter_end(profile, "*GC*"), growth(truth, "runs") + early_runs / 2,
                early_runs / 2 + 1);
    double resident = json_number_at(truth, "after/resident");
    expect_near(counter_end(profile, "*[Rr]esident*"), resident, resident / 10);
}

MEASURED_TEST(gc, shows_compaction_as_a_phase)
{
    const char *script = "kept = Array.new(300_000) { 'x' * 9 };"
                         "kept.shuffle!.fill(0, 20_000) { 'y' * 9 }.then { GC.compact } until "
                         "Fixture.cued?";
    struct child *recorder = run_launch(
        ARGS("--native", "none"),
        test_ruby_command("stripped-3.4.8", ARGS("-r", FIXTURE("support.rb"), "-e", script)));
    run_wait_for(recorder, NO_OPTIONS, ";GC.compact;.*\\(compacting\\);", 0);
    struct run run = run_finish(recorder);
    expect_percent_over(collapsed_with(run_stacks(run, NO_OPTIONS), ";GC.compact;"),
                        ";GC.compact;\\(garbage collection\\);\\(compacting\\);$", 5);
}

static void expect_own_clocks(const char *ruby, const char *mode)
{
    struct run run = run_ruby(ruby, ARGS("--mode", mode), ARGS(FIXTURE("clocks.rb")));
    json_t *threads = run_table(run, "cpu", "thread", NO_OPTIONS);
    for (const char *const *name = ARGS("steady", "bursty", "unlocked"); *name; name++) {
        double own = json_number_at(run_truth(run), *name);
        expect_near(table_self(threads, test_format("*%s*", *name)), own, 0.05 * own);
    }
    json_t *states = run_table(run, "cpu", "state", ARGS("--thread", "unlocked"));
    expect_over(table_self(states, "native"), 0.9 * json_number_at(states, "total"));
}

MEASURED_TEST(cpu_time, agrees_with_each_threads_clock_in_wall_mode)
{
    expect_own_clocks("system", "wall");
}

MEASURED_TEST(cpu_time, agrees_with_each_threads_clock_in_cpu_mode)
{
    expect_own_clocks("stripped-3.4.8", "cpu");
}

MEASURED_TEST(threads, start_end_and_are_renamed_on_time)
{
    struct run run = run_ruby("system", NO_OPTIONS, ARGS(FIXTURE("lifetimes.rb")));
    json_t *profile = run_firefox(run);
    json_t *threads = json_at(profile, "threads");
    double zero = json_number_at(profile, "meta/startTime");
    size_t unsampled = json_find(threads, "name", "*(unsampled)*") != NULL;
    size_t started = 1 + json_array_size(run_truth(run)) + 1;
    cr_expect_leq(json_array_size(threads) - unsampled, started);
    /* A thread whose whole life falls in a stall of the sampler is not seen. */
    size_t seen = 1 + (json_find(threads, "name", "*butterfly*") != NULL);
    json_each (life, run_truth(run)) {
        json_t *thread =
            json_find(threads, "name", test_format("*%s*", json_text_at(life, "name")));
        if (!thread)
            continue;
        seen++;
        expect_near(json_number_at(thread, "registerTime"), json_number_at(life, "start") - zero,
                    30);
        expect_near(json_number_at(thread, "unregisterTime"), json_number_at(life, "end") - zero,
                    30);
    }
    expect_over(100.0 * (double)seen / (double)started, 99);
}

MEASURED_TEST(threads, that_idle_take_little_room)
{
    struct child *target = test_ruby_start("system", ARGS(FIXTURE("states.rb")));
    struct run run = run_attached(ARGS(RBSAMPLE), target->pid_text, "1");
    double samples = run_stacks(run, NO_OPTIONS)->total;
    expect_near(samples, 10 * 1000, 1000);
    struct stat status;
    cr_assert_eq(stat(test_path(run.recording), &status), 0);
    cr_expect_lt(status.st_size, 10000, "%.0f samples took %ld bytes", samples, status.st_size);

    json_t *profile = run_firefox(run);
    json_each (thread, json_at(profile, "threads"))
        cr_expect_lt(json_number_at(thread, "samples/length"), 200);
    expect_near(sum_markers(profile, "*mutex*", "*lock*").duration, 1000, 100);
    expect_near(sum_markers(profile, "*sleep*", "*sleep*").duration, 1000, 100);
}

static void expect_labels(struct run run)
{
    static const char *const labels[][2] = {{"string", "GET /checkout/longlong*"},
                                            {"symbol", "nightly_job"},
                                            {"dynamic", "made_at_run_time"}};
    json_t *table = run_table(run, "wall", "label", NO_OPTIONS);
    json_t *profile = run_firefox(run);
    for (size_t i = 0; i < ARRAY_COUNT(labels); i++) {
        double own = json_number_at(run_truth(run), labels[i][0]);
        expect_near(table_self(table, labels[i][1]), own, own / 5);
        /* A stall of the sampler can hide one of the three runs, or leave a gap in it. */
        double runs = sum_markers(profile, "*", test_format("*%s*", labels[i][1])).count;
        expect_near(runs, 3, 0.5);
    }
    expect_percent_over(run_stacks(run, ARGS("--label", "GET /checkout*")), ";Object#checkout;",
                        97);
    expect_none(run_stacks(run, ARGS("--label", "[Gnm]*")), ";Object#unlabelled;");
}

MEASURED_TEST_ON(STRIPPED_RUBIES, labels, are_read_from_the_thread)
{
    expect_labels(run_ruby(ruby, NO_OPTIONS, ARGS(FIXTURE("labels.rb"))));
}

MEASURED_TEST(labels, can_have_another_key)
{
    const char *const *args = ARGS(FIXTURE("labels.rb"), "request_name");
    expect_labels(run_ruby("system", ARGS("--label", "request_name"), args));
    cr_expect_eq(
        table_self(run_table(run_ruby("system", NO_OPTIONS, args), "wall", "label", NO_OPTIONS),
                   "nightly_job"),
        0);
}

Test(labels, are_in_a_snapshot)
{
    const char *script =
        "Thread.current[:rbsample] = \"GET /caf\\u00e9\"; Fixture.say(:ready); Fixture.await";
    struct child *target =
        test_ruby_start("system", ARGS("-r", FIXTURE("support.rb"), "-e", script));
    cr_expect_str_eq(json_text_at(snapshot_take(target->pid_text, NO_OPTIONS), "threads/0/label"),
                     "GET /café");
}
