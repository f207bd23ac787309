/* Collapsed stacks: `root;child;leaf count`, one line for each distinct list of labels. */
#include "rbsample/report/output/writers.h"

#include <string.h>

struct label_key {
    uint32_t caller;
    string_id name;
};

struct label_node {
    struct label_key key;
    stack_id example;
    nanoseconds time;
    uint64_t length; /* of its line, up to the count */
    uint32_t first_callee;
    uint32_t next_sibling;
};

typedef TABLE(struct label_node) label_tree;

/* Stacks that differ only in their lines become one node. Node 0 is the root. */
static void merge_lines(const struct profile_tree *tree, label_tree *labels)
{
    const struct profile *profile = tree->profile;
    SCOPED_FREE uint32_t *merged = xcalloc(profile->stacks.count, sizeof *merged);
    table_put(labels, &(struct label_key){0}, NULL);
    for (stack_id stack = 1; stack < profile->stacks.count; stack++) {
        if (tree->nodes[stack].cost.total == 0)
            continue;
        struct label_key key = {merged[profile->stacks.items[stack].caller],
                                profile_stack_func(profile, stack)->name};
        bool added;
        merged[stack] = table_intern(labels, &key, &added);
        struct label_node *node = &labels->items[merged[stack]];
        node->time += tree->nodes[stack].cost.self;
        if (added) {
            node->example = stack;
            node->length =
                labels->items[key.caller].length + strlen(profile_text(profile, key.name)) + 1;
            node->next_sibling = labels->items[key.caller].first_callee;
            labels->items[key.caller].first_callee = merged[stack];
        }
    }
}

static void write_line(struct report_sink *sink, const struct profile *profile,
                       const stack_path *path, uint64_t count)
{
    vec_each (stack, path) {
        if (stack != path->items)
            sink_text(sink, ";");
        /* The format has no escapes. */
        sink_escaped(sink, profile_text(profile, profile_stack_func(profile, *stack)->name), ";",
                     (const char *const[]){":"});
    }
    sink_text(sink, " ");
    sink_integer(sink, (int64_t)count);
    sink_text(sink, "\n");
}

/* In depth-first order. Zero after the last. */
static uint32_t next_node(const label_tree *labels, uint32_t at)
{
    uint32_t next = labels->items[at].first_callee;
    for (; at && !next; at = labels->items[at].key.caller)
        next = labels->items[at].next_sibling;
    return next;
}

static uint64_t least_size(const label_tree *labels, struct rounding rounding)
{
    uint64_t size = 0;
    for (uint32_t at = next_node(labels, 0); at; at = next_node(labels, at))
        size += rounding_add(&rounding, labels->items[at].time) > 0 ? labels->items[at].length : 0;
    return size;
}

void collapsed_write(struct report_sink *sink, const struct profile *profile,
                     const struct report_options *options, const char *name)
{
    (void)name;
    SCOPED(profile_tree_free)
    struct profile_tree tree = profile_tree_of(profile, options->measure, NULL);
    label_tree labels = {0};
    merge_lines(&tree, &labels);
    struct rounding rounding = rounding_for(profile, options->measure);
    stack_path path = {0};
    sink_expect(sink, least_size(&labels, rounding));
    for (uint32_t at = next_node(&labels, 0); at && !sink_has_failed(sink);
         at = next_node(&labels, at)) {
        uint64_t count = rounding_add(&rounding, labels.items[at].time);
        if (count > 0) {
            profile_stack_path(profile, labels.items[at].example, &path);
            write_line(sink, profile, &path, count);
        }
    }
    vec_free(&path);
    table_free(&labels);
}
