/* Ractors, M:N threads, fibers, and code that moves or is freed. */
#include "support/harness.h"

MEASURED_TEST_ON(MODERN_RUBIES, ractors, are_each_sampled)
{
    struct run run = run_ruby(ruby, NO_OPTIONS, ARGS(FIXTURE("ractors.rb")));
    const struct collapsed *stacks = run_stacks(run, NO_OPTIONS);
    for (const char *const *side = ARGS("left", "right"); *side; side++) {
        double truth = json_number_at(run_truth(run), *side);
        expect_near(collapsed_count(stacks, test_format(";Object#%s;Fixture.spin;", *side)), truth,
                    truth / 5);
    }
    expect_none(stacks, ";Object#(left|right);(.*;)?Object#(left|right);");
}

MEASURED_TEST_ON(MODERN_RUBIES, m_n_threads, are_all_sampled)
{
    setenv("RUBY_MN_THREADS", "1", 1);
    struct run run = run_ruby(ruby, NO_OPTIONS, ARGS(FIXTURE("spinners.rb"), "1200"));
    for (int index = 0; index < 4; index++) {
        const char *const *filter = ARGS("--thread", test_format("spinner-%d", index));
        expect_percent_over(run_stacks(run, filter), ";Object#contend;|;Thread::Queue#pop;", 95);
        expect_percent_over(run_stacks(run, args_join(filter, ARGS("--measure", "cpu"))),
                            ";Object#contend;", 90);
    }
    json_t *states = run_table(run, "wall", "state", ARGS("--thread", "spinner-*"));
    expect_near(table_self(states, "running"), 1200, 180);
}

MEASURED_TEST_ON(STRIPPED_RUBIES, fibers, run_under_their_resumers)
{
    const struct collapsed *stacks =
        run_stacks(run_ruby(ruby, NO_OPTIONS, ARGS(FIXTURE("fibers.rb"))), NO_OPTIONS);
    expect_over(collapsed_count(stacks, ";Object#innermost;"), 300);
    expect_percent_over(
        collapsed_with(stacks, ";Object#innermost;"),
        "^;<main>;Object#outermost;Fiber#resume;block in Object#outermost;Object#middle;"
        "Fiber#resume;block in Object#middle;Object#innermost;",
        99);
    expect_percent_under(stacks, ";Object#suspended;", 5);
}

MEASURED_TEST(fibers, of_the_async_gem_get_their_shares)
{
    struct run run =
        run_ruby("system", NO_OPTIONS, ARGS("--enable-gems", FIXTURE("async_tasks.rb")));
    const struct collapsed *tasks =
        collapsed_with(run_stacks(run, NO_OPTIONS), ";Object#(heavy|light)_task;");
    double heavy = json_number_at(run_truth(run), "heavy_task");
    double light = json_number_at(run_truth(run), "light_task");
    expect_near(collapsed_percent(tasks, ";Object#heavy_task;"), 100 * heavy / (heavy + light), 3);
    expect_percent_over(tasks, "^;<main>;Kernel#Async;.*Async::Task", 99);
}

static void expect_generations_apart(const char *ruby, const char *option)
{
    struct run run = run_ruby(ruby, NO_OPTIONS, ARGS(FIXTURE("generations.rb"), option));
    const struct collapsed *stacks = run_stacks(run, ARGS("--native", "none"));
    const struct collapsed *calls = collapsed_with(stacks, ";Fixture.spin;");
    expect_all(calls, "^;<main>;Integer#times;block in <main>;"
                      "(Gen([0-9]+)#outer\\2;Gen\\2#inner\\2|Survivor#work);Fixture.spin;");

    /* A name that outlived its code would take the time of the generations after it. */
    int seen = 0;
    for (int number = 0; number < 40; number++) {
        double count = collapsed_count(calls, test_format(";Gen%d#", number));
        seen += count >= 5;
    }
    expect_over(100.0 * seen / 40, 90);
}

MEASURED_TEST_ON(STRIPPED_RUBIES, freed_code, keeps_its_own_names)
{
    expect_generations_apart(ruby, "--collect");
}

MEASURED_TEST_ON(MODERN_RUBIES, compaction, keeps_names)
{
    expect_generations_apart(ruby, "--compact");
}

MEASURED_TEST(compaction, keeps_names_on_the_system_ruby)
{
    expect_generations_apart("system", "--compact");
}
