/*
 * Lengauer and Tarjan's algorithm, with path compression. It takes O(m log n) on any graph, where
 * simpler ones turn quadratic on a long list whose items are also held from elsewhere.
 *
 * Memory is what limits the heaps that can be read, so each array serves twice.
 */
#include "dominators.h"
#include "rbsample/base/alloc.h"

enum referrers {
    NO_REFERRER,
    ONE_REFERRER,
    MANY_REFERRERS,
    HELD_BY_ROOT, /* which settles its dominator, whatever else refers to it */
};

/*
 * The references to one vertex that the walk did not follow make a list. A link is zero for none,
 * LAST_LINK plus the vertex that the last one is from, or one more than an index in `crossings`.
 */
#define LAST_LINK ((uint32_t)1 << 31)

struct cross_edge {
    vertex_id from;
    uint32_t next;
};

struct search {
    const struct ruby_graph *graph;
    struct dominators *result;
    VEC(struct cross_edge) crossings;
    vertex_id *ancestor; /* the parent in the walk, until paths are compressed */
    uint32_t *semi;      /* the semidominator; during the walk, the cursor in its edges */
    uint32_t *best; /* of least semidominator on its path; before that, its list of crossings */
};

static uint8_t *count_referrers(const struct ruby_graph *graph)
{
    uint8_t *referrers = xcalloc((size_t)graph->root + 1, sizeof *referrers);
    for (ruby_node_id node = 1; node <= graph->root; node++) {
        struct ruby_edge edge;
        for (uint32_t at = ruby_graph_first_edge(graph, node);
             ruby_graph_next_edge(graph, node, &at, &edge);) {
            if (node == graph->root)
                referrers[edge.target] = HELD_BY_ROOT;
            else if (referrers[edge.target] < MANY_REFERRERS)
                referrers[edge.target]++;
        }
    }
    return referrers;
}

static bool refers_to_nothing(const struct ruby_graph *graph, ruby_node_id node)
{
    struct ruby_edge edge;
    uint32_t at = ruby_graph_first_edge(graph, node);
    return !ruby_graph_next_edge(graph, node, &at, &edge);
}

static void add_crossing(struct search *search, vertex_id from, vertex_id to)
{
    uint32_t *first = &search->best[to];
    if (*first)
        vec_push(&search->crossings, (struct cross_edge){from, *first});
    *first = *first ? (uint32_t)search->crossings.count : LAST_LINK | from;
}

static vertex_id add_vertex(struct search *search, ruby_node_id node, vertex_id parent)
{
    struct dominators *result = search->result;
    vertex_id vertex = result->count++;
    result->vertex_of[node] = vertex;
    result->node_of[vertex] = node;
    search->ancestor[vertex] = parent;
    search->semi[vertex] = ruby_graph_first_edge(search->graph, node);
    return vertex;
}

static void walk(struct search *search, uint64_t large)
{
    const struct ruby_graph *graph = search->graph;
    struct dominators *result = search->result;
    SCOPED_FREE uint8_t *referrers = count_referrers(graph);
    for (vertex_id at = add_vertex(search, graph->root, ROOT_VERTEX);;) {
        struct ruby_edge edge;
        if (!ruby_graph_next_edge(graph, result->node_of[at], &search->semi[at], &edge)) {
            if (at == ROOT_VERTEX)
                return;
            at = search->ancestor[at];
            continue;
        }
        ruby_node_id node = edge.target;
        vertex_id seen = result->vertex_of[node];
        if (seen != UNREACHED) {
            if (at == ROOT_VERTEX || referrers[node] != HELD_BY_ROOT)
                add_crossing(search, at, seen);
        } else if (referrers[node] == ONE_REFERRER && ruby_graph_size(graph, node) < large &&
                   refers_to_nothing(graph, node)) {
            result->vertex_of[node] = LEAF;
        } else {
            at = add_vertex(search, node, at);
        }
    }
}

/* The vertex of least semidominator on the way up from this one, among those after `current`. */
static vertex_id evaluate(struct search *search, vertex_id vertex, vertex_id current)
{
    vertex_id *ancestor = search->ancestor;
    vertex_id *best = search->best;
    /* The links are turned round on the way up, and lead back down. */
    vertex_id top = vertex;
    vertex_id below = ROOT_VERTEX;
    while (ancestor[top] > current) {
        vertex_id above = ancestor[top];
        ancestor[top] = below;
        below = top;
        top = above;
    }
    while (below != ROOT_VERTEX) {
        vertex_id next = ancestor[below];
        if (search->semi[best[top]] < search->semi[best[below]])
            best[below] = best[top];
        ancestor[below] = ancestor[top];
        top = below;
        below = next;
    }
    return best[vertex];
}

static vertex_id find_semidominator(struct search *search, vertex_id vertex)
{
    vertex_id least = search->ancestor[vertex];
    for (uint32_t link = search->best[vertex]; link;) {
        struct cross_edge edge = {link & ~LAST_LINK, 0};
        if (link <= search->crossings.count)
            edge = search->crossings.items[link - 1];
        vertex_id candidate =
            edge.from <= vertex ? edge.from : search->semi[evaluate(search, edge.from, vertex)];
        least = candidate < least ? candidate : least;
        link = edge.next;
    }
    return least;
}

/* Until it is known, a vertex's dominator links the list of those that share a semidominator. */
static void find_dominators(struct search *search)
{
    vertex_id *dominator = search->result->dominator_of;
    vertex_id *semi = search->semi;
    for (vertex_id vertex = search->result->count; vertex-- > 0;) {
        for (vertex_id waiting = dominator[vertex], next; waiting; waiting = next) {
            vertex_id best = evaluate(search, waiting, vertex);
            next = dominator[waiting];
            dominator[waiting] = semi[best] < semi[waiting] ? best : vertex;
        }
        if (vertex == ROOT_VERTEX)
            break;
        semi[vertex] = find_semidominator(search, vertex);
        search->best[vertex] = vertex;
        dominator[vertex] = dominator[semi[vertex]];
        dominator[semi[vertex]] = vertex;
    }
    dominator[ROOT_VERTEX] = ROOT_VERTEX;
    for (vertex_id vertex = 1; vertex < search->result->count; vertex++) {
        if (dominator[vertex] != semi[vertex])
            dominator[vertex] = dominator[dominator[vertex]];
    }
}

/* Each array could hold every node, but only the part that is used takes memory. */
void dominators_find(const struct ruby_graph *graph, uint64_t large, struct dominators *dominators)
{
    size_t most = (size_t)graph->root + 1;
    *dominators = (struct dominators){.vertex_of = xcalloc(most, sizeof(vertex_id)),
                                      .node_of = xcalloc(most, sizeof(ruby_node_id))};
    memset(dominators->vertex_of, 0xff, most * sizeof(vertex_id));
    struct search search = {.graph = graph,
                            .result = dominators,
                            .ancestor = xcalloc(most, sizeof(vertex_id)),
                            .semi = xcalloc(most, sizeof(uint32_t)),
                            .best = xcalloc(most, sizeof(uint32_t))};
    walk(&search, large);
    dominators_forget_nodes(dominators);
    dominators->dominator_of = xcalloc(dominators->count, sizeof(vertex_id));
    find_dominators(&search);
    free(search.ancestor);
    free(search.semi);
    free(search.best);
    vec_free(&search.crossings);
}

void dominators_list_nodes(const struct ruby_graph *graph, struct dominators *dominators)
{
    dominators->node_of = xcalloc(dominators->count, sizeof *dominators->node_of);
    for (ruby_node_id node = 1; node <= graph->root; node++) {
        if (dominators->vertex_of[node] < LEAF)
            dominators->node_of[dominators->vertex_of[node]] = node;
    }
}

void dominators_forget_nodes(struct dominators *dominators)
{
    free(dominators->node_of);
    dominators->node_of = NULL;
}

void dominators_free(struct dominators *dominators)
{
    free(dominators->vertex_of);
    free(dominators->node_of);
    free(dominators->dominator_of);
}
