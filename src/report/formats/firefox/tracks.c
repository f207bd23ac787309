/* The first screen: a few tracks of the threads that did the work, with names that differ. */
#include "firefox.h"

#include <string.h>

enum {
    /* About as many as fit in the timeline. The rest are in the viewer's track menu. */
    MOST_VISIBLE = 8,
    /* Of the busiest thread's CPU time, and of the longest time that any was not idle. */
    LEAST_CPU_PERCENT = 2,
    LEAST_WORK_PERCENT = 10,
    /* A track's label is cut at about this many letters. */
    LABEL_LETTERS = 18,
    /* Workers start one after the other, so only this many on each side are compared. */
    NEIGHBOURS = 16,
};

struct activity {
    uint32_t thread;
    nanoseconds cpu;
    nanoseconds work; /* wall time, less that spent waiting for work */
};

static int compare_busiest(const void *left, const void *right)
{
    const struct activity *a = left;
    const struct activity *b = right;
    if (a->cpu != b->cpu)
        return a->cpu > b->cpu ? -1 : 1;
    if (a->work != b->work)
        return a->work > b->work ? -1 : 1;
    return a->thread < b->thread ? -1 : 1;
}

/* The selected thread goes straight under its process's first, where it is sure to be in sight. */
static void order_threads(const struct profile *profile, struct firefox_tracks *tracks)
{
    uint32_t selected = tracks->visible.items[0];
    uint32_t place = selected;
    while (place > 1 && profile->threads.items[place - 2].process == tracks->selected_process)
        place--;
    for (uint32_t i = 0; i < profile->threads.count; i++)
        vec_push(&tracks->threads, i == place ? selected : i > place && i <= selected ? i - 1 : i);
    vec_each (thread, &tracks->visible)
        *thread = *thread == selected ? place : *thread + (*thread >= place && *thread < selected);
}

struct firefox_tracks firefox_choose_tracks(const struct profile *profile)
{
    size_t count = profile->threads.count;
    SCOPED_FREE struct activity *order = xcalloc(count + 1, sizeof *order);
    nanoseconds most_work = 0;
    for (uint32_t i = 0; i < count; i++) {
        struct profile_cursor cursor = {.thread = &profile->threads.items[i]};
        order[i] = (struct activity){i, cursor.thread->cpu, 0};
        /* There may be thousands of suspended fibers, each with a track of nothing but waits. */
        while (!cursor.thread->fiber_of && profile_cursor_next(&cursor))
            order[i].work += cursor.span.is_idle ? 0 : cursor.span.wall;
        most_work = order[i].work > most_work ? order[i].work : most_work;
    }
    qsort(order, count, sizeof *order, compare_busiest);

    struct firefox_tracks tracks = {0};
    vec_push(&tracks.visible, order[0].thread);
    for (size_t i = 1; i < count && tracks.visible.count < MOST_VISIBLE; i++) {
        if (order[i].cpu > order[0].cpu / 100 * LEAST_CPU_PERCENT ||
            order[i].work > most_work / 100 * LEAST_WORK_PERCENT)
            vec_push(&tracks.visible, order[i].thread);
    }
    /* The first process is the parent of the rest. If it only waits, the selected track leads. */
    tracks.top_process = tracks.selected_process =
        count ? profile->threads.items[order[0].thread].process : 0;
    vec_each (thread, &tracks.visible) {
        if (count && profile->threads.items[*thread].process == 0)
            tracks.top_process = 0;
    }
    order_threads(profile, &tracks);
    return tracks;
}

void firefox_tracks_free(struct firefox_tracks *tracks)
{
    vec_free(&tracks->threads);
    vec_free(&tracks->visible);
}

/* How much of a title another process's has too, if they differ at all. */
static size_t shared_length(const struct profile *profile, size_t own, const char *title)
{
    size_t longest = 0;
    for (size_t i = own > NEIGHBOURS ? own - NEIGHBOURS : 0;
         i < profile->processes.count && i <= own + NEIGHBOURS; i++) {
        const char *other = profile_text(profile, profile->processes.items[i].title);
        size_t length = 0;
        while (title[length] && title[length] == other[length])
            length++;
        if (title[length] && length > longest)
            longest = length;
    }
    return longest;
}

/* "puma: cluster worker 1" would be cut before its number, so it starts at "worker". */
char *firefox_track_name(const struct profile *profile, const struct profile_thread *thread)
{
    const char *title = profile_text(profile, profile->processes.items[thread->process].title);
    size_t shared = thread->main ? shared_length(profile, thread->process, title) : 0;
    const char *space = shared >= LABEL_LETTERS ? memrchr(title, ' ', shared) : NULL;
    const char *before = space ? memrchr(title, ' ', (size_t)(space - title)) : NULL;
    if (!before)
        return report_thread_title(profile, thread);
    return xasprintf("%s (…%s)", profile_text(profile, thread->name), before + 1);
}
