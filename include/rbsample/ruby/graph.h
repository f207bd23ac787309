/*
 * The object graph: every slot of the heap, with its size and the references that keep others
 * alive. It is a compact copy, so it can be studied while the process runs on.
 */
#pragma once

#include "rbsample/ruby/heap.h"

#include <stdio.h>

/* Counts the heap's slots from 1. Zero is none. */
typedef uint32_t ruby_node_id;

enum {
    RUBY_NODE_BITS = 28,
    RUBY_GRAPH_MOST_SLOTS = (1 << RUBY_NODE_BITS) - 2,
    RUBY_NODE_LARGE = (1 << 26) - 1
};

struct ruby_node {
    uint32_t first_edge;
    uint32_t klass;     /* in the graph's `classes`; zero for an object that Ruby code cannot see */
    unsigned size : 26; /* RUBY_NODE_LARGE or less; see ruby_graph_size */
    unsigned type : 5;  /* zero for a free slot */
    unsigned is_old : 1;
};

/* A class or a module. */
struct ruby_graph_class {
    ruby_value address;
    ruby_node_id node;
    ruby_value super;
    const char *name;          /* its own permanent name, or "" */
    const char *instance_name; /* as ruby_class_name gives it */
    uint32_t usual_steps;      /* where the labels of its first instance's variables start */
    bool is_singleton;
    bool is_root; /* Ruby code can reach it by its name */
};

/* How Ruby code gets from an object to one that it refers to. */
enum ruby_step_kind {
    RUBY_STEP_PART,    /* the two are one thing to Ruby code, as a Queue and its hidden Array are */
    RUBY_STEP_ELEMENT, /* of a collection, by no key that can be named */
    RUBY_STEP_INTERNAL, /* by nothing that Ruby code can write */
    RUBY_STEP_CLOSURE,  /* from a Proc or a Binding to its variables */
    RUBY_STEP_VARIABLE,
    RUBY_STEP_CONSTANT,
    RUBY_STEP_KEY,   /* a Symbol, in a small Hash or among a thread's locals */
    RUBY_STEP_FRAME, /* from a thread to the variables of a call that is under way */
    RUBY_STEP_LOCAL, /* from a thread straight to one of those */
    RUBY_STEP_GLOBAL,
    RUBY_STEP_MODULE,
    RUBY_STEP_THREAD,
    RUBY_STEP_VM, /* what the interpreter holds for itself or for C code */
};

struct ruby_step {
    enum ruby_step_kind kind;
    const char *name; /* clean text, or "" */
};

/* A step in 31 bits. ruby_graph_step reads it. */
typedef uint32_t ruby_label;
#define RUBY_LABEL_FLAG ((uint32_t)1 << 31)

/* Objects whose references only C code knows. */
struct ruby_opaque_type {
    const char *name;
    uint64_t objects;
};

/* What a dump says of an object besides its references. */
struct ruby_node_detail {
    uint64_t length; /* of a String, an Array or a Hash */
    uint64_t text;   /* one more than where a String's bytes, or a C type's name, are in `texts` */
    uint32_t flags;
};

struct ruby_graph_page {
    struct ruby_page page;
    ruby_node_id first_node;
};

struct ruby_large_node {
    ruby_node_id node;
    uint64_t size;
};

struct ruby_graph {
    /* After the slots comes `root`, which refers to all the roots. One more ends its edges. */
    struct ruby_node *nodes;
    size_t node_capacity;
    ruby_node_id root;
    VEC(uint32_t) edges; /* each is a node, perhaps with a short label, or a label for the next */
    VEC(struct ruby_graph_page) pages;
    TABLE(struct ruby_graph_class) classes;
    TABLE(struct ruby_large_node) large;
    VEC(struct ruby_step) steps;
    VEC(struct ruby_opaque_type) opaque;
    struct ruby_node_detail *details; /* by node; NULL unless they were asked for */
    VEC(char) texts;
    bool lacks_globals;
    bool lacks_generic_ivars;
    struct ruby_vm *names; /* keeps the names. It cannot read. */
};

/* Two tables that only static variables of the interpreter lead to. Zero if not found. */
struct ruby_tables {
    remote_addr globals;
    remote_addr generic_ivars; /* cannot be found while it is empty */
};

/* Is asked now and then during a copy. The caller embeds it. */
struct ruby_graph_guard {
    bool (*may_go_on)(struct ruby_graph_guard *guard);
};

struct ruby_graph_request {
    struct ruby_tables tables;
    const struct ruby_world *world;
    uint64_t max_memory; /* for the graph itself */
    uint64_t resident;   /* the process's size, which bounds what there can be to read */
    bool wants_details;
    bool wants_strings;
    struct ruby_graph_guard *guard; /* may be NULL */
};

enum ruby_graph_copy {
    RUBY_GRAPH_COPIED,
    RUBY_GRAPH_UNREADABLE,
    RUBY_GRAPH_TOO_LARGE,
    RUBY_GRAPH_CANCELLED,
};

/* Whether the layout describes references. Nothing below may be used unless it does. */
bool ruby_graph_is_readable(const struct ruby_vm *vm, struct error *error);
/* Looks for those that are still zero. The process may be running. */
void ruby_tables_find(struct ruby_vm *vm, struct elf_image *image, struct ruby_tables *tables);

/* Takes memory for a copy ahead of it, which shortens the pause. False if it would be too much. */
bool ruby_graph_reserve(struct ruby_vm *vm, uint64_t max_memory, struct ruby_graph *graph);
/* Replaces the graph, which may be zeroed. It is exact only if no Ruby code and no GC ran
 * meanwhile. */
enum ruby_graph_copy ruby_graph_copy(struct ruby_vm *vm, const struct ruby_graph_request *request,
                                     struct ruby_graph *graph);
/* Makes a root of each class and module that has a name. It reads nothing. */
void ruby_graph_root_modules(struct ruby_graph *graph);
/* Leaves it zeroed. */
void ruby_graph_free(struct ruby_graph *graph);

uint64_t ruby_graph_size(const struct ruby_graph *graph, ruby_node_id node);
remote_addr ruby_graph_address(const struct ruby_graph *graph, ruby_node_id node);
/* NULL unless the node is a class or a module. */
const struct ruby_graph_class *ruby_graph_module(const struct ruby_graph *graph, ruby_node_id node);

enum ruby_step_kind ruby_graph_step_kind(const struct ruby_graph *graph, ruby_label label);
/* The names of IDs are read only now, from the live VM. Either it or the graph keeps the name. */
struct ruby_step ruby_graph_step(const struct ruby_graph *graph, struct ruby_vm *vm,
                                 ruby_label label);

struct ruby_edge {
    ruby_node_id target;
    ruby_label label;
};

/* The cursor with which a walk through a node's references starts. */
static inline uint32_t ruby_graph_first_edge(const struct ruby_graph *graph, ruby_node_id node)
{
    return graph->nodes[node].first_edge;
}

/*
 * Gives the next reference, and moves the cursor on. The last is to a class that is no root. What
 * a machine stack points to is left out: GC keeps that too, but such a word is often stale, and
 * would take an object from its real owner.
 */
bool ruby_graph_next_edge(const struct ruby_graph *graph, ruby_node_id node, uint32_t *cursor,
                          struct ruby_edge *edge);

/* Writes the JSON lines of ObjectSpace.dump_all. The graph must have details. */
void ruby_graph_dump(const struct ruby_graph *graph, FILE *file);
