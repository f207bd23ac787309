/* Giving every object that is reached to one owner. */
#include "owner_tree.h"
#include "rbsample/base/alloc.h"

enum {
    /* An object that keeps less alive is counted with its dominator. */
    SMALLEST_OWNER = 1024,
    WEIGHT_UNIT = 256,
    LEAST_WEIGHT = SMALLEST_OWNER / WEIGHT_UNIT,
    DEEPEST_OWNER = 64,
    RECENT_HOLDINGS = 251
};

struct builder {
    struct owner_tree *tree;
    const struct ruby_graph *graph;
    struct dominators dominators;
    struct path_finder finder;
    uint32_t *tally_of; /* by the graph's class */
    uint8_t *weights;   /* what each vertex keeps alive, in WEIGHT_UNITs, as far as that fits */
    uint8_t *is_listed; /* a bit for each vertex: it is one of its owner's instances */
    uint32_t recent[RECENT_HOLDINGS];
};

static struct heap_amount amount_of(const struct ruby_graph *graph, ruby_node_id node)
{
    return (struct heap_amount){1, (int64_t)ruby_graph_size(graph, node)};
}

static uint32_t *list_classes(struct owner_tree *tree, const struct ruby_graph *graph,
                              struct strings *strings)
{
    uint32_t *tally_of = xcalloc(graph->classes.count, sizeof *tally_of);
    for (size_t i = 0; i < graph->classes.count; i++) {
        string_id name = strings_intern(strings, graph->classes.items[i].instance_name, NULL);
        tally_of[i] = table_intern(&tree->classes, &name, NULL);
    }
    return tally_of;
}

static void tally(struct owner_tree *tree, const struct ruby_graph *graph, const uint32_t *tally_of,
                  const vertex_id *vertex_of)
{
    for (ruby_node_id node = 1; node < graph->root; node++) {
        const struct ruby_node *object = &graph->nodes[node];
        struct class_tally *klass = &tree->classes.items[tally_of[object->klass]];
        bool is_reached = vertex_of && vertex_of[node] != UNREACHED;
        tree->free_slots += !object->type;
        if (object->type)
            heap_amount_add(is_reached ? &klass->reached : &klass->unreached,
                            amount_of(graph, node), 1);
        if (object->is_old && !is_reached)
            heap_amount_add(&klass->unreached_old, amount_of(graph, node), 1);
    }
}

void owner_tree_tally(struct owner_tree *tree, const struct ruby_graph *graph, struct paths *paths)
{
    SCOPED_FREE uint32_t *tally_of = list_classes(tree, graph, paths->strings);
    tally(tree, graph, tally_of, NULL);
}

static void add_weight(uint16_t *weight, uint64_t bytes)
{
    *weight = bytes < (uint64_t)(UINT16_MAX - *weight) ? (uint16_t)(*weight + bytes) : UINT16_MAX;
}

static void weigh(struct builder *builder)
{
    const struct ruby_graph *graph = builder->graph;
    const struct dominators *dominators = &builder->dominators;
    SCOPED_FREE uint16_t *bytes = xcalloc(dominators->count, sizeof *bytes);
    builder->weights = xcalloc(dominators->count, sizeof *builder->weights);
    for (vertex_id vertex = dominators->count - 1; vertex > ROOT_VERTEX; vertex--) {
        ruby_node_id node = dominators->node_of[vertex];
        uint16_t *weight = &bytes[vertex];
        struct ruby_edge edge;
        add_weight(weight, ruby_graph_size(graph, node));
        for (uint32_t at = ruby_graph_first_edge(graph, node);
             *weight < UINT16_MAX && ruby_graph_next_edge(graph, node, &at, &edge);) {
            if (dominators->vertex_of[edge.target] == LEAF)
                add_weight(weight, ruby_graph_size(graph, edge.target));
        }
        add_weight(&bytes[dominators->dominator_of[vertex]], *weight);
        builder->weights[vertex] = (uint8_t)(*weight / WEIGHT_UNIT);
    }
}

static string_id class_name_of(const struct builder *builder, ruby_node_id node)
{
    return builder->tree->classes.items[builder->tally_of[builder->graph->nodes[node].klass]].name;
}

static void hold(struct builder *builder, owner_id owner, ruby_node_id node)
{
    struct owner_tree *tree = builder->tree;
    struct holding_key key = {owner, class_name_of(builder, node)};
    uint32_t *recent = &builder->recent[(owner * 31 + key.class_name) % RECENT_HOLDINGS];
    if (*recent >= tree->holdings.count ||
        memcmp(&tree->holdings.items[*recent].key, &key, sizeof key) != 0)
        *recent = table_intern(&tree->holdings, &key, NULL);
    struct heap_amount amount = amount_of(builder->graph, node);
    heap_amount_add(&tree->holdings.items[*recent].amount, amount, 1);
    heap_amount_add(&tree->owners.items[owner].own, amount, 1);
}

/* A path has stopped growing at a name that it repeats, so the owners by that name are links. */
static void mark_recursive(struct builder *builder, owner_id last)
{
    struct owner *owners = builder->tree->owners.items;
    const struct paths *paths = builder->finder.paths;
    if (owners[last].is_recursive)
        return;
    owners[last].is_recursive = true;
    for (owner_id inner = last; inner; inner = owners[inner].key.parent) {
        string_id name = path_at(paths, owners[inner].key.path)->name;
        for (owner_id outer = owners[inner].key.parent; name && outer;
             outer = owners[outer].key.parent) {
            if (path_at(paths, owners[outer].key.path)->name == name)
                owners[outer].is_recursive = true;
        }
    }
}

static bool has_name(enum ruby_step_kind kind)
{
    return kind > RUBY_STEP_CLOSURE;
}

static void add_landmark(struct builder *builder, vertex_id vertex, path_id path)
{
    ruby_node_id node = builder->dominators.node_of[vertex];
    struct landmark landmark = {ruby_graph_address(builder->graph, node),
                                class_name_of(builder, node), path};
    *table_put(&builder->tree->landmarks, &landmark.address, NULL) = landmark;
}

/* `parent` is the owner of the vertex's dominator. */
static owner_id choose_owner(struct builder *builder, vertex_id vertex, vertex_id dominator,
                             owner_id parent)
{
    struct owner_tree *tree = builder->tree;
    struct path_finder *finder = &builder->finder;
    bool is_direct = finder->arrivals[vertex].from == dominator;
    bool is_small = builder->weights[vertex] < LEAST_WEIGHT;
    if (dominator != ROOT_VERTEX &&
        ((is_small && is_direct) || builder->weights[dominator] < LEAST_WEIGHT ||
         tree->owners.items[parent].depth >= DEEPEST_OWNER))
        return parent;

    bool is_large = builder->weights[vertex] == UINT8_MAX;
    path_id path = path_finder_path(finder, vertex, is_large);
    struct owner_key key = {parent, path, !is_direct && !has_name(finder->arrivals[vertex].kind)};
    if (is_small && !is_direct) {
        key.path = path_to_last_element(finder->paths, path);
        key.is_shared |= key.path != path;
    }
    if (key.path == tree->owners.items[parent].key.path) {
        if (has_name(finder->arrivals[vertex].kind) && key.path == path)
            mark_recursive(builder, parent);
        return parent;
    }
    if (is_large)
        add_landmark(builder, vertex, path);
    struct owner *owner = table_put(&tree->owners, &key, NULL);
    if (owner->instances == 0 || builder->weights[vertex] > owner->heaviest) {
        owner->class_name = class_name_of(builder, builder->dominators.node_of[vertex]);
        owner->heaviest = builder->weights[vertex];
    }
    owner->depth = (uint8_t)(tree->owners.items[parent].depth + 1);
    owner->instances++;
    builder->is_listed[vertex / 8] |= (uint8_t)(1U << vertex % 8);
    return (owner_id)(owner - tree->owners.items);
}

/* Each vertex's owner takes the place of its dominator, which comes before it. */
static void assign_owners(struct builder *builder)
{
    owner_id *owner_of = builder->dominators.dominator_of;
    table_put(&builder->tree->owners, &(struct owner_key){0}, NULL);
    for (vertex_id vertex = 1; vertex < builder->dominators.count; vertex++) {
        vertex_id dominator = owner_of[vertex];
        owner_of[vertex] = choose_owner(builder, vertex, dominator, owner_of[dominator]);
    }
}

/* A path by names says more than one through the interpreter, and so replaces it. */
static void note_other_holder(struct builder *builder, struct owner *owner, vertex_id holder)
{
    const struct paths *paths = builder->finder.paths;
    if (owner->shared_with && path_at(paths, owner->shared_with)->name &&
        path_at(paths, owner->shared_with)->kind != RUBY_STEP_THREAD)
        return;
    path_id path = path_finder_path(&builder->finder, holder, false);
    if (path != owner->key.path && path != path_at(paths, owner->key.path)->parent)
        owner->shared_with = path;
}

static void fill_owners(struct builder *builder)
{
    const struct ruby_graph *graph = builder->graph;
    const struct dominators *dominators = &builder->dominators;
    const owner_id *owner_of = dominators->dominator_of;
    for (vertex_id vertex = 1; vertex < dominators->count; vertex++) {
        ruby_node_id node = dominators->node_of[vertex];
        struct ruby_edge edge;
        hold(builder, owner_of[vertex], node);
        for (uint32_t at = ruby_graph_first_edge(graph, node);
             ruby_graph_next_edge(graph, node, &at, &edge);) {
            vertex_id target = dominators->vertex_of[edge.target];
            if (target == LEAF) {
                hold(builder, owner_of[vertex], edge.target);
                continue;
            }
            struct owner *owner = &builder->tree->owners.items[owner_of[target]];
            if ((builder->is_listed[target / 8] >> target % 8 & 1) && owner->key.is_shared &&
                owner_of[target] != owner_of[vertex] &&
                builder->finder.arrivals[target].from != vertex)
                note_other_holder(builder, owner, vertex);
        }
    }
}

void owner_tree_build(struct owner_tree *tree, const struct ruby_graph *graph, struct ruby_vm *vm,
                      struct paths *paths)
{
    struct builder builder = {.tree = tree,
                              .graph = graph,
                              .finder = {.graph = graph, .vm = vm, .paths = paths},
                              .tally_of = list_classes(tree, graph, paths->strings)};
    dominators_find(graph, SMALLEST_OWNER, &builder.dominators);
    tally(tree, graph, builder.tally_of, builder.dominators.vertex_of);
    dominators_list_nodes(graph, &builder.dominators);
    weigh(&builder);
    dominators_forget_nodes(&builder.dominators);
    path_finder_search(&builder.finder, &builder.dominators);
    dominators_list_nodes(graph, &builder.dominators);
    builder.is_listed = xcalloc(builder.dominators.count / 8 + 1, sizeof *builder.is_listed);
    assign_owners(&builder);
    fill_owners(&builder);
    dominators_free(&builder.dominators);
    path_finder_free(&builder.finder);
    free(builder.tally_of);
    free(builder.weights);
    free(builder.is_listed);
}

void owner_tree_free(struct owner_tree *tree)
{
    table_free(&tree->owners);
    table_free(&tree->holdings);
    table_free(&tree->classes);
    table_free(&tree->landmarks);
}
