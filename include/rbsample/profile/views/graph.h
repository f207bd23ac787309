/* A call tree folded into a graph of functions, with recursion counted once. */
#pragma once

#include "rbsample/profile/views/totals.h"

struct profile_edge {
    func_id caller;
    line_number line; /* of the call, if calls are told apart by it */
    func_id callee;
};

struct profile_call {
    struct profile_edge edge;
    uint64_t total;
    uint64_t entering; /* the part of it for which the callee was not on the stack already */
};

struct profile_line {
    struct profile_frame frame;
    struct profile_cost cost;
};

struct profile_graph {
    struct profile_cost *funcs;     /* by func_id */
    VEC(struct profile_line) lines; /* by function, then by line */
    VEC(struct profile_call) calls; /* by caller, then by line and callee */
};

/* One function's part of a graph. It starts zeroed. */
struct profile_vertex {
    func_id func;
    struct profile_cost cost;
    size_t first_line, end_line;
    size_t first_call, end_call;
};

struct profile_graph profile_graph_of(const struct profile_tree *tree, bool calls_by_line);
void profile_graph_free(struct profile_graph *graph);
/* Moves to the next function that has a cost. */
bool profile_graph_next(const struct profile_graph *graph, struct profile_vertex *vertex);
