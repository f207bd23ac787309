/* Strings, arrays, IDs and the VM's two kinds of hash table. */
#include "object.h"
#include "rbsample/base/alloc.h"

enum {
    IDS_PER_CHUNK = 512,
    ID_SCOPE_BITS = 4,
    ID_ITEMS_PER_READ = 256,
    LARGEST_TABLE = 8192
};

/* A macro in string.c, so DWARF lacks it. Such a String points to memory that it does not own. */
enum {
    STR_NOFREE = 0x40000000
};

static bool is_embedded_string(const struct ruby_layout *layout, uint64_t flags)
{
    return !(flags & (uint64_t)layout->string_noembed_flag);
}

static bool is_embedded_array(const struct ruby_layout *layout, uint64_t flags)
{
    return flags & (uint64_t)layout->array_embed_flag;
}

struct ruby_span ruby_string_span(const struct ruby_layout *layout, ruby_value string,
                                  const uint8_t *slot)
{
    const struct ruby_layout *l = layout;
    uint64_t flags = word_at(slot, OBJECT_FLAGS);
    if (!is_embedded_string(l, flags))
        return (struct ruby_span){word_at(slot, l->string_pointer),
                                  word_at(slot, l->string_length)};
    return (struct ruby_span){member(string, l->string_embedded),
                              l->string_embedded_length >= 0
                                  ? word_at(slot, l->string_embedded_length)
                                  : number_in_flags(flags, l->string_embedded_length_mask)};
}

struct ruby_span ruby_array_span(const struct ruby_layout *layout, ruby_value array,
                                 const uint8_t *slot)
{
    const struct ruby_layout *l = layout;
    uint64_t flags = word_at(slot, OBJECT_FLAGS);
    if (!is_embedded_array(l, flags))
        return (struct ruby_span){word_at(slot, l->array_pointer), word_at(slot, l->array_length)};
    return (struct ruby_span){member(array, l->array_embedded),
                              number_in_flags(flags, l->array_embedded_length_mask)};
}

bool ruby_object_read(struct ruby_vm *vm, ruby_value object, size_t size, struct struct_copy *copy)
{
    return ruby_is_object(object) &&
           read_struct(vm, object, size > SMALLEST_SLOT ? size : SMALLEST_SLOT, copy);
}

bool ruby_object_is_old(const struct ruby_vm *vm, uint64_t flags)
{
    layout_value old = vm->layout->object_old_flags;
    return old > 0 && (flags & (uint64_t)old) == (uint64_t)old;
}

/* Mirrors rb_str_memsize() and rb_ary_memsize(). */
uint64_t ruby_buffer_size(const struct ruby_layout *layout, const uint8_t slot[SMALLEST_SLOT])
{
    const uint64_t largest_plausible = (uint64_t)1 << 44;
    uint64_t flags = word_at(slot, OBJECT_FLAGS);
    uint64_t size = 0;
    if (flags & (uint64_t)layout->object_shared_flag)
        return 0;
    if (ruby_type_of(flags) == T_STRING && !is_embedded_string(layout, flags) &&
        !(flags & STR_NOFREE))
        size = word_at(slot, layout->string_capacity) + 1;
    if (ruby_type_of(flags) == T_ARRAY && !is_embedded_array(layout, flags)) {
        /* A shared root keeps a reference count in its capacity field, so its length is used. */
        uint64_t capacity = word_at(slot, layout->array_capacity);
        uint64_t length = word_at(slot, layout->array_length);
        size = (capacity > length ? capacity : length) * sizeof(ruby_value);
    }
    return size < largest_plausible ? size : 0;
}

bool ruby_array_item(struct ruby_vm *vm, ruby_value array, uint64_t index, ruby_value *item)
{
    const struct ruby_layout *l = vm->layout;
    struct struct_copy slot;
    if (!ruby_object_read(vm, array, EXTENT_OF(l->array_length, l->array_pointer), &slot))
        return false;
    struct ruby_span span = ruby_array_span(l, array, slot.bytes);
    *item = 0;
    return ruby_type_of(word_at(slot.bytes, OBJECT_FLAGS)) == T_ARRAY &&
           (index >= span.count ||
            memory_read_word(vm->memory, span.address + index * sizeof *item, item));
}

uint64_t ruby_id_serial(const struct ruby_vm *vm, uint64_t id)
{
    return id > (uint64_t)vm->layout->symbol_last_operator ? id >> ID_SCOPE_BITS : id;
}

/* A chunk alternates Strings and Symbols, or after Ruby 4.0 wraps an rb_darray of such pairs. */
static bool read_id_chunk(struct ruby_vm *vm, ruby_value chunk, uint64_t index, ruby_value *string)
{
    const struct ruby_layout *l = vm->layout;
    remote_addr array;
    if (l->symbol_entry_size < 0)
        return ruby_array_item(vm, chunk, index * 2, string);
    return read_member(vm, chunk, l->object_data, &array) &&
           read_member(vm, array + DARRAY_HEADER_SIZE + index * (uint64_t)l->symbol_entry_size,
                       l->symbol_entry_string, string);
}

/* Mirrors get_id_serial_entry(). */
bool ruby_id_string(struct ruby_vm *vm, ruby_value table, uint64_t serial, ruby_value *string)
{
    ruby_value chunk;
    *string = 0;
    return ruby_array_item(vm, table, serial / IDS_PER_CHUNK, &chunk) &&
           (!ruby_is_object(chunk) || read_id_chunk(vm, chunk, serial % IDS_PER_CHUNK, string));
}

bool ruby_st_table_read(struct ruby_vm *vm, remote_addr table, table_entry_list *entries)
{
    const struct ruby_layout *l = vm->layout;
    struct struct_copy head;
    if (!read_struct(vm, table,
                     EXTENT_OF(l->st_table_entries, l->st_table_start, l->st_table_bound), &head))
        return false;
    uint64_t start = word_at(head.bytes, l->st_table_start);
    uint64_t count = word_at(head.bytes, l->st_table_bound) - start;
    count = count < LARGEST_TABLE ? count : LARGEST_TABLE;
    SCOPED_FREE struct st_entry *rows = xcalloc(count, sizeof *rows);
    remote_addr first = word_at(head.bytes, l->st_table_entries) + start * sizeof *rows;
    if (count && !memory_read(vm->memory, first, rows, count * sizeof *rows))
        return false;
    for (const struct st_entry *row = rows; row < rows + count; row++) {
        if (row->hash != ST_DELETED)
            vec_push(entries, (struct table_entry){ruby_id_serial(vm, row->key), row->value});
    }
    return true;
}

bool ruby_id_table_read(struct ruby_vm *vm, remote_addr table, table_entry_list *entries)
{
    const struct ruby_layout *l = vm->layout;
    struct struct_copy head;
    if (!read_struct(vm, table, EXTENT_OF(l->id_table_capacity, l->id_table_items), &head))
        return false;
    uint32_t count = uint32_at(head.bytes, l->id_table_capacity);
    if (count > LARGEST_TABLE)
        return false;
    struct id_item items[ID_ITEMS_PER_READ];
    for (uint32_t done = 0; done < count; done += ID_ITEMS_PER_READ) {
        size_t wanted = count - done < ID_ITEMS_PER_READ ? count - done : ID_ITEMS_PER_READ;
        remote_addr first = word_at(head.bytes, l->id_table_items) + done * sizeof *items;
        if (!memory_read(vm->memory, first, items, wanted * sizeof *items))
            return false;
        for (const struct id_item *item = items; item < items + wanted; item++) {
            if (item->serial)
                vec_push(entries, (struct table_entry){item->serial, item->value});
        }
    }
    return true;
}
