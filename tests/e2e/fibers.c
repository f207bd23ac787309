/* Fibers that are suspended, in a snapshot and in a recording. */
#include "support/harness.h"

#define SCHEDULING_RUBIES(X, ...)                    \
    X(__VA_ARGS__, debian_12, "debian-12")           \
    X(__VA_ARGS__, stripped_3_2_2, "stripped-3.2.2") \
    X(__VA_ARGS__, debian_13, "debian-13")           \
    MODERN_RUBIES(X, __VA_ARGS__)

TEST_ON(SCHEDULING_RUBIES, fibers, are_listed_with_their_waits_and_their_deadlock)
{
    struct child *target =
        child_start(test_ruby_command(ruby, ARGS(FIXTURE("incidents/scheduled.rb"))));
    json_t *truth = json_parse(child_wait_line(target, "truth"));
    child_wait_blocked(target);
    json_t *process = snapshot_take(target->pid_text, NO_OPTIONS);
    json_t *fibers = json_at(process, "fibers");
    cr_assert_eq(json_array_size(fibers), 4, "%s", json_show(process));
    cr_expect_eq(json_number_at(json_pick(fibers, "state", "io"), "waiting_on/0/fd"),
                 json_number_at(truth, "fd"));
    json_pick(json_at(json_pick(fibers, "state", "sleep"), "frames"), "label", "Kernel#sleep");

    json_t *locked = json_pick(fibers, "state", "lock");
    json_pick(json_at(locked, "frames"), "label", "Object#cross");
    cr_expect_eq(json_array_size(json_at(process, "deadlocks")), 0);
    cr_assert_eq(json_array_size(json_at(process, "fiber_deadlocks")), 1, "%s", json_show(process));
    cr_expect_eq(json_number_at(process, "fiber_deadlocks/0/0"), json_number_at(locked, "id"));
    cr_expect_eq(json_number_at(process, "fiber_deadlocks/0/1"),
                 json_number_at(locked, "waits_for_fiber"));
    expect_contains(command_output(ARGS(RBSAMPLE, "snapshot", "--pid", target->pid_text)),
                    "\nDeadlock: fiber 2 waits for fiber 3, which waits for fiber 2\n");
}

static struct child *server_start(const char *stuck, const char *sleeping, const char **silent)
{
    struct child *server = child_start(test_ruby_command(
        "system", ARGS("--enable-gems", FIXTURE("incidents/async_server.rb"), stuck, sleeping)));
    *silent = json_text_at(json_parse(child_wait_line(server, "truth")), "silent");
    child_wait_line(server, "ready");
    child_wait_blocked(server);
    return server;
}

static double time_under(struct run run, const char *method)
{
    return table_total(run_table(run, "wall", "method", NO_OPTIONS), method);
}

Test(fibers, twenty_that_are_stuck_under_async_lead_the_snapshot)
{
    const char *silent;
    struct child *server = server_start("20", "0", &silent);
    const char *text = command_output(ARGS(RBSAMPLE, "snapshot", "--pid", server->pid_text));
    const char *verdict = strchr(text, '\n');
    const char *finding = test_format(": 20 fibers on tcp %s\n    in Object#ask_upstream", silent);
    cr_expect_eq(strstr(verdict, finding), strchr(verdict, ':'), "%s", text);
    expect_contains(verdict, "serving GET /prices");
    expect_lacks(text, "count_up");
    json_t *fibers = json_at(snapshot_take(server->pid_text, NO_OPTIONS), "fibers");
    size_t parked = 0;
    json_each (fiber, fibers)
        parked += json_is_true(json_at(fiber, "parked"));
    cr_expect_eq(parked, 1);
}

MEASURED_TEST(fibers, have_their_wall_time_where_they_wait_under_their_own_label)
{
    const char *silent;
    struct child *server = server_start("20", "0", &silent);
    struct child *recorder = run_start(server->pid_text, NO_OPTIONS);
    run_wait_for(recorder, NO_OPTIONS, ";Object#ask_upstream;", 20);
    child_send(server, "sleep");
    double slept = json_number_at(json_parse(child_wait_line(server, "done")), "ms");
    struct run run = run_stop(recorder);

    double length =
        json_number_at(run_table(run, "wall", "state", ARGS("--thread", "main")), "total");
    expect_near(time_under(run, "Object#ask_upstream"), 20 * length, length);
    expect_near(time_under(run, "Object#slow_call"), slept, 30);
    cr_expect_eq(time_under(run, "Object#count_up"), 0);
    json_t *labels = run_table(run, "wall", "label", NO_OPTIONS);
    expect_near(table_self(labels, "GET /prices"), 20 * length, length);
    expect_near(table_self(labels, "brief"), slept, 30);
    json_t *requests =
        json_parse(command_output(ARGS(RBSAMPLE, "requests", run.recording, "-f", "json")));
    json_t *brief = json_pick(json_at(requests, "labels"), "name", "brief");
    cr_expect_eq(json_number_at(brief, "count"), 1);
    expect_near(json_number_at(brief, "max_ms"), slept, 30);
    json_t *peers = run_table(run, "wall", "peer", ARGS("--label", "GET /prices"));
    expect_near(table_self(peers, silent), 20 * length, length);
    expect_contains(run.outcome.err, "1 thread in 1 process");
    expect_contains(command_output(ARGS(RBSAMPLE, "snapshot", run.recording, "--at", "end")),
                    "20 fibers for ");
}

static double count_dozing(struct run run)
{
    json_t *main_thread = run_table(run, "wall", "state", ARGS("--thread", "main"));
    return time_under(run, "Object#doze") / json_number_at(main_thread, "total");
}

MEASURED_TEST(fibers, ten_thousand_are_all_recorded_and_do_not_lower_the_rate)
{
    const char *silent;
    struct child *server = server_start("0", "10000", &silent);
    struct child *recorder = run_start(server->pid_text, NO_OPTIONS);
    for (int turn = 0; turn < 2; turn++) {
        child_send(server, "spin");
        child_wait_line(server, "done");
    }
    /* The first look at every fiber takes as long as the machine makes it. */
    WAIT_UNTIL(count_dozing((struct run){.recording = "run.rbsample"}) > 9800);
    struct run run = run_stop(recorder);
    expect_near(count_dozing(run), 10000, 200);
    /* The least that the rate is ever lowered by is a half. */
    json_t *facts = run_recording_facts(run);
    expect_under(json_number_at(facts, "missed_ticks"), json_number_at(facts, "ticks") / 4);
}
