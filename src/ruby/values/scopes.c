/*
 * Local variables. An iseq lists their names, and each call of it has an environment with their
 * values. A block's iseq and environment both lead to those of the code around it.
 */
#include "frames.h"

#include <ctype.h>

enum {
    DEEPEST_SCOPE = 1024,
    ENV_TAG_MASK = 3,
    ID_INTERNAL_BITS = 0xf
};

/* The compiler adds locals that code cannot name, such as "*", "..." and "#$!". */
static bool is_identifier(const char *name)
{
    unsigned char first = (unsigned char)*name;
    return first == '_' || isalpha(first) || !isascii(first);
}

static bool read_names(struct ruby_vm *vm, remote_addr table, size_t count, name_list *names)
{
    ruby_value_list *ids = &vm->values->words;
    vec_reserve(ids, count);
    if (count && !memory_read(vm->memory, table, ids->items, count * sizeof *ids->items))
        return false;
    for (size_t i = 0; i < count; i++) {
        uint64_t id = ids->items[i];
        const char *name = ruby_id_name(vm, ruby_id_serial(vm, id));
        /* Only an internal ID has no name, so anything else shows that this is no table of IDs. */
        if (!name || (!*name && id && (id & ID_INTERNAL_BITS) != ID_INTERNAL_BITS))
            return false;
        vec_push(names, is_identifier(name) ? name : "");
    }
    return true;
}

const struct variable_map *iseq_locals(struct ruby_vm *vm, remote_addr iseq)
{
    const struct ruby_layout *l = vm->layout;
    struct variable_map fresh = {.key = {iseq, MAP_OF_ISEQ}};
    const struct variable_map *known = variable_map_find(vm, fresh.key);
    if (known)
        return known;

    struct slot slot;
    struct struct_copy body;
    size_t extent = EXTENT_OF(l->locals_table, l->locals_count, l->locals_has_block / 8,
                              l->locals_block_index, l->body_parent);
    if (slot_read(vm, iseq, &slot) != RUBY_FOUND || !ruby_is_imemo(slot.flags, l->imemo_iseq) ||
        !read_struct(vm, word_at(slot.bytes, l->iseq_body), extent, &body))
        return NULL;
    size_t count = uint32_at(body.bytes, l->locals_count);
    remote_addr table = word_at(body.bytes, l->locals_table);
    fresh.parent = word_at(body.bytes, l->body_parent);
    if (bits_at(body.bytes, l->locals_has_block, 1))
        fresh.block_parameter = (size_t)uint32_at(body.bytes, l->locals_block_index) + 1;
    if (count <= MOST_VARIABLES && fresh.block_parameter <= count &&
        read_names(vm, table, count, &fresh.names))
        return variable_map_keep(generation_of(vm, ruby_object_is_old(vm, slot.flags)), &fresh);
    vec_free(&fresh.names);
    return NULL;
}

struct scope {
    struct control_frame frame;
    remote_addr iseq; /* zero once there are no more */
    remote_addr ep;
    bool may_be_in_registers;
};

static enum ruby_lookup innermost_scope(struct ruby_vm *vm, const struct ruby_frame *frame,
                                        struct scope *scope)
{
    struct control_frame found;
    if (!frame->is_bytecode)
        return RUBY_MISSING;
    if (!control_frame_find(vm, frame, &found))
        return RUBY_UNREADABLE;
    *scope = (struct scope){found, word_at(found.bytes, vm->layout->frame_iseq),
                            word_at(found.bytes, vm->layout->frame_ep), found.may_be_in_registers};
    return RUBY_FOUND;
}

static bool has_name(const ruby_variable_list *locals, size_t count, const char *name)
{
    for (size_t i = 0; i < count; i++) {
        if (locals->items[i].name == name)
            return true;
    }
    return false;
}

/* A method's `&block` holds nil until the code first needs it as a Proc. */
static bool has_unmade_block(const struct ruby_layout *l, const ruby_value data[ENV_DATA_SIZE])
{
    return has_flag(data[ENV_FLAGS], l->env_flag_local) && data[ENV_OUTER] &&
           !has_flag(data[ENV_FLAGS], l->env_flag_block_made);
}

/* Appends the scope's locals that the list does not shadow, and moves on to the scope around it. */
static bool add_scope(struct ruby_vm *vm, struct scope *scope, ruby_variable_list *locals)
{
    const struct ruby_layout *l = vm->layout;
    const struct variable_map *map = iseq_locals(vm, scope->iseq);
    if (!map)
        return false;
    ruby_value_list *words = &vm->values->words;
    size_t count = map->names.count;
    vec_reserve(words, count + ENV_DATA_SIZE);
    if (!env_read(vm, &scope->frame, scope->ep, count + ENV_DATA_SIZE, words->items))
        return false;

    const ruby_value *data = words->items + count;
    /* A Ractor's block gets copies of the scopes around it, with their variables left out. */
    bool is_isolated = has_flag(data[ENV_FLAGS], l->locals_isolated_flag);
    size_t inner_count = locals->count;
    for (size_t i = 0; i < count; i++) {
        const char *name = map->names.items[i];
        bool is_readable = !scope->may_be_in_registers && !is_isolated &&
                           words->items[i] != (ruby_value)l->object_undefined &&
                           !(i + 1 == map->block_parameter && has_unmade_block(l, data));
        if (*name && !has_name(locals, inner_count, name))
            vec_push(locals,
                     (struct ruby_variable){name, is_readable ? words->items[i] : 0, is_readable});
    }
    bool is_outermost = has_flag(data[ENV_FLAGS], l->env_flag_local) || is_isolated;
    *scope = (struct scope){scope->frame, is_outermost ? 0 : map->parent,
                            data[ENV_OUTER] & ~(uint64_t)ENV_TAG_MASK, false};
    return true;
}

enum ruby_lookup ruby_frame_locals(struct ruby_vm *vm, const struct ruby_frame *frame,
                                   ruby_variable_list *locals)
{
    struct scope scope;
    locals->count = 0;
    enum ruby_lookup read = innermost_scope(vm, frame, &scope);
    for (int depth = 0; read == RUBY_FOUND && scope.iseq; depth++) {
        if (depth == DEEPEST_SCOPE || locals->count > MOST_VARIABLES ||
            !add_scope(vm, &scope, locals))
            read = RUBY_UNREADABLE;
    }
    if (read != RUBY_FOUND)
        locals->count = 0;
    return read;
}

enum ruby_lookup ruby_frame_local(struct ruby_vm *vm, const struct ruby_frame *frame,
                                  const char *name, ruby_value *value)
{
    struct scope scope;
    enum ruby_lookup read = innermost_scope(vm, frame, &scope);
    if (read != RUBY_FOUND)
        return read;
    ruby_variable_list *locals = &vm->values->variables;
    read = RUBY_MISSING;
    for (int depth = 0; read == RUBY_MISSING && scope.iseq; depth++) {
        locals->count = 0;
        if (depth == DEEPEST_SCOPE || !add_scope(vm, &scope, locals))
            return RUBY_UNREADABLE;
        read = variables_find(vm, locals, name, value);
    }
    return read;
}
