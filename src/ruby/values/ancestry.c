/* An object's class, and that class's ancestors. */
#include "reader.h"

enum {
    MOST_ANCESTORS = 4096
};

/* The class that a method call starts from, which may be a singleton class. */
static enum ruby_lookup direct_class(struct ruby_vm *vm, ruby_value value, ruby_value *klass)
{
    struct slot slot;
    enum ruby_lookup read = slot_read(vm, value, &slot);
    if (read != RUBY_FOUND)
        return read;
    *klass = word_at(slot.bytes, OBJECT_CLASS);
    return ruby_type_of(slot.flags) <= T_SYMBOL ? RUBY_FOUND : RUBY_UNREADABLE;
}

enum ruby_lookup ruby_value_class(struct ruby_vm *vm, ruby_value value, ruby_value *klass)
{
    enum ruby_lookup read = direct_class(vm, value, klass);
    if (read != RUBY_FOUND)
        return read;
    const struct class_row *row = class_row_of(vm, *klass);
    *klass = row ? row->real : 0;
    return *klass ? RUBY_FOUND : RUBY_UNREADABLE;
}

static const char *immediate_class_name(struct ruby_vm *vm, ruby_value value)
{
    static const char *const names[RUBY_OTHER_OBJECT + 1] = {
        [RUBY_NIL] = "NilClass",   [RUBY_TRUE] = "TrueClass", [RUBY_FALSE] = "FalseClass",
        [RUBY_FIXNUM] = "Integer", [RUBY_FLOAT] = "Float",    [RUBY_SYMBOL] = "Symbol",
    };
    struct ruby_description described;
    return ruby_value_describe(vm, value, &described)
               ? strings_keep(&vm->strings, names[described.kind])
               : NULL;
}

const char *ruby_value_class_name(struct ruby_vm *vm, ruby_value value)
{
    if (!ruby_is_object(value))
        return immediate_class_name(vm, value);
    ruby_value klass;
    const struct class_row *row =
        ruby_value_class(vm, value, &klass) == RUBY_FOUND ? class_row_of(vm, klass) : NULL;
    return row ? row->name : NULL;
}

/* A module joins the chain of superclasses as an iclass, whose own class is that module. */
static enum ruby_lookup search_ancestors(struct ruby_vm *vm, struct ancestor_key key)
{
    ruby_value link = key.klass;
    for (int depth = 0; link && depth < MOST_ANCESTORS; depth++) {
        struct slot slot;
        if (slot_read(vm, link, &slot) != RUBY_FOUND)
            return RUBY_UNREADABLE;
        bool is_iclass = ruby_type_of(slot.flags) == T_ICLASS;
        const struct class_row *row =
            class_row_of(vm, is_iclass ? word_at(slot.bytes, OBJECT_CLASS) : link);
        if (!row || !ruby_class_super(vm, link, slot.bytes, &link))
            return RUBY_UNREADABLE;
        if (*row->name && row->name == key.name)
            return RUBY_FOUND;
    }
    return link ? RUBY_UNREADABLE : RUBY_MISSING;
}

static enum ruby_lookup has_ancestor(struct ruby_vm *vm, struct ancestor_key key)
{
    const struct ancestor_row *known = table_find(&vm->values->old.ancestors, &key);
    known = known ? known : table_find(&vm->values->young.ancestors, &key);
    if (known)
        return known->is_ancestor ? RUBY_FOUND : RUBY_MISSING;

    enum ruby_lookup found = search_ancestors(vm, key);
    const struct class_row *row = class_row_of(vm, key.klass);
    if (found == RUBY_UNREADABLE || !row)
        return RUBY_UNREADABLE;
    /* A class never loses an ancestor, but it may gain one. */
    struct value_generation *generation = generation_of(vm, row->is_old && found == RUBY_FOUND);
    table_put(&generation->ancestors, &key, NULL)->is_ancestor = found == RUBY_FOUND;
    return found;
}

enum ruby_lookup ruby_value_is_a(struct ruby_vm *vm, ruby_value value, const char *ancestor)
{
    struct ancestor_key key = {.name = strings_keep(&vm->strings, ancestor)};
    enum ruby_lookup read = direct_class(vm, value, &key.klass);
    if (read == RUBY_MISSING)
        return immediate_class_name(vm, value) == key.name ? RUBY_FOUND : RUBY_MISSING;
    return read == RUBY_FOUND && key.klass ? has_ancestor(vm, key) : RUBY_UNREADABLE;
}
