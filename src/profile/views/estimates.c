/*
 * Each sample stands for `weight` like it, so the variance of a sum is that of Horvitz and
 * Thompson: each value squared, times the chance of having been left out.
 */
#include "rbsample/profile/views/estimates.h"

#include <math.h>

/* Variances are added up as whole numbers, in these parts of the total squared. */
static const double VARIANCE_UNITS = 0x1p50;
/* Weights are whole numbers, so even one of 1 does not mean that nothing was missed. */
static const double LEAST_MISSED = 0.2;
static const double NORMAL_95 = 1.96;
/* With four equal samples the error is half the estimate, and the interval spans a factor of 7. */
static const double LARGEST_ERROR = 0.5;

/* One buffer that is left among this many that are not was in use at the last GC, and no more. */
enum {
    CHURN_SAMPLES = 4
};

enum term {
    TERM_COUNT,
    TERM_PASSING, /* counts the buffers that were not kept */
    TERM_VARIANCE
};

bool profile_measure_is_estimated(enum profile_measure measure)
{
    return measure == MEASURE_RETAINED || measure == MEASURE_RETAINED_OBJECTS ||
           measure == MEASURE_RESIDENT;
}

static uint64_t term_of(const struct profile_object *object, enum profile_measure measure,
                        enum term term, uint64_t total)
{
    if (term == TERM_PASSING)
        return object->allocation.source != SAMPLED_SLOT && object->fate != FATE_SURVIVED;
    uint64_t value = profile_object_value(object, measure);
    if (value == 0 || term == TERM_COUNT)
        return value > 0;
    double share = fmin(1, (double)value / (double)total);
    double missed = fmax(LEAST_MISSED, 1 - 1 / fmax(1, (double)object->last_objects));
    return (uint64_t)(share * share * missed * VARIANCE_UNITS);
}

/* The same ranking, of a profile in which each object is worth its term. */
static struct profile_ranking rank_terms(const struct profile *profile,
                                         enum profile_measure measure, enum profile_key key,
                                         enum term term, uint64_t total)
{
    struct profile copy = *profile;
    copy.threads = (__typeof__(copy.threads)){0};
    vec_each (thread, &profile->threads) {
        struct profile_thread changed = *thread;
        changed.objects = (__typeof__(changed.objects)){0};
        vec_each (object, &thread->objects) {
            struct profile_object worth = *object;
            worth.resident = term_of(object, measure, term, total);
            if (worth.resident)
                vec_push(&changed.objects, worth);
        }
        vec_push(&copy.threads, changed);
    }
    struct profile_ranking ranking = profile_ranking_of(&copy, MEASURE_RESIDENT, key);
    vec_each (thread, &copy.threads)
        vec_free(&thread->objects);
    vec_free(&copy.threads);
    return ranking;
}

/* By the id that each row's name has in `names`. The caller frees it. */
static uint64_t *sums_by_name(struct profile_ranking *terms, struct strings *names)
{
    size_t count = strings_count(names);
    uint64_t *sums = xcalloc(count + 1, sizeof *sums);
    vec_each (row, &terms->rows) {
        string_id id = strings_intern(names, row->name, NULL);
        sums[id < count ? id : 0] = row->cost.self;
    }
    return sums;
}

/* A sum of few samples is skewed, so its interval is taken on a scale of logarithms. */
static struct profile_estimate estimate_of(uint64_t value, uint64_t samples, uint64_t variance,
                                           uint64_t total)
{
    double deviation = sqrt((double)variance / VARIANCE_UNITS) * (double)total;
    double error = value ? fmin(1, deviation / (double)value) : 0;
    double factor = exp(NORMAL_95 * error);
    return (struct profile_estimate){
        .value = value,
        .low = (uint64_t)((double)value / factor),
        .high = (uint64_t)fmin((double)value * factor, 0x1p62),
        .samples = samples,
        .is_sound = samples > 0 && error <= LARGEST_ERROR,
    };
}

struct profile_estimates profile_estimates_of(const struct profile *profile,
                                              enum profile_measure measure, enum profile_key key)
{
    struct profile_estimates estimates = {.ranking = profile_ranking_of(profile, measure, key)};
    struct profile_ranking *ranking = &estimates.ranking;
    uint64_t total = ranking->total;
    SCOPED(profile_ranking_free)
    struct profile_ranking counts = rank_terms(profile, measure, key, TERM_COUNT, total);
    SCOPED(profile_ranking_free)
    struct profile_ranking variances = rank_terms(profile, measure, key, TERM_VARIANCE, total);
    SCOPED(profile_ranking_free)
    struct profile_ranking passing = rank_terms(profile, measure, key, TERM_PASSING, total);
    SCOPED_FREE uint64_t *passing_of = sums_by_name(&passing, &ranking->names);
    SCOPED_FREE uint64_t *count_of = sums_by_name(&counts, &ranking->names);
    SCOPED_FREE uint64_t *variance_of = sums_by_name(&variances, &ranking->names);
    estimates.rows = xcalloc(ranking->rows.count + 1, sizeof *estimates.rows);
    for (size_t i = 0; i < ranking->rows.count; i++) {
        const struct profile_row *row = &ranking->rows.items[i];
        string_id id = strings_intern(&ranking->names, row->name, NULL);
        estimates.rows[i] = estimate_of(row->cost.self, count_of[id], variance_of[id], total);
        estimates.rows[i].is_sound &= count_of[id] > 1 || passing_of[id] < CHURN_SAMPLES;
    }
    estimates.total = estimate_of(total, counts.total, variances.total, total);
    return estimates;
}

void profile_estimates_free(struct profile_estimates *estimates)
{
    profile_ranking_free(&estimates->ranking);
    free(estimates->rows);
}

int64_t profile_resident_growth(const struct profile *profile)
{
    double growth = 0;
    vec_each (process, &profile->processes) {
        const profile_reading_list *readings = &process->counters[COUNTER_RESIDENT];
        if (readings->count > 0)
            growth += (double)vec_last(readings)->value - (double)readings->items[0].value;
    }
    return (int64_t)fmax(-0x1p62, fmin(growth, 0x1p62));
}
