/* Naming the rows of a table, and putting them in order. */
#include "rbsample/profile/views/ranking.h"
#include "rbsample/base/text.h"
#include "rbsample/profile/views/requires.h"

#include <string.h>

const char *const profile_key_names[KEY_COUNT + 1] = {
    [KEY_METHOD] = "method", [KEY_LINE] = "line",     [KEY_FILE] = "file",
    [KEY_GEM] = "gem",       [KEY_THREAD] = "thread", [KEY_PROCESS] = "process",
    [KEY_STATE] = "state",   [KEY_LABEL] = "label",   [KEY_QUERY] = "query",
    [KEY_PEER] = "peer",     [KEY_CLASS] = "class",   [KEY_REQUIRE] = "require",
};

static int compare_costs(uint64_t a, uint64_t b)
{
    return (a < b) - (a > b);
}

static int compare_by_self(const void *left, const void *right)
{
    const struct profile_row *a = left;
    const struct profile_row *b = right;
    int order = compare_costs(a->cost.self, b->cost.self);
    if (!order)
        order = compare_costs(a->cost.total, b->cost.total);
    return order ? order : strcmp(a->name, b->name);
}

static int compare_by_total(const void *left, const void *right)
{
    const struct profile_row *a = left;
    const struct profile_row *b = right;
    int order = compare_costs(a->cost.total, b->cost.total);
    return order ? order : compare_by_self(left, right);
}

static void sort_rows(struct profile_ranking *ranking, int (*compare)(const void *, const void *))
{
    if (ranking->rows.count > 0)
        qsort(ranking->rows.items, ranking->rows.count, sizeof *ranking->rows.items, compare);
}

void profile_ranking_sort_by_total(struct profile_ranking *ranking)
{
    sort_rows(ranking, compare_by_total);
}

void profile_ranking_free(struct profile_ranking *ranking)
{
    vec_free(&ranking->rows);
    strings_free(&ranking->names);
}

/* `costs` and `funcs`, which may be NULL, are indexed by the ids of the ranking's names. */
static void add_rows(struct profile_ranking *ranking, const struct profile_cost *costs,
                     const func_id *funcs)
{
    for (string_id id = 1; id < strings_count(&ranking->names); id++) {
        if (costs[id].total == 0)
            continue;
        vec_push(&ranking->rows, (struct profile_row){strings_text(&ranking->names, id), costs[id],
                                                      funcs ? funcs[id] : 0});
        ranking->total += costs[id].self;
    }
    sort_rows(ranking, compare_by_self);
}

/* "Foo#bar", for itself and for "block (2 levels) in Foo#bar" or "rescue in Foo#bar". */
static const char *enclosing_method(const char *label)
{
    for (const char *in; (in = strstr(label, " in "));)
        label = in + strlen(" in ");
    return label;
}

/* Before Ruby 3.3, code given to `eval` does not say whose it is. */
static bool is_evaluated(const struct profile *profile, const struct profile_func *func)
{
    return strcmp(profile_text(profile, func->path), "(eval)") == 0;
}

/* The name of a frame's row, which the caller frees; or NULL to leave its cost to its caller. */
static char *frame_row_name(const struct profile *profile, const struct profile_frame *frame,
                            enum profile_key key)
{
    const struct profile_func *func = &profile->funcs.items[frame->func];
    const char *name = profile_text(profile, func->name);
    const char *path = func->path ? profile_text(profile, func->path) : "(unknown file)";
    bool detail = func->kind == FUNC_NATIVE ||
                  (func->kind == FUNC_GC && strcmp(name, "(garbage collection)") != 0);
    if (key == KEY_METHOD || (key == KEY_RUBY_METHOD && !detail))
        return xstrdup(name);
    if (func->kind != FUNC_RUBY || (key == KEY_GEM && is_evaluated(profile, func)))
        return NULL;
    /* Each Ruby rewrites more of its C methods in Ruby, in files that nobody can open. */
    if ((key == KEY_LINE || key == KEY_FILE || key == KEY_GEM) &&
        text_starts_with(path, "<internal:"))
        return NULL;
    if (key == KEY_OWN_LINE && !profile_func_is_application(profile, func))
        return NULL;
    if (key == KEY_LINE || key == KEY_OWN_LINE)
        return frame->line ? xasprintf("%s:%d", path, frame->line) : xstrdup(path);
    if (key == KEY_FILE)
        return xstrdup(path);
    if (key == KEY_GEM)
        return func->gem ? xstrdup(profile_text(profile, func->gem))
                         : xasprintf("(%s)", func_origin_name(func->origin));
    if (strcmp(profile_text(profile, func->label), "<top (required)>") == 0)
        return xasprintf("loading %s", text_base_name(path));
    return xstrdup(*enclosing_method(name) == '<' ? name : enclosing_method(name));
}

/* The row of each stack's innermost frame, by stack id. The caller frees it. */
static uint32_t *stack_keys(const struct profile *profile, enum profile_key key,
                            struct strings *names)
{
    SCOPED_FREE string_id *of_frame = xcalloc(profile->frames.count, sizeof *of_frame);
    for (frame_id frame = 1; frame < profile->frames.count; frame++) {
        SCOPED_FREE char *name = frame_row_name(profile, &profile->frames.items[frame], key);
        of_frame[frame] = name ? strings_intern(names, name, NULL) : 0;
    }
    uint32_t *keys = xcalloc(profile->stacks.count, sizeof *keys);
    for (stack_id stack = 1; stack < profile->stacks.count; stack++)
        keys[stack] = of_frame[profile->stacks.items[stack].frame];
    return keys;
}

/* How well a function tells its author what was going on. A script's `<main>` tells little. */
static uint8_t familiarity(const struct profile *profile, const struct profile_func *func)
{
    if (func->kind != FUNC_RUBY)
        return 0;
    if (func->origin == ORIGIN_STANDARD || is_evaluated(profile, func))
        return 1;
    bool in_method = *enclosing_method(profile_text(profile, func->name)) != '<';
    return func->origin == ORIGIN_APPLICATION && in_method ? 3 : 2;
}

/* Takes the key from each frame that has a more familiar one among its callers. */
static void keep_familiar_keys(const struct profile *profile, uint32_t *keys)
{
    SCOPED_FREE uint8_t *best = xcalloc(profile->stacks.count, sizeof *best);
    for (stack_id stack = 1; stack < profile->stacks.count; stack++) {
        uint8_t own = familiarity(profile, profile_stack_func(profile, stack));
        uint8_t above = best[profile->stacks.items[stack].caller];
        best[stack] = own > above ? own : above;
        if (own < above)
            keys[stack] = 0;
    }
}

/* `rest` names the row for cost that no key takes; with NULL, that cost is left out. */
static void rank_keys(struct profile_ranking *ranking, const struct profile_tree *tree,
                      const uint32_t *keys, const char *rest)
{
    string_id rest_id = rest ? strings_intern(&ranking->names, rest, NULL) : 0;
    size_t count = strings_count(&ranking->names);
    SCOPED_FREE struct profile_cost *costs = profile_tree_tally(tree, keys, count);
    if (rest_id) {
        costs[rest_id].self += costs[0].self;
        costs[rest_id].total += costs[0].self;
    }
    SCOPED_FREE func_id *funcs = xcalloc(count, sizeof *funcs);
    SCOPED_FREE uint64_t *largest = xcalloc(count, sizeof *largest);
    for (stack_id stack = 1; stack < tree->profile->stacks.count; stack++) {
        if (tree->nodes[stack].cost.total > largest[keys[stack]]) {
            largest[keys[stack]] = tree->nodes[stack].cost.total;
            funcs[keys[stack]] = profile_stack_frame(tree->profile, stack)->func;
        }
    }
    add_rows(ranking, costs, funcs);
}

static char *group_row_name(const struct profile *profile, const struct profile_group *group,
                            enum profile_key key)
{
    const struct profile_thread *thread = &profile->threads.items[group->thread];
    const struct profile_process *process = &profile->processes.items[thread->process];
    if (key == KEY_THREAD)
        return xstrdup(thread->fiber_of ? "(suspended fibers)"
                                        : profile_text(profile, thread->name));
    if (key == KEY_PROCESS)
        return xasprintf("%d%s%s", process->pid, process->title ? " " : "",
                         profile_text(profile, process->title));
    if (key == KEY_CLASS)
        return xstrdup(group->klass ? profile_text(profile, group->klass) : "(no class)");
    if (key == KEY_QUERY)
        return xstrdup(profile_text(profile, group->query));
    if (key == KEY_PEER)
        return xstrdup(profile_text(profile, group->peer));
    if (key == KEY_STATE)
        return xstrdup(thread_state_name(group->state));
    return xstrdup(group->label ? profile_text(profile, group->label) : RANKING_NO_LABEL);
}

static void rank_groups(struct profile_ranking *ranking, const struct profile *profile,
                        enum profile_measure measure, enum profile_key key)
{
    unsigned split = key == KEY_STATE   ? SPLIT_STATE
                     : key == KEY_LABEL ? SPLIT_LABEL
                     : key == KEY_QUERY ? SPLIT_QUERY
                     : key == KEY_PEER  ? SPLIT_PEER
                     : key == KEY_CLASS ? SPLIT_CLASS
                                        : SPLIT_THREAD;
    SCOPED(profile_totals_free) struct profile_totals totals = profile_totals_of(profile, split);
    SCOPED_FREE struct profile_cost *costs = xcalloc(totals.rows.count + 1, sizeof *costs);
    vec_each (row, &totals.rows) {
        SCOPED_FREE char *name = group_row_name(profile, &row->group, key);
        struct profile_cost *cost = &costs[strings_intern(&ranking->names, name, NULL)];
        cost->total = cost->self += row->values[measure];
    }
    add_rows(ranking, costs, NULL);
}

static void rank_requires(struct profile_ranking *ranking, const struct profile *profile,
                          enum profile_measure measure)
{
    SCOPED(profile_requires_free)
    struct profile_requires loaded = profile_requires_of(profile, measure);
    SCOPED_FREE struct profile_cost *costs = xcalloc(loaded.files.count + 1, sizeof *costs);
    vec_each (file, &loaded.files) {
        struct profile_cost *cost = &costs[strings_intern(&ranking->names, file->name, NULL)];
        cost->self += file->cost.self;
        cost->total += file->cost.total;
    }
    add_rows(ranking, costs, NULL);
}

struct profile_ranking profile_ranking_of_tree(const struct profile_tree *tree,
                                               enum profile_key key)
{
    struct profile_ranking ranking = {0};
    SCOPED_FREE uint32_t *keys = stack_keys(tree->profile, key, &ranking.names);
    if (key == KEY_RUBY_CODE)
        keep_familiar_keys(tree->profile, keys);
    rank_keys(&ranking, tree, keys,
              key == KEY_OWN_LINE ? OUTSIDE_THE_APPLICATION : "(outside Ruby code)");
    return ranking;
}

struct profile_ranking profile_ranking_of(const struct profile *profile,
                                          enum profile_measure measure, enum profile_key key)
{
    if (profile_key_nests(key)) {
        SCOPED(profile_tree_free)
        struct profile_tree tree = profile_tree_of(profile, measure, NULL);
        return profile_ranking_of_tree(&tree, key);
    }
    struct profile_ranking ranking = {0};
    if (key == KEY_REQUIRE)
        rank_requires(&ranking, profile, measure);
    else
        rank_groups(&ranking, profile, measure, key);
    return ranking;
}

enum method_part {
    PART_CALLERS,
    PART_CALLEES,
    PART_LINES,
};

/* `inside` says, by stack id, whether the innermost frame is the method's. */
static struct profile_ranking rank_part(const struct profile_tree *tree, const bool *inside,
                                        enum method_part part)
{
    const struct profile *profile = tree->profile;
    struct profile_ranking ranking = {0};
    SCOPED_FREE uint32_t *names =
        stack_keys(profile, part == PART_LINES ? KEY_LINE : KEY_METHOD, &ranking.names);
    SCOPED_FREE uint32_t *keys = xcalloc(profile->stacks.count, sizeof *keys);
    /* Other frames need a key too, or their self cost would fall to the method's rows. */
    string_id other = strings_intern(&ranking.names, "\n", NULL);
    for (stack_id stack = 1; stack < profile->stacks.count; stack++) {
        stack_id caller = profile->stacks.items[stack].caller;
        if (part == PART_CALLEES)
            keys[stack] = inside[caller] ? names[stack] : other;
        else if (part == PART_CALLERS)
            keys[stack] = inside[stack] && caller ? names[caller] : other;
        else
            keys[stack] = inside[stack] && names[stack] ? names[stack] : other;
    }
    size_t count = strings_count(&ranking.names);
    SCOPED_FREE struct profile_cost *costs = profile_tree_tally(tree, keys, count);
    costs[other].total = 0;
    add_rows(&ranking, costs, NULL);
    profile_ranking_sort_by_total(&ranking);
    return ranking;
}

struct profile_method profile_method_of(const struct profile_tree *tree, const char *name)
{
    const struct profile *profile = tree->profile;
    SCOPED_FREE bool *inside = xcalloc(profile->stacks.count, sizeof *inside);
    SCOPED_FREE uint32_t *keys = xcalloc(profile->stacks.count, sizeof *keys);
    for (stack_id stack = 1; stack < profile->stacks.count; stack++) {
        inside[stack] = profile_func_is_named(profile, profile_stack_func(profile, stack), name);
        keys[stack] = inside[stack] ? 1 : 2;
    }
    SCOPED_FREE struct profile_cost *costs = profile_tree_tally(tree, keys, 3);
    return (struct profile_method){
        .cost = costs[1],
        .callers = rank_part(tree, inside, PART_CALLERS),
        .callees = rank_part(tree, inside, PART_CALLEES),
        .lines = rank_part(tree, inside, PART_LINES),
    };
}

void profile_method_free(struct profile_method *method)
{
    profile_ranking_free(&method->callers);
    profile_ranking_free(&method->callees);
    profile_ranking_free(&method->lines);
}
