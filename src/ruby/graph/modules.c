/* Classes, modules, and the iclasses that stand for a module among a class's ancestors. */
#include "scan.h"

/* In a struct rb_class_cc_entries, an rb_const_entry_t and a struct rb_cvar_class_tbl_entry. */
enum {
    CACHES_COUNT = 4,
    CACHES_METHOD = 8,
    CACHES_ENTRIES = 16,
    WORDS_PER_CACHE = 2,
    MOST_CACHES = 1 << 16,
    CONSTANT_VALUE = 8,
    CONSTANT_FILE = 16,
    VARIABLE_CACHE_SCOPE = 16,
};

uint32_t class_index(struct scan *scan, ruby_value klass)
{
    struct ruby_graph *graph = scan->graph;
    uint32_t *recent = &scan->recent_classes[klass % RECENT_ROWS];
    if (graph->classes.items[*recent].address != klass)
        *recent = table_intern(&graph->classes, &klass, NULL);
    return *recent;
}

void name_classes(struct scan *scan)
{
    vec_each (klass, &scan->graph->classes) {
        const char *name = klass->node ? ruby_module_name(scan->vm, klass->address) : NULL;
        klass->name = name ? name : "";
        klass->instance_name = klass->node && *klass->name && !klass->is_singleton
                                   ? klass->name
                                   : ruby_class_name(scan->vm, klass->address);
    }
}

static void refer_to_constant(struct scan *scan, uint64_t serial, uint64_t entry)
{
    refer(scan, label_of(LABEL_CONSTANT, serial), scan_word(scan, entry, CONSTANT_VALUE));
    refer(scan, NO_LABEL, scan_word(scan, entry, CONSTANT_FILE));
}

void refer_to_call_caches(struct scan *scan, uint64_t serial, uint64_t caches)
{
    (void)serial;
    uint32_t count = (uint32_t)scan_word(scan, caches, CACHES_COUNT);
    remote_addr entries = scan->layout->klass_call_caches_are_objects > 0
                              ? caches + CACHES_ENTRIES
                              : scan_word(scan, caches, CACHES_ENTRIES);
    refer(scan, NO_LABEL, scan_word(scan, caches, CACHES_METHOD));
    if (count <= MOST_CACHES)
        refer_span(scan, NO_LABEL, (struct ruby_span){entries, count * WORDS_PER_CACHE});
}

/* Where later releases keep a cref, earlier ones keep a class, which they do not mark. */
static void refer_to_variable_cache(struct scan *scan, uint64_t serial, uint64_t cache)
{
    (void)serial;
    ruby_value scope = scan_word(scan, cache, VARIABLE_CACHE_SCOPE);
    if (node_at(scan, scope) && ruby_type_of(scan_word(scan, scope, OBJECT_FLAGS)) == T_IMEMO)
        refer(scan, NO_LABEL, scope);
}

static remote_addr method_table(struct scan *scan, ruby_value module)
{
    const struct ruby_layout *l = scan->layout;
    uint8_t slot[SMALLEST_SLOT];
    if (l->klass_methods >= 0)
        return scan_word(scan, module, l->klass_methods);
    return module && memory_read(scan->vm->memory, module, slot, sizeof slot)
               ? scan_word(scan, ruby_class_extension(l, module, slot), l->klass_extension_methods)
               : 0;
}

static void scan_named_parts(struct scan *scan, const struct object *module, remote_addr extension,
                             ruby_value super)
{
    const struct ruby_layout *l = scan->layout;
    uint32_t index = class_index(scan, module->address);
    struct ruby_graph_class *klass = &scan->graph->classes.items[index];
    klass->node = module->node;
    klass->super = super;
    klass->is_singleton =
        ruby_type_of(module->flags) == T_CLASS && has_flag(module->flags, l->klass_singleton_flag);
    if (klass->is_singleton)
        refer(scan, NO_LABEL, scan_word(scan, extension, l->klass_attached));
    scan_module_ivars(scan, module);
    each_id_entry(scan, scan_word(scan, extension, l->klass_constants), refer_to_constant);
    refer(scan, NO_LABEL, scan_word(scan, extension, l->klass_path));
    remote_addr caches = scan_word(scan, extension, l->klass_variable_caches);
    if (node_at(scan, caches))
        refer(scan, NO_LABEL, caches);
    else
        each_id_entry(scan, caches, refer_to_variable_cache);
}

void scan_module(struct scan *scan, const struct object *module)
{
    const struct ruby_layout *l = scan->layout;
    remote_addr extension = ruby_class_extension(l, module->address, module->slot);
    remote_addr methods = method_table(scan, module->address);
    ruby_value super = 0;
    if (!extension || !ruby_class_super(scan->vm, module->address, module->slot, &super))
        return;
    refer(scan, NO_LABEL, super);
    if (ruby_type_of(module->flags) == T_ICLASS) {
        /* Only one that is the origin of a class with a prepended module has its own methods. */
        ruby_value included = word_at(module->slot, OBJECT_CLASS);
        refer(scan, NO_LABEL, included);
        if (l->klass_includer_is_marked > 0)
            refer(scan, NO_LABEL, scan_word(scan, extension, l->klass_includer));
        methods = methods == method_table(scan, included) ? 0 : methods;
    } else {
        scan_named_parts(scan, module, extension, super);
    }
    each_id_entry(scan, methods, refer_to_value);
    each_id_entry(scan, scan_word(scan, extension, l->klass_callable_methods), refer_to_value);
    remote_addr caches = scan_word(scan, extension, l->klass_call_caches);
    if (l->klass_call_caches_are_objects > 0)
        refer(scan, NO_LABEL, caches);
    else
        each_id_entry(scan, caches, refer_to_call_caches);
}
