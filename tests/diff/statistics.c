/* The statistics of `diff`, against published values. */
#include "../../src/diff/statistics.h"
#include "support/support.h"

#include <math.h>

/* Student's sleep data (1908): hours gained by ten patients under each of two drugs. */
static const double first_drug[] = {0.7, -1.6, -0.2, -1.2, -0.1, 3.4, 3.7, 0.8, 0.0, 2.0};
static const double second_drug[] = {1.9, 0.8, 1.1, 0.1, -0.1, 4.4, 5.5, 1.6, 4.6, 3.4};

/* Upper critical values, as printed in the appendix of any statistics textbook. */
Test(statistics, critical_values_match_the_table)
{
    static const double tails[] = {0.10, 0.05, 0.025, 0.01, 0.005, 0.001};
    static const struct {
        double freedom;
        double values[ARRAY_COUNT(tails)];
    } table[] = {
        {1, {3.078, 6.314, 12.706, 31.821, 63.657, 318.309}},
        {2, {1.886, 2.920, 4.303, 6.965, 9.925, 22.327}},
        {5, {1.476, 2.015, 2.571, 3.365, 4.032, 5.893}},
        {10, {1.372, 1.812, 2.228, 2.764, 3.169, 4.144}},
        {19, {1.328, 1.729, 2.093, 2.539, 2.861, 3.579}},
        {30, {1.310, 1.697, 2.042, 2.457, 2.750, 3.385}},
        {100, {1.290, 1.660, 1.984, 2.364, 2.626, 3.174}},
        {1e6, {1.282, 1.645, 1.960, 2.326, 2.576, 3.090}},
    };
    for (size_t row = 0; row < ARRAY_COUNT(table); row++) {
        for (size_t i = 0; i < ARRAY_COUNT(tails); i++) {
            double freedom = table[row].freedom;
            double value = table[row].values[i];
            cr_expect_float_eq(student_critical(tails[i], freedom), value, 0.0006);
            cr_expect_float_eq(student_tail(value, freedom), tails[i], tails[i] / 300);
            cr_expect_float_eq(student_tail(-value, freedom), 1 - tails[i], tails[i] / 300);
        }
    }
}

Test(statistics, far_tails_match_the_closed_forms)
{
    for (int power = -3; power <= 6; power++) {
        double t = pow(10, power);
        double root = sqrt(2 + t * t);
        cr_expect_float_eq(student_tail(t, 1) / (atan(1 / t) / M_PI), 1, 1e-8);
        cr_expect_float_eq(student_tail(t, 2) * root * (root + t), 1, 1e-8);
    }
    expect_near(student_tail(0, 7), 0.5, 0);
    expect_near(student_tail(INFINITY, 7), 0, 0);
}

/* The expected values in the next two are those that R's t.test prints for its `sleep` data. */
Test(statistics, the_paired_test_matches_students_example)
{
    struct mean_difference difference = difference_paired(first_drug, second_drug, 10);
    cr_expect_float_eq(difference.mean, 1.58, 1e-9);
    cr_expect_float_eq(difference.mean / difference.error, 4.0621, 0.0001);
    expect_near(difference.freedom, 9, 0);
    cr_expect_float_eq(2 * difference_p_value(difference), 0.002833, 0.000001);
    cr_expect_float_eq(difference.mean - difference_margin(difference, 0.025), 0.7001142, 1e-6);
    cr_expect_float_eq(difference.mean + difference_margin(difference, 0.025), 2.4598858, 1e-6);
}

Test(statistics, the_unpaired_test_matches_welchs_for_the_same_data)
{
    struct mean_difference difference = difference_unpaired(first_drug, 10, second_drug, 10);
    cr_expect_float_eq(difference.mean / difference.error, 1.8608, 0.0001);
    cr_expect_float_eq(difference.freedom, 17.776, 0.001);
    cr_expect_float_eq(2 * difference_p_value(difference), 0.07939, 0.00001);
    cr_expect_float_eq(difference.mean + difference_margin(difference, 0.025), 3.3654832, 1e-6);
}

Test(statistics, equal_lists_show_no_shift)
{
    expect_near(difference_p_value(difference_paired(first_drug, first_drug, 10)), 0.5, 0);
    const double flat[] = {3, 3, 3};
    expect_near(difference_p_value(difference_unpaired(flat, 3, flat, 2)), 0.5, 0);
}

/* The pairs that give a one-sided test at 5% a power of 80%, for Cohen's three sizes of effect. */
Test(statistics, runs_needed_match_the_power_tables)
{
    struct mean_difference unit = {.error = 1 / sqrt(20), .freedom = 19};
    cr_expect_float_eq((double)difference_runs_needed(unit, 20, 0.2, 0.05, 1000), 156, 1);
    cr_expect_eq(difference_runs_needed(unit, 20, 0.5, 0.05, 1000), 27);
    cr_expect_eq(difference_runs_needed(unit, 20, 0.8, 0.05, 1000), 12);
    cr_expect_eq(difference_runs_needed(unit, 20, 0.01, 0.05, 1000), 0);
    cr_expect_eq(difference_runs_needed(unit, 20, -1, 0.05, 1000), 0);
}

/* The usual worked example: at 5%, the first and the last are rejected and the others stand. */
Test(statistics, holm_steps_down)
{
    double p_values[] = {0.01, 0.04, 0.03, 0.005};
    const double adjusted[] = {0.03, 0.06, 0.06, 0.02};
    holm_adjust(p_values, ARRAY_COUNT(p_values));
    for (size_t i = 0; i < ARRAY_COUNT(p_values); i++)
        cr_expect_float_eq(p_values[i], adjusted[i], 1e-12);
}
