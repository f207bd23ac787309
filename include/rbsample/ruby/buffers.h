/* From an address in a String's, an Array's or a Hash's buffer, back to the object. */
#pragma once

#include "rbsample/ruby/heap.h"

struct ruby_buffer_owner {
    struct ruby_slot slot;
    uint32_t slot_size;
    struct ruby_object object;
    remote_addr buffer;
};

/* The first of these words that is an object whose buffer has the address. Any may be garbage. */
bool ruby_buffer_owner_find(struct ruby_vm *vm, const ruby_value *words, size_t count,
                            remote_addr address, struct ruby_buffer_owner *owner);

/* The page whose slots have the address, if there is one. */
bool ruby_page_find(struct ruby_vm *vm, remote_addr address, struct ruby_page *page);
