/* Counting in intervals, and naming what was profiled. */
#include "rbsample/report/output/writers.h"

#include <string.h>

enum {
    TITLE_LIMIT = 80
};

struct rounding rounding_for(const struct profile *profile, enum profile_measure measure)
{
    bool is_time = profile_measure_unit(measure) == UNIT_TIME;
    return (struct rounding){.unit = is_time ? profile->header.interval : 1};
}

uint64_t rounding_add(struct rounding *rounding, nanoseconds time)
{
    nanoseconds before = rounding->sum + rounding->unit / 2;
    rounding->sum += time;
    return (before + time) / rounding->unit - before / rounding->unit;
}

struct profile_tree report_counted_tree(const struct profile *profile, enum profile_measure measure)
{
    struct profile_tree tree = profile_tree_of(profile, measure, NULL);
    struct profile_node *nodes = tree.nodes;
    const struct profile_stack *stacks = profile->stacks.items;
    struct rounding rounding = rounding_for(profile, measure);
    nodes[0].cost.total = 0;
    /* In depth-first order, a remainder is carried to a near relative and every subtree is right.
     */
    for (struct profile_walk walk = {.tree = &tree}; profile_walk_next(&walk);) {
        struct profile_cost *cost = &nodes[walk.stack].cost;
        if (walk.leaving)
            nodes[stacks[walk.stack].caller].cost.total += cost->total;
        else
            cost->total = cost->self = rounding_add(&rounding, cost->self);
    }
    return tree;
}

const char *report_title(const struct profile *profile)
{
    string_id title = profile->processes.count ? profile->processes.items[0].title : 0;
    return title ? profile_text(profile, title) : "Ruby";
}

char *report_thread_title(const struct profile *profile, const struct profile_thread *thread)
{
    const char *name = profile_text(profile, thread->name);
    const char *title = profile_text(profile, profile->processes.items[thread->process].title);
    if (!thread->main || !*title)
        return xstrdup(name);
    /* A track's label is narrow, and the folder of the interpreter would fill it. */
    const char *slash = *title == '/' ? memrchr(title, '/', strcspn(title, " ")) : NULL;
    title = slash ? slash + 1 : title;
    size_t length = strnlen(title, TITLE_LIMIT);
    while ((title[length] & 0xc0) == 0x80)
        length--;
    return xasprintf("%s (%.*s%s)", name, (int)length, title, title[length] ? "…" : "");
}

bool report_func_is_placeless(const struct profile *profile, const struct profile_func *func)
{
    return strcmp(profile_text(profile, func->path), "(eval)") == 0;
}

const char *report_func_file(const struct profile *profile, const struct profile_func *func)
{
    return profile_text(profile,
                        func->path ? func->path : profile->libraries.items[func->library].path);
}
