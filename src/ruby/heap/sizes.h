/* Where an object keeps what does not fit in its slot, and how large that is. */
#pragma once

#include "../object.h"

/* These have been the same in every release, and DWARF has no name for most. */
enum {
    ENV_ISEQ = 8,
    ENV_EP = 16,
    ENV_VALUES = 24,
    ENV_SIZE = 32,
    FILE_IO = 16,
    SET_ENTRY_SIZE = 16
};

/* A T_DATA, which wraps a C struct. */
struct ruby_data {
    remote_addr type; /* its rb_data_type_t, or zero if it is untyped */
    remote_addr payload;
    bool is_embedded;
};

struct ruby_data ruby_data_decode(const struct ruby_layout *layout, ruby_value object,
                                  const uint8_t slot[SMALLEST_SLOT]);

/* The String or Array whose buffer this one uses, or zero. */
static inline ruby_value ruby_shared_root(const struct ruby_layout *l,
                                          const uint8_t slot[SMALLEST_SLOT])
{
    uint64_t flags = word_at(slot, OBJECT_FLAGS);
    if (!has_flag(flags, l->object_shared_flag))
        return 0;
    if (ruby_type_of(flags) == T_STRING && has_flag(flags, l->string_noembed_flag))
        return word_at(slot, l->string_capacity);
    if (ruby_type_of(flags) == T_ARRAY && !has_flag(flags, l->array_embed_flag))
        return word_at(slot, l->array_capacity);
    return 0;
}

/* Without these fields, only the buffers of Strings and Arrays are counted. */
static inline bool ruby_sizes_are_described(const struct ruby_layout *l)
{
    return l->data_type >= 0;
}

/* A VM whose layout fails this has its data_type taken away, since the above is asked so often. */
static inline bool ruby_sizes_fit_layout(const struct ruby_layout *l)
{
    return (l->data_type | l->ivars_pointer | l->hash_header_size) >= 0 &&
           l->members_embedded_length_mask > 0 &&
           EXTENT_OF(l->data_type, l->data_typed, l->object_data, l->hash_table, l->ivars_pointer,
                     l->ivars_count, l->members_length, l->members_pointer, l->klass_extension,
                     l->iseq_body) <= SMALLEST_SLOT;
}

/* The part of an object's size, beyond its slot, that the slot alone shows. */
uint64_t ruby_direct_size(const struct ruby_layout *layout, const uint8_t slot[SMALLEST_SLOT]);
/* Whether there may be more, which takes further reads. */
bool ruby_has_indirect_size(const struct ruby_layout *layout, const uint8_t slot[SMALLEST_SLOT]);
/* That part. It is zero if what the slot leads to has been freed, as far as that can be told. */
uint64_t ruby_indirect_size(struct ruby_vm *vm, ruby_value object,
                            const uint8_t slot[SMALLEST_SLOT]);
