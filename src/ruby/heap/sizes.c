/* Mirrors obj_memsize_of(), as far as that needs no function of a C extension. */
#include "sizes.h"
#include "../shapes.h"
#include "rbsample/base/alloc.h"

enum {
    AR_TABLE_BYTES = 128,
    ST_TABLE_BYTES = 56,
    LARGEST_POWER_WITHOUT_BINS = 4,
    LARGEST_ENTRY_POWER = 36,
    ID_TABLE_BYTES = 24,
    ID_ITEM_BYTES = 16,
    CALL_DATA_BYTES = 16,
    BODY_TAIL_BYTES = 80, /* about what follows local_table_size, which depends on the JITs */
    IO_BYTES = 208,
    REGEXP_PATTERN = 16,
    PATTERN_BYTES = 456,
    PATTERN_ALLOCATED = 12,
    DATA_EMBEDDED = 2,
    LARGEST_TYPED_FLAG = 3,
};

static const uint64_t LARGEST_PLAUSIBLE = (uint64_t)1 << 44;

/* Up to Ruby 3.4 a word beside the type says that there is one. From 4.0 the object's flags do. */
struct ruby_data ruby_data_decode(const struct ruby_layout *layout, ruby_value object,
                                  const uint8_t slot[SMALLEST_SLOT])
{
    const struct ruby_layout *l = layout;
    struct ruby_data data = {0};
    remote_addr type = word_at(slot, l->data_type);
    if (l->data_typed >= 0) {
        uint64_t typed = word_at(slot, l->data_typed);
        if (typed && typed <= LARGEST_TYPED_FLAG)
            data = (struct ruby_data){.type = type, .is_embedded = typed & DATA_EMBEDDED};
    } else if (has_flag(word_at(slot, OBJECT_FLAGS), l->data_typed_flag)) {
        data = (struct ruby_data){.type = type & ~(uint64_t)1, .is_embedded = type & 1};
    }
    data.payload =
        data.is_embedded ? member(object, l->object_data) : word_at(slot, l->object_data);
    return data;
}

/* A table starts with the logarithms of its counts of entries and bins, and of a bin's size. */
static uint64_t table_contents_size(const uint8_t powers[3], uint64_t entry_size)
{
    if (powers[0] > LARGEST_ENTRY_POWER || powers[1] != powers[0] + 1 || powers[2] > 3)
        return 0;
    uint64_t bins = powers[0] > LARGEST_POWER_WITHOUT_BINS ? (uint64_t)1 << powers[1] : 0;
    return (entry_size << powers[0]) + (bins << powers[2]);
}

static uint64_t st_table_size(struct ruby_vm *vm, remote_addr table, uint64_t entry_size)
{
    uint8_t powers[3];
    return table && memory_read(vm->memory, table, powers, sizeof powers)
               ? table_contents_size(powers, entry_size)
               : 0;
}

static uint64_t hash_size(const struct ruby_layout *l, uint64_t flags, const uint8_t *slot)
{
    bool is_st = has_flag(flags, l->hash_st_flag);
    if (l->hash_table >= 0)
        return is_st ? ST_TABLE_BYTES : word_at(slot, l->hash_table) ? AR_TABLE_BYTES : 0;
    return is_st && l->hash_header_size < SMALLEST_SLOT - 2
               ? table_contents_size(slot + l->hash_header_size, sizeof(struct st_entry))
               : 0;
}

static uint64_t unchecked_size(const struct ruby_layout *l, const uint8_t *slot)
{
    uint64_t flags = word_at(slot, OBJECT_FLAGS);
    switch (ruby_type_of(flags)) {
    case T_HASH:
        return hash_size(l, flags, slot);
    case T_OBJECT:
        return l->ivars_count >= 0 && !ruby_ivars_are_embedded(l, flags)
                   ? uint32_at(slot, l->ivars_count) * sizeof(ruby_value)
                   : 0;
    case T_STRUCT:
        return has_flag(flags, l->members_embedded_length_mask)
                   ? 0
                   : word_at(slot, l->members_length) * sizeof(ruby_value);
    case T_BIGNUM:
        return flags & BIGNUM_EMBEDDED ? 0 : word_at(slot, BIGNUM_BODY) * sizeof(uint32_t);
    case T_IMEMO:
        return ruby_is_imemo(flags, l->imemo_env) ? uint32_at(slot, ENV_SIZE) * sizeof(ruby_value)
                                                  : 0;
    default:
        return 0;
    }
}

uint64_t ruby_direct_size(const struct ruby_layout *layout, const uint8_t slot[SMALLEST_SLOT])
{
    uint32_t type = ruby_type_of(word_at(slot, OBJECT_FLAGS));
    if (type == T_STRING || type == T_ARRAY)
        return ruby_buffer_size(layout, slot);
    uint64_t size = ruby_sizes_are_described(layout) ? unchecked_size(layout, slot) : 0;
    return size < LARGEST_PLAUSIBLE ? size : 0;
}

bool ruby_has_indirect_size(const struct ruby_layout *layout, const uint8_t slot[SMALLEST_SLOT])
{
    const struct ruby_layout *l = layout;
    uint64_t flags = word_at(slot, OBJECT_FLAGS);
    switch (ruby_type_of(flags)) {
    case T_HASH:
        return l->hash_table >= 0 && has_flag(flags, l->hash_st_flag);
    case T_OBJECT:
        return l->shape_size >= 0 && !ruby_ivars_are_embedded(l, flags);
    case T_IMEMO:
        return ruby_is_imemo(flags, l->imemo_iseq) ||
               (ruby_is_imemo(flags, l->imemo_fields) && !ruby_ivars_are_embedded(l, flags));
    case T_DATA:
    case T_CLASS:
    case T_MODULE:
    case T_REGEXP:
    case T_FILE:
        return true;
    default:
        return false;
    }
}

static uint64_t ivars_size(struct ruby_vm *vm, const uint8_t *slot)
{
    uint32_t capacity;
    bool is_too_complex;
    if (!ruby_shape_capacity(vm, ruby_shape_id(word_at(slot, OBJECT_FLAGS)), &capacity,
                             &is_too_complex))
        return 0;
    return is_too_complex
               ? ST_TABLE_BYTES + st_table_size(vm, word_at(slot, vm->layout->ivars_pointer),
                                                sizeof(struct st_entry))
               : capacity * sizeof(ruby_value);
}

static uint64_t id_table_size(struct ruby_vm *vm, remote_addr holder, layout_value field)
{
    remote_addr table;
    uint32_t capacity;
    if (!read_member(vm, holder, field, &table) || !table ||
        !memory_read(vm->memory, member(table, vm->layout->id_table_capacity), &capacity,
                     sizeof capacity) ||
        (capacity & (capacity - 1)))
        return 0;
    return ID_TABLE_BYTES + (uint64_t)capacity * ID_ITEM_BYTES;
}

static uint64_t module_size(struct ruby_vm *vm, ruby_value module, const uint8_t *slot)
{
    const struct ruby_layout *l = vm->layout;
    remote_addr extension = ruby_class_extension(l, module, slot);
    remote_addr variables = 0;
    read_member(vm, extension, l->klass_variable_table, &variables);
    layout_value caches =
        l->klass_call_caches_are_objects > 0 ? LAYOUT_ABSENT : l->klass_call_caches;
    return (l->klass_extension >= 0 ? EXTENT_OF(l->klass_includer) : 0) +
           id_table_size(vm, extension, caches) + id_table_size(vm, module, l->klass_methods) +
           id_table_size(vm, extension, l->klass_extension_methods) +
           id_table_size(vm, extension, l->klass_constants) +
           st_table_size(vm, variables, sizeof(struct st_entry));
}

static uint64_t iseq_size(struct ruby_vm *vm, const uint8_t *slot)
{
    const struct ruby_layout *l = vm->layout;
    struct struct_copy body;
    size_t extent =
        EXTENT_OF(l->body_code_size, l->body_line_count, l->locals_count, l->code_call_count);
    if ((l->locals_count | l->code_call_count) < 0 ||
        !read_struct(vm, word_at(slot, l->iseq_body), extent, &body))
        return 0;
    uint64_t words =
        (uint64_t)uint32_at(body.bytes, l->body_code_size) + uint32_at(body.bytes, l->locals_count);
    uint64_t size =
        (uint64_t)l->locals_count + BODY_TAIL_BYTES + words * sizeof(ruby_value) +
        (uint64_t)uint32_at(body.bytes, l->body_line_count) * (uint64_t)l->body_line_entry_size +
        (uint64_t)uint32_at(body.bytes, l->code_call_count) * CALL_DATA_BYTES;
    return size < 1 << 28 ? size : 0;
}

static uint64_t regexp_size(struct ruby_vm *vm, const uint8_t *slot)
{
    remote_addr pattern = word_at(slot, REGEXP_PATTERN);
    uint32_t allocated;
    return pattern &&
                   memory_read(vm->memory, pattern + PATTERN_ALLOCATED, &allocated,
                               sizeof allocated) &&
                   allocated < 1 << 28
               ? PATTERN_BYTES + allocated
               : 0;
}

/* A thread's stack is left out, since little of it is ever touched. */
static uint64_t data_size(struct ruby_vm *vm, ruby_value object, const uint8_t *slot)
{
    static const struct {
        char name[12];
        uint32_t size;
    } structs[] = {{"proc", 40},  {"binding", 48}, {"method", 40},    {"time", 48},
                   {"mutex", 32}, {"fiber", 1100}, {"VM/thread", 400}};
    struct ruby_data data = ruby_data_decode(vm->layout, object, slot);
    remote_addr address;
    char name[sizeof structs->name];
    if (!data.type || !data.payload || !memory_read_word(vm->memory, data.type, &address) ||
        !memory_read(vm->memory, address, name, sizeof name))
        return 0;
    if (vm->layout->set_entries >= 0 && strncmp(name, "set", sizeof name) == 0)
        return st_table_size(vm, data.payload, SET_ENTRY_SIZE);
    for (size_t i = 0; !data.is_embedded && i < ARRAY_COUNT(structs); i++) {
        if (strncmp(name, structs[i].name, sizeof name) == 0)
            return structs[i].size;
    }
    return 0;
}

uint64_t ruby_indirect_size(struct ruby_vm *vm, ruby_value object,
                            const uint8_t slot[SMALLEST_SLOT])
{
    const struct ruby_layout *l = vm->layout;
    uint64_t flags = word_at(slot, OBJECT_FLAGS);
    if (!ruby_has_indirect_size(l, slot) || !ruby_sizes_are_described(l))
        return 0;
    switch (ruby_type_of(flags)) {
    case T_HASH:
        return st_table_size(vm, word_at(slot, l->hash_table), sizeof(struct st_entry));
    case T_IMEMO:
        return ruby_is_imemo(flags, l->imemo_iseq) ? iseq_size(vm, slot) : ivars_size(vm, slot);
    case T_OBJECT:
        return ivars_size(vm, slot);
    case T_DATA:
        return data_size(vm, object, slot);
    case T_REGEXP:
        return regexp_size(vm, slot);
    case T_FILE:
        return word_at(slot, FILE_IO) ? IO_BYTES : 0;
    default:
        return module_size(vm, object, slot);
    }
}
