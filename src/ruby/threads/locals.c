/* Labels: what a program has put in Thread.current[:key]. */
#include "../object.h"
#include "rbsample/base/alloc.h"

static char *read_text(struct ruby_vm *vm, ruby_value value)
{
    if (ruby_is_static_symbol(value)) {
        const char *name = ruby_static_symbol_name(vm, value);
        return name ? xstrdup(name) : NULL;
    }
    char *text = ruby_string_read(vm, value);
    struct struct_copy slot;
    if (text || !ruby_object_read(vm, value, EXTENT_OF(vm->layout->symbol_name), &slot) ||
        ruby_type_of(word_at(slot.bytes, OBJECT_FLAGS)) != T_SYMBOL)
        return text;
    return ruby_string_read(vm, word_at(slot.bytes, vm->layout->symbol_name));
}

static bool read_table(struct ruby_vm *vm, remote_addr locals, table_entry_list *entries)
{
    return vm->layout->ec_locals_in_id_table ? ruby_id_table_read(vm, locals, entries)
                                             : ruby_st_table_read(vm, locals, entries);
}

static ruby_value find_key(struct ruby_vm *vm, const table_entry_list *entries, const char *key)
{
    vec_each (entry, entries) {
        const char *name = ruby_id_name(vm, entry->serial);
        if (name && strcmp(name, key) == 0) {
            vm->label_serial = entry->serial;
            return entry->value;
        }
    }
    return 0;
}

/* The kernel copies a label only once it has been told the key, and only a short one. */
static char *read_earlier_text(struct ruby_vm *vm, const struct ruby_stack_copy *copy,
                               ruby_value value)
{
    struct ruby_vm then = ruby_vm_through(vm, copy->earlier);
    char *text = read_text(&then, value);
    struct ruby_gc now;
    if (text || !(text = read_text(vm, value)) ||
        (ruby_gc_read(vm, &now) && ruby_gc_sweeps(&now) == ruby_gc_sweeps(&copy->gc) &&
         now.phase != GC_PHASE_COMPACTING))
        return text;
    free(text);
    return NULL;
}

char *ruby_fiber_label(struct ruby_vm *vm, const struct ruby_stack_copy *copy, size_t fiber,
                       const char *key, ruby_value *object)
{
    remote_addr locals = copy->fibers[fiber].locals;
    if (!locals)
        return NULL;
    table_entry_list entries = {0};
    if (copy->earlier) {
        struct ruby_vm then = ruby_vm_through(vm, copy->earlier);
        read_table(&then, locals, &entries);
    } else {
        read_table(vm, locals, &entries);
    }
    *object = find_key(vm, &entries, key);
    vec_free(&entries);
    return copy->earlier && ruby_is_object(*object) ? read_earlier_text(vm, copy, *object)
                                                    : read_text(vm, *object);
}
