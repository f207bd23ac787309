/* Finding the tables of globals and of generic instance variables, by what is in them. */
#include "../shapes.h"
#include "attach.h"
#include "rbsample/base/alloc.h"
#include "rbsample/ruby/graph.h"

enum {
    FEWEST_GLOBALS = 24,
    GLOBAL_ENTRY_ID = 8,
    ENTRIES_TO_CHECK = 64,
    LARGEST_ENTRY_POWER = 32,
    /* The process may change the table while it is being looked at. */
    TRIES = 2
};

/* An id_table starts with its capacity, a power of two, and its count. */
static bool starts_id_table(const uint64_t head[2])
{
    uint32_t capacity = (uint32_t)head[0];
    uint32_t count = (uint32_t)(head[0] >> 32);
    return count >= FEWEST_GLOBALS && count <= capacity && !(capacity & (capacity - 1));
}

static bool is_global_entry(struct ruby_vm *vm, const struct table_entry *entry)
{
    uint64_t id;
    if (!read_member(vm, entry->value, GLOBAL_ENTRY_ID, &id) ||
        ruby_id_serial(vm, id) != entry->serial)
        return false;
    const char *name = ruby_id_name(vm, entry->serial);
    return name && strcmp(name, "$stdout") == 0;
}

static bool is_table_of_globals(struct ruby_vm *vm, remote_addr table)
{
    table_entry_list entries = {0};
    bool is_found = false;
    ruby_id_table_read(vm, table, &entries);
    vec_each (entry, &entries)
        is_found = is_found || is_global_entry(vm, entry);
    vec_free(&entries);
    return is_found;
}

/* An st_table starts with the logarithms of its counts of entries and bins, and then its type. */
static bool starts_st_table(const uint64_t head[2])
{
    uint8_t entry_power = (uint8_t)head[0];
    return entry_power >= 2 && entry_power <= LARGEST_ENTRY_POWER &&
           (uint8_t)(head[0] >> 8) == entry_power + 1 && ruby_is_object(head[1]);
}

static bool is_generic_entry(struct ruby_vm *vm, const struct st_entry *entry)
{
    struct struct_copy slot;
    if (!ruby_is_object(entry->value) || entry->value == entry->key ||
        !ruby_object_read(vm, entry->key, 0, &slot))
        return false;
    uint64_t flags = word_at(slot.bytes, OBJECT_FLAGS);
    ruby_value klass = word_at(slot.bytes, OBJECT_CLASS);
    return ruby_type_of(flags) > T_MODULE && ruby_type_of(flags) <= T_SYMBOL &&
           ruby_has_generic_ivars(vm->layout, flags) && (!klass || ruby_class_real(vm, klass));
}

static bool is_table_of_generic_ivars(struct ruby_vm *vm, remote_addr table)
{
    const struct ruby_layout *l = vm->layout;
    struct st_entry entries[ENTRIES_TO_CHECK];
    uint64_t start;
    uint64_t bound;
    remote_addr first;
    if (!read_member(vm, table, l->st_table_start, &start) ||
        !read_member(vm, table, l->st_table_bound, &bound) ||
        !read_member(vm, table, l->st_table_entries, &first) || bound <= start)
        return false;
    size_t count = bound - start < ENTRIES_TO_CHECK ? bound - start : ENTRIES_TO_CHECK;
    if (!memory_read(vm->memory, first + start * sizeof *entries, entries, count * sizeof *entries))
        return false;
    size_t live = 0;
    size_t fitting = 0;
    for (const struct st_entry *entry = entries; entry < entries + count; entry++) {
        live += entry->hash != ST_DELETED;
        fitting += entry->hash != ST_DELETED && is_generic_entry(vm, entry);
    }
    /* Some of the objects may have been freed since the entries were read. */
    return 2 * fitting > live;
}

static void find(const struct root_scan *scan, struct elf_image *image, remote_addr *table)
{
    for (int tries = 0; !*table && tries < TRIES; tries++) {
        remote_addr variable = ruby_scan_image(scan, image);
        if (variable && !memory_read_word(scan->vm->memory, variable, table))
            *table = 0;
    }
}

void ruby_tables_find(struct ruby_vm *vm, struct elf_image *image, struct ruby_tables *tables)
{
    find(&(struct root_scan){vm, starts_id_table, is_table_of_globals}, image, &tables->globals);
    find(&(struct root_scan){vm, starts_st_table, is_table_of_generic_ivars}, image,
         &tables->generic_ivars);
}
