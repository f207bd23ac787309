/*
 * What the files that copy the graph share. Each mirrors some of the collector's marking.
 *
 * A word counts as a reference only if it is the address of a slot. So where every VALUE in one of
 * the interpreter's own structs is marked, the struct is read as a row of words.
 */
#pragma once

#include "../heap/cache.h"
#include "../heap/heap.h"
#include "../heap/sizes.h"
#include "../values/reader.h"
#include "labels.h"

/* The object whose references are being copied. */
struct object {
    ruby_value address;
    uint64_t flags;
    const uint8_t *slot;
    ruby_node_id node;
    uint64_t size; /* so far */
};

/* The slots within one PAGE_ALIGNMENT of addresses. */
struct page_block {
    uint64_t key; /* zero when unused */
    remote_addr start;
    ruby_node_id first_node;
    uint16_t slots;
    uint16_t slot_size;
};

/* The labels of a row of variables. */
struct label_row {
    struct map_key key;
    uint32_t first_step;
    uint32_t count;
    bool is_too_complex;
};

struct generic_ivars {
    ruby_value object;
    remote_addr storage;
};

struct scan;
typedef void data_reader(struct scan *scan, const struct ruby_data *data);

/* What is known of one rb_data_type_t. */
struct data_type {
    remote_addr address;
    const struct known_type *known;
    remote_addr offsets; /* of its references, if it declares them */
    uint64_t text;       /* as in ruby_node_detail */
    size_t opaque;       /* one more than its place in the graph's list of those, or zero */
};

enum {
    RECENT_ROWS = 61,
    WORDS_PER_READ = 8192
};

struct scan {
    struct ruby_vm *vm; /* reads through the cache */
    const struct ruby_layout *layout;
    struct memory_cache *cache;
    const struct ruby_graph_request *request;
    struct ruby_graph *graph;
    enum ruby_graph_copy outcome;
    uint64_t read_allowance;
    uint32_t klass; /* of the object at hand, in the graph's classes */

    struct page_block *blocks;
    uint64_t block_mask;
    TABLE(struct label_row) label_rows;
    struct label_row recent_rows[RECENT_ROWS];
    uint32_t recent_classes[RECENT_ROWS];
    TABLE(struct generic_ivars) generic_ivars;
    TABLE(struct data_type) data_types;
    uint8_t words[WORDS_PER_READ * sizeof(ruby_value)];
};

static inline uint64_t block_hash(uint64_t key)
{
    return key * 0x9e3779b97f4a7c15 >> 32;
}

/* Zero unless the value is the address of a slot. */
static inline ruby_node_id node_at(const struct scan *scan, ruby_value value)
{
    if (!ruby_is_object(value))
        return 0;
    uint64_t key = value / PAGE_ALIGNMENT + 1;
    for (uint64_t at = block_hash(key);; at++) {
        const struct page_block *block = &scan->blocks[at & scan->block_mask];
        if (!block->key)
            return 0;
        if (block->key != key)
            continue;
        uint32_t offset = (uint32_t)(value - block->start);
        uint32_t index = offset / block->slot_size;
        return index < block->slots && index * block->slot_size == offset
                   ? block->first_node + index
                   : 0;
    }
}

/* Adds a reference from the object at hand. Anything that is no object is left out. */
static inline void refer(struct scan *scan, ruby_label label, ruby_value value)
{
    ruby_node_id target = node_at(scan, value);
    if (!target)
        return;
    if (label != NO_LABEL)
        vec_push(&scan->graph->edges, label);
    vec_push(&scan->graph->edges, target);
}

/* Zero if it cannot be read, or the layout lacks the field. */
static inline uint64_t scan_word(struct scan *scan, remote_addr base, layout_value offset)
{
    uint64_t word;
    return base && read_member(scan->vm, base, offset, &word) ? word : 0;
}

/* rows.c */

/* Reads part of something whose length the target gave. False also when the copy must end. */
bool scan_read(struct scan *scan, remote_addr address, void *into, size_t size);
/* False, with the outcome set, once the graph is larger than it may be. */
bool scan_has_room(struct scan *scan);
void refer_span(struct scan *scan, ruby_label label, struct ruby_span span);
/* The words of a struct from one offset up to another. */
void refer_fields(struct scan *scan, remote_addr base, layout_value first, layout_value end);
/* `row` may be NULL, or name too few of them. */
void refer_row(struct scan *scan, const struct label_row *row, struct ruby_span span);

/* Is given each entry of a table. An id_table's key is the serial of an ID. */
typedef void entry_reader(struct scan *scan, uint64_t key, uint64_t value);
/* Gives how many entries it has. */
uint64_t each_st_entry(struct scan *scan, remote_addr table, entry_reader *reader);
void each_id_entry(struct scan *scan, remote_addr table, entry_reader *reader);
void refer_to_value(struct scan *scan, uint64_t key, uint64_t value);

/* The scan keeps the name. */
ruby_label label_new(struct scan *scan, enum ruby_step_kind kind, const char *name);
/* These last until the next is asked for. NULL if the names cannot be read. */
const struct label_row *label_row_find(struct scan *scan, struct map_key key);
/* `frame` is the name of the call that the variables are locals of, or NULL. */
const struct label_row *label_row_add(struct scan *scan, struct map_key key,
                                      const struct variable_map *map, const char *frame);

/* objects.c: all of an object's references but that to its class. */
void scan_object(struct scan *scan, struct object *object);
/* What scan_object will read first from outside the slot, so that many can be read at once. */
struct memory_range object_first_buffer(const struct ruby_layout *layout, ruby_value address,
                                        const uint8_t *slot, uint32_t slot_size);

/* variables.c */
void scan_ivars(struct scan *scan, const struct object *object);
void scan_module_ivars(struct scan *scan, const struct object *module);
void load_generic_ivars(struct scan *scan);
void scan_generic_ivars(struct scan *scan, struct object *object);

/* modules.c: a class, a module or an iclass. */
void scan_module(struct scan *scan, const struct object *module);
/* Its place in the graph's classes. */
uint32_t class_index(struct scan *scan, ruby_value klass);
void name_classes(struct scan *scan);
void refer_to_call_caches(struct scan *scan, uint64_t serial, uint64_t caches);

/* code.c */
void scan_imemo(struct scan *scan, const struct object *imemo);
/* The object that holds an environment which has left the stack, or zero. */
ruby_value escaped_env(struct scan *scan, remote_addr ep);

/* data.c */
void scan_data(struct scan *scan, const struct object *object);

/* threads.c */
data_reader scan_thread;
data_reader scan_fiber;
data_reader scan_ractor;
/* What a path that starts at this thread calls it. */
ruby_label thread_label(struct scan *scan, const struct ruby_thread *thread);

/* roots.c */
data_reader scan_vm;
void scan_roots(struct scan *scan);
