/*
 * The dominator tree of the object graph. An object dominates another if every path from the roots
 * to the other goes through it, so that it alone keeps the other alive.
 */
#pragma once

#include "rbsample/ruby/graph.h"

/* Objects are numbered as a depth-first walk meets them, so each comes after its dominator. */
typedef uint32_t vertex_id;

#define ROOT_VERTEX ((vertex_id)0)
#define UNREACHED UINT32_MAX
/* Most objects refer to nothing and have one referrer. The small ones of those get no number. */
#define LEAF (UINT32_MAX - 1)

struct dominators {
    vertex_id *vertex_of; /* by node; or UNREACHED, or LEAF */
    uint32_t count;
    ruby_node_id
        *node_of; /* NULL until dominators_list_nodes, so that a search can have the room */
    vertex_id *dominator_of;
};

/* An object of `large` bytes or more is never a LEAF. */
void dominators_find(const struct ruby_graph *graph, uint64_t large, struct dominators *dominators);
void dominators_list_nodes(const struct ruby_graph *graph, struct dominators *dominators);
void dominators_forget_nodes(struct dominators *dominators);
void dominators_free(struct dominators *dominators);
