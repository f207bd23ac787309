/* Arrays and Structs. */
#include "reader.h"

enum {
    DEEPEST_SUBCLASS = 1024
};

static enum ruby_lookup read_array(struct ruby_vm *vm, ruby_value array, struct slot *slot,
                                   struct ruby_span *span)
{
    enum ruby_lookup read = slot_read_as(vm, array, T_ARRAY, slot);
    if (read != RUBY_FOUND)
        return read;
    *span = ruby_array_span(vm->layout, array, slot->bytes);
    return span->count <= INT64_MAX / sizeof(ruby_value) ? RUBY_FOUND : RUBY_UNREADABLE;
}

enum ruby_lookup ruby_value_element(struct ruby_vm *vm, ruby_value array, int64_t index,
                                    ruby_value *value)
{
    struct slot slot;
    struct ruby_span span;
    enum ruby_lookup read = read_array(vm, array, &slot, &span);
    if (read != RUBY_FOUND)
        return read;
    uint64_t place = (uint64_t)index + (index < 0 ? span.count : 0);
    if (place >= span.count)
        return RUBY_MISSING;
    ruby_value element;
    struct memory_range range = {span.address + place * sizeof element, sizeof element,
                                 (uint8_t *)&element};
    if (!slot_read_contents(vm, &slot, range))
        return RUBY_UNREADABLE;
    *value = element;
    return RUBY_FOUND;
}

enum ruby_lookup ruby_value_elements(struct ruby_vm *vm, ruby_value array, size_t limit,
                                     ruby_value_list *elements, uint64_t *size)
{
    struct slot slot;
    struct ruby_span span;
    elements->count = 0;
    enum ruby_lookup read = read_array(vm, array, &slot, &span);
    if (read != RUBY_FOUND)
        return read;
    *size = span.count;
    span.count = at_most(span.count, at_most(limit, RUBY_ITEM_LIMIT));
    return slot_read_words(vm, &slot, span, elements) ? RUBY_FOUND : RUBY_UNREADABLE;
}

/* Mirrors struct_ivar_get(): the class that Struct.new made may be a superclass of this one. */
static bool find_member_symbols(struct ruby_vm *vm, ruby_value klass, ruby_value *symbols)
{
    for (int depth = 0; depth < DEEPEST_SUBCLASS; depth++) {
        struct slot slot;
        if (slot_read(vm, klass, &slot) != RUBY_FOUND)
            return false;
        enum ruby_lookup found = ruby_type_of(slot.flags) == T_ICLASS
                                     ? RUBY_MISSING
                                     : ruby_value_ivar(vm, klass, "__members__", symbols);
        if (found != RUBY_MISSING)
            return found == RUBY_FOUND;
        if (!ruby_class_super(vm, klass, slot.bytes, &klass))
            return false;
    }
    return false;
}

const struct variable_map *member_map(struct ruby_vm *vm, ruby_value direct_class)
{
    const struct class_row *row = class_row_of(vm, direct_class);
    row = row ? class_row_of(vm, row->real) : NULL;
    if (!row)
        return NULL;
    bool is_old = row->is_old;
    struct variable_map fresh = {.key = {row->address, MAP_OF_STRUCT_CLASS}};
    const struct variable_map *known = variable_map_find(vm, fresh.key);
    if (known)
        return known;

    ruby_value symbols;
    uint64_t size;
    if (!find_member_symbols(vm, fresh.key.owner, &symbols) ||
        ruby_value_elements(vm, symbols, MOST_VARIABLES, &vm->values->words, &size) != RUBY_FOUND)
        return NULL;
    vec_each (symbol, &vm->values->words) {
        const char *name = symbol_name_keep(vm, *symbol);
        if (!name) {
            vec_free(&fresh.names);
            return NULL;
        }
        vec_push(&fresh.names, name);
    }
    return variable_map_keep(generation_of(vm, is_old), &fresh);
}

enum ruby_lookup ruby_value_members(struct ruby_vm *vm, ruby_value object,
                                    ruby_variable_list *members)
{
    const struct ruby_layout *l = vm->layout;
    struct slot slot;
    members->count = 0;
    enum ruby_lookup read = slot_read_as(vm, object, T_STRUCT, &slot);
    if (read != RUBY_FOUND)
        return read;
    struct ruby_span span = ruby_struct_span(l, object, slot.bytes);
    const struct variable_map *map = member_map(vm, word_at(slot.bytes, OBJECT_CLASS));
    ruby_value_list *row = &vm->values->words;
    if (!map || (map->names.count && span.count != map->names.count) ||
        !slot_read_words(vm, &slot, (struct ruby_span){span.address, map->names.count}, row))
        return RUBY_UNREADABLE;
    members->count = 0; /* the search for the map may have used this very list */
    for (size_t i = 0; i < row->count; i++)
        vec_push(members, (struct ruby_variable){map->names.items[i], row->items[i], true});
    return RUBY_FOUND;
}

enum ruby_lookup ruby_value_member(struct ruby_vm *vm, ruby_value object, const char *name,
                                   ruby_value *value)
{
    ruby_variable_list *members = &vm->values->variables;
    enum ruby_lookup read = ruby_value_members(vm, object, members);
    return read == RUBY_FOUND ? variables_find(vm, members, name, value) : read;
}
