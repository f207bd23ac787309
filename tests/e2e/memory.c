/* Allocations, retained objects and the heap, against what the fixtures are known to make. */
#include "support/observe.h"

enum {
    PART = 1000000,
    LEAKED = 50000,
    LEAKED_BYTES = 1001
};

static struct run expect_parts(const char *ruby, const char *option, const char *flag,
                               const char *shape)
{
    struct run run = run_ruby(
        ruby, ARGS(option), ARGS(flag, FIXTURE("allocations.rb"), shape, test_format("%d", PART)));
    json_t *methods = run_table(run, "allocations", "method", NO_OPTIONS);
    double allocated = json_number_at(run_truth(run), "allocated");
    cr_expect_str_eq(json_text_at(methods, "unit"), "objects");
    expect_near(table_total(methods, "*#one"), PART, 0.1 * PART);
    expect_near(table_total(methods, "*#two"), 2 * PART, 0.2 * PART);
    expect_near(table_total(methods, "*#three"), 3 * PART, 0.3 * PART);
    cr_expect_lt(table_total(methods, "*#slow"), 0.005 * allocated);
    expect_near(json_number_at(methods, "total"), allocated, 0.03 * allocated);
    return run;
}

MEASURED_TEST_ON(STRIPPED_RUBIES, allocations, go_to_their_methods_lines_and_classes)
{
    struct run run = expect_parts(ruby, "--allocations", "-W0", "loop");
    json_t *classes = run_table(run, "allocations", "class", NO_OPTIONS);
    expect_near(table_self(classes, "Small"), PART, 0.1 * PART);
    expect_near(table_self(classes, "String"), 2 * PART, 0.2 * PART);
    expect_near(table_self(classes, "Array"), 3 * PART, 0.3 * PART);

    json_t *lines = run_table(run, "allocations", "line", NO_OPTIONS);
    const char *const names[] = {"one", "two", "three"};
    for (int method = 0; method < 3; method++) {
        int first = (int)json_number_at(run_truth(run), test_format("lines/%s", names[method]));
        for (int line = first + 1; line <= first + 1 + method; line++)
            expect_near(table_self(lines, test_format("*/allocations.rb:%d", line)), PART,
                        0.2 * PART);
    }
}

MEASURED_TEST_ON(MODERN_RUBIES, allocations, are_weighed_by_size)
{
    struct run run = expect_parts(ruby, "--allocations", "--yjit", "sizes");
    json_t *bytes = run_table(run, "allocated-bytes", "method", NO_OPTIONS);
    expect_near(table_total(bytes, "*#one") / PART, 640, 64);
    expect_near(table_total(bytes, "*#two") / PART, 80 + 320, 40);
    expect_near(table_total(bytes, "*#three") / PART, 40 + 40 + 160, 24);
}

/* Runs of thousands of objects are what needs most samples, since a page holds one run or two. */
MEASURED_TEST(allocations, come_in_batches_at_a_higher_cost)
{
    expect_parts("debian-12", "--allocation-cost=100%", "-W0", "batches");
}

static void expect_parts_by_thread(const char *ruby)
{
    struct run run = expect_parts(ruby, "--allocations", "-W0", "threads");
    json_t *threads = run_table(run, "allocations", "thread", NO_OPTIONS);
    json_t *methods = run_table(run, "allocations", "method", ARGS("--thread", "two"));
    expect_over(table_self(threads, "two"), PART);
    cr_expect_eq(table_total(methods, "*#one") + table_total(methods, "*#three"), 0);
}

MEASURED_TEST(allocations, go_to_their_threads)
{
    expect_parts_by_thread("stripped-3.4.8");
}

MEASURED_TEST(allocations, go_to_their_threads_with_one_pool)
{
    expect_parts_by_thread("debian-12");
}

/*
 * On a tiny heap, the others would start a GC while one is stopped, and take its page away. The
 * parts are long, since three Ractors on two CPUs may have begun before rbsample gets a turn.
 */
MEASURED_TEST(allocations, go_to_their_ractors)
{
    const int part = 4 * PART;
    const char *const *ruby = test_ruby_command(
        "stripped-4.0.6", ARGS(FIXTURE("allocations.rb"), "ractors", test_format("%d", part)));
    struct run run = run_command(ARGS("--allocations", "--allocation-cost=35%"),
                                 args_join(ARGS("env", "RUBY_GC_HEAP_0_INIT_SLOTS=1000000"), ruby));
    json_t *classes = run_table(run, "allocations", "class", NO_OPTIONS);
    json_t *methods = run_table(run, "allocations", "method", NO_OPTIONS);
    json_t *threads = run_table(run, "allocations", "thread", NO_OPTIONS);
    const char *const names[][2] = {{"*#three", "Array"}, {"*#two", "String"}, {"*#one", "Small"}};
    for (int i = 0; i < 3; i++) {
        double own = table_total(methods, names[i][0]);
        expect_near(own, (3 - i) * part, 0.4 * part);
        expect_near(table_self(classes, names[i][1]), own, 0.05 * part);
        expect_near(json_number_at(threads, test_format("rows/%d/self", i)), own, 0.05 * part);
    }
}

/* At the usual cost, a slow machine might give the leak too few samples to be named. */
static struct run run_leak(const char *ruby, const char *how)
{
    return run_ruby(ruby, ARGS("--retained", "--allocation-cost=15%"),
                    ARGS(FIXTURE("leak.rb"), test_format("%d", LEAKED), how));
}

MEASURED_TEST_ON(STRIPPED_RUBIES, retained, is_headed_by_the_leak)
{
    struct run run = run_leak(ruby, "collect");
    json_t *lines = run_table(run, "retained", "line", NO_OPTIONS);
    const char *leak = test_format("/leak.rb:%.0f", json_number_at(run_truth(run), "line"));
    expect_contains(json_text_at(lines, "rows/0/name"), leak);
    expect_near(json_number_at(lines, "rows/0/self") / LEAKED, LEAKED_BYTES + 40, 500);
    expect_contains(run.outcome.err, leak);

    /* The garbage's slots have since been used by the leak, and by what came after the last GC. */
    json_t *methods = run_table(run, "retained-objects", "method", NO_OPTIONS);
    cr_expect_eq(table_total(methods, "Cache#keep_late"), 0);
    cr_expect_lt(table_total(methods, "Cache#churn"), 0.05 * LEAKED);
    json_t *unexamined = run_table(run, "unexamined", "method", NO_OPTIONS);
    cr_expect_eq(json_number_at(lines, "unexamined"), json_number_at(unexamined, "total"));
    cr_expect_eq(table_total(unexamined, "Cache#leak") + table_total(unexamined, "Cache#churn"), 0);
    expect_over(table_total(unexamined, "Cache#keep_late"), 0.3 * 40 * LEAKED);
}

/* One that compacts after its collection, and one that does so as it sweeps. */
#define COMPACTING_RUBIES(X, ...)                    \
    X(__VA_ARGS__, stripped_2_7_2, "stripped-2.7.2") \
    X(__VA_ARGS__, stripped_4_0_6, "stripped-4.0.6")

/* The leak lies thinly among garbage, so that a compaction moves most of it. */
MEASURED_TEST_ON(COMPACTING_RUBIES, retained, is_followed_through_compaction)
{
    json_t *methods =
        run_table(run_leak(ruby, "compact"), "retained-objects", "method", NO_OPTIONS);
    expect_near(table_total(methods, "Cache#leak") / LEAKED, 1, 0.45);
    cr_expect_lt(table_total(methods, "Cache#churn"), 0.05 * LEAKED);
}

Test(retained, reaches_pprof_and_the_firefox_profiler)
{
    struct run run = run_leak("system", "collect");
    double retained = table_total(run_table(run, "retained", "method", NO_OPTIONS), "Cache#leak");
    run_report(run, "pprof", ARGS("-o", "run.pb.gz"));
    const char *const *pprof =
        ARGS("env", test_format("GOCACHE=%s", test_path("go")), test_tool("go"), "tool", "pprof");
    const char *top = command_output(
        args_join(pprof, ARGS("-top", "-unit=B", "-sample_index=inuse_space", "run.pb.gz")));
    expect_contains(top, test_format("%.0fB", retained));
    expect_contains(top, "Cache#leak");
    expect_contains(
        command_output(args_join(pprof, ARGS("-tags", "-sample_index=alloc_objects", "run.pb.gz"))),
        ": String");

    run_report(run, "firefox", ARGS("-o", "run.json.gz"));
    firefox_cli_load("run.json.gz");
    json_t *samples = firefox_cli(ARGS("thread", "samples", "--strategy", "native-allocations"));
    const char *made = json_show(samples);
    expect_contains(made, "Cache#churn");
    expect_contains(made, "(new String)");
    /* The class is a subcategory, and no frame that would take the method's self cost. */
    cr_expect_null(json_find(json_at(samples, "topFunctionsBySelf"), "name", "(new *"));
    const char *kept = json_show(
        firefox_cli(ARGS("thread", "samples", "--strategy", "native-retained-allocations")));
    expect_contains(kept, "Cache#leak");
    expect_contains(kept, test_format("%.0f", retained));
}

Test(allocations, are_refused_with_a_remedy)
{
    const char *const *record = ARGS(RBSAMPLE, "record", "--allocations", "--", "touch", "ran");
    struct outcome outcome =
        command_run(test_ruby_command("system", args_join(ARGS(FIXTURE("no_perf.rb")), record)));
    expect_refusal(outcome, 125, "perf_event_open");
    expect_contains(outcome.err, "CAP_PERFMON");
    cr_expect_not(test_file_exists("ran"));
    expect_refusal(
        command_run(ARGS(RBSAMPLE, "record", "--retained", "--nonblocking", "--", "true")), 2,
        "--nonblocking");
    expect_refusal(command_run(ARGS(RBSAMPLE, "report", FIXTURE("version1.rbsample"), "--measure",
                                    "retained")),
                   1, "record --retained");
    expect_refusal(command_run(ARGS(RBSAMPLE, "report", FIXTURE("version1.rbsample"), "--measure",
                                    "cpu", "--by", "class")),
                   2, "--by class");
}

static json_t *expect_planted(struct child *target)
{
    json_t *heap =
        json_parse(command_output(ARGS(RBSAMPLE, "heap", "--json", "--pid", target->pid_text)));
    const struct {
        const char *name;
        double objects;
        double buffer;
    } kinds[] = {
        {"Garden::Plain", 12345, 0},   {"Garden::Wide", 678, 0},    {"Garden::Tagged", 90, 0},
        {"Garden::Text", 100, 100000}, {"Garden::List", 50, 80000},
    };
    cr_expect(json_is_true(json_at(heap, "exact")));
    for (size_t i = 0; i < ARRAY_COUNT(kinds); i++) {
        json_t *row = json_pick(json_at(heap, "rows"), "name", kinds[i].name);
        double slot = json_number_at(row, "bytes") / kinds[i].objects - kinds[i].buffer;
        cr_expect_eq(json_number_at(row, "objects"), kinds[i].objects, "%s", json_show(row));
        cr_expect(slot >= 39 && slot <= 320, "%s", json_show(row));
    }
    json_t *anonymous = json_pick(json_at(heap, "rows"), "name", "(anonymous class)");
    cr_expect_geq(json_number_at(anonymous, "objects"), 7);
    cr_expect_null(json_find(json_at(heap, "rows"), "name", "(unknown)"));
    return heap;
}

TEST_ON(ALL_RUBIES, heap, counts_an_idle_process_without_stopping_it)
{
    struct child *target = child_start(test_ruby_command(ruby, ARGS(FIXTURE("planted.rb"))));
    double live = json_number_at(json_parse(child_wait_line(target, "ready")), "live");
    WAIT_UNTIL(process_state(target->pid) == 'S');
    json_t *heap = expect_planted(target);
    cr_expect_eq(json_number_at(heap, "paused_ms"), 0);
    /* Saying so takes the fixture a few more objects. */
    cr_expect_float_eq(json_number_at(heap, "objects"), live + 50, 50);
}

TEST_ON(STRIPPED_RUBIES, heap, counts_a_busy_process)
{
    struct child *target = test_ruby_start(ruby, ARGS(FIXTURE("planted.rb"), "busy"));
    for (int round = 0; round < 3; round++)
        cr_expect_gt(json_number_at(expect_planted(target), "paused_ms"), 0);
    const char *text = command_output(ARGS(RBSAMPLE, "heap", "--pid", target->pid_text));
    expect_contains(text, "12,345  Garden::Plain\n");
    expect_contains(text, "The target was paused for ");
    cr_expect_not(process_is_traced(target->pid));
}
