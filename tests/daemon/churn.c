/*
 * Threads, forks, execs and labels that come and go under each way of recording. To run these for
 * longer or in another order, set RBSAMPLE_CHURN_SECONDS and RBSAMPLE_CHURN_SEED.
 */
#include "daemon.h"

#include <signal.h>
#include <stdio.h>

static const nanoseconds LOG_PERIOD = 60 * SECOND;

static const char *setting(const char *name, const char *usual)
{
    return getenv(name) ? getenv(name) : usual;
}

static struct child *turnover_start(void)
{
    return test_ruby_start("system",
                           ARGS(FIXTURE("turnover.rb"), setting("RBSAMPLE_CHURN_SEED", "1")));
}

static void log_memory(const struct child *rbsample, nanoseconds elapsed)
{
    static const char field[] = "VmRSS:";
    const char *line = strstr(test_file_read(test_format("/proc/%d/status", rbsample->pid)), field);
    cr_assert_not_null(line);
    (void)fprintf(stderr, "churn/%s: minute %u, %ld kB resident, %zu descriptors\n",
                  criterion_current_test->name, (unsigned)(elapsed / LOG_PERIOD),
                  strtol(line + strlen(field), NULL, 10),
                  count_of(files_like(test_format("/proc/%d/fd/*", rbsample->pid))));
}

/* Gives the fixture's tally, once it is at rest. `daemon` may be NULL. */
static json_t *churn(struct child *target, struct child *rbsample, const struct daemon *daemon)
{
    long seconds = strtol(setting("RBSAMPLE_CHURN_SECONDS", "3"), NULL, 10);
    child_send(target, "start");
    nanoseconds start = clock_now();
    for (long second = 1; second <= seconds; second++) {
        nanoseconds elapsed = (nanoseconds)second * SECOND;
        clock_sleep_until(start + elapsed);
        if (!child_is_alive(rbsample))
            test_fail("rbsample ended with status %d: %s", child_finish(rbsample).status,
                      test_file_read(rbsample->err_path));
        if (elapsed % LOG_PERIOD == 0)
            log_memory(rbsample, elapsed);
        if (daemon && second % 2 == 0)
            cr_assert(json_is_true(json_at(json_parse(daemon_get(*daemon, "/profile?format=json")),
                                           "recording/complete")));
    }
    child_send(target, "rest");
    json_t *tally = json_parse(child_wait_line(target, "resting"));
    cr_expect_gt(json_number_at(tally, "jobs"), 0);
    cr_expect_eq(json_number_at(tally, "faults"), 0, "%s", json_show(tally));
    return tally;
}

static json_t *rows_since(const char *path, const char *from, const char *key)
{
    return json_at(run_table((struct run){.recording = path}, "wall", key, ARGS("--from", from)),
                   "rows");
}

static void expect_whole_with_known_labels(const char *path)
{
    json_t *labels = table_of(path, "wall", "label");
    cr_expect(json_is_true(json_at(labels, "recording/complete")));
    json_each (row, json_at(labels, "rows")) {
        expect_contains("|job sleep|job work|job query|job fiber|job killed|job fork|job crash|"
                        "job exec|job shell|slow job|(no label)|",
                        test_format("|%s|", json_text_at(row, "name")));
    }
}

static double recorded_ms(void)
{
    const char *report = command_run(ARGS(RBSAMPLE, "report", "run.rbsample", "-fjson")).out;
    return json_number_at(json_parse(report), "recording/duration_ms");
}

static void record_churn(const char *const *options)
{
    struct child *target = turnover_start();
    nanoseconds started = clock_now();
    struct child *recorder = run_start(target->pid_text, args_join(ARGS("--rate", "200"), options));
    churn(target, recorder, NULL);
    /* The recording began after `started`, so a tick that is this far into it saw the rest. */
    double resting = (double)(clock_now() - started) / (double)MILLISECOND + 50;
    double rest;
    WAIT_UNTIL((rest = recorded_ms()) > resting);
    WAIT_UNTIL(recorded_ms() > rest + 100);
    struct run run = run_stop(recorder);
    cr_expect_str_empty(child_succeed(target).err);

    expect_whole_with_known_labels(run.recording);
    cr_expect_gt(table_self(table_of(run.recording, "wall", "label"), "job *"), 0);
    for (const char *const *key = ARGS("thread", "process"); *key; key++) {
        json_t *rows = rows_since(run.recording, test_format("%.0fms", rest + 1), *key);
        cr_expect_eq(json_array_size(rows), 1, "at rest: %s", json_show(rows));
    }
}

Test(churn, under_record)
{
    record_churn(NO_OPTIONS);
}

Test(churn, under_record_nonblocking)
{
    record_churn(ARGS("--nonblocking"));
}

Test(churn, under_record_allocations)
{
    record_churn(ARGS("--allocations"));
}

Test(churn, under_record_retained)
{
    record_churn(ARGS("--retained"));
}

Test(churn, under_record_native_all)
{
    record_churn(ARGS("--native", "all"));
}

static void expect_one_process_left(struct daemon daemon)
{
    WAIT_UNTIL(daemon_metric(daemon, "rbsample_processes") == 1);
    daemon_await_ticks(daemon, 10);
    size_t left = 0;
    json_t *processes = json_at(json_parse(daemon_get(daemon, "/processes")), "processes");
    json_each (process, processes)
        left += json_is_false(json_at(process, "ended"));
    cr_expect_eq(left, 1, "%s", json_show(processes));
}

/* The one thread that is left waits for input, so no time can pass in another state. */
static void expect_no_ghost_threads(struct daemon daemon)
{
    static const char sleeping[] = "rbsample_thread_seconds_total{state=\"sleep\"}";
    double before = daemon_metric(daemon, sleeping);
    cr_expect_gt(before, 0);
    daemon_await_ticks(daemon, 10);
    double after = daemon_metric(daemon, sleeping);
    cr_expect_eq(after, before, "threads that have ended slept for %.3f s", after - before);
}

Test(churn, under_the_daemon)
{
    struct child *target = turnover_start();
    struct daemon daemon =
        daemon_start_on(target, ARGS("--rotate", "100ms", "--keep", "3s", "--save-slower-than",
                                     "1s", "--save-interval", "100ms"));
    json_t *tally = churn(target, daemon.child, &daemon);
    expect_one_process_left(daemon);
    expect_no_ghost_threads(daemon);

    child_send(target, "run the slow job");
    child_wait_line(target, "done");
    WAIT_UNTIL(strstr(daemon_log(daemon), "saved `slow job`"));
    /* A job has three labels at most, and each is slow if the machine stalled under it. */
    double slow = daemon_metric(daemon, "rbsample_slow_requests_total");
    cr_expect_leq(slow, 1 + 3 * json_number_at(tally, "overlong"), "%.0f slow requests in %s", slow,
                  json_show(tally));
    cr_expect_eq(daemon_metric(daemon, "rbsample_write_failures_total"), 0);
    daemon_stop(daemon);
    cr_expect_str_empty(child_succeed(target).err);
    expect_whole_with_known_labels("window");
    for (const char *const *saved = files_like("window/saved/*"); *saved; saved++)
        expect_whole_with_known_labels(*saved);
}
