/* Packing the spans that are kept afresh. */
#include "rbsample/profile/views/subset.h"
#include "../wire.h"
#include "rbsample/profile/views/timeline.h"

struct profile_subset profile_subset_of(const struct profile *whole, const struct span_test *test)
{
    struct profile_subset subset = {*whole};
    subset.profile.threads = (__typeof__(whole->threads)){0};
    vec_each (thread, &whole->threads) {
        struct profile_thread part = *thread;
        part.wall = part.cpu = part.span_count = 0;
        part.packed = (packed_bytes){0};
        part.last = (struct profile_span){0};
        for (struct profile_cursor cursor = {.thread = thread}; profile_cursor_next(&cursor);) {
            if (!test || test->keeps(test, subset.profile.threads.count, &cursor.span))
                profile_thread_add_span(&part, &cursor.span);
        }
        vec_push(&subset.profile.threads, part);
    }
    return subset;
}

void profile_subset_free(struct profile_subset *subset)
{
    vec_each (thread, &subset->profile.threads)
        vec_free(&thread->packed);
    vec_free(&subset->profile.threads);
}
