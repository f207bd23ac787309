/* Times run by run, and how they changed. A series holds the base's runs, then the new ones. */
#pragma once

#include "comparison.h"

struct diff_series {
    size_t length;
    double *total;
    /* These hold one series for each of the comparison's rows. */
    double *own;
    double *rest; /* all that is neither the row's nor beneath a method that changed */
};

/* The rows must stay in their order for as long as the result is used. */
struct diff_series diff_series_of(const struct diff *diff);
void diff_series_free(struct diff_series *series);

/* The difference in the logarithm of `times`, or of their ratio to `against` unless that is NULL.
 */
struct mean_difference diff_log_difference(const struct diff *diff, const double *times,
                                           const double *against);
/* Whether a row's `rest` is enough of each side to show the machine's speed. */
bool diff_rest_is_usable(const struct diff *diff, const double *rest);
