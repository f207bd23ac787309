/* Each method's time in each run, beside the steady part of that run that it is measured by. */
#include "series.h"

#include <math.h>
#include <string.h>

#define LEAST_REST_SHARE 0.2
/* A method whose share moved with a p-value under this is no measure of the machine's speed. */
#define CHANGED_CHANCE 0.001

enum {
    CHANGED_LIMIT = 6
};

struct mean_difference diff_log_difference(const struct diff *diff, const double *times,
                                           const double *against)
{
    size_t base = diff->runs[SIDE_BASE].count;
    size_t new = diff->runs[SIDE_NEW].count;
    SCOPED_FREE double *logs = xcalloc(base + new, sizeof *logs);
    /* One interval is added because a run may have no sample of a method. */
    for (size_t run = 0; run < base + new; run++)
        logs[run] =
            log((times[run] + diff->interval) / (against ? against[run] + diff->interval : 1));
    return diff->paired ? difference_paired(logs, logs + base, base)
                        : difference_unpaired(logs, base, logs + base, new);
}

bool diff_rest_is_usable(const struct diff *diff, const double *rest)
{
    for (enum diff_side side = 0; side < SIDE_COUNT; side++) {
        double sum = 0;
        for (size_t run = 0; run < diff->runs[side].count; run++)
            sum += *rest++;
        if (sum / (double)diff->runs[side].count < LEAST_REST_SHARE * diff->total.time[side])
            return false;
    }
    return true;
}

/* The rows above each node, as lists that share their tails. Zero ends a list. */
struct chain {
    uint32_t first; /* the nearest node that has a row */
    uint32_t next;  /* for such a node, the one above it */
    uint32_t row;
};

static struct chain *chain_rows(const struct diff *diff)
{
    SCOPED_FREE uint32_t *numbers = xcalloc(diff->methods.count, sizeof *numbers);
    for (uint32_t row = 0; row < diff->rows.count; row++)
        numbers[diff->rows.items[row].method] = row + 1;
    struct chain *chains = xcalloc(diff->nodes.count, sizeof *chains);
    for (uint32_t id = 1; id < diff->nodes.count; id++) {
        uint32_t number = numbers[diff->nodes.items[id].method];
        uint32_t above = chains[diff->nodes.items[id].step.caller].first;
        uint32_t same = number ? above : 0;
        while (same && chains[same].row != number - 1)
            same = chains[same].next;
        chains[id] = number && !same ? (struct chain){id, above, number - 1}
                                     : (struct chain){.first = above};
    }
    return chains;
}

static void fill_run(const struct diff *diff, const struct chain *chains, const bool *changed,
                     const struct diff_run *run, struct diff_series *series, size_t place)
{
    SCOPED_FREE double *steady_own = xcalloc(diff->rows.count + 1, sizeof *steady_own);
    double steady = 0;
    vec_each (cost, &run->costs) {
        double steady_self = cost->self;
        for (uint32_t at = chains[cost->node].first; at; at = chains[at].next)
            steady_self = changed[chains[at].row] ? 0 : steady_self;
        for (uint32_t at = chains[cost->node].first; at; at = chains[at].next) {
            series->own[chains[at].row * series->length + place] += cost->self;
            steady_own[chains[at].row] += steady_self;
        }
        steady += steady_self;
    }
    series->total[place] = run->total;
    for (size_t row = 0; row < diff->rows.count; row++)
        series->rest[row * series->length + place] = steady - steady_own[row];
}

/* Marks the row whose share moved most surely, if any did. */
static bool mark_changed(const struct diff *diff, const struct diff_series *series, bool *changed)
{
    bool *surest = NULL;
    double lowest = CHANGED_CHANCE;
    for (size_t row = 0; row < diff->rows.count; row++) {
        const double *rest = series->rest + row * series->length;
        if (changed[row] || !diff_rest_is_usable(diff, rest) ||
            diff->rows.items[row].time[SIDE_BASE] > diff->total.time[SIDE_BASE] / 2)
            continue;
        struct mean_difference difference =
            diff_log_difference(diff, series->own + row * series->length, rest);
        difference.mean = fabs(difference.mean);
        if (difference_p_value(difference) < lowest) {
            lowest = difference_p_value(difference);
            surest = &changed[row];
        }
    }
    if (surest)
        *surest = true;
    return surest;
}

struct diff_series diff_series_of(const struct diff *diff)
{
    size_t length = diff->runs[SIDE_BASE].count + diff->runs[SIDE_NEW].count;
    size_t size = (diff->rows.count + 1) * length;
    struct diff_series series = {length, xcalloc(length, sizeof(double)),
                                 xcalloc(size, sizeof(double)), xcalloc(size, sizeof(double))};
    SCOPED_FREE struct chain *chains = chain_rows(diff);
    SCOPED_FREE bool *changed = xcalloc(diff->rows.count + 1, sizeof *changed);
    /* One method's change shifts the share of every other, until it is left out of the measure. */
    for (int round = 0;; round++) {
        memset(series.own, 0, size * sizeof(double));
        size_t place = 0;
        for (enum diff_side side = 0; side < SIDE_COUNT; side++) {
            vec_each (run, &diff->runs[side])
                fill_run(diff, chains, changed, run, &series, place++);
        }
        if (round == CHANGED_LIMIT || !mark_changed(diff, &series, changed))
            return series;
    }
}

void diff_series_free(struct diff_series *series)
{
    free(series->total);
    free(series->own);
    free(series->rest);
}
