/* Tests that miss on purpose, for measure_test.c to run. They are not a suite. */
#include "support/test.h"

/* Each test has a process of its own, so this counts one test's attempts. */
static int attempts;

static double wrong_at_first(double wrong, double right)
{
    return attempts++ == 0 ? wrong : right;
}

MEASURED_TEST(subject, share_that_is_right)
{
    expect_near(51.0, 50, 3);
    expect_over(51.0, 50);
    expect_under(49.0, 50);
}

MEASURED_TEST(subject, background_is_stopped)
{
    const char *status = test_format("/proc/%s/status", getenv("RBSAMPLE_BACKGROUND_GROUP"));
    bool is_first = attempts == 0;
    WAIT_UNTIL(strstr(test_file_read(status), is_first ? "(sleeping)" : "(stopped)"));
    expect_near(wrong_at_first(40, 50), 50, 3);
}

MEASURED_TEST(subject, share_missed_once)
{
    cr_expect_not(test_file_exists("left over"));
    test_file_write("left over", "");
    double share = wrong_at_first(40, 50);
    expect_near(share, 50, 3);
    expect_over(share, 45);
}

MEASURED_TEST(subject, share_missed_twice)
{
    expect_under(++attempts < 3 ? 50.0 : 49.0, 50);
}

MEASURED_TEST(subject, share_missed_thrice)
{
    expect_over(++attempts < 4 ? 50.0 : 51.0, 50);
}

Test(subject, share_in_a_plain_test)
{
    expect_near(50.0, 50, 3);
}

MEASURED_TEST(subject, exact_number)
{
    expect_near(50.0, 50, 3);
    expect_near(wrong_at_first(2, 3), 3, 0);
}

MEASURED_TEST(subject, integer)
{
    expect_near(50.0, 50, 3);
    expect_over((int)wrong_at_first(1, 3), 2);
}

MEASURED_TEST(subject, nothing_sampled)
{
    expect_over(wrong_at_first(0, 200), 100);
}

MEASURED_TEST(subject, share_of_nothing)
{
    expect_under(wrong_at_first(NAN, 1), 5);
}

MEASURED_TEST(subject, fact_beside_a_missed_share)
{
    double share = wrong_at_first(40, 50);
    expect_near(share, 50, 3);
    cr_expect_eq(share, 50);
}

MEASURED_TEST(subject, no_estimate)
{
    expect_near(3.0, 3, 0);
}
