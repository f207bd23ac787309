/*
 * Instance variables. An object holds a row of values, and something else holds their names: its
 * class up to Ruby 3.1, and its shape from 3.2. Some objects have a hash table instead of a row.
 */
#include "reader.h"

static void add_variable(struct ruby_vm *vm, const char *name, ruby_value value,
                         ruby_variable_list *ivars)
{
    if (*name && value != (ruby_value)vm->layout->object_undefined)
        vec_push(ivars, (struct ruby_variable){name, value, true});
}

static void add_row(struct ruby_vm *vm, const struct variable_map *map, ruby_variable_list *ivars)
{
    const ruby_value_list *row = &vm->values->words;
    for (size_t i = 0; i < row->count && i < map->names.count; i++)
        add_variable(vm, map->names.items[i], row->items[i], ivars);
}

static bool add_st_table(struct ruby_vm *vm, remote_addr table, ruby_variable_list *ivars)
{
    uint64_t size;
    if (!st_entries_read(vm, table, MOST_VARIABLES, &size) || size > MOST_VARIABLES)
        return false;
    vec_each (entry, &vm->values->entries) {
        const char *name = ruby_id_name(vm, ruby_id_serial(vm, entry->key));
        if (!name)
            return false;
        add_variable(vm, name, entry->value, ivars);
    }
    return true;
}

static bool add_id_table(struct ruby_vm *vm, remote_addr table, ruby_variable_list *ivars)
{
    table_entry_list *entries = &vm->values->id_entries;
    entries->count = 0;
    if (!ruby_id_table_read(vm, table, entries))
        return false;
    vec_each (entry, entries) {
        const char *name = ruby_id_name(vm, entry->serial);
        if (!name)
            return false;
        add_variable(vm, name, entry->value, ivars);
    }
    return true;
}

/*
 * The table is an id_table up to Ruby 3.2.2, and an st_table after it, with no change that DWARF
 * shows. Where the one has the address of its items, the other has their count.
 */
bool complex_ivars_are_in_id_table(struct ruby_vm *vm, remote_addr table)
{
    uint64_t items;
    return vm->layout->vm_shapes >= 0 &&
           read_member(vm, table, vm->layout->id_table_items, &items) && items > UINT16_MAX;
}

const struct variable_map *shape_map(struct ruby_vm *vm, uint64_t flags)
{
    struct variable_map fresh = {.key = {ruby_shape_id(flags), MAP_OF_SHAPE}};
    const struct variable_map *known = variable_map_find(vm, fresh.key);
    if (known)
        return known;
    if (ruby_shape_read(vm, ruby_shape_id(flags), &fresh.names, &fresh.is_too_complex))
        return variable_map_keep(&vm->values->shapes, &fresh);
    vec_free(&fresh.names);
    return NULL;
}

/* `storage` is the row of values or, for a shape that is too complex, the table. */
static bool add_by_shape(struct ruby_vm *vm, const struct slot *slot,
                         const struct variable_map *map, remote_addr storage,
                         ruby_variable_list *ivars)
{
    if (map->is_too_complex)
        return complex_ivars_are_in_id_table(vm, storage) ? add_id_table(vm, storage, ivars)
                                                          : add_st_table(vm, storage, ivars);
    if (!slot_read_words(vm, slot, (struct ruby_span){storage, map->names.count},
                         &vm->values->words))
        return false;
    add_row(vm, map, ivars);
    return true;
}

/* The row or the table is in the object itself, or else in the hidden one that extends it. */
static bool add_extensible_object(struct ruby_vm *vm, const struct slot *slot,
                                  const struct variable_map *map, ruby_variable_list *ivars)
{
    const struct ruby_layout *l = vm->layout;
    struct slot extension;
    if (has_flag(ruby_shape_id(slot->flags), l->ivars_extension_flag)) {
        ruby_value hidden = word_at(slot->bytes, l->ivars_extension);
        if (slot_read_as(vm, hidden, T_IMEMO, &extension) != RUBY_FOUND)
            return false;
        slot = &extension;
        map = shape_map(vm, slot->flags);
    }
    return map && add_by_shape(vm, slot, map, member(slot->address, l->ivars_embedded), ivars);
}

static bool add_shaped_object(struct ruby_vm *vm, const struct slot *slot,
                              ruby_variable_list *ivars)
{
    const struct ruby_layout *l = vm->layout;
    const struct variable_map *map = shape_map(vm, slot->flags);
    if (!map)
        return false;
    if (l->ivars_extension >= 0)
        return add_extensible_object(vm, slot, map, ivars);
    remote_addr storage = ruby_ivars_are_embedded(l, slot->flags) && !map->is_too_complex
                              ? member(slot->address, l->ivars_embedded)
                              : word_at(slot->bytes, l->ivars_pointer);
    return add_by_shape(vm, slot, map, storage, ivars);
}

/* A class numbers its instances' variables in the order that it meets them, and forgets none. */
const struct variable_map *class_map_read(struct ruby_vm *vm, struct map_key key)
{
    const struct ruby_layout *l = vm->layout;
    struct slot klass;
    remote_addr table;
    uint64_t size;
    vm->values->entries.count = vm->values->fetched_from = 0;
    if (slot_read_as(vm, key.owner, T_CLASS, &klass) != RUBY_FOUND ||
        !read_member(vm, ruby_class_extension(l, klass.address, klass.bytes), l->ivars_index_table,
                     &table) ||
        (table && !st_entries_read(vm, table, MOST_VARIABLES, &size)))
        return NULL;
    struct variable_map fresh = {.key = key};
    vec_each (entry, &vm->values->entries) {
        const char *name = ruby_id_name(vm, ruby_id_serial(vm, entry->key));
        if (!name) {
            vec_free(&fresh.names);
            return NULL;
        }
        vec_push(&fresh.names, name);
    }
    return variable_map_keep(generation_of(vm, ruby_object_is_old(vm, klass.flags)), &fresh);
}

static bool names_whole_row(const struct ruby_vm *vm, const struct variable_map *map)
{
    const ruby_value_list *row = &vm->values->words;
    for (size_t i = map->names.count; i < row->count; i++) {
        if (row->items[i] != (ruby_value)vm->layout->object_undefined)
            return false;
    }
    return true;
}

static bool add_indexed_object(struct ruby_vm *vm, const struct slot *slot,
                               ruby_variable_list *ivars)
{
    const struct ruby_layout *l = vm->layout;
    struct ruby_span row = {member(slot->address, l->ivars_embedded), EMBEDDED_IVARS};
    if (!ruby_ivars_are_embedded(l, slot->flags))
        row = (struct ruby_span){word_at(slot->bytes, l->ivars_pointer),
                                 uint32_at(slot->bytes, l->ivars_count)};
    const struct class_row *klass = class_row_of(vm, word_at(slot->bytes, OBJECT_CLASS));
    if (!klass || row.count > MOST_VARIABLES || !slot_read_words(vm, slot, row, &vm->values->words))
        return false;

    struct map_key key = {klass->real, MAP_OF_CLASS};
    const struct variable_map *map = variable_map_find(vm, key);
    if (!map || !names_whole_row(vm, map))
        map = class_map_read(vm, key);
    if (!map || !names_whole_row(vm, map))
        return false;
    add_row(vm, map, ivars);
    return true;
}

/* A class has its own variables in a table, then by its shape, and from 4.0 in a hidden object. */
static bool add_module(struct ruby_vm *vm, const struct slot *slot, ruby_variable_list *ivars)
{
    const struct ruby_layout *l = vm->layout;
    remote_addr extension = ruby_class_extension(l, slot->address, slot->bytes);
    remote_addr storage;
    if (l->klass_variable_table >= 0)
        return read_member(vm, extension, l->klass_variable_table, &storage) &&
               (!storage || add_st_table(vm, storage, ivars));
    if (l->ivars_class_fields >= 0) {
        struct slot fields;
        return read_member(vm, extension, l->ivars_class_fields, &storage) &&
               (!storage || (slot_read_as(vm, storage, T_IMEMO, &fields) == RUBY_FOUND &&
                             add_shaped_object(vm, &fields, ivars)));
    }
    const struct variable_map *map = shape_map(vm, slot->flags);
    return map && read_member(vm, extension, l->klass_variables, &storage) &&
           add_by_shape(vm, slot, map, storage, ivars);
}

static bool has_no_variables(struct ruby_vm *vm, const struct slot *slot)
{
    if (vm->layout->shape_size < 0)
        return !(slot->flags & FL_EXIVAR);
    const struct variable_map *map = shape_map(vm, slot->flags);
    if (!map || map->is_too_complex)
        return false;
    vec_each (name, &map->names) {
        if (**name)
            return false;
    }
    return true;
}

static bool add_all(struct ruby_vm *vm, const struct slot *slot, ruby_variable_list *ivars)
{
    uint32_t type = ruby_type_of(slot->flags);
    if (type == T_CLASS || type == T_MODULE)
        return add_module(vm, slot, ivars);
    if (type != T_OBJECT)
        return type <= T_SYMBOL && has_no_variables(vm, slot);
    return vm->layout->shape_size >= 0 ? add_shaped_object(vm, slot, ivars)
                                       : add_indexed_object(vm, slot, ivars);
}

enum ruby_lookup ruby_value_ivars(struct ruby_vm *vm, ruby_value object, ruby_variable_list *ivars)
{
    struct slot slot;
    ivars->count = 0;
    enum ruby_lookup read = slot_read(vm, object, &slot);
    if (read != RUBY_FOUND || add_all(vm, &slot, ivars))
        return read;
    ivars->count = 0;
    return RUBY_UNREADABLE;
}

enum ruby_lookup ruby_value_ivar(struct ruby_vm *vm, ruby_value object, const char *name,
                                 ruby_value *value)
{
    ruby_variable_list *ivars = &vm->values->variables;
    enum ruby_lookup read = ruby_value_ivars(vm, object, ivars);
    return read == RUBY_FOUND ? variables_find(vm, ivars, name, value) : read;
}
