/* Finding N+1 queries: one statement, from one line of the application, many times in one run. */
#include "rbsample/profile/views/requests.h"

enum {
    FEWEST_CALLS = 3
};

struct tally {
    struct repeated_query repeat;
    /* In the run that it was last seen in. */
    size_t run;
    uint32_t calls;
    uint32_t last_call;
};

static int compare_repeats(const void *left, const void *right)
{
    const struct repeated_query *a = left;
    const struct repeated_query *b = right;
    return (a->total < b->total) - (a->total > b->total);
}

static void add_span(struct tally *tally, size_t run, const struct profile_span *span)
{
    tally->repeat.total += span->wall;
    if (tally->run != run)
        tally->calls = 0;
    else if (tally->calls && tally->last_call == span->query_call)
        return;
    tally->run = run;
    tally->last_call = span->query_call;
    tally->repeat.runs += ++tally->calls == FEWEST_CALLS;
    if (tally->calls > tally->repeat.most)
        tally->repeat.most = tally->calls;
}

repeated_query_list repeated_queries_of(const struct profile *profile)
{
    SCOPED_FREE stack_id *own = profile_application_stacks(profile);
    TABLE(struct tally) tallies = {0};
    for (struct run_walk walk = {.profile = profile}; run_walk_next(&walk);) {
        const struct profile_span *span = &walk.spans.span;
        if (!span->query || !own[span->stack])
            continue;
        struct repeat_key key = {span->label, span->query,
                                 profile->stacks.items[own[span->stack]].frame};
        add_span(table_put(&tallies, &key, NULL), walk.run, span);
    }
    repeated_query_list repeats = {0};
    vec_each (tally, &tallies) {
        if (tally->repeat.runs)
            vec_push(&repeats, tally->repeat);
    }
    table_free(&tallies);
    if (repeats.count)
        qsort(repeats.items, repeats.count, sizeof *repeats.items, compare_repeats);
    return repeats;
}
