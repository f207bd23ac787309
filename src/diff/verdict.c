/* Testing each method and the total against the threshold. A run is the unit of evidence. */
#include "series.h"

#include <math.h>

/* The probability of calling any unchanged method slower; and again, of calling the total so. */
#define SIGNIFICANCE 0.01
/* The probability that the truth is beyond one end of an interval. */
#define TAIL ((100 - DIFF_CONFIDENCE_PERCENT) / 200.0)
/* To hold up a pass, a method must risk adding the threshold's part of this much of the total. */
#define STAKE_SHARE 0.25

enum {
    /* With fewer, the spread that the runs needed are worked out from is mostly luck. */
    LEAST_ADVISED_RUNS = 10
};

/* These convert between time added and the logarithm that diff_log_difference takes. */
static double growth_at(const struct diff *diff, const struct diff_row *row, double log_ratio)
{
    return fmax((row->time[SIDE_BASE] + diff->interval) * expm1(log_ratio), -row->time[SIDE_BASE]);
}

static double log_ratio_at(const struct diff *diff, const struct diff_row *row, double growth)
{
    return log1p(growth / (row->time[SIDE_BASE] + diff->interval));
}

static double allowed_growth(const struct diff *diff, const struct diff_row *row)
{
    return diff->threshold * row->time[SIDE_BASE];
}

static double tolerated_growth(const struct diff *diff, const struct diff_row *row)
{
    return fmax(allowed_growth(diff, row), STAKE_SHARE * allowed_growth(diff, &diff->total));
}

/*
 * Dividing by the rest of the run cancels the machine's speed, but only tells of the method while
 * the rest stays as it was. `rest` is NULL for the total.
 */
static void measure(const struct diff *diff, struct diff_row *row, const double *own,
                    const double *rest)
{
    struct mean_difference absolute = diff_log_difference(diff, own, NULL);
    row->difference = absolute;
    if (rest && diff_rest_is_usable(diff, rest)) {
        struct mean_difference drift = diff_log_difference(diff, rest, NULL);
        struct mean_difference relative = diff_log_difference(diff, own, rest);
        row->relative = relative.error < absolute.error &&
                        fabs(drift.mean) < difference_margin(drift, TAIL / 2);
        row->difference = row->relative ? relative : absolute;
    }
    row->p_value = difference_p_value(row->difference);
    double margin = difference_margin(row->difference, TAIL);
    row->growth = growth_at(diff, row, row->difference.mean);
    row->least = growth_at(diff, row, row->difference.mean - margin);
    row->most = growth_at(diff, row, row->difference.mean + margin);
}

static void settle(const struct diff *diff, struct diff_row *row, const double *own)
{
    if (row->finding == FINDING_MOVED)
        return;
    /* A speed-up elsewhere that noise hides would raise the share too, so the clock must agree. */
    if (row->p_value < SIGNIFICANCE && row->growth > allowed_growth(diff, row) &&
        difference_p_value(diff_log_difference(diff, own, NULL)) < TAIL)
        row->finding = FINDING_REGRESSION;
    else if (row->most <= allowed_growth(diff, row))
        row->finding = FINDING_WITHIN;
    else if (row->most <= tolerated_growth(diff, row))
        row->finding = FINDING_SMALL;
}

/* Zero if no bearable number would do. */
static size_t runs_to_settle(const struct diff *diff, const struct diff_row *row, const double *own)
{
    size_t base = diff->runs[SIDE_BASE].count;
    size_t new = diff->runs[SIDE_NEW].count;
    size_t runs = base < new ? base : new;
    double room = log_ratio_at(diff, row, tolerated_growth(diff, row)) - row->difference.mean;
    size_t needed = difference_runs_needed(row->difference, runs, room, TAIL, DIFF_RUN_LIMIT);
    if (row->growth > allowed_growth(diff, row)) {
        double level = SIGNIFICANCE / (row->method ? (double)diff->rows.count : 1);
        double gap = row->difference.mean;
        size_t sure = difference_runs_needed(row->difference, runs, gap, level, DIFF_RUN_LIMIT);
        size_t agreed = difference_runs_needed(diff_log_difference(diff, own, NULL), runs, gap,
                                               TAIL, DIFF_RUN_LIMIT);
        size_t both = sure > agreed ? sure : agreed;
        if (sure && agreed && (!needed || both < needed))
            needed = both;
    }
    size_t least = runs < LEAST_ADVISED_RUNS ? LEAST_ADVISED_RUNS : runs + 1;
    return needed && needed < least ? least : needed;
}

static void count_finding(struct diff *diff, const struct diff_row *row, const double *own)
{
    if (row->finding == FINDING_REGRESSION) {
        diff->verdict = VERDICT_REGRESSION;
        diff->runs_needed = 0;
    } else if (row->finding == FINDING_UNSETTLED && diff->verdict != VERDICT_REGRESSION) {
        size_t needed = runs_to_settle(diff, row, own);
        if (diff->verdict == VERDICT_PASS || !needed ||
            (diff->runs_needed && needed > diff->runs_needed))
            diff->runs_needed = needed;
        diff->verdict = VERDICT_INCONCLUSIVE;
    }
}

static void test_rows(struct diff *diff)
{
    SCOPED(diff_series_free) struct diff_series series = diff_series_of(diff);
    measure(diff, &diff->total, series.total, NULL);
    settle(diff, &diff->total, series.total);
    count_finding(diff, &diff->total, series.total);

    struct diff_row *rows = diff->rows.items;
    SCOPED_FREE double *p_values = xcalloc(diff->rows.count + 1, sizeof *p_values);
    for (size_t i = 0; i < diff->rows.count; i++) {
        measure(diff, &rows[i], series.own + i * series.length, series.rest + i * series.length);
        p_values[i] = rows[i].p_value;
    }
    holm_adjust(p_values, diff->rows.count);
    for (size_t i = 0; i < diff->rows.count; i++) {
        rows[i].p_value = p_values[i];
        settle(diff, &rows[i], series.own + i * series.length);
        count_finding(diff, &rows[i], series.own + i * series.length);
    }
}

/*
 * A slowdown shows in its method, in that method's callers and in the helpers that it shares with
 * others. It adds as much time to them, but a smaller part of theirs, so both count.
 */
static double score_of(const struct diff *diff, const struct diff_row *row)
{
    bool sure = row->finding == FINDING_REGRESSION;
    double added = sure ? row->least : row->growth;
    /* By chance alone, a small method often changes by a large part of itself. */
    double size =
        row->time[SIDE_BASE] + diff->interval + (sure ? 0 : diff->total.time[SIDE_BASE] / 10);
    double weight = diff->methods.items[row->method].origin == ORIGIN_APPLICATION ? 1.25 : 1;
    return weight * fabs(added) * log1p(added / size);
}

static int rank_of(const struct diff_row *row)
{
    return row->finding == FINDING_SMALL ? FINDING_WITHIN : (int)row->finding;
}

static int compare_rows(const void *left, const void *right)
{
    const struct diff_row *a = left;
    const struct diff_row *b = right;
    if (rank_of(a) != rank_of(b))
        return rank_of(a) - rank_of(b);
    if (a->is_inherited != b->is_inherited)
        return a->is_inherited - b->is_inherited;
    int order = (a->score < b->score) - (a->score > b->score);
    return order ? order : (a->method > b->method) - (a->method < b->method);
}

static void sort_rows(struct diff *diff)
{
    if (diff->rows.count > 0)
        qsort(diff->rows.items, diff->rows.count, sizeof *diff->rows.items, compare_rows);
}

/* How much a row's time grew in the stacks that lead on from it to a likelier row. */
struct inherited {
    double growth;
    uint32_t last_node; /* so that recursion counts once */
};

/* One slow method makes all its callers slow, and they must not crowd out a second. */
static void mark_inherited(struct diff *diff)
{
    /* The sorted rows that bear on the verdict are numbered from 1. */
    SCOPED_FREE size_t *numbers = xcalloc(diff->methods.count, sizeof *numbers);
    size_t count = 0;
    for (; count < diff->rows.count && rank_of(&diff->rows.items[count]) < FINDING_WITHIN; count++)
        numbers[diff->rows.items[count].method] = count + 1;

    SCOPED_FREE struct inherited *inherited = xcalloc(count + 1, sizeof *inherited);
    const struct diff_node *nodes = diff->nodes.items;
    for (uint32_t id = 1; id < diff->nodes.count; id++) {
        double growth = nodes[id].self[SIDE_NEW] / (double)diff->runs[SIDE_NEW].count -
                        nodes[id].self[SIDE_BASE] / (double)diff->runs[SIDE_BASE].count;
        size_t likeliest = SIZE_MAX;
        for (uint32_t at = id; at && growth != 0; at = nodes[at].step.caller) {
            size_t number = numbers[nodes[at].method];
            if (number > likeliest && inherited[number].last_node != id)
                inherited[number] = (struct inherited){inherited[number].growth + growth, id};
            else if (number && number < likeliest)
                likeliest = number;
        }
    }
    for (size_t i = 0; i < count; i++) {
        struct diff_row *row = &diff->rows.items[i];
        double added = row->time[SIDE_NEW] - row->time[SIDE_BASE];
        row->is_inherited = added > 0 && inherited[i + 1].growth > added / 2;
    }
}

enum diff_verdict diff_judge(struct diff *diff, double threshold)
{
    diff->threshold = threshold;
    diff->tested = diff->runs[SIDE_BASE].count > 1 && diff->runs[SIDE_NEW].count > 1;
    diff->paired = diff->tested && diff_pair_runs(diff);
    diff_find_rows(diff);
    if (diff->tested) {
        test_rows(diff);
    } else {
        diff->verdict = VERDICT_INCONCLUSIVE;
        diff->runs_needed = LEAST_ADVISED_RUNS;
    }
    vec_each (row, &diff->rows)
        row->score = score_of(diff, row);
    sort_rows(diff);
    mark_inherited(diff);
    sort_rows(diff);
    return diff->verdict;
}
