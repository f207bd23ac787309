/* The heap of objects: its pages, the slots that are next to be used, and what is in a slot. */
#pragma once

#include "rbsample/base/table.h"
#include "rbsample/ruby/stack.h"

#define RUBY_INTERNAL_CLASS "(internal)"
#define RUBY_UNKNOWN_CLASS "(unknown)"

struct ruby_page {
    remote_addr address; /* of the struct heap_page, which lies apart from the slots */
    remote_addr start;
    uint32_t slots;
    uint32_t slot_size;
};

struct ruby_object {
    ruby_value klass;       /* zero for one that Ruby code cannot see */
    uint8_t type;           /* zero for a free slot */
    bool is_old;            /* only a major GC can free it */
    uint64_t buffer;        /* the bytes that it owns outside its slot */
    ruby_value shared_root; /* the String or Array whose buffer it uses, or zero */
};

/* Whether the layout describes the heap. Nothing below may be used unless it does. */
bool ruby_heap_is_readable(const struct ruby_vm *vm, struct error *error);

bool ruby_page_read(struct ruby_vm *vm, remote_addr address, struct ruby_page *page);
/* What `object.class.name` is, given its `klass`; or a note in brackets. The VM keeps it. */
const char *ruby_class_name(struct ruby_vm *vm, ruby_value value);

/* Allocating (allocator.c). */

struct ruby_pool {
    remote_addr page;      /* that it allocates from, or zero */
    remote_addr next_slot; /* zero when the page is used up */
    remote_addr page_word; /* where `page` is kept */
};

uint32_t ruby_pool_slot_size(size_t pool);

struct ruby_newobj_cache {
    struct ruby_pool pools[RUBY_POOL_LIMIT];
    size_t pool_count;
};

/*
 * Confirms the offset of a Ractor's newobj_cache on the live VM. ruby_newobj_cache_read fails until
 * this has succeeded. An empty cache, as just after a GC, confirms nothing, so try again later.
 */
bool ruby_newobj_cache_verify(struct ruby_vm *vm, remote_addr ractor);
bool ruby_newobj_cache_read(struct ruby_vm *vm, remote_addr ractor,
                            struct ruby_newobj_cache *allocator);

/* Replaces `slots` with a page's free slots, in the order that they will be used. */
bool ruby_page_free_slots(struct ruby_vm *vm, const struct ruby_page *page, byte_list *scratch,
                          address_list *slots);
/* The word of a slot that is written when an object is made in it. */
remote_addr ruby_slot_class_word(remote_addr slot);
/* Reads an object that is being allocated. Only its flags and class are set so far. */
bool ruby_new_object_read(struct ruby_vm *vm, remote_addr slot, struct ruby_object *object);
/* Corrects a stopped thread's stack so that it names the line which is making this object. */
void ruby_stack_copy_advance_pc(struct ruby_vm *vm, const struct ruby_object *object,
                                struct ruby_stack_copy *copy);

/* Surviving (heap.c). */

struct ruby_slot {
    remote_addr address;
    remote_addr mark_word;
    uint8_t mark_bit;
};

struct ruby_slot_state {
    struct ruby_slot slot;
    struct ruby_object object; /* zeroed when it cannot be read */
    bool is_marked;
    remote_addr moved_to; /* during a compaction, or zero */
};

struct ruby_slot ruby_page_slot(const struct ruby_vm *vm, const struct ruby_page *page,
                                remote_addr address);
/* A word that every collection writes when its marks are complete. Sweeping may write it too. */
remote_addr ruby_heap_marked_word(const struct ruby_vm *vm);
/* A word that a compaction writes before it frees the old slots. Zero if the layout has none. */
remote_addr ruby_heap_moved_word(const struct ruby_vm *vm);
/* Whether a write of that word, with the collector in this state, is that one. */
bool ruby_heap_has_moved(const struct ruby_vm *vm, const struct ruby_gc *gc);
/* Fills in the rest of each, given its slot, in few reads. */
void ruby_slots_read(struct ruby_vm *vm, struct ruby_slot_state *slots, size_t count);

/* Counting (census.c). */

struct ruby_census_row {
    ruby_value klass; /* singleton classes are not yet folded into their real ones */
    uint64_t objects;
    uint64_t bytes;
};

struct ruby_census {
    TABLE(struct ruby_census_row) rows;
    uint64_t pages;
    uint64_t free_slots;
    VEC(struct ruby_census_slot) unfinished; /* objects whose size is not all in the rows yet */
};

/* Replaces the census. It is exact only if no Ruby code and no GC ran meanwhile. */
bool ruby_census_take(struct ruby_vm *vm, struct ruby_census *census);
/* Adds the sizes that a slot does not show, such as a large Hash's. The process may be running. */
void ruby_census_complete(struct ruby_vm *vm, struct ruby_census *census);
void ruby_census_free(struct ruby_census *census);
