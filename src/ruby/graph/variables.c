/* Instance variables: of plain objects, of classes, and the generic ones of everything else. */
#include "scan.h"

enum {
    GENERIC_VALUES = 8,             /* in a struct gen_ivtbl, after their count */
    STRUCT_FIELDS = 32,             /* from Ruby 4.0, in a Struct that is not embedded */
    STRUCT_GENERIC_FIELDS = 1 << 20 /* a Struct whose slot has no room for them */
};

static void refer_to_st_variable(struct scan *scan, uint64_t id, uint64_t value)
{
    refer(scan, label_of(LABEL_VARIABLE, ruby_id_serial(scan->vm, id)), value);
}

static void refer_to_id_variable(struct scan *scan, uint64_t serial, uint64_t value)
{
    refer(scan, label_of(LABEL_VARIABLE, serial), value);
}

static const struct label_row *shape_row(struct scan *scan, uint64_t flags)
{
    struct map_key key = {ruby_shape_id(flags), MAP_OF_SHAPE};
    const struct label_row *row = label_row_find(scan, key);
    return row ? row : label_row_add(scan, key, shape_map(scan->vm, flags), NULL);
}

/* Before shapes. A class that cannot be read is remembered as one with no names. */
static const struct label_row *class_row(struct scan *scan, const struct object *object)
{
    struct map_key key = {word_at(object->slot, OBJECT_CLASS), MAP_OF_CLASS};
    const struct label_row *row = label_row_find(scan, key);
    if (row)
        return row;
    struct map_key real = {ruby_class_real(scan->vm, key.owner), MAP_OF_CLASS};
    if (!label_row_find(scan, real)) {
        const struct variable_map *map = class_map_read(scan->vm, real);
        label_row_add(scan, real, map ? map : &(struct variable_map){0}, NULL);
    }
    return label_row_find(scan, real);
}

/* `storage` is the row of values or, for a shape that is too complex, the table. */
static void refer_by_shape(struct scan *scan, const struct label_row *row, remote_addr storage)
{
    if (!row || !storage)
        return;
    if (!row->is_too_complex)
        refer_row(scan, row, (struct ruby_span){storage, row->count});
    else if (complex_ivars_are_in_id_table(scan->vm, storage))
        each_id_entry(scan, storage, refer_to_id_variable);
    else
        each_st_entry(scan, storage, refer_to_st_variable);
}

void scan_ivars(struct scan *scan, const struct object *object)
{
    const struct ruby_layout *l = scan->layout;
    bool is_embedded = ruby_ivars_are_embedded(l, object->flags);
    remote_addr embedded = member(object->address, l->ivars_embedded);
    remote_addr outside = word_at(object->slot, l->ivars_pointer);
    if (l->shape_size >= 0) {
        const struct label_row *row = shape_row(scan, object->flags);
        refer_by_shape(scan, row, is_embedded && row && !row->is_too_complex ? embedded : outside);
    } else {
        refer_row(scan, class_row(scan, object),
                  is_embedded
                      ? (struct ruby_span){embedded, EMBEDDED_IVARS}
                      : (struct ruby_span){outside, uint32_at(object->slot, l->ivars_count)});
    }
}

void scan_module_ivars(struct scan *scan, const struct object *module)
{
    const struct ruby_layout *l = scan->layout;
    remote_addr extension = ruby_class_extension(l, module->address, module->slot);
    if (l->klass_variable_table >= 0)
        each_st_entry(scan, scan_word(scan, extension, l->klass_variable_table),
                      refer_to_st_variable);
    else if (l->ivars_class_fields >= 0)
        refer(scan, NAMELESS(RUBY_STEP_PART), scan_word(scan, extension, l->ivars_class_fields));
    else
        refer_by_shape(scan, shape_row(scan, module->flags),
                       scan_word(scan, extension, l->klass_variables));
}

static void note_generic_ivars(struct scan *scan, uint64_t object, uint64_t storage)
{
    table_put(&scan->generic_ivars, &object, NULL)->storage = storage;
}

void load_generic_ivars(struct scan *scan)
{
    each_st_entry(scan, scan->request->tables.generic_ivars, note_generic_ivars);
}

static remote_addr generic_storage(struct scan *scan, const struct object *object)
{
    const struct generic_ivars *row = table_find(&scan->generic_ivars, &object->address);
    scan->graph->lacks_generic_ivars |= !scan->request->tables.generic_ivars;
    return row ? row->storage : 0;
}

/* Mirrors rb_obj_fields(). From Ruby 4.0 the variables are in a hidden object. */
static ruby_value fields_object(struct scan *scan, const struct object *object)
{
    const struct ruby_layout *l = scan->layout;
    uint32_t type = ruby_type_of(object->flags);
    if (type == T_DATA && ruby_data_decode(l, object->address, object->slot).type)
        return scan_word(scan, object->address, l->data_fields);
    if (type != T_STRUCT || (object->flags & STRUCT_GENERIC_FIELDS))
        return generic_storage(scan, object);
    struct ruby_span members = ruby_struct_span(l, object->address, object->slot);
    return has_flag(object->flags, l->members_embedded_length_mask)
               ? scan_word(scan, members.address + members.count * sizeof(ruby_value), 0)
               : word_at(object->slot, STRUCT_FIELDS);
}

void scan_generic_ivars(struct scan *scan, struct object *object)
{
    const struct ruby_layout *l = scan->layout;
    if (!ruby_has_generic_ivars(l, object->flags))
        return;
    if (l->ivars_class_fields >= 0) {
        refer(scan, NAMELESS(RUBY_STEP_PART), fields_object(scan, object));
        return;
    }
    remote_addr storage = generic_storage(scan, object);
    uint64_t head = scan_word(scan, storage, 0);
    const struct label_row *row =
        l->shape_size >= 0 ? shape_row(scan, object->flags) : class_row(scan, object);
    if (row && row->is_too_complex) {
        refer_by_shape(scan, row, head);
    } else if (storage && (uint32_t)head <= UINT16_MAX) {
        refer_row(scan, row, (struct ruby_span){storage + GENERIC_VALUES, (uint32_t)head});
        object->size += GENERIC_VALUES + (uint32_t)head * sizeof(ruby_value);
    }
}
