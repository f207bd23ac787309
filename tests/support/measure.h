/* Expectations of sampled quantities, and the only way in which a test is ever run again. */
#pragma once

#include <criterion/criterion.h>
#include <math.h>
#include <stdbool.h>

/*
 * Defines a test of a share or a duration, which one stall of the machine can throw off. When such
 * an estimate is out of its range, the test starts afresh, and it fails on the third miss.
 *
 * A fact is never retried, whichever expectation states it. These are facts:
 * - whatever Criterion's own expectations check;
 * - a value of an integer type, and a range with no width, since both are counts;
 * - a value of zero or NaN, since what should have been measured is not there at all.
 *
 * A test that estimates nothing fails, and must be a plain `Test`.
 */
#define MEASURED_TEST(suite, test)           \
    static void suite##_##test##_once(void); \
    Test(suite, test)                        \
    {                                        \
        while (measure_next_attempt())       \
            suite##_##test##_once();         \
    }                                        \
    static void suite##_##test##_once(void)

/*
 * Stops the process group in RBSAMPLE_BACKGROUND_GROUP, if there is one, until the MEASURED_TEST
 * is done. A miss does that too.
 */
void measure_alone(void);

/* Each says whether it was met. Outside a MEASURED_TEST, an estimate fails even so. */
#define expect_near(actual, expected, tolerance) \
    measure_expect(MEASURED(actual), measure_around(expected, tolerance), __FILE__, __LINE__)
#define expect_over(actual, least) \
    measure_expect(MEASURED(actual), measure_above(least), __FILE__, __LINE__)
#define expect_under(actual, most) \
    measure_expect(MEASURED(actual), measure_below(most), __FILE__, __LINE__)

#define MEASURED(actual) \
    ((struct measured){.value = (actual), .is_count = !IS_FLOATING_TYPE(actual), .name = #actual})
#define IS_FLOATING_TYPE(value) _Generic((value), double : true, float : true, default : false)

struct measured {
    double value;
    bool is_count;
    const char *name;
    const char *detail; /* ends the message of a miss, unless it is NULL */
};

/* Both ends are within it. */
struct measure_range {
    double least;
    double most;
};

struct measure_range measure_around(double expected, double tolerance);
struct measure_range measure_above(double bound);
struct measure_range measure_below(double bound);
bool measure_expect(struct measured measured, struct measure_range range, const char *file,
                    int line);
bool measure_next_attempt(void);
