/* The statistics behind `diff`. The usual libraries for them, GSL and Rmath, are under the GPL. */
#include "statistics.h"
#include "rbsample/base/alloc.h"

#include <math.h>
#include <stdlib.h>

/* Stands in for a spread of zero, as when a folder is compared with itself. */
#define LEAST_ERROR 1e-9

enum {
    FRACTION_DEPTH = 200,
    BISECTIONS = 50,
};

static double log_gamma(double x)
{
    int sign;
    return lgamma_r(x, &sign);
}

/* The regularised incomplete beta function, by its continued fraction, summed from the far end. */
static double incomplete_beta(double x, double a, double b)
{
    /* The fraction converges quickly only on this side of the mean. */
    bool mirrored = x > (a + 1) / (a + b + 2);
    double y = mirrored ? 1 - x : x;
    double p = mirrored ? b : a;
    double q = mirrored ? a : b;
    double fraction = 1;
    for (int m = FRACTION_DEPTH; m >= 0; m--) {
        fraction = 1 - (p + m) * (p + q + m) * y / ((p + 2 * m) * (p + 2 * m + 1)) / fraction;
        if (m > 0)
            fraction = 1 + m * (q - m) * y / ((p + 2 * m - 1) * (p + 2 * m)) / fraction;
    }
    double scale = exp(p * log(y) + q * log1p(-y) + log_gamma(p + q) - log_gamma(p) - log_gamma(q));
    double value = scale / (p * fraction);
    return mirrored ? 1 - value : value;
}

double student_tail(double t, double freedom)
{
    double beyond = incomplete_beta(freedom / (freedom + t * t), freedom / 2, 0.5) / 2;
    return t > 0 ? beyond : 1 - beyond;
}

double student_critical(double tail, double freedom)
{
    /* Searching for the angle whose tangent it is needs no bracket. */
    double low = -M_PI_2;
    double high = M_PI_2;
    for (int step = 0; step < BISECTIONS; step++) {
        double middle = (low + high) / 2;
        if (student_tail(tan(middle), freedom) > tail)
            low = middle;
        else
            high = middle;
    }
    return tan((low + high) / 2);
}

static struct mean_difference difference_from_zero(const double *values, size_t count)
{
    double size = (double)count;
    double sum = 0;
    for (size_t i = 0; i < count; i++)
        sum += values[i];
    double squares = 0;
    for (size_t i = 0; i < count; i++)
        squares += pow(values[i] - sum / size, 2);
    return (struct mean_difference){sum / size,
                                    fmax(sqrt(squares / (size - 1) / size), LEAST_ERROR), size - 1};
}

struct mean_difference difference_paired(const double *before, const double *after, size_t count)
{
    SCOPED_FREE double *differences = xcalloc(count, sizeof *differences);
    for (size_t i = 0; i < count; i++)
        differences[i] = after[i] - before[i];
    return difference_from_zero(differences, count);
}

struct mean_difference difference_unpaired(const double *before, size_t before_count,
                                           const double *after, size_t after_count)
{
    struct mean_difference a = difference_from_zero(before, before_count);
    struct mean_difference b = difference_from_zero(after, after_count);
    double error = hypot(a.error, b.error);
    double freedom = pow(error, 4) / (pow(a.error, 4) / a.freedom + pow(b.error, 4) / b.freedom);
    return (struct mean_difference){b.mean - a.mean, error, freedom};
}

double difference_p_value(struct mean_difference difference)
{
    return student_tail(difference.mean / difference.error, difference.freedom);
}

double difference_margin(struct mean_difference difference, double tail)
{
    return student_critical(tail, difference.freedom) * difference.error;
}

static bool runs_suffice(struct mean_difference difference, size_t runs, size_t more, double gap,
                         double tail)
{
    difference.error *= sqrt((double)runs / (double)more);
    difference.freedom *= (double)(more - 1) / (double)(runs - 1);
    return difference_margin(difference, tail) + difference_margin(difference, 0.2) <= gap;
}

size_t difference_runs_needed(struct mean_difference difference, size_t runs, double gap,
                              double tail, size_t limit)
{
    size_t too_few = 1;
    size_t enough = limit;
    if (!runs_suffice(difference, runs, enough, gap, tail))
        return 0;
    while (enough - too_few > 1) {
        size_t middle = (too_few + enough) / 2;
        if (runs_suffice(difference, runs, middle, gap, tail))
            enough = middle;
        else
            too_few = middle;
    }
    return enough;
}

static int compare_pointed(const void *left, const void *right)
{
    double a = **(double *const *)left;
    double b = **(double *const *)right;
    return (a > b) - (a < b);
}

void holm_adjust(double *p_values, size_t count)
{
    SCOPED_FREE double **order = xcalloc(count + 1, sizeof *order);
    for (size_t i = 0; i < count; i++)
        order[i] = &p_values[i];
    qsort(order, count, sizeof *order, compare_pointed);
    double highest = 0;
    for (size_t i = 0; i < count; i++) {
        highest = fmax(highest, fmin(1, *order[i] * (double)(count - i)));
        *order[i] = highest;
    }
}
