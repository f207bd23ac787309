/* Why threads wait: their states, the GVL, locks and deadlocks. */
#include "support/observe.h"

static const struct waiter {
    const char *name;
    const char *state;
    bool waits_for_holder;
} waiters[] = {
    {"sleep", "sleep", false},    {"pipe", "io", false},        {"mutex", "lock", true},
    {"monitor", "lock", true},    {"queue", "wait", false},     {"join", "wait", true},
    {"timed join", "wait", true}, {"condition", "wait", false},
};

/* Ruby counts a thread as asleep in the short calls that lead up to its wait. */
static struct child *start_at_rest(const char *ruby, const char *fixture)
{
    struct child *target = test_ruby_start(ruby, ARGS(fixture));
    child_wait_blocked(target);
    return target;
}

static void expect_snapshot_states(const char *ruby)
{
    struct child *target = start_at_rest(ruby, FIXTURE("states.rb"));
    json_t *process = snapshot_take(target->pid_text, NO_OPTIONS);
    json_t *holder = json_at(snapshot_thread(process, "holder"), "id");
    for (const struct waiter *waiter = waiters; waiter < waiters + ARRAY_COUNT(waiters); waiter++) {
        json_t *thread = snapshot_thread(process, waiter->name);
        cr_expect_str_eq(json_text_at(thread, "state"), waiter->state, "%s", json_show(thread));
        cr_expect(json_equal(json_at(thread, "waits_for"),
                             waiter->waits_for_holder ? holder : json_null()),
                  "%s", json_show(thread));
    }
    cr_expect_eq(json_array_size(json_at(process, "deadlocks")), 0);
}

TEST_ON(STRIPPED_RUBIES, states, in_a_snapshot)
{
    expect_snapshot_states(ruby);
}

TEST_ON(MODERN_RUBIES, states, in_a_snapshot_of_m_n_threads)
{
    setenv("RUBY_MN_THREADS", "1", 1);
    expect_snapshot_states(ruby);
}

static double percent_in_state(struct run run, const char *thread, const char *state)
{
    json_t *table = run_table(run, "wall", "state", ARGS("--thread", thread));
    return 100 * table_self(table, state) / json_number_at(table, "total");
}

MEASURED_TEST_ON(STRIPPED_RUBIES, states, in_a_recording)
{
    struct run run = run_ruby(ruby, NO_OPTIONS, ARGS(FIXTURE("states.rb"), "600"));
    for (const struct waiter *waiter = waiters; waiter < waiters + ARRAY_COUNT(waiters); waiter++)
        expect_over(percent_in_state(run, waiter->name, waiter->state), 85);
    expect_over(percent_in_state(run, "spinner", "running"), 90);
    const struct collapsed *cpu = run_stacks(run, ARGS("--measure", "cpu"));
    expect_percent_over(cpu, ";Fixture.spin;", 80);
    expect_percent_under(cpu, ";Thread#join;", 1);
}

MEASURED_TEST(states, are_a_timeline_in_the_trace_format)
{
    struct run run = run_ruby("system", NO_OPTIONS, ARGS(FIXTURE("states.rb"), "500"));
    json_t *trace = json_parse(run_report(run, "trace", ARGS("--thread", "mutex")));
    double locked = 0;
    json_each (event, json_is_array(trace) ? trace : json_at(trace, "traceEvents")) {
        if (strcmp(json_text_at(event, "ph"), "X") == 0 &&
            strcmp(json_text_at(event, "name"), "lock") == 0)
            locked += json_number_at(event, "dur") / 1000;
    }
    expect_near(locked, 520, 100);
}

static void expect_contention(const char *ruby)
{
    struct run run = run_ruby(ruby, NO_OPTIONS, ARGS(FIXTURE("spinners.rb"), "3200"));
    for (int index = 0; index < 4; index++) {
        const char *name = test_format("spinner-%d", index);
        expect_near(percent_in_state(run, name, "running"), 25, 5);
        expect_near(percent_in_state(run, name, "gvl-wait"), 75, 5);
    }
    double waited = json_number_at(run_table(run, "gvl-wait", "thread", NO_OPTIONS), "total");
    expect_near(waited, 3 * 3200, 3 * 3200 / 20.0);
    expect_near(json_number_at(run_table(run, "gvl-blame", "method", NO_OPTIONS), "total"), waited,
                waited / 50);
    expect_percent_over(run_stacks(run, ARGS("--measure", "gvl-blame")), ";Object#contend;", 97);
    expect_contains(run.outcome.err, "for the GVL");
    expect_contains(run.outcome.err, "behind");
}

/* The scheduler was rewritten for 3.3. */
MEASURED_TEST(gvl, is_shared_by_four_spinners_on_the_system_ruby)
{
    expect_contention("system");
}

MEASURED_TEST(gvl, is_shared_by_four_spinners_on_4_0)
{
    expect_contention("stripped-4.0.6");
}

MEASURED_TEST_ON(STRIPPED_RUBIES, gvl, waiting_is_blamed_on_the_holder)
{
    struct run run = run_ruby(ruby, NO_OPTIONS, ARGS(FIXTURE("spinners.rb"), "600"));
    double waited = json_number_at(run_table(run, "gvl-wait", "thread", NO_OPTIONS), "total");
    expect_near(waited, 3 * 600, 3 * 600 / 5.0);
    const struct collapsed *blame = run_stacks(run, ARGS("--measure", "gvl-blame"));
    expect_near(blame->total, waited, waited / 10);
    /* On a busy machine, a thread that is still starting can hold the GVL for tens of ms. */
    expect_percent_over(blame, ";Object#contend;", 60);
    expect_percent_over(collapsed_without(blame, ";\\(no stack\\);|;Thread::Queue#pop;"),
                        ";Object#contend;", 95);
}

static json_t *id_of(json_t *process, const char *name)
{
    return json_at(snapshot_thread(process, name), "id");
}

TEST_ON(ALL_RUBIES, deadlock, is_reported_with_its_cycle)
{
    static const char *const waits[][2] = {
        {"first", "second"}, {"second", "third"}, {"third", "first"}, {"bystander", "first"}};
    struct child *target = start_at_rest(ruby, FIXTURE("deadlock.rb"));
    json_t *process = snapshot_take(target->pid_text, NO_OPTIONS);
    cr_expect_eq(json_array_size(json_at(process, "threads")), 6);
    cr_assert_eq(json_array_size(json_at(process, "deadlocks")), 1, "%s", json_show(process));
    cr_expect_eq(json_array_size(json_at(process, "deadlocks/0")), 3);
    for (size_t i = 0; i < ARRAY_COUNT(waits); i++) {
        json_t *thread = snapshot_thread(process, waits[i][0]);
        cr_expect_str_eq(json_text_at(thread, "state"), "lock");
        cr_expect(json_equal(json_at(thread, "waits_for"), id_of(process, waits[i][1])), "%s",
                  json_show(thread));
        bool in_cycle = false;
        json_each (member, json_at(process, "deadlocks/0"))
            in_cycle = in_cycle || json_equal(member, json_at(thread, "id"));
        cr_expect_eq(in_cycle, i < 3, "%s", waits[i][0]);
    }
}

Test(deadlock, is_reported_in_words)
{
    struct child *target = start_at_rest("system", FIXTURE("deadlock.rb"));
    const char *text = command_output(ARGS(RBSAMPLE, "snapshot", "--pid", target->pid_text));
    /* The fixture's own name is in every stack. */
    const char *verdict = strstr(text, "Deadlock");
    for (const char *const *name = ARGS("first", "second", "third"); *name; name++)
        expect_contains(verdict, *name);
    expect_contains(text, "heartbeat");
}
