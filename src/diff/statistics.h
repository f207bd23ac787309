/* Student's t distribution, the tests that rest on it, and Holm's correction. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* The probability of a value above `t`. `freedom` need not be whole. */
double student_tail(double t, double freedom);
/* The value that is exceeded with probability `tail`. */
double student_critical(double tail, double freedom);

/* By how much a mean rose. */
struct mean_difference {
    double mean;
    double error; /* the standard error, which is never zero */
    double freedom;
};

/* These need two values or more in each list. */
struct mean_difference difference_paired(const double *before, const double *after, size_t count);
/* Welch's test, which does not take the variances to be equal. */
struct mean_difference difference_unpaired(const double *before, size_t before_count,
                                           const double *after, size_t after_count);
/* The one-sided p-value of a rise. */
double difference_p_value(struct mean_difference difference);
/* The distance from the mean to a one-sided bound that is wrong with probability `tail`. */
double difference_margin(struct mean_difference difference, double tail);
/*
 * How many runs, in place of the `runs` behind this difference, would four times in five put such a
 * bound within `gap` of the true mean. Zero if `limit` runs would not.
 */
size_t difference_runs_needed(struct mean_difference difference, size_t runs, double gap,
                              double tail, size_t limit);

/* Replaces p-values by ones that can each be held against the level for the whole family. */
void holm_adjust(double *p_values, size_t count);
