/* Reading a graph that has been copied. */
#include "../values/reader.h"
#include "labels.h"

uint64_t ruby_graph_size(const struct ruby_graph *graph, ruby_node_id node)
{
    uint64_t size = graph->nodes[node].size;
    return size < RUBY_NODE_LARGE ? size : table_find(&graph->large, &node)->size;
}

static int compare_to_page(const void *key, const void *element)
{
    ruby_node_id node = *(const ruby_node_id *)key;
    const struct ruby_graph_page *page = element;
    return node < page->first_node ? -1 : node >= page->first_node + page->page.slots;
}

remote_addr ruby_graph_address(const struct ruby_graph *graph, ruby_node_id node)
{
    const struct ruby_graph_page *page =
        bsearch(&node, graph->pages.items, graph->pages.count, sizeof *page, compare_to_page);
    return page ? page->page.start + (uint64_t)(node - page->first_node) * page->page.slot_size : 0;
}

const struct ruby_graph_class *ruby_graph_module(const struct ruby_graph *graph, ruby_node_id node)
{
    unsigned type = graph->nodes[node].type;
    if (type != T_CLASS && type != T_MODULE)
        return NULL;
    ruby_value address = ruby_graph_address(graph, node);
    return table_find(&graph->classes, &address);
}

bool next_possible_edge(const struct ruby_graph *graph, ruby_node_id node, uint32_t *cursor,
                        struct ruby_edge *edge)
{
    const struct ruby_node *from = &graph->nodes[node];
    const struct ruby_graph_class *klass = &graph->classes.items[from->klass];
    uint32_t end = from[1].first_edge;
    while (*cursor < end) {
        uint32_t word = graph->edges.items[(*cursor)++];
        if (word & RUBY_LABEL_FLAG)
            *edge = (struct ruby_edge){graph->edges.items[(*cursor)++], word};
        else if (word >> RUBY_NODE_BITS)
            *edge = (struct ruby_edge){
                label_payload(word),
                label_of(LABEL_STEP, klass->usual_steps + (word >> RUBY_NODE_BITS) - 1)};
        else if (from->type == T_ARRAY || from->type == T_HASH)
            *edge = (struct ruby_edge){word, NAMELESS(RUBY_STEP_ELEMENT)};
        else
            *edge = (struct ruby_edge){word, NAMELESS(RUBY_STEP_INTERNAL)};
        if (graph->nodes[edge->target].type)
            return true;
    }
    if (*cursor > end || !klass->node || klass->is_root)
        return false;
    ++*cursor;
    *edge = (struct ruby_edge){klass->node, NAMELESS(RUBY_STEP_INTERNAL)};
    return true;
}

bool ruby_graph_next_edge(const struct ruby_graph *graph, ruby_node_id node, uint32_t *cursor,
                          struct ruby_edge *edge)
{
    while (next_possible_edge(graph, node, cursor, edge)) {
        if (label_source(edge->label) != LABEL_MACHINE)
            return true;
    }
    return false;
}

enum ruby_step_kind ruby_graph_step_kind(const struct ruby_graph *graph, ruby_label label)
{
    switch (label_source(label)) {
    case LABEL_VARIABLE:
        return RUBY_STEP_VARIABLE;
    case LABEL_CONSTANT:
        return RUBY_STEP_CONSTANT;
    case LABEL_KEY:
        return RUBY_STEP_KEY;
    case LABEL_GLOBAL:
        return RUBY_STEP_GLOBAL;
    case LABEL_KEY_OBJECT:
        return graph->nodes[label_payload(label)].type == T_SYMBOL ? RUBY_STEP_KEY
                                                                   : RUBY_STEP_ELEMENT;
    default:
        return graph->steps.items[label_payload(label)].kind;
    }
}

struct ruby_step ruby_graph_step(const struct ruby_graph *graph, struct ruby_vm *vm,
                                 ruby_label label)
{
    uint32_t payload = label_payload(label);
    if (label_source(label) == LABEL_STEP)
        return graph->steps.items[payload];
    struct ruby_step step = {ruby_graph_step_kind(graph, label), ""};
    if (step.kind == RUBY_STEP_ELEMENT)
        return step;
    const char *name = label_source(label) == LABEL_KEY_OBJECT
                           ? symbol_name_keep(vm, ruby_graph_address(graph, payload))
                           : ruby_id_name(vm, payload);
    if (name && !*name && step.kind == RUBY_STEP_VARIABLE)
        return (struct ruby_step){RUBY_STEP_INTERNAL, ""};
    step.name = name ? name : RUBY_UNKNOWN_CLASS;
    return step;
}

typedef VEC(uint32_t) class_list;

static void add_root(struct ruby_graph *graph, const struct ruby_graph_class *klass,
                     class_list *roots)
{
    if (!klass || klass->is_root || !*klass->name)
        return;
    uint32_t index = (uint32_t)(klass - graph->classes.items);
    graph->classes.items[index].is_root = true;
    vec_push(roots, index);
}

/*
 * A class that has been reloaded keeps its name, so a name is not enough. It must still be in a
 * constant, of Object or of another root.
 */
void ruby_graph_root_modules(struct ruby_graph *graph)
{
    class_list roots = {0};
    vec_each (klass, &graph->classes) {
        if (strcmp(klass->name, "Object") == 0)
            add_root(graph, klass, &roots);
    }
    for (size_t done = 0; done < roots.count; done++) {
        ruby_node_id node = graph->classes.items[roots.items[done]].node;
        struct ruby_edge edge;
        for (uint32_t at = ruby_graph_first_edge(graph, node);
             ruby_graph_next_edge(graph, node, &at, &edge);) {
            if (label_source(edge.label) == LABEL_CONSTANT)
                add_root(graph, ruby_graph_module(graph, edge.target), &roots);
        }
    }
    vec_each (index, &roots) {
        const struct ruby_graph_class *klass = &graph->classes.items[*index];
        vec_push(&graph->steps, (struct ruby_step){RUBY_STEP_MODULE, klass->name});
        vec_push(&graph->edges, label_of(LABEL_STEP, graph->steps.count - 1));
        vec_push(&graph->edges, klass->node);
    }
    graph->nodes[graph->root + 1].first_edge = (uint32_t)graph->edges.count;
    vec_free(&roots);

    /* More was reserved than most heaps need, and whoever studies the graph has a use for it. */
    uint32_t *trimmed = reallocarray(graph->edges.items, graph->edges.count + 1, sizeof *trimmed);
    if (trimmed) {
        graph->edges.items = trimmed;
        graph->edges.capacity = graph->edges.count + 1;
    }
}

void ruby_graph_free(struct ruby_graph *graph)
{
    free(graph->nodes);
    free(graph->details);
    vec_free(&graph->edges);
    vec_free(&graph->pages);
    table_free(&graph->classes);
    table_free(&graph->large);
    vec_free(&graph->steps);
    vec_free(&graph->opaque);
    vec_free(&graph->texts);
    if (graph->names)
        ruby_vm_free(graph->names);
    *graph = (struct ruby_graph){0};
}
