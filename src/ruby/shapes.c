/* Reading shapes, and knowing the array of them when it is met. */
#include "shapes.h"

static const uint32_t NO_PARENT = UINT32_MAX;

enum {
    LONGEST_SHAPE = 4096,
    SHAPES_TO_CHECK = 256
};

struct shape {
    uint64_t edge; /* the ID that it adds, or zero */
    uint32_t next_index;
    uint32_t capacity;
    uint32_t parent;
    bool is_too_complex;
};

static uint32_t index_at(const struct ruby_layout *l, const uint8_t *bytes, layout_value offset)
{
    uint32_t index = offset >= 0 ? uint32_at(bytes, offset) : 0;
    if (l->shape_index_size == sizeof(uint8_t))
        return (uint8_t)index;
    return l->shape_index_size == sizeof(uint16_t) ? (uint16_t)index : index;
}

static bool read_shape(struct ruby_vm *vm, remote_addr list, uint32_t index, struct shape *shape)
{
    const struct ruby_layout *l = vm->layout;
    struct struct_copy copy;
    if (!read_struct(vm, list + index * (uint64_t)l->shape_size,
                     EXTENT_OF(l->shape_name, l->shape_next_index, l->shape_parent, l->shape_type,
                               l->shape_capacity),
                     &copy))
        return false;
    *shape = (struct shape){
        .edge = word_at(copy.bytes, l->shape_name),
        .next_index = index_at(l, copy.bytes, l->shape_next_index),
        .capacity = index_at(l, copy.bytes, l->shape_capacity),
        .parent = index ? uint32_at(copy.bytes, l->shape_parent) : NO_PARENT,
        .is_too_complex = l->shape_type >= 0 && copy.bytes[l->shape_type] == l->shape_complex_type,
    };
    /* A parent is made before its children, so a walk toward the root always ends. */
    return shape->parent == NO_PARENT || shape->parent < index;
}

static bool find_list(struct ruby_vm *vm, remote_addr *list)
{
    *list = vm->facts.roots.shapes;
    return *list || read_member(vm, vm->facts.roots.vm, vm->layout->vm_shapes, list);
}

static bool read_by_id(struct ruby_vm *vm, uint32_t id, remote_addr *list, struct shape *shape)
{
    const struct ruby_layout *l = vm->layout;
    /* From Ruby 4.0 the id has flags above the shape's index. */
    uint32_t index = l->shape_id_flags > 0 ? id & ~(uint32_t)l->shape_id_flags : id;
    if (!find_list(vm, list) || !read_shape(vm, *list, index, shape))
        return false;
    shape->is_too_complex |= has_flag(id, l->shape_complex_flag);
    return true;
}

bool ruby_shape_capacity(struct ruby_vm *vm, uint32_t id, uint32_t *capacity, bool *is_too_complex)
{
    remote_addr list;
    struct shape shape;
    if (!read_by_id(vm, id, &list, &shape))
        return false;
    *capacity = shape.capacity;
    *is_too_complex = shape.is_too_complex;
    return true;
}

/* Mirrors rb_shape_get_iv_index(). Shapes that add no variable have an internal ID, or none. */
bool ruby_shape_read(struct ruby_vm *vm, uint32_t id, name_list *names, bool *is_too_complex)
{
    remote_addr list;
    struct shape shape;
    if (!read_by_id(vm, id, &list, &shape) || shape.next_index > LONGEST_SHAPE)
        return false;
    *is_too_complex = shape.is_too_complex;
    if (*is_too_complex)
        return true;

    while (names->count < shape.next_index)
        vec_push(names, "");
    for (int depth = 0; shape.parent != NO_PARENT; depth++) {
        const char *name = shape.edge ? ruby_id_name(vm, ruby_id_serial(vm, shape.edge)) : "";
        if (!name || depth > 2 * LONGEST_SHAPE || (*name && shape.next_index - 1 >= names->count))
            return false;
        if (*name)
            names->items[shape.next_index - 1] = name;
        if (!read_shape(vm, list, shape.parent, &shape))
            return false;
    }
    return true;
}

static bool adds_message(struct ruby_vm *vm, const struct shape *shape)
{
    const char *name = shape->edge && shape->next_index == 1
                           ? ruby_id_name(vm, ruby_id_serial(vm, shape->edge))
                           : NULL;
    return name && strcmp(name, "mesg") == 0;
}

/*
 * The root comes first, and an exception's message soon after, since the VM makes some exceptions
 * as it starts. Less will not do: an object with unused slots after it can look like a few shapes.
 */
static bool is_shape_list(struct ruby_vm *vm, remote_addr list)
{
    struct shape shape;
    if (!read_shape(vm, list, 0, &shape) || shape.edge || shape.next_index)
        return false;
    for (uint32_t index = 1; index < SHAPES_TO_CHECK; index++) {
        if (!read_shape(vm, list, index, &shape) || shape.next_index > index)
            return false;
        if (adds_message(vm, &shape))
            return true;
    }
    return false;
}

/* An rb_shape_tree_t starts with the array and then the root, which are at the same address. */
remote_addr ruby_shape_list_at(struct ruby_vm *vm, remote_addr address)
{
    remote_addr head[2];
    if (!memory_read(vm->memory, address, head, sizeof head))
        return 0;
    remote_addr list = head[0] == head[1] ? head[0] : address;
    return is_shape_list(vm, list) ? list : 0;
}
