/*
 * A file that is being loaded has a frame for its top level. Before that frame exists, Ruby finds
 * and compiles the file inside `require`, whose frame does not say for which file.
 */
#include "rbsample/profile/views/requires.h"
#include "rbsample/base/text.h"

#include <string.h>

#define SEVERAL UINT32_MAX

struct node {
    struct node_key {
        uint32_t parent;
        string_id path; /* zero for REQUIRES_SEARCH */
    } key;
    struct profile_cost cost;
    uint32_t first_child;
    uint32_t next_sibling;
};

/* Where a stack stands in the loading. */
struct place {
    uint32_t node;    /* the innermost file, or zero */
    stack_id require; /* the outermost call of `require` further in than that, or zero */
    bool may_repeat;  /* a method or a block lies between the two, so it may load many files */
    uint32_t loaded;  /* for such a call, the node of the file that it loaded, or SEVERAL */
};

struct builder {
    const struct profile *profile;
    TABLE(struct node) nodes;
    struct place *places; /* by stack id */
};

static bool is_require(const char *label)
{
    static const char *const names[] = {
        "require", "require_relative", "load", "gem_original_require", "zeitwerk_original_require",
    };
    if (!text_starts_with(label, "Kernel#") && !text_starts_with(label, "Kernel."))
        return false;
    for (size_t i = 0; i < ARRAY_COUNT(names); i++) {
        if (strcmp(label + strlen("Kernel#"), names[i]) == 0)
            return true;
    }
    return false;
}

/* A command is loaded like any file, and does not return until the program has done its work. */
static bool runs_program(const char *path)
{
    return !text_ends_with(path, ".rb") ? strstr(path, "bin/") || strstr(path, "/exe/")
                                        : text_ends_with(path, "/rails/commands.rb");
}

static uint32_t node_of(struct builder *builder, uint32_t parent, string_id path)
{
    struct node_key key = {parent, path};
    return table_intern(&builder->nodes, &key, NULL);
}

static void place_stack(struct builder *builder, stack_id stack)
{
    const struct profile *profile = builder->profile;
    const struct profile_func *func = profile_stack_func(profile, stack);
    const char *label = profile_text(profile, func->label);
    struct place place = builder->places[profile->stacks.items[stack].caller];
    place.loaded = 0;
    /* Code that Bootsnap has cached calls its top level <main>. */
    bool is_top = func->path && (strcmp(label, "<top (required)>") == 0 ||
                                 (place.require && strcmp(label, "<main>") == 0));
    if (is_top && runs_program(profile_text(profile, func->path))) {
        place = (struct place){0};
    } else if (is_top) {
        uint32_t node = node_of(builder, place.node, func->path);
        uint32_t *loaded = &builder->places[place.require].loaded;
        *loaded = place.may_repeat || (*loaded && *loaded != node) ? SEVERAL : node;
        place = (struct place){.node = node};
    } else if (!place.require && is_require(label)) {
        place.require = stack;
    } else if (!place.require && *label != '<') {
        place.may_repeat = true;
    }
    builder->places[stack] = place;
}

static uint32_t owner_of(struct builder *builder, stack_id stack)
{
    const struct place *place = &builder->places[stack];
    if (!place->require)
        return place->node;
    uint32_t loaded = builder->places[place->require].loaded;
    return loaded && loaded != SEVERAL ? loaded : node_of(builder, place->node, 0);
}

static int compare_totals(const void *left, const void *right, void *context)
{
    const struct node *nodes = context;
    uint32_t a = *(const uint32_t *)left;
    uint32_t b = *(const uint32_t *)right;
    if (nodes[a].cost.total != nodes[b].cost.total)
        return nodes[a].cost.total < nodes[b].cost.total ? -1 : 1;
    return a < b ? 1 : -1;
}

/* A child comes after its parent, so one pass backwards finishes every total. */
static void link_nodes(struct node *nodes, size_t count)
{
    SCOPED_FREE uint32_t *order = xcalloc(count, sizeof *order);
    for (uint32_t i = (uint32_t)count; i-- > 1;) {
        nodes[i].cost.total += nodes[i].cost.self;
        nodes[nodes[i].key.parent].cost.total += nodes[i].cost.total;
        order[i] = i;
    }
    qsort_r(order + 1, count - 1, sizeof *order, compare_totals, nodes);
    for (size_t i = 1; i < count; i++) {
        struct node *node = &nodes[order[i]];
        if (!node->cost.total)
            continue;
        node->next_sibling = nodes[node->key.parent].first_child;
        nodes[node->key.parent].first_child = order[i];
    }
}

static struct profile_requires list_files(const struct profile *profile, const struct node *nodes)
{
    struct profile_requires result = {.total = nodes[0].cost.total};
    uint32_t depth = 0;
    for (uint32_t at = nodes[0].first_child; at;) {
        string_id path = nodes[at].key.path;
        vec_push(&result.files,
                 {path ? profile_text(profile, path) : REQUIRES_SEARCH, depth, nodes[at].cost});
        if (nodes[at].first_child) {
            at = nodes[at].first_child;
            depth++;
            continue;
        }
        for (; at && !nodes[at].next_sibling; depth--)
            at = nodes[at].key.parent;
        at = nodes[at].next_sibling;
    }
    return result;
}

struct profile_requires profile_requires_of(const struct profile *profile,
                                            enum profile_measure measure)
{
    SCOPED(profile_tree_free) struct profile_tree tree = profile_tree_of(profile, measure, NULL);
    SCOPED_FREE struct place *places = xcalloc(profile->stacks.count, sizeof *places);
    struct builder builder = {profile, .places = places};
    node_of(&builder, SEVERAL, 0);
    for (stack_id stack = 1; stack < profile->stacks.count; stack++)
        place_stack(&builder, stack);
    for (stack_id stack = 1; stack < profile->stacks.count; stack++) {
        uint32_t owner = tree.nodes[stack].cost.self ? owner_of(&builder, stack) : 0;
        builder.nodes.items[owner].cost.self += tree.nodes[stack].cost.self;
    }
    link_nodes(builder.nodes.items, builder.nodes.count);
    struct profile_requires result = list_files(profile, builder.nodes.items);
    table_free(&builder.nodes);
    return result;
}

void profile_requires_free(struct profile_requires *loaded)
{
    vec_free(&loaded->files);
}
