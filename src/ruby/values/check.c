/* Trying the layout's fields for values on the live VM, where they must show known things. */
#include "frames.h"
#include "rbsample/base/alloc.h"

static bool describes_ivars(const struct ruby_layout *l)
{
    bool by_pointer =
        l->ivars_pointer >= 0 && (l->ivars_embed_flag >= 0 || l->ivars_heap_flag >= 0);
    bool by_extension = (l->ivars_extension | l->ivars_extension_flag | l->shape_size) >= 0;
    if (l->ivars_embedded < 0 || !(l->ivars_extension >= 0 ? by_extension : by_pointer) ||
        (l->klass_variable_table < 0 && l->klass_variables < 0 && l->ivars_class_fields < 0))
        return false;
    if (l->shape_size < 0)
        return (l->ivars_count | l->ivars_index_table | l->klass_variable_table) >= 0;
    return (l->shape_name | l->shape_next_index | l->shape_index_size | l->shape_parent) >= 0 &&
           ((l->shape_type | l->shape_complex_type) >= 0 ||
            (l->shape_complex_flag | l->shape_id_flags) >= 0);
}

bool ruby_values_are_described(const struct ruby_layout *l)
{
    size_t in_slot =
        EXTENT_OF(l->string_length, l->string_pointer, l->string_embedded_length, l->array_length,
                  l->array_pointer, l->symbol_name, l->iseq_body, l->klass_extension,
                  l->klass_super, l->ivars_pointer, l->ivars_count, l->ivars_extension,
                  l->hash_table, l->members_length, l->members_pointer);
    return (l->object_undefined | l->locals_table | l->locals_count | l->hash_header_size |
            l->hash_pairs) >= 0 &&
           l->hash_size_mask > 0 && l->hash_bound_mask > 0 && l->members_embedded_length_mask > 0 &&
           describes_ivars(l) && in_slot <= SMALLEST_SLOT &&
           EXTENT_OF(l->frame_self, l->frame_sp) <= (size_t)l->frame_size;
}

/* A stack's first frame is never popped. It runs as the object `main` or, if made later, as nil. */
static bool check_self(struct ruby_vm *vm, const struct ruby_fiber_copy *fiber)
{
    const struct ruby_layout *l = vm->layout;
    remote_addr frame = fiber->stack_end - (uint64_t)l->frame_size;
    ruby_value self;
    remote_addr sp;
    if (!read_member(vm, frame, l->frame_self, &self) || !read_member(vm, frame, l->frame_sp, &sp))
        return false;
    const char *name = ruby_value_class_name(vm, self);
    return name && (strcmp(name, "Object") == 0 || strcmp(name, "NilClass") == 0) &&
           sp > fiber->stack && sp < frame;
}

static bool check_locals(struct ruby_vm *vm, const struct ruby_stack *stack)
{
    vec_each (frame, &stack->frames) {
        struct control_frame found;
        if (frame->is_bytecode && control_frame_find(vm, frame, &found) &&
            !iseq_locals(vm, word_at(found.bytes, vm->layout->frame_iseq)))
            return false;
    }
    return true;
}

static bool is_stack_error(struct ruby_vm *vm, ruby_value object)
{
    static const char expected[] = "stack level too deep";
    struct ruby_text *text = &vm->values->text;
    ruby_value message;
    return ruby_value_ivar(vm, object, "mesg", &message) == RUBY_FOUND &&
           ruby_value_text(vm, message, sizeof expected, text) == RUBY_FOUND &&
           strcmp(text->bytes.items, expected) == 0 &&
           ruby_value_is_a(vm, object, "Exception") == RUBY_FOUND;
}

/*
 * The VM keeps a frozen SystemStackError ready, whose message is an instance variable. Where it
 * keeps it changes even in patch releases, but always before the objspace.
 */
static bool check_ivars(struct ruby_vm *vm)
{
    struct struct_copy fields;
    size_t size = EXTENT_OF(vm->layout->vm_objspace);
    if (!read_struct(vm, vm->facts.roots.vm, size, &fields))
        return false;
    for (size_t at = 0; at + sizeof(ruby_value) <= size; at += sizeof(ruby_value)) {
        struct slot slot;
        ruby_value object = memory_word_at(fields.bytes + at);
        if (slot_read_as(vm, object, T_OBJECT, &slot) == RUBY_FOUND && is_stack_error(vm, object))
            return true;
    }
    return false;
}

bool ruby_values_check(struct ruby_vm *vm, const struct ruby_stack_copy *copy,
                       const struct ruby_stack *stack)
{
    vm->facts.has[RUBY_FEATURE_VALUES] = true;
    if (!ruby_values_begin(vm, copy, false))
        return false;
    bool fits = check_self(vm, copy->fibers) && check_locals(vm, stack) && check_ivars(vm);
    /* Freed objects would not show these things, so a pass holds even if GC has run meanwhile. */
    ruby_values_end(vm);
    return fits;
}
