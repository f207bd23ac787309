/* Where the time went, against the program's own clocks; and stacks that could never exist. */
#include "support/harness.h"

static void expect_shares(struct run run, const char *const *options)
{
    static const char *const methods[] = {"large", "medium", "small"};
    json_t *truth = run_truth(run);
    const struct collapsed *stacks = collapsed_with(run_stacks(run, options), ";Shares#");
    double total = 0;
    for (size_t i = 0; i < ARRAY_COUNT(methods); i++)
        total += json_number_at(truth, methods[i]);
    for (size_t i = 0; i < ARRAY_COUNT(methods); i++) {
        expect_near(collapsed_percent(stacks, test_format(";Shares#%s;", methods[i])),
                    100 * json_number_at(truth, methods[i]) / total, 3);
    }
    expect_near(stacks->total, total, total / 10);
}

MEASURED_TEST_ON(ALL_RUBIES, shares, are_within_3_points)
{
    expect_shares(run_ruby(ruby, NO_OPTIONS, ARGS(FIXTURE("shares.rb"), "47", "1200")), NO_OPTIONS);
}

/* These are long, and take no path that the others do not. */
#ifndef __SANITIZE_ADDRESS__
/* Ticks in step with this period would put each share at a multiple of 20%. */
MEASURED_TEST(shares, hold_when_the_period_is_five_intervals)
{
    expect_shares(run_ruby("system", NO_OPTIONS, ARGS(FIXTURE("shares.rb"), "5", "3000")),
                  NO_OPTIONS);
}

/* And here at 0% or 100%. Samples are independent, so 3 points take many of them. */
MEASURED_TEST(shares, hold_when_the_period_is_one_interval)
{
    expect_shares(run_ruby("conda-3.4.8", NO_OPTIONS, ARGS(FIXTURE("shares.rb"), "1", "5000")),
                  NO_OPTIONS);
}
#endif

MEASURED_TEST(shares, hold_without_stopping_the_target)
{
    const char *const *args = ARGS(FIXTURE("shares.rb"), "47", "1200");
    expect_shares(run_ruby("system", ARGS("--nonblocking"), args), NO_OPTIONS);
}

MEASURED_TEST_ON(MODERN_RUBIES, shares, hold_under_yjit)
{
    const char *const *args = ARGS("--yjit", FIXTURE("shares.rb"), "47", "1200");
    expect_shares(run_ruby(ruby, NO_OPTIONS, args), NO_OPTIONS);
}

MEASURED_TEST(shares, hold_under_zjit)
{
    const char *const *args = ARGS("--zjit", FIXTURE("shares.rb"), "47", "1200");
    expect_shares(run_ruby("stripped-4.0.6", NO_OPTIONS, args), NO_OPTIONS);
}

#define UNCERTAIN "\\(uncertain\\);"

/* A stack that runs down one chain from its start, with no gap, and may own to a torn end. */
static const char *possible_stacks(void)
{
    const char *chains = "";
    for (const char *chain = "abc"; *chain; chain++) {
        const char *tail = "";
        for (int depth = 5; depth >= 0; depth--)
            tail = test_format("(Chains#%c%d;%s)?", *chain, depth, tail);
        chains = test_format("%s%s%s", chains, *chains ? "|" : "", tail);
    }
    return test_format(
        "^;<main>;Fixture.repeat_for;block in <main>;Chains#run;(%s)(" UNCERTAIN ")?$", chains);
}

static struct run record_chains(const char *ruby, const char *option, const char *jit)
{
    return run_ruby(ruby, ARGS(option), ARGS(jit, FIXTURE("chains.rb")));
}

static const struct collapsed *chain_stacks(struct run run)
{
    return collapsed_with(run_stacks(run, ARGS("--native", "none")), ";Chains#");
}

/*
 * A thread that has been slow to stop is read without stops for a while, and so without its native
 * frames. Only those stacks can be torn, and few of them are.
 */
static void expect_possible_stacks(struct run run)
{
    json_t *facts = run_recording_facts(run);
    double unstopped = json_number_at(facts, "without_native");
    const struct collapsed *stacks = chain_stacks(run);
    const struct collapsed *torn = collapsed_without(stacks, possible_stacks());
    cr_expect_gt(stacks->total, 0);
    cr_expect_leq((double)torn->stacks.count, ceil(unstopped / 50), "%s", collapsed_show(torn));
    expect_under(unstopped, 0.9 * json_number_at(facts, "samples"));
}

MEASURED_TEST_ON(STRIPPED_RUBIES, calls, give_no_impossible_stack)
{
    struct run run = record_chains(ruby, "--rate=4000", "--disable-jit");
    expect_possible_stacks(run);
    const struct collapsed *stacks = chain_stacks(run);
    expect_percent_under(stacks, UNCERTAIN, 10);
    expect_percent_over(stacks, ";Chains#[abc]5;", 5);
}

MEASURED_TEST_ON(MODERN_RUBIES, calls, give_no_impossible_stack_under_yjit)
{
    expect_possible_stacks(record_chains(ruby, "--rate=4000", "--yjit"));
}

/* Two reads can agree on a stack that was torn in both, so a few get through. */
MEASURED_TEST(calls, are_seldom_torn_without_stopping)
{
    struct run run = record_chains("system", "--nonblocking", "--disable-jit");
    expect_percent_over(chain_stacks(run), possible_stacks(), 98);
}
