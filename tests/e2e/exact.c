/* `record --exact`, against the program's own count of hand-offs, its clocks and GC.stat. */
#include "support/harness.h"

enum {
    ROUND_TRIPS = 2000
};

static bool has_text(json_t *event, const char *key, const char *text)
{
    return strcmp(json_text_at(event, key), text) == 0;
}

/* The slices with this name on the track of that thread, in order of their ends. */
static json_t *slices_of(json_t *trace, const char *thread, const char *name)
{
    json_t *slices = json_parse("[]");
    double tid = -1;
    json_each (event, trace) {
        if (has_text(event, "name", "thread_name") && has_text(event, "args/name", thread))
            tid = json_number_at(event, "tid");
        if (json_number_at(event, "tid") == tid && has_text(event, "name", name))
            json_array_append(slices, event);
    }
    return slices;
}

static double end_of(json_t *slice)
{
    return json_number_at(slice, "ts") + json_number_at(slice, "dur");
}

static double milliseconds_in(json_t *slices)
{
    double sum = 0;
    json_each (slice, slices)
        sum += json_number_at(slice, "dur") / 1000;
    return sum;
}

/* Each of the partner's holds lies between two of the main thread's. */
static void expect_turns(json_t *trace, double turns)
{
    json_t *own = slices_of(trace, "main", "running");
    json_t *partners = slices_of(trace, "partner", "running");
    cr_assert_eq((double)json_array_size(partners), turns);
    size_t next = 0;
    json_each (hold, partners) {
        while (next < json_array_size(own) && end_of(json_array_get(own, next)) < end_of(hold))
            next++;
        cr_assert(next > 0 && next < json_array_size(own));
        cr_assert_leq(end_of(json_array_get(own, next - 1)), json_number_at(hold, "ts") + 0.002);
        cr_assert_leq(end_of(hold), json_number_at(json_array_get(own, next), "ts") + 0.002);
    }
}

static long collections_of_kind(json_t *trace, double last, const char *kind)
{
    long count = 0;
    json_each (pause, slices_of(trace, "main", "gc")) {
        count += json_number_at(pause, "args/count") != last && has_text(pause, "args/kind", kind);
        last = json_number_at(pause, "args/count");
    }
    return count;
}

static long markers_named(json_t *profile, const char *thread_name, const char *name)
{
    long count = 0;
    json_t *thread = json_pick(json_at(profile, "threads"), "name", thread_name);
    json_each (index, json_at(thread, "markers/name")) {
        const char *path = test_format("shared/stringArray/%lld", json_integer_value(index));
        count += strcmp(json_text_at(profile, path), name) == 0;
    }
    return count;
}

static bool has_ticked(void)
{
    struct outcome report = command_run(ARGS(RBSAMPLE, "report", "run.rbsample", "-f", "json"));
    return report.status == 0 && json_number_at(json_parse(report.out), "recording/ticks") > 10;
}

/*
 * With a stack for each wait, the ring would hold only some hundreds of hand-offs, and one brief
 * stall of rbsample would end --exact. Like this it holds a second's worth.
 */
static struct child *watch_ping_pong(const struct child *target)
{
    struct child *recorder =
        child_start(ARGS(RBSAMPLE, "record", "--exact", "--mode=cpu", "--rate=100", "-o",
                         "run.rbsample", "--pid", target->pid_text));
    WAIT_UNTIL(has_ticked());
    return recorder;
}

TEST_ON(STRIPPED_RUBIES, exact, counts_every_hand_off_and_collection)
{
    use_capture("kernel");
    struct child *target =
        test_ruby_start(ruby, ARGS(FIXTURE("ping_pong.rb"), test_format("%d", ROUND_TRIPS)));
    struct child *recorder = watch_ping_pong(target);
    child_send(target, "go");
    json_t *truth = json_parse(child_wait_line(target, "truth"));
    struct run run = run_stop(recorder);

    double turns = json_number_at(truth, "turns");
    cr_assert_geq(turns, ROUND_TRIPS);
    json_t *recording = run_recording_facts(run);
    cr_expect_eq(json_number_at(recording, "gvl_handoffs"), 2 * turns, "%s", json_show(recording));
    cr_expect_eq(json_number_at(recording, "collections"), json_number_at(truth, "collections"));
    cr_expect_eq(json_number_at(recording, "stops"), 0);
    expect_contains(run.outcome.err, "costs the target about");

    json_t *trace = json_parse(run_report(run, "trace", NO_OPTIONS));
    expect_turns(trace, turns);
    cr_expect_eq(collections_of_kind(trace, json_number_at(truth, "first"), "minor"),
                 json_number_at(truth, "minor"));
    cr_expect_eq(collections_of_kind(trace, json_number_at(truth, "first"), "major"),
                 json_number_at(truth, "major"));
    json_t *profile = run_firefox(run);
    cr_expect_eq(markers_named(profile, "*partner*", "Running"), turns);
    cr_expect_geq(markers_named(profile, "*main*", "GCMajor"), json_number_at(truth, "major"));
}

/* Two threads that never block: each waits for as long as the other has the GVL. */
MEASURED_TEST(exact, gives_the_waits_and_the_blame)
{
    use_capture("kernel");
    const char *script = "Fixture.lead_in; %w[one two].map { |name| "
                         "Fixture.thread(name) { Fixture.spin(600) } }.each(&:join)";
    struct run run = run_ruby("stripped-3.4.8", ARGS("--exact", "--rate=100"),
                              ARGS("-r", FIXTURE("support.rb"), "-e", script));
    json_t *trace = json_parse(run_report(run, "trace", NO_OPTIONS));
    double waited = milliseconds_in(slices_of(trace, "two", "gvl-wait"));
    expect_near(waited, milliseconds_in(slices_of(trace, "one", "running")), 110);
    expect_over(waited, 200);
    expect_near(table_self(run_table(run, "gvl-wait", "thread", NO_OPTIONS), "two*"), waited, 0.01);
    double blamed = 0;
    json_each (hold, slices_of(trace, "one", "running"))
        blamed += json_number_at(hold, "args/others_waited_ms");
    expect_near(table_self(run_table(run, "gvl-blame", "thread", NO_OPTIONS), "one*"), blamed,
                0.05);
    expect_over(blamed, 200);
}

/* At this rate, most of the threads begin and end between two readings. */
Test(exact, keeps_the_holds_of_threads_that_have_ended)
{
    use_capture("kernel");
    const char *script =
        "Fixture.say(:ready); Fixture.await; 8.times { Thread.new { Fixture.spin(2) }.join }\n"
        "Fixture.say(:done); Fixture.await";
    struct child *target =
        test_ruby_start("system", ARGS("-r", FIXTURE("support.rb"), "-e", script));
    struct child *recorder = run_start(target->pid_text, ARGS("--exact", "--rate=20"));
    child_send(target, "go");
    child_wait_line(target, "done");
    long holds = 0;
    json_each (event, json_parse(run_report(run_stop(recorder), "trace", NO_OPTIONS)))
        holds += has_text(event, "name", "running") &&
                 json_number_at(event, "tid") != target->pid &&
                 json_number_at(event, "dur") >= 2000;
    cr_expect_eq(holds, 8);
}

#ifndef __SANITIZE_ADDRESS__
Test(exact, gives_way_to_sampling_in_a_storm_and_says_so)
{
    use_capture("kernel");
    struct child *target = test_ruby_start("system", ARGS(FIXTURE("ping_pong.rb"), "1000000000"));
    struct child *recorder = watch_ping_pong(target);
    child_send(target, "go");
    WAIT_UNTIL(strstr(test_file_read(recorder->err_path), "--exact is off"));
    struct run run = run_stop(recorder);
    expect_contains(run.outcome.err, "so often that watching slows it down");
    expect_contains(run.outcome.err, "was switched off before the end");
    cr_expect_eq(json_number_at(run_recording_facts(run), "exact_failures"), 1);
}
#endif

Test(exact, says_what_it_cannot_go_with)
{
    expect_refusal(command_run(ARGS(RBSAMPLE, "record", "--exact", "--retained", "--", "true")), 2,
                   "four watchpoints");
    expect_refusal(
        command_run(ARGS(RBSAMPLE, "record", "--exact", "--capture=ptrace", "--", "true")), 2,
        "cannot go with --capture ptrace");
    use_capture("kernel");
    struct child *target = test_ruby_start("system", ARGS(FIXTURE("ping_pong.rb"), "1"));
    struct child *first = run_start(target->pid_text, ARGS("--exact"));
    struct child *second = child_start(
        ARGS(RBSAMPLE, "record", "--exact", "-o", "2.rbsample", "--pid", target->pid_text));
    WAIT_UNTIL(strstr(test_file_read(second->err_path), "they are in use"));
    run_stop(second);
    run_stop(first);
}
