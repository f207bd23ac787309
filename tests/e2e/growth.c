/* `--measure resident`, and retained memory that is not in slots, against what the fixture keeps.
 */
#include "support/observe.h"

enum {
    ROUNDS = 300
};

static struct run run_growth(const char *ruby, const char *way)
{
    return run_ruby(ruby, ARGS("--retained"),
                    ARGS(FIXTURE("growth.rb"), test_format("%d", ROUNDS), way));
}

/* A short run has too few samples at the usual cost. */
static struct run run_densely(const char *rounds, const char *way)
{
    return run_ruby("system", ARGS("--retained", "--allocation-cost=100%"),
                    ARGS(FIXTURE("growth.rb"), rounds, way));
}

static void expect_buffers(const char *ruby)
{
    struct run run = run_growth(ruby, "buffers");
    json_t *methods = run_table(run, "resident", "method", NO_OPTIONS);
    double each = ROUNDS * 400000.0 / 20;
    expect_near(table_total(methods, "Journal#extend_text") / (ROUNDS * 16000.0), 1, 0.6);
    /* These are so few that all can be missed by chance, so it is the error that is measured. */
    expect_near(table_total(methods, "Journal#keep_picture") / each - 1, 0, 0.6);
    expect_near(table_total(methods, "Journal#keep_copy") / each - 1, 0, 0.6);
    expect_under(table_total(methods, "Journal#render"), 0.25 * each);
    expect_over(json_number_at(methods, "resident_growth"), 2 * each);
    expect_over(table_self(run_table(run, "retained", "class", NO_OPTIONS), "String"), each);
    expect_contains(run.outcome.err, "The resident size grew by ");
}

MEASURED_TEST(resident, goes_to_appends_and_rare_large_strings)
{
    expect_buffers("stripped-3.4.8");
}

#ifndef __SANITIZE_ADDRESS__
MEASURED_TEST(resident, goes_to_appends_and_rare_large_strings_with_one_pool)
{
    expect_buffers("stripped-2.7.2");
}
#endif

MEASURED_TEST(resident, goes_to_an_extension_that_leaks_and_not_to_one_that_frees)
{
    struct run run = run_growth("stripped-4.0.6", "extension");
    json_t *methods = run_table(run, "resident", "method", NO_OPTIONS);
    double leaked = ROUNDS * 20000.0;
    expect_near(table_total(methods, "GrowthFixture.leak") / leaked, 1, 0.3);
    expect_under(table_total(methods, "GrowthFixture.borrow"), 0.2 * leaked);
    cr_expect_eq(table_total(run_table(run, "retained", "method", NO_OPTIONS), "GrowthFixture.*"),
                 0);

    json_t *top = json_at(run_table(run, "resident", "line", NO_OPTIONS), "rows/0");
    cr_expect(json_is_true(json_at(top, "enough_samples")));
    cr_expect_leq(json_number_at(top, "low"), json_number_at(top, "self"));
    cr_expect_geq(json_number_at(top, "high"), json_number_at(top, "self"));
    const char *text = run_report(run, "text", ARGS("--measure", "resident"));
    expect_contains(text, "95% interval");
    expect_contains(text, json_text_at(top, "name"));
}

MEASURED_TEST(resident, is_seen_by_its_faults_where_malloc_is_not_called)
{
    json_t *methods = run_table(run_growth("system", "zeroed"), "resident", "method", NO_OPTIONS);
    expect_near(table_total(methods, "GrowthFixture.leak_zeroed") / (ROUNDS * 20000.0), 1, 0.3);
}

MEASURED_TEST(resident, has_one_large_block_however_many_small_ones_follow)
{
    struct run run = run_densely("80", "mixed");
    json_t *methods = run_table(run, "resident", "method", NO_OPTIONS);
    expect_near(table_total(methods, "Journal#keep_block") / 50e6 - 1, 0, 0.3);
}

MEASURED_TEST(resident, is_seen_in_a_process_that_works_in_rare_bursts)
{
    struct run run = run_densely("100", "bursts");
    json_t *methods = run_table(run, "resident", "method", NO_OPTIONS);
    expect_over(table_total(methods, "GrowthFixture.leak") / (100 * 5000.0) - 1, -0.35);
}

/* Each of 15 Strings gives up 4 MB, and each Hash outgrows tables that add up to its last. */
MEASURED_TEST(retained, leaves_out_buffers_that_were_replaced)
{
    struct run run = run_densely("150", "replaced");
    json_t *methods = run_table(run, "retained", "method", NO_OPTIONS);
    expect_under(table_total(methods, "Journal#keep_shrunk"), 15 * 4e6 / 3);
    expect_near(table_total(methods, "Journal#keep_table") /
                    json_number_at(run_truth(run), "tables"),
                1, 0.35);
}

Test(resident, was_not_recorded_by_the_first_release)
{
    expect_refusal(command_run(ARGS(RBSAMPLE, "report", FIXTURE("version1-retained.rbsample"),
                                    "--measure", "resident")),
                   1, "record --retained");
}
