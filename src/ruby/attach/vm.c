/* The life of a ruby_vm. */
#include "../heap/sizes.h"
#include "../values/reader.h"
#include "rbsample/base/alloc.h"

struct ruby_vm *ruby_vm_new(struct memory *memory, const struct ruby_vm_info *facts)
{
    struct ruby_vm *vm = xcalloc(1, sizeof *vm);
    vm->memory = memory;
    vm->facts = *facts;
    vm->layout = &vm->facts.layout;
    if (!ruby_sizes_fit_layout(vm->layout))
        vm->facts.layout.data_type = LAYOUT_ABSENT;
    vm->cache = code_cache_new();
    vm->values = value_reader_new();
    if (!read_member(vm, facts->roots.vm, vm->layout->vm_objspace, &vm->objspace))
        vm->facts.has[RUBY_FEATURE_GC] = false;
    return vm;
}

struct ruby_vm *ruby_vm_renew(const struct ruby_vm *vm)
{
    struct ruby_vm *fresh = ruby_vm_new(vm->memory, &vm->facts);
    fresh->cache_offset = vm->cache_offset;
    fresh->tagger = vm->tagger;
    return fresh;
}

void ruby_vm_set_tagger(struct ruby_vm *vm, struct ruby_tagger *tagger)
{
    vm->tagger = tagger;
    /* The check of the layout has named some already. */
    vec_each (row, &vm->methods)
        row->method->tag = tagger->tag(tagger, row->method);
}

void ruby_vm_free(struct ruby_vm *vm)
{
    vec_each (row, &vm->methods)
        free(row->method);
    table_free(&vm->methods);
    table_free(&vm->id_names);
    strings_free(&vm->strings);
    code_cache_free(vm->cache);
    value_reader_free(vm->values);
    free(vm);
}

const struct ruby_vm_info *ruby_vm_info(const struct ruby_vm *vm)
{
    return &vm->facts;
}

size_t ruby_vm_name_count(const struct ruby_vm *vm)
{
    size_t texts = strings_count(&vm->strings);
    return texts > vm->methods.count ? texts : vm->methods.count;
}

remote_addr ruby_vm_interpreter(const struct ruby_vm *vm)
{
    return vm->interpreter;
}

void ruby_feature_explain(const struct ruby_layout *layout, enum ruby_feature feature,
                          struct error *loss)
{
    static const struct {
        const char *loss;
        const char *groups[6];
    } features[RUBY_FEATURE_COUNT] = {
        [RUBY_FEATURE_GC] = {"GC is not shown, and each stop takes longer", {"vm.objspace", "gc."}},
        [RUBY_FEATURE_FIBERS] = {"a fiber is shown without the code that resumed it", {"fiber."}},
        [RUBY_FEATURE_VALUES] = {"the values of variables cannot be read",
                                 {"locals.", "ivars.", "hash.", "members.", "shape."}},
    };
    /* In any other layout, a field is also left out when it is not believed. */
    SCOPED_FREE char *gaps = layout->source == LAYOUT_DWARF
                                 ? ruby_layout_gaps(layout, features[feature].groups)
                                 : xstrdup("");
    error_set(loss, "%s%s", features[feature].loss, gaps);
    error_remedy(loss, *gaps ? "It may need a newer rbsample."
                             : "Install this Ruby's debug symbols, or pass its own --layout.");
}
