/* The names of classes and modules, wherever this Ruby keeps them. */
#include "object.h"
#include "rbsample/base/alloc.h"
#include "rbsample/ruby/heap.h"
#include "shapes.h"

enum {
    DEEPEST_SINGLETON = 1024
};

struct klass {
    uint64_t flags;
    remote_addr extension;
};

enum class_read {
    CLASS_READ,
    CLASS_OTHER_OBJECT,
    CLASS_UNREADABLE
};

remote_addr ruby_class_extension(const struct ruby_layout *layout, ruby_value klass,
                                 const uint8_t *slot)
{
    return layout->klass_extension >= 0 ? word_at(slot, layout->klass_extension)
                                        : member(klass, layout->klass_size);
}

bool ruby_class_super(struct ruby_vm *vm, ruby_value klass, const uint8_t *slot, ruby_value *super)
{
    const struct ruby_layout *l = vm->layout;
    if (l->klass_super < 0)
        return read_member(vm, ruby_class_extension(l, klass, slot), l->klass_extension_super,
                           super);
    *super = word_at(slot, l->klass_super);
    return true;
}

static enum class_read read_class(struct ruby_vm *vm, ruby_value value, struct klass *klass)
{
    const struct ruby_layout *l = vm->layout;
    struct struct_copy slot;
    if (!ruby_is_object(value))
        return CLASS_OTHER_OBJECT;
    if (!ruby_object_read(vm, value, EXTENT_OF(l->klass_extension), &slot))
        return CLASS_UNREADABLE;
    klass->flags = word_at(slot.bytes, OBJECT_FLAGS);
    klass->extension = ruby_class_extension(l, value, slot.bytes);
    uint32_t type = ruby_type_of(klass->flags);
    return type == T_CLASS || type == T_MODULE ? CLASS_READ : CLASS_OTHER_OBJECT;
}

static bool variable_from_table(struct ruby_vm *vm, const struct klass *klass, const char *name,
                                ruby_value *value)
{
    remote_addr table;
    table_entry_list entries = {0};
    bool read = read_member(vm, klass->extension, vm->layout->klass_variable_table, &table) &&
                (!table || ruby_st_table_read(vm, table, &entries)) &&
                ruby_entries_find(vm, &entries, name, value);
    vec_free(&entries);
    return read;
}

static bool variable_from_shape(struct ruby_vm *vm, const struct klass *klass, const char *name,
                                ruby_value *value)
{
    name_list names = {0};
    bool is_too_complex;
    remote_addr variables;
    bool read = read_member(vm, klass->extension, vm->layout->klass_variables, &variables) &&
                ruby_shape_read(vm, ruby_shape_id(klass->flags), &names, &is_too_complex);
    *value = 0;
    for (size_t i = 0; read && i < names.count; i++) {
        if (strcmp(names.items[i], name) == 0)
            read = memory_read_word(vm->memory, variables + i * sizeof *value, value);
    }
    vec_free(&names);
    return read;
}

/* Something that is a field in newer Rubies, and a hidden instance variable in older ones. */
static bool read_property(struct ruby_vm *vm, const struct klass *klass, layout_value field,
                          const char *variable, ruby_value *value)
{
    if (vm->layout->klass_path >= 0)
        return read_member(vm, klass->extension, field, value);
    if (vm->layout->klass_variable_table >= 0)
        return variable_from_table(vm, klass, variable, value);
    return variable_from_shape(vm, klass, variable, value);
}

/* The class's permanent name and then `suffix`, or "" if it has none. */
static const char *name_of(struct ruby_vm *vm, const struct klass *klass, const char *suffix)
{
    layout_value permanent = vm->layout->klass_path_is_permanent;
    ruby_value path;
    uint8_t byte = UINT8_MAX;
    if (!read_property(vm, klass, vm->layout->klass_path, "__classpath__", &path) ||
        (permanent >= 0 &&
         !memory_read(vm->memory, member(klass->extension, permanent / 8), &byte, 1)))
        return NULL;
    if (!ruby_is_object(path) || (permanent >= 0 && !bits_at(&byte, permanent % 8, 1)))
        return "";
    SCOPED_FREE char *name = ruby_string_read(vm, path);
    if (!name)
        return NULL;
    SCOPED_FREE char *whole = xasprintf("%s%s", name, suffix);
    return strings_keep(&vm->strings, whole);
}

const char *ruby_owner_prefix(struct ruby_vm *vm, ruby_value owner)
{
    struct klass klass;
    if (read_class(vm, owner, &klass) != CLASS_READ)
        return NULL;
    if (ruby_type_of(klass.flags) != T_CLASS ||
        !(klass.flags & (uint64_t)vm->layout->klass_singleton_flag))
        return name_of(vm, &klass, "#");

    ruby_value attached;
    if (!read_property(vm, &klass, vm->layout->klass_attached, "__attached__", &attached))
        return NULL;
    enum class_read read = read_class(vm, attached, &klass);
    return read == CLASS_READ ? name_of(vm, &klass, ".") : read == CLASS_OTHER_OBJECT ? "" : NULL;
}

const char *ruby_module_name(struct ruby_vm *vm, ruby_value module)
{
    struct klass klass;
    return read_class(vm, module, &klass) == CLASS_READ ? name_of(vm, &klass, "") : NULL;
}

/* Mirrors rb_class_real(). What lies between is singleton classes and the modules in them. */
ruby_value ruby_class_real(struct ruby_vm *vm, ruby_value value)
{
    const struct ruby_layout *l = vm->layout;
    for (int depth = 0; depth < DEEPEST_SINGLETON; depth++) {
        struct struct_copy slot;
        if (!ruby_object_read(vm, value, EXTENT_OF(l->klass_extension, l->klass_super), &slot))
            break;
        uint64_t flags = word_at(slot.bytes, OBJECT_FLAGS);
        uint32_t type = ruby_type_of(flags);
        if (type == T_CLASS && !(flags & (uint64_t)l->klass_singleton_flag))
            return value;
        if ((type != T_CLASS && type != T_ICLASS) ||
            !ruby_class_super(vm, value, slot.bytes, &value))
            break;
    }
    return 0;
}

const char *ruby_class_name(struct ruby_vm *vm, ruby_value value)
{
    if (!value)
        return RUBY_INTERNAL_CLASS;
    const char *name = ruby_module_name(vm, ruby_class_real(vm, value));
    return !name ? RUBY_UNKNOWN_CLASS : *name ? name : "(anonymous class)";
}
