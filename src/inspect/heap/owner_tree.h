/*
 * One reading of the heap, made small: the dominator tree, with the objects that have one path
 * merged, and the small ones left to whatever holds them.
 */
#pragma once

#include "paths.h"
#include "rbsample/inspect/heap.h"

/* Zero is the root. */
typedef uint32_t owner_id;

struct owner_key {
    owner_id parent;
    path_id path;
    uint32_t
        is_shared; /* its objects are in the collection that its path names, and elsewhere too */
};

struct owner {
    struct owner_key key;
    string_id class_name; /* of its heaviest object */
    uint8_t heaviest;
    path_id shared_with;
    uint8_t depth;
    bool is_recursive; /* it is a link of a list or a tree */
    uint64_t instances;
    struct heap_amount own; /* without its children's */
};

struct holding_key {
    owner_id owner;
    string_id class_name;
};

struct holding {
    struct holding_key key;
    struct heap_amount amount;
};

struct class_tally {
    string_id name;
    struct heap_amount reached;
    struct heap_amount unreached;
    struct heap_amount unreached_old;
};

/* An object that keeps much alive. */
struct landmark {
    remote_addr address;
    string_id class_name;
    path_id path;
};

struct owner_tree {
    TABLE(struct owner) owners; /* each after its parent */
    TABLE(struct holding) holdings;
    TABLE(struct class_tally) classes;
    TABLE(struct landmark) landmarks;
    uint64_t free_slots;
};

static inline void heap_amount_add(struct heap_amount *sum, struct heap_amount amount, int sign)
{
    sum->objects += sign * amount.objects;
    sum->bytes += sign * amount.bytes;
}

/* Fills a zeroed tree. The VM gives the names of variables. */
void owner_tree_build(struct owner_tree *tree, const struct ruby_graph *graph, struct ruby_vm *vm,
                      struct paths *paths);
/* Fills only its `classes` and `free_slots`, with every object unreached. */
void owner_tree_tally(struct owner_tree *tree, const struct ruby_graph *graph, struct paths *paths);
void owner_tree_free(struct owner_tree *tree);

/* moves.c: gives the earlier owners the paths that they have later. They can then only be walked.
 */
void owners_follow_moves(struct owner_tree *earlier, const struct owner_tree *later,
                         struct paths *paths);

/* ranking.c: fills the report's owners. With an `earlier` tree they are ranked by their gain. */
void owners_rank(const struct owner_tree *tree, const struct owner_tree *earlier,
                 const struct paths *paths, size_t most, struct heap_report *report);
void heap_rows_sort(heap_row_list *rows);
