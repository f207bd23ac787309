/* Reading instruction sequences and method entries, and making labels of them. */
#include "code.h"
#include "rbsample/base/alloc.h"
#include "rbsample/base/text.h"

enum {
    METHOD_TYPE_BITS = 4
};
enum {
    DEEPEST_NESTING = 1024
};

static bool read_definition(struct ruby_vm *vm, remote_addr address, struct code_entry *entry)
{
    const struct ruby_layout *l = vm->layout;
    struct struct_copy definition;
    if (!read_struct(vm, address,
                     EXTENT_OF(l->definition_type / 8, l->definition_body, l->definition_name),
                     &definition))
        return false;
    layout_value type =
        (layout_value)bits_at(definition.bytes, l->definition_type, METHOD_TYPE_BITS);
    remote_addr body = word_at(definition.bytes, l->definition_body);
    entry->iseq = type == l->method_type_iseq ? body : 0;
    entry->cfunc = type == l->method_type_cfunc ? body : 0;
    entry->name_serial = ruby_id_serial(vm, word_at(definition.bytes, l->definition_name));
    return true;
}

bool code_entry_read(struct ruby_vm *vm, ruby_value address, struct code_entry *entry,
                     ruby_value *owner)
{
    const struct ruby_layout *l = vm->layout;
    struct struct_copy slot;
    if (!ruby_object_read(vm, address,
                          EXTENT_OF(l->entry_definition, l->entry_owner, l->svar_entry), &slot))
        return false;
    uint64_t flags = word_at(slot.bytes, OBJECT_FLAGS);
    *entry = (struct code_entry){
        .address = address,
        .is_method = ruby_is_imemo(flags, l->imemo_ment),
        .is_svar = ruby_is_imemo(flags, l->imemo_svar),
        .old = ruby_object_is_old(vm, flags),
        .svar_entry = word_at(slot.bytes, l->svar_entry),
    };
    if (!entry->is_method)
        return entry->is_svar || ruby_is_imemo(flags, l->imemo_cref);

    *owner = word_at(slot.bytes, l->entry_owner);
    return read_definition(vm, word_at(slot.bytes, l->entry_definition), entry);
}

static layout_value iseq_type(const struct ruby_layout *l, const struct struct_copy *body)
{
    return (layout_value)uint32_at(body->bytes, l->body_type);
}

/* The other types of iseq are named after the code around them. */
static bool has_own_label(const struct ruby_layout *l, layout_value type)
{
    return type == l->iseq_type_top || type == l->iseq_type_method || type == l->iseq_type_class ||
           type == l->iseq_type_main;
}

static bool is_rescue_or_ensure(const struct ruby_layout *l, layout_value type)
{
    return type == l->iseq_type_rescue || type == l->iseq_type_ensure;
}

static bool is_iseq_type(const struct ruby_layout *l, layout_value type)
{
    return has_own_label(l, type) || is_rescue_or_ensure(l, type) || type == l->iseq_type_block ||
           type == l->iseq_type_eval || type == l->iseq_type_plain;
}

static bool read_body(struct ruby_vm *vm, remote_addr iseq, struct struct_copy *body, bool *old)
{
    const struct ruby_layout *l = vm->layout;
    if (!ruby_object_read(vm, iseq, EXTENT_OF(l->iseq_body), body))
        return false;
    uint64_t flags = word_at(body->bytes, OBJECT_FLAGS);
    *old = ruby_object_is_old(vm, flags);
    size_t extent = EXTENT_OF(l->body_type, l->body_code_size, l->body_code, l->body_path,
                              l->body_label, l->body_first_line, l->body_lines, l->body_line_count,
                              l->body_line_index, l->body_parent, l->body_attributes);
    return ruby_is_imemo(flags, l->imemo_iseq) &&
           read_struct(vm, word_at(body->bytes, l->iseq_body), extent, body) &&
           is_iseq_type(l, iseq_type(l, body));
}

static line_number first_line(const struct ruby_layout *l, const struct struct_copy *body)
{
    /* Once a Fixnum, now an int. */
    return (line_number)(l->body_first_line_size == sizeof(ruby_value)
                             ? word_at(body->bytes, l->body_first_line) >> 1
                             : uint32_at(body->bytes, l->body_first_line));
}

/* The object is a String, or an Array of the path and the real path, which may be nil. */
bool code_paths_read(struct ruby_vm *vm, struct code_names *paths)
{
    paths->first = paths->second = ruby_string_keep(vm, paths->object);
    if (paths->first)
        return true;
    ruby_value path;
    ruby_value real_path;
    if (!ruby_array_item(vm, paths->object, 0, &path) ||
        !ruby_array_item(vm, paths->object, 1, &real_path))
        return false;
    paths->first = ruby_string_keep(vm, path);
    paths->second = ruby_is_object(real_path) ? ruby_string_keep(vm, real_path) : paths->first;
    return paths->first && paths->second;
}

void code_iseq_set_paths(const struct ruby_layout *l, struct code_iseq *iseq,
                         const struct code_names *paths)
{
    iseq->path = paths->first;
    iseq->real_path = paths->second;
    if (l->frame_internal_is_cfunc)
        iseq->shown_as_cfunc = text_starts_with(iseq->path, "<internal:");
}

/* Mirrors calculate_iseq_label(), going outward from `body`, which it overwrites. */
static bool read_label(struct ruby_vm *vm, struct struct_copy *body, struct code_iseq *iseq)
{
    const struct ruby_layout *l = vm->layout;
    bool in_plain = false;
    bool in_rescue = true;
    for (int depth = 0; depth < DEEPEST_NESTING; depth++) {
        layout_value type = iseq_type(l, body);
        remote_addr parent = word_at(body->bytes, l->body_parent);
        if (!parent || has_own_label(l, type)) {
            iseq->block_depth += in_plain && iseq->block_depth == 0;
            iseq->in_method = type == l->iseq_type_method;
            iseq->base_label = ruby_string_keep(vm, word_at(body->bytes, l->body_label));
            return iseq->base_label != NULL;
        }
        iseq->block_depth += type == l->iseq_type_block;
        in_plain |= type == l->iseq_type_plain;
        bool old;
        if (!read_body(vm, parent, body, &old))
            return false;
        /* A rescue clause is part of the code around it, and must not become a second method. */
        in_rescue &= is_rescue_or_ensure(l, type);
        if (in_rescue)
            iseq->first_line = first_line(l, body);
    }
    return false;
}

bool code_iseq_read(struct ruby_vm *vm, remote_addr address, struct code_iseq *iseq,
                    ruby_value *paths)
{
    const struct ruby_layout *l = vm->layout;
    struct struct_copy body;
    bool old;
    if (!read_body(vm, address, &body, &old))
        return false;
    layout_value type = iseq_type(l, &body);
    *iseq = (struct code_iseq){
        .address = address,
        .old = old,
        .is_rescue = is_rescue_or_ensure(l, type),
        .first_line = first_line(l, &body),
        .code = word_at(body.bytes, l->body_code),
        .code_size = uint32_at(body.bytes, l->body_code_size),
        .lines = word_at(body.bytes, l->body_lines),
        .line_count = uint32_at(body.bytes, l->body_line_count),
        .line_index = word_at(body.bytes, l->body_line_index),
    };
    *paths = word_at(body.bytes, l->body_path);
    if (l->body_attributes >= 0 && l->body_c_trace_attribute >= 0)
        iseq->shown_as_cfunc =
            uint32_at(body.bytes, l->body_attributes) & (uint32_t)l->body_c_trace_attribute;

    /* Threaded code: each instruction is the address of its part of vm_exec_core(). */
    if (!vm->interpreter && !memory_read_word(vm->memory, iseq->code, &vm->interpreter))
        vm->interpreter = 0;
    return read_label(vm, &body, iseq);
}

static char *iseq_label(const struct code_iseq *iseq, const struct code_entry *entry)
{
    const char *prefix = entry && iseq->in_method ? entry->prefix : "";
    if (iseq->block_depth > 1)
        return xasprintf("block (%u levels) in %s%s", iseq->block_depth, prefix, iseq->base_label);
    return xasprintf("%s%s%s", iseq->block_depth ? "block in " : "", prefix, iseq->base_label);
}

const struct ruby_method *code_method(struct ruby_vm *vm, const struct code_iseq *iseq,
                                      const struct code_entry *entry)
{
    SCOPED_FREE char *label = NULL;
    struct ruby_method key = {0};
    if (iseq && !(iseq->shown_as_cfunc && entry)) {
        label = iseq_label(iseq, entry);
        key = (struct ruby_method){NULL, iseq->path, iseq->real_path, iseq->first_line, false, 0};
    } else {
        const char *name = entry ? ruby_id_name(vm, entry->name_serial) : NULL;
        if (!name || !*name)
            return NULL;
        label = xasprintf("%s%s", entry->prefix, name);
        key.path = key.real_path = strings_keep(&vm->strings, "");
        key.is_cfunc = true;
    }
    /* Each part was within the limit, but together they may not be. */
    SCOPED_FREE char *bounded = text_clean_name(label, strlen(label));
    key.label = strings_keep(&vm->strings, bounded);

    struct method_row *row = table_put(&vm->methods, &key, NULL);
    if (!row->method) {
        row->method = xcalloc(1, sizeof *row->method);
        *row->method = key;
        row->method->tag = vm->tagger ? vm->tagger->tag(vm->tagger, &key) : 0;
    }
    return row->method;
}
