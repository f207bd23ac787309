/* How a label is packed: its flag, three bits that say what the rest is, and 28 bits of that. */
#pragma once

#include "rbsample/ruby/graph.h"

enum label_source {
    LABEL_STEP,     /* a place in the graph's `steps` */
    LABEL_VARIABLE, /* these four are the serial of an ID */
    LABEL_CONSTANT,
    LABEL_KEY,
    LABEL_GLOBAL,
    LABEL_KEY_OBJECT, /* a node, which may turn out to be a Symbol */
    LABEL_MACHINE,    /* a word of a machine stack, which may be stale */
};

#define FINALIZERS_ROOT "(finalizers)"
#define REGISTERED_ROOT "(C global)"

/*
 * Most objects of a class have the same variables. An edge for one of the first few has no label of
 * its own, but one more than its place among the class's `usual_steps`, in the bits above the node.
 */
enum {
    SHORT_LABELS = 7
};

/* An edge with no label is an element of an Array or a Hash, and otherwise internal. */
#define NO_LABEL ((ruby_label)0)

/* The graph's first steps are the kinds that have no name, in their order, and then `self`. */
#define NAMELESS(kind) (RUBY_LABEL_FLAG | (kind))
enum {
    NAMELESS_STEPS = RUBY_STEP_CLOSURE + 1
};
#define SELF_LABEL (RUBY_LABEL_FLAG | NAMELESS_STEPS)

static inline ruby_label label_of(enum label_source source, uint64_t payload)
{
    return payload >> RUBY_NODE_BITS
               ? NAMELESS(RUBY_STEP_INTERNAL)
               : RUBY_LABEL_FLAG | (uint32_t)source << RUBY_NODE_BITS | (uint32_t)payload;
}

static inline enum label_source label_source(ruby_label label)
{
    return (label & ~RUBY_LABEL_FLAG) >> RUBY_NODE_BITS;
}

static inline uint32_t label_payload(ruby_label label)
{
    return label & ((1U << RUBY_NODE_BITS) - 1);
}

/* graph.c: as ruby_graph_next_edge, but with the words of machine stacks too. */
bool next_possible_edge(const struct ruby_graph *graph, ruby_node_id node, uint32_t *cursor,
                        struct ruby_edge *edge);
