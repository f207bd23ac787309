/* What a label's slow runs spent their time on that its typical runs did not. */
#include "rbsample/profile/views/ranking.h"
#include "rbsample/profile/views/requests.h"

#include <string.h>

/* A thread that has held the GVL for this long and then queues was made to give it up. */
#define PREEMPTED_AFTER (50 * MILLISECOND)

enum {
    /* A cause accounts for at least this part of the slow runs' extra time. */
    LEAST_SHARE = 20,
    FEWEST_INTERVALS = 3, /* of difference, below which it may be the sampling's own */
};

enum pace {
    PACE_SLOW,
    PACE_TYPICAL,
    PACE_NEITHER
};

struct times {
    string_id name;
    nanoseconds of[PACE_NEITHER];
};

struct comparison {
    const struct profile_requests *requests;
    struct slow_causes *result;
    uint64_t *stacks[PACE_NEITHER]; /* self time, by stack id */
    TABLE(struct times) others;     /* by the name of what is not a method */
};

/* The slowest few if they stand well apart, and otherwise the slowest in a hundred. */
static nanoseconds slow_threshold(const struct profile *profile, const struct label_summary *label)
{
    nanoseconds apart = label->p99 / 2 > 2 * label->p50 ? label->p99 / 2 : 2 * label->p50;
    /* One outlier in several hundred runs is past the 99th percentile. */
    if (label->max > 4 * label->p99)
        apart = label->max / 2;
    nanoseconds threshold = apart <= label->max ? apart : label->p99;
    nanoseconds least = label->p50 + FEWEST_INTERVALS * profile->header.interval;
    return threshold > least ? threshold : least;
}

static enum pace pace_of(const struct profile_requests *requests, const struct profile_run *run)
{
    const struct label_summary *label = table_find(&requests->labels, &run->label);
    if (run->duration >= slow_threshold(requests->profile, label))
        return PACE_SLOW;
    bool is_typical = run->is_whole && 2 * run->duration >= label->p50 &&
                      2 * run->duration <= 3 * label->p50 &&
                      slow_threshold(requests->profile, label) <= label->max;
    return is_typical ? PACE_TYPICAL : PACE_NEITHER;
}

static void add_other(struct comparison *comparison, const char *name, enum pace pace,
                      nanoseconds time)
{
    string_id id = strings_intern(&comparison->result->names, name, NULL);
    table_put(&comparison->others, &id, NULL)->of[pace] += time;
}

/* The place where a thread happens to queue for the GVL is not to blame, unless it hogged it. */
static void add_spans(struct comparison *comparison, const enum pace *paces)
{
    const struct profile *profile = comparison->requests->profile;
    nanoseconds held = 0;
    size_t run = 0;
    for (struct run_walk walk = {.profile = profile}; run_walk_next(&walk); run = walk.run) {
        const struct profile_span *span = &walk.spans.span;
        enum pace pace = paces[walk.run];
        bool holds = span->state == STATE_RUNNING || span->state == STATE_GC;
        if (walk.run != run || (!holds && span->state != STATE_GVL_WAIT))
            held = 0;
        held += holds ? span->wall : 0;
        if (pace == PACE_NEITHER)
            continue;
        if (span->state == STATE_GVL_WAIT && held < PREEMPTED_AFTER) {
            add_other(comparison, "(waiting for the GVL)", pace, span->wall);
            continue;
        }
        comparison->stacks[pace][span->stack] += span->wall;
        if (span->state == STATE_GC)
            add_other(comparison, "(garbage collection)", pace, span->wall);
        if (span->query)
            add_other(comparison, profile_text(profile, span->query), pace, span->wall);
    }
}

static void add_cause(struct slow_causes *result, struct slow_cause cause)
{
    cause.slow /= result->slow_count;
    cause.typical /= result->typical_count;
    if (cause.slow > cause.typical &&
        (cause.slow - cause.typical) * LEAST_SHARE >= result->slow - result->typical)
        vec_push(&result->causes, cause);
}

static struct profile_ranking rank_pace(const struct comparison *comparison, enum pace pace)
{
    SCOPED(profile_tree_free)
    struct profile_tree tree =
        profile_tree_of_costs(comparison->requests->profile, comparison->stacks[pace]);
    return profile_ranking_of_tree(&tree, KEY_RUBY_CODE);
}

/* How deep each function is, at its deepest in a slow run. The caller frees it. */
static uint32_t *func_depths(const struct comparison *comparison)
{
    const struct profile *profile = comparison->requests->profile;
    SCOPED_FREE uint32_t *of_stack = profile_stack_depths(profile);
    uint32_t *depths = xcalloc(profile->funcs.count, sizeof *depths);
    for (stack_id stack = 1; stack < profile->stacks.count; stack++) {
        uint32_t *depth = &depths[profile_stack_frame(profile, stack)->func];
        *depth = of_stack[stack] > *depth ? of_stack[stack] : *depth;
    }
    return depths;
}

static void add_methods(const struct comparison *comparison)
{
    struct slow_causes *result = comparison->result;
    SCOPED(profile_ranking_free) struct profile_ranking slow = rank_pace(comparison, PACE_SLOW);
    SCOPED(profile_ranking_free)
    struct profile_ranking typical = rank_pace(comparison, PACE_TYPICAL);
    SCOPED_FREE nanoseconds *usual = xcalloc(strings_count(&typical.names), sizeof *usual);
    vec_each (row, &typical.rows)
        usual[strings_find(&typical.names, row->name)] = row->cost.total;
    SCOPED_FREE uint32_t *depths = func_depths(comparison);
    vec_each (row, &slow.rows) {
        nanoseconds otherwise = usual[strings_find(&typical.names, row->name)];
        /* The action and all that is around it hold the extra time too, and explain nothing. */
        bool only_wraps = 4 * otherwise >= typical.total && 4 * row->cost.self < row->cost.total;
        if (!only_wraps)
            add_cause(result, (struct slow_cause){strings_intern(&result->names, row->name, NULL),
                                                  row->func, depths[row->func], row->cost.total,
                                                  otherwise});
    }
}

/* The extra time, discounted by how much of it typical runs share. Of equals, the callee wins. */
static double telling(const struct slow_cause *cause)
{
    double extra = (double)(cause->slow - cause->typical);
    return extra * extra / (double)cause->slow * (1 + cause->depth / 1000.0);
}

static int compare_causes(const void *left, const void *right)
{
    double a = telling(left);
    double b = telling(right);
    return (a < b) - (a > b);
}

static void count_runs(struct slow_causes *result, const struct profile_requests *requests,
                       enum pace *paces)
{
    for (size_t i = 0; i < requests->runs.count; i++) {
        nanoseconds duration = requests->runs.items[i].duration;
        paces[i] = pace_of(requests, &requests->runs.items[i]);
        if (paces[i] == PACE_SLOW) {
            if (!result->slow_count++ || duration < result->threshold)
                result->threshold = duration;
            result->slow += duration;
        } else if (paces[i] == PACE_TYPICAL) {
            result->typical_count++;
            result->typical += duration;
        }
    }
}

struct slow_causes slow_causes_of(const struct profile_requests *requests)
{
    struct slow_causes result = {0};
    SCOPED_FREE enum pace *paces = xcalloc(requests->runs.count + 1, sizeof *paces);
    count_runs(&result, requests, paces);
    if (!result.slow_count || !result.typical_count)
        return (struct slow_causes){0};
    result.slow /= result.slow_count;
    result.typical /= result.typical_count;

    size_t stack_count = requests->profile->stacks.count;
    SCOPED_FREE uint64_t *stacks = xcalloc(PACE_NEITHER * stack_count, sizeof *stacks);
    struct comparison comparison = {requests, &result, .stacks = {stacks, stacks + stack_count}};
    add_spans(&comparison, paces);
    add_methods(&comparison);
    vec_each (other, &comparison.others)
        add_cause(&result, (struct slow_cause){other->name, .slow = other->of[PACE_SLOW],
                                               .typical = other->of[PACE_TYPICAL]});
    table_free(&comparison.others);
    if (result.causes.count)
        qsort(result.causes.items, result.causes.count, sizeof *result.causes.items,
              compare_causes);
    return result;
}

void slow_causes_free(struct slow_causes *causes)
{
    vec_free(&causes->causes);
    strings_free(&causes->names);
}
