/* What the files that read the heap share. */
#pragma once

#include "rbsample/ruby/heap.h"
#include "sizes.h"

/* A struct heap_page describes a page body, which holds the slots. These bound a body. */
enum {
    LARGEST_PAGE = 64 << 10,
    PAGE_ALIGNMENT = 16 << 10
};

typedef VEC(struct ruby_page) ruby_page_list;

/* Appends all the pages that have slots. */
bool ruby_pages_read(struct ruby_vm *vm, ruby_page_list *pages);

static inline struct ruby_object ruby_object_decode(const struct ruby_vm *vm,
                                                    const uint8_t slot[SMALLEST_SLOT])
{
    uint64_t flags = word_at(slot, OBJECT_FLAGS);
    uint32_t type = ruby_type_of(flags);
    if (!type || type == T_ZOMBIE || type == T_MOVED)
        return (struct ruby_object){0};
    return (struct ruby_object){
        .klass = type == T_IMEMO || type == T_ICLASS ? 0 : word_at(slot, OBJECT_CLASS),
        .type = (uint8_t)type,
        .is_old = ruby_object_is_old(vm, flags),
        .buffer = ruby_direct_size(vm->layout, slot),
    };
}

/* The same, with a large Hash's table, which may take another read, and with its shared root. */
struct ruby_object ruby_object_decode_whole(struct ruby_vm *vm, ruby_value object,
                                            const uint8_t slot[SMALLEST_SLOT]);
