/*
 * The shape tree of Ruby 3.2 and later. An object's flags hold the id of its shape, and each shape
 * adds at most one instance variable to its parent's.
 */
#pragma once

#include "object.h"

typedef VEC(const char *) name_list;

static inline uint32_t ruby_shape_id(uint64_t flags)
{
    return (uint32_t)(flags >> 32);
}

/* For an object that is not a plain one, a class or a module. */
static inline bool ruby_has_generic_ivars(const struct ruby_layout *l, uint64_t flags)
{
    if (l->shape_id_flags <= 0)
        return flags & FL_EXIVAR;
    return (ruby_shape_id(flags) & ~(uint32_t)l->shape_id_flags) ||
           has_flag(ruby_shape_id(flags), l->shape_complex_flag);
}

/* How many values an object of this shape has room for. */
bool ruby_shape_capacity(struct ruby_vm *vm, uint32_t id, uint32_t *capacity, bool *is_too_complex);

/*
 * Fills an empty list with a name for each of an object's values, or "" where it has none. The VM
 * keeps the names. An object that is too complex has a hash table instead, and the list stays
 * empty.
 */
bool ruby_shape_read(struct ruby_vm *vm, uint32_t id, name_list *names, bool *is_too_complex);

/* The array of all shapes, if `address` is that array or the struct that points to it. Else zero.
 */
remote_addr ruby_shape_list_at(struct ruby_vm *vm, remote_addr address);
