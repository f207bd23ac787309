/* Dominators, against their definition: take an object away, and see what is still reached. */
#include "../../src/inspect/heap/dominators.h"
#include "rbsample/base/random.h"
#include "support/support.h"

enum {
    MOST_NODES = 40,
    GRAPHS = 600
};

static void make_graph(struct ruby_graph *graph, struct random *random)
{
    graph->root = 2 + (ruby_node_id)random_below(random, MOST_NODES - 2);
    graph->nodes = xcalloc(graph->root + 2, sizeof *graph->nodes);
    table_put(&graph->classes, &(ruby_value){0}, NULL);
    uint64_t most_edges = 2 + random_below(random, 4);
    for (ruby_node_id node = 1; node <= graph->root; node++) {
        graph->nodes[node] =
            (struct ruby_node){.first_edge = (uint32_t)graph->edges.count, .size = 40, .type = 1};
        for (uint64_t edges = random_below(random, most_edges) + (node == graph->root); edges--;)
            vec_push(&graph->edges, 1 + (uint32_t)random_below(random, graph->root - 1));
    }
    graph->nodes[graph->root + 1].first_edge = (uint32_t)graph->edges.count;
}

static uint64_t reach(const struct ruby_graph *graph, ruby_node_id node, uint64_t seen)
{
    if (seen >> node & 1)
        return seen;
    seen |= (uint64_t)1 << node;
    for (uint32_t at = graph->nodes[node].first_edge; at < graph->nodes[node + 1].first_edge; at++)
        seen = reach(graph, graph->edges.items[at], seen);
    return seen;
}

static bool dominates(const struct dominators *found, ruby_node_id holder, vertex_id vertex)
{
    while (vertex != ROOT_VERTEX && found->node_of[vertex] != holder)
        vertex = found->dominator_of[vertex];
    return vertex != ROOT_VERTEX;
}

static void check(const struct ruby_graph *graph, const struct dominators *found, int round)
{
    uint64_t reached = reach(graph, graph->root, 0);
    for (ruby_node_id holder = 1; holder < graph->root; holder++) {
        uint64_t without = reach(graph, graph->root, (uint64_t)1 << holder);
        cr_assert_eq(found->vertex_of[holder] != UNREACHED, reached >> holder & 1);
        for (vertex_id vertex = 1; vertex < found->count; vertex++) {
            ruby_node_id node = found->node_of[vertex];
            if (node != holder && dominates(found, holder, vertex) == (without >> node & 1))
                test_fail("in graph %d, %u and %u are wrong", round, holder, node);
        }
    }
}

Test(dominators, are_what_alone_keeps_an_object_alive)
{
    struct random random = {18};
    for (int round = 0; round < GRAPHS; round++) {
        struct ruby_graph graph = {0};
        struct dominators found;
        make_graph(&graph, &random);
        dominators_find(&graph, round % 2 ? 0 : 1024, &found);
        dominators_list_nodes(&graph, &found);
        check(&graph, &found, round);
        dominators_free(&found);
        ruby_graph_free(&graph);
    }
}
