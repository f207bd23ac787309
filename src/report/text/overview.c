/* The sums of a profile, and what they make worth showing. */
#include "overview.h"

struct overview overview_of(struct page page, size_t limit)
{
    const struct profile *profile = page.profile;
    struct overview overview = {page, limit, .duration = profile->end - profile->start};
    /* Merged recordings may lie hours apart. */
    if (profile->recording_count > 1 && profile->stats.duration < overview.duration)
        overview.duration = profile->stats.duration;
    SCOPED(profile_totals_free)
    struct profile_totals totals = profile_totals_of(profile, SPLIT_STATE);
    vec_each (row, &totals.rows)
        overview.busy += thread_state_is_busy(row->group.state) ? row->values[MEASURE_WALL] : 0;
    for (size_t i = 0; i < MEASURE_COUNT; i++)
        overview.sums[i] = totals.sums[i];
    return overview;
}

size_t overview_rows(const struct overview *overview, size_t rows, size_t count)
{
    rows = overview->limit ? overview->limit : rows;
    return rows < count ? rows : count;
}

struct work_test {
    struct span_test test;
    const bool *spare; /* by the index of the thread */
};

static bool is_at_work(const struct span_test *test, size_t thread, const struct profile_span *span)
{
    const bool *spare = CONTAINER_OF(test, const struct work_test, test)->spare;
    bool rests = spare[thread] && (span->state == STATE_SLEEP || span->state == STATE_WAIT);
    return span->cpu || !(span->is_idle || rests);
}

/* The time that is not idle, in each state. */
static void add_states(const struct profile_thread *thread, nanoseconds states[STATE_COUNT])
{
    for (struct profile_cursor cursor = {.thread = thread}; profile_cursor_next(&cursor);)
        states[cursor.span.state] += cursor.span.is_idle ? 0 : cursor.span.wall;
}

/* Whatever its stack, a thread that only slept or waited while others worked was a spare one. */
static bool is_spare(const struct profile *profile, const struct profile_thread *thread,
                     nanoseconds most_cpu)
{
    if (thread->has_served || thread->fiber_of || most_cpu < 10 * profile->header.interval ||
        percent_of(thread->cpu, most_cpu) >= NOTABLE_PERCENT)
        return false;
    nanoseconds states[STATE_COUNT] = {0};
    add_states(thread, states);
    return percent_of(states[STATE_IO] + states[STATE_LOCK] + states[STATE_GVL_WAIT],
                      thread->wall) < NOTABLE_PERCENT;
}

struct profile_subset overview_at_work(const struct profile *profile)
{
    nanoseconds most_cpu = 0;
    bool has_served = false;
    vec_each (thread, &profile->threads) {
        most_cpu = thread->cpu > most_cpu ? thread->cpu : most_cpu;
        has_served |= thread->has_served;
    }
    SCOPED_FREE bool *spare = xcalloc(profile->threads.count + 1, sizeof *spare);
    nanoseconds states[STATE_COUNT] = {0};
    for (size_t i = 0; i < profile->threads.count; i++) {
        spare[i] = is_spare(profile, &profile->threads.items[i], most_cpu);
        if (!spare[i])
            add_states(&profile->threads.items[i], states);
    }
    /* Waiting for another thread explains nothing by itself. */
    nanoseconds explained = 0;
    for (enum thread_state state = 0; state < STATE_COUNT; state++)
        explained += state == STATE_WAIT ? 0 : states[state];
    struct work_test work = {{is_at_work}, spare};
    bool is_explained = has_served || explained >= (profile->end - profile->start) / 4;
    return profile_subset_of(profile, is_explained ? &work.test : NULL);
}

/* By state and not by CPU time, which is also low on a machine that has too few CPUs. */
bool overview_mostly_waited(const struct overview *overview)
{
    return overview->busy < overview->duration / 2 &&
           overview->busy < overview->sums[MEASURE_WALL] / 2;
}

/* A program that only waited still uses a trace of CPU time, which is not worth a table. */
bool overview_did_work(const struct overview *overview)
{
    return !overview_mostly_waited(overview) ||
           overview->sums[MEASURE_CPU] >= 5 * overview->page.profile->header.interval;
}

bool overview_is_notable(const struct overview *overview, enum profile_measure measure)
{
    return percent_of(overview->sums[measure], overview->busy) >= NOTABLE_PERCENT &&
           overview->sums[measure] >= 5 * overview->page.profile->header.interval;
}
