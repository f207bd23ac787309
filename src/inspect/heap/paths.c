/* Choosing a path for each object, and writing it out. */
#include "paths.h"
#include "rbsample/base/alloc.h"

enum {
    LONGEST_PATH = 24,
    /* A name that comes this often in a path is the link of a list or a tree, and ends it. */
    MOST_REPEATS = 2,
    FEWEST_PATHS = 1 << 15,
    SLOTS_PER_PATH = 64,
    NODE_MASK = (1 << RUBY_NODE_BITS) - 1
};

/* What a path may go through. Each is tried only for objects that the ones before it miss. */
enum tier {
    TIER_NAMES,
    TIER_THREAD_LOCALS, /* these two come and go */
    TIER_STACKS,
    TIER_INTERNALS,
    TIER_COUNT
};

struct named_step {
    ruby_label label;
    uint32_t kind;
    string_id name;
};

static const char *const step_forms[][2] = {
    [RUBY_STEP_PART] = {"", ""},
    [RUBY_STEP_ELEMENT] = {"[*]", ""},
    [RUBY_STEP_INTERNAL] = {".(internal)", ""},
    [RUBY_STEP_CLOSURE] = {".(closure)", ""},
    [RUBY_STEP_VARIABLE] = {".", ""},
    [RUBY_STEP_CONSTANT] = {"::", ""},
    [RUBY_STEP_KEY] = {"[:", "]"},
    [RUBY_STEP_FRAME] = {".", ""},
    [RUBY_STEP_LOCAL] = {".", ""},
    [RUBY_STEP_GLOBAL] = {"", ""},
    [RUBY_STEP_MODULE] = {"", ""},
    [RUBY_STEP_THREAD] = {"", ""},
    [RUBY_STEP_VM] = {"", ""},
};

const char *path_text(const struct paths *paths, path_id path)
{
    if (!path)
        return "";
    const struct path *last = path_at(paths, path);
    const char *name = strings_text(paths->strings, last->name);
    const char *before = path_text(paths, last->parent);
    if (last->kind == RUBY_STEP_CONSTANT && strcmp(before, "Object") == 0)
        return name;
    SCOPED_FREE char *text =
        xasprintf("%s%s%s%s", before, step_forms[last->kind][0], name, step_forms[last->kind][1]);
    return strings_keep(paths->strings, text);
}

path_id path_to_last_element(const struct paths *paths, path_id path)
{
    for (path_id at = path; at; at = path_at(paths, at)->parent) {
        if (!path_at(paths, at)->name)
            return at;
    }
    return path;
}

/* Its fibers count as parts of it. */
static bool is_thread(const struct path_finder *finder, vertex_id vertex)
{
    const struct arrival *arrival = &finder->arrivals[vertex];
    if (arrival->kind == RUBY_STEP_PART)
        arrival = &finder->arrivals[arrival->from];
    return arrival->kind == RUBY_STEP_THREAD;
}

static enum tier tier_of(enum ruby_step_kind kind, bool is_from_thread)
{
    if (kind == RUBY_STEP_INTERNAL || kind == RUBY_STEP_VM)
        return TIER_INTERNALS;
    if (kind == RUBY_STEP_FRAME || kind == RUBY_STEP_LOCAL)
        return TIER_STACKS;
    return is_from_thread && kind != RUBY_STEP_PART ? TIER_THREAD_LOCALS : TIER_NAMES;
}

struct queued {
    unsigned node : RUBY_NODE_BITS;
    unsigned is_finished : 1; /* it has no references that only a later tier may follow */
};

struct search {
    const vertex_id *vertex_of;
    struct queued *queue;
    size_t count;
};

static void visit(struct path_finder *finder, struct search *search, struct queued *item,
                  enum tier tier)
{
    const struct ruby_graph *graph = finder->graph;
    vertex_id vertex = search->vertex_of[item->node];
    bool is_from_thread = is_thread(finder, vertex);
    struct ruby_edge edge;
    item->is_finished = true;
    for (uint32_t at = ruby_graph_first_edge(graph, item->node);
         ruby_graph_next_edge(graph, item->node, &at, &edge);) {
        vertex_id target = search->vertex_of[edge.target];
        if (target == LEAF || finder->arrivals[target].label)
            continue;
        enum ruby_step_kind kind = ruby_graph_step_kind(graph, edge.label);
        if (tier_of(kind, is_from_thread) > tier) {
            item->is_finished = false;
            continue;
        }
        finder->arrivals[target] = (struct arrival){vertex & NODE_MASK, kind & 0xfU, edge.label};
        search->queue[search->count++] = (struct queued){.node = edge.target & NODE_MASK};
    }
}

void path_finder_search(struct path_finder *finder, const struct dominators *dominators)
{
    finder->arrivals = xcalloc(dominators->count, sizeof *finder->arrivals);
    table_put(&finder->paths->all, &(struct path){0}, NULL);
    finder->most_paths =
        finder->paths->all.count + FEWEST_PATHS + finder->graph->root / SLOTS_PER_PATH;
    SCOPED_FREE struct queued *queue = xcalloc(dominators->count, sizeof *queue);
    struct search search = {dominators->vertex_of, queue, 1};
    queue[0].node = finder->graph->root & NODE_MASK;
    for (enum tier tier = 0; tier < TIER_COUNT; tier++) {
        for (size_t i = 0; i < search.count; i++) {
            if (!queue[i].is_finished)
                visit(finder, &search, &queue[i], tier);
        }
    }
}

static struct path step_of(struct path_finder *finder, vertex_id vertex)
{
    if (finder->arrivals[vertex].kind <= RUBY_STEP_CLOSURE)
        return (struct path){.kind = finder->arrivals[vertex].kind};
    bool is_new;
    struct named_step *known = table_put(&finder->steps, &finder->arrivals[vertex].label, &is_new);
    if (is_new) {
        struct ruby_step step = ruby_graph_step(finder->graph, finder->vm, known->label);
        known->kind = step.kind;
        known->name = strings_intern(finder->paths->strings, step.name, NULL);
    }
    return (struct path){.kind = known->kind, .name = known->name};
}

/* A step that would add nothing, or go on for ever, leaves the path as it is. */
static path_id extend(struct path_finder *finder, struct path step, bool matters)
{
    struct paths *paths = finder->paths;
    const struct path *last = path_at(paths, step.parent);
    if (step.kind == RUBY_STEP_PART || (step.kind == RUBY_STEP_INTERNAL &&
                                        (last->kind == step.kind || last->kind == RUBY_STEP_VM)))
        return step.parent;
    const struct path *known = table_find(&paths->all, &step);
    if (known)
        return (path_id)(known - paths->all.items);
    int length = 0;
    int repeats = 0;
    for (path_id at = step.parent; at; at = path_at(paths, at)->parent, length++)
        repeats += step.name && path_at(paths, at)->name == step.name;
    if (length >= LONGEST_PATH || repeats >= MOST_REPEATS ||
        (paths->all.count >= finder->most_paths && !matters))
        return step.parent;
    return table_intern(&paths->all, &step, NULL);
}

path_id path_finder_path(struct path_finder *finder, vertex_id vertex, bool matters)
{
    vertex_id at = vertex;
    for (; finder->arrivals[at].label & RUBY_LABEL_FLAG; at = finder->arrivals[at].from)
        vec_push(&finder->stack, at);
    path_id path = finder->arrivals[at].label;
    while (finder->stack.count > 0) {
        at = finder->stack.items[--finder->stack.count];
        struct path step = step_of(finder, at);
        step.parent = path;
        path = finder->arrivals[at].label = extend(finder, step, matters || !path);
    }
    return path;
}

void path_finder_free(struct path_finder *finder)
{
    free(finder->arrivals);
    vec_free(&finder->stack);
    table_free(&finder->steps);
}
