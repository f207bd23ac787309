/* Gathering runs into one call tree, in which frames match by name. */
#include "comparison.h"
#include "rbsample/base/text.h"

#include <math.h>
#include <string.h>

struct diff *diff_new(void)
{
    struct diff *diff = xcalloc(1, sizeof *diff);
    table_put(&diff->nodes, &(struct diff_step){0}, NULL);
    table_put(&diff->methods, &(string_id){0}, NULL);
    return diff;
}

void diff_free(struct diff *diff)
{
    for (enum diff_side side = 0; side < SIDE_COUNT; side++) {
        vec_each (run, &diff->runs[side])
            vec_free(&run->costs);
        vec_free(&diff->runs[side]);
    }
    strings_free(&diff->strings);
    table_free(&diff->nodes);
    table_free(&diff->methods);
    table_free(&diff->calls);
    vec_free(&diff->rows);
    free(diff);
}

/* A change may move a block to another line, so here its name has none. The caller frees it. */
static char *lasting_name(const struct profile *profile, const struct profile_func *func)
{
    const char *name = profile_text(profile, func->name);
    SCOPED_FREE char *line = xasprintf(":%d", func->line);
    bool has_line = func->name != func->label && text_ends_with(name, line);
    return xstrndup(name, strlen(name) - (has_line ? strlen(line) : 0));
}

/* A block belongs to its method. One outside any method is all there is to name. */
static const char *owner_name(const char *name)
{
    const char *owner = name;
    for (const char *in; *owner != '<' && (in = strstr(owner, " in "));)
        owner = in + strlen(" in ");
    return *owner == '<' ? name : owner;
}

/* The node of a function's frames, less its caller. */
static struct diff_node node_of_func(struct diff *diff, enum diff_side side,
                                     const struct profile *profile, const struct profile_func *func)
{
    SCOPED_FREE char *name = lasting_name(profile, func);
    struct diff_node node = {
        {.name = strings_intern(&diff->strings, name, NULL)},
        .origin = func->origin,
        .path = strings_intern(&diff->strings, report_func_file(profile, func), NULL),
        .line = func->line};
    if (func->origin != ORIGIN_APPLICATION && func->origin != ORIGIN_GEM)
        return node;
    string_id owner = strings_intern(&diff->strings, owner_name(name), NULL);
    node.method = table_intern(&diff->methods, &owner, NULL);
    struct diff_method *method = &diff->methods.items[node.method];
    /* The place is in the new code if that has the method, and is a block's only for want of its
     * own. */
    unsigned standing = 1 + 2U * (side == SIDE_NEW) + (owner == node.step.name);
    if (standing > method->place_priority) {
        method->place_priority = standing;
        method->origin = func->origin;
        method->path = strings_intern(&diff->strings, profile_text(profile, func->path), NULL);
        method->line = func->line;
    }
    return node;
}

static string_id pair_of(struct diff *diff, const struct profile *profile)
{
    vec_each (entry, &profile->meta) {
        if (strcmp(profile_text(profile, entry->key), DIFF_PAIR_KEY) == 0)
            return strings_intern(&diff->strings, profile_text(profile, entry->value), NULL);
    }
    return 0;
}

static double milliseconds(nanoseconds time)
{
    return (double)time / (double)MILLISECOND;
}

bool diff_add(struct diff *diff, enum diff_side side, const struct profile *profile)
{
    SCOPED(profile_tree_free)
    struct profile_tree tree = profile_tree_of(profile, MEASURE_CPU, NULL);
    if (tree.nodes[0].cost.total == 0)
        return false;
    SCOPED_FREE struct diff_node *models = xcalloc(profile->funcs.count, sizeof *models);
    for (func_id func = 1; func < profile->funcs.count; func++)
        models[func] = node_of_func(diff, side, profile, &profile->funcs.items[func]);

    struct diff_run run = {pair_of(diff, profile), .total = milliseconds(tree.nodes[0].cost.total)};
    SCOPED_FREE uint32_t *nodes = xcalloc(profile->stacks.count, sizeof *nodes);
    for (stack_id stack = 1; stack < profile->stacks.count; stack++) {
        struct profile_cost cost = tree.nodes[stack].cost;
        if (cost.total == 0)
            continue;
        struct diff_node model = models[profile_stack_frame(profile, stack)->func];
        model.step.caller = nodes[profile->stacks.items[stack].caller];
        bool added;
        nodes[stack] = table_intern(&diff->nodes, &model.step, &added);
        struct diff_node *node = &diff->nodes.items[nodes[stack]];
        if (added)
            *node = model;
        if (side == SIDE_NEW) {
            node->path = model.path;
            node->line = model.line;
        }
        node->self[side] += milliseconds(cost.self);
        if (cost.self > 0)
            vec_push(&run.costs, (struct diff_cost){nodes[stack], milliseconds(cost.self)});
    }
    vec_push(&diff->runs[side], run);
    diff->interval = fmax(diff->interval, milliseconds(profile->header.interval));
    return true;
}

static int compare_pairs(const void *left, const void *right)
{
    const struct diff_run *a = left;
    const struct diff_run *b = right;
    return (a->pair > b->pair) - (a->pair < b->pair);
}

bool diff_pair_runs(struct diff *diff)
{
    diff_run_list *base = &diff->runs[SIDE_BASE];
    diff_run_list *new = &diff->runs[SIDE_NEW];
    if (base->count != new->count)
        return false;
    qsort(base->items, base->count, sizeof *base->items, compare_pairs);
    qsort(new->items, new->count, sizeof *new->items, compare_pairs);
    string_id previous = 0;
    for (size_t i = 0; i < base->count; i++) {
        if (base->items[i].pair == previous || base->items[i].pair != new->items[i].pair)
            return false;
        previous = base->items[i].pair;
    }
    return true;
}
