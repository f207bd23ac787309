/* Reading Ruby's core objects. Each of these fails on anything that is not what it claims to be. */
#pragma once

#include "internal.h"

enum {
    DARRAY_HEADER_SIZE = 16 /* an rb_darray's size and capacity, which its items follow */
};

/* Extensions are compiled against these, so they stay put. DWARF that disagrees is refused. */
enum ruby_type {
    T_OBJECT = 0x01,
    T_CLASS = 0x02,
    T_MODULE = 0x03,
    T_FLOAT = 0x04,
    T_STRING = 0x05,
    T_REGEXP = 0x06,
    T_ARRAY = 0x07,
    T_HASH = 0x08,
    T_STRUCT = 0x09,
    T_BIGNUM = 0x0a,
    T_FILE = 0x0b,
    T_DATA = 0x0c,
    T_MATCH = 0x0d,
    T_COMPLEX = 0x0e,
    T_RATIONAL = 0x0f,
    T_SYMBOL = 0x14,
    T_IMEMO = 0x1a,
    T_ICLASS = 0x1c,
    T_ZOMBIE = 0x1d,
    T_MOVED = 0x1e,
};
enum {
    OBJECT_FLAGS = 0,
    OBJECT_CLASS = 8,
    SMALLEST_SLOT = 40,
    TYPE_MASK = 0x1f,
    IMEMO_TYPE_SHIFT = 12,
    IMEMO_TYPE_MASK = 0xf
};

enum {
    FIXNUM_FLAG = 0x1,
    STATIC_SYMBOL_TAG = 0x0c,
    STATIC_SYMBOL_SHIFT = 8
};

/* Macros in internal/bignum.h, so DWARF lacks them. A digit has 32 bits. */
enum {
    BIGNUM_POSITIVE = 0x2000,
    BIGNUM_EMBEDDED = 0x4000,
    BIGNUM_EMBEDDED_LENGTH = 0x1ff << 15,
    BIGNUM_BODY = 16, /* the digits, or else their count and then their address */
};

enum {
    AR_TABLE_SIZE = 8,
    EMBEDDED_IVARS = 3, /* before shapes */
    FL_EXIVAR = 1 << 10 /* up to Ruby 3.4: it has variables in the VM's table of them */
};

/* Where a String's bytes or an Array's items are, and how many. */
struct ruby_span {
    remote_addr address;
    uint64_t count;
};

#define ST_DELETED UINT64_MAX

struct st_entry {
    uint64_t hash; /* or ST_DELETED */
    uint64_t key;
    ruby_value value;
};

struct id_item {
    uint32_t serial; /* zero when empty */
    uint32_t collided;
    ruby_value value;
};

struct table_entry {
    uint64_t serial; /* of the key, an ID */
    ruby_value value;
};
typedef VEC(struct table_entry) table_entry_list;

static inline bool ruby_is_object(ruby_value value)
{
    return value % 8 == 0 && value >= 0x1000 && value < (uint64_t)1 << 56;
}

static inline bool ruby_is_static_symbol(ruby_value value)
{
    return (value & 0xff) == STATIC_SYMBOL_TAG;
}

static inline bool has_flag(uint64_t flags, layout_value flag)
{
    return flag > 0 && (flags & (uint64_t)flag);
}

/* The number that is kept in some of an object's flags. */
static inline uint64_t number_in_flags(uint64_t flags, layout_value mask)
{
    return (flags & (uint64_t)mask) >> __builtin_ctz((unsigned)mask);
}

static inline uint32_t ruby_type_of(uint64_t flags)
{
    return flags & TYPE_MASK;
}

static inline layout_value ruby_imemo_type(uint64_t flags)
{
    return (layout_value)(flags >> IMEMO_TYPE_SHIFT & IMEMO_TYPE_MASK);
}

static inline bool ruby_is_imemo(uint64_t flags, layout_value imemo_type)
{
    return ruby_type_of(flags) == T_IMEMO && ruby_imemo_type(flags) == imemo_type;
}

static inline bool ruby_ivars_are_embedded(const struct ruby_layout *l, uint64_t flags)
{
    return l->ivars_heap_flag >= 0 ? !has_flag(flags, l->ivars_heap_flag)
                                   : has_flag(flags, l->ivars_embed_flag);
}

/* An ar_table or an st_table, as its flags say. */
static inline remote_addr ruby_hash_table(const struct ruby_layout *l, ruby_value hash,
                                          const uint8_t *slot)
{
    return l->hash_table >= 0 ? word_at(slot, l->hash_table) : member(hash, l->hash_header_size);
}

static inline struct ruby_span ruby_struct_span(const struct ruby_layout *l, ruby_value object,
                                                const uint8_t *slot)
{
    uint64_t count = number_in_flags(word_at(slot, OBJECT_FLAGS), l->members_embedded_length_mask);
    if (count > 0)
        return (struct ruby_span){member(object, l->members_embedded), count};
    return (struct ruby_span){word_at(slot, l->members_pointer), word_at(slot, l->members_length)};
}

/* Copies at least the smallest slot, and at least `size` bytes. */
bool ruby_object_read(struct ruby_vm *vm, ruby_value object, size_t size, struct struct_copy *copy);
/* Whether only a major GC can free an object with these flags. */
bool ruby_object_is_old(const struct ruby_vm *vm, uint64_t flags);

/* The bytes that a String or an Array owns outside its slot, given the slot. Zero for the rest. */
uint64_t ruby_buffer_size(const struct ruby_layout *layout, const uint8_t slot[SMALLEST_SLOT]);

struct ruby_span ruby_string_span(const struct ruby_layout *layout, ruby_value string,
                                  const uint8_t *slot);
struct ruby_span ruby_array_span(const struct ruby_layout *layout, ruby_value array,
                                 const uint8_t *slot);

/* Clean text that the caller frees, or NULL. */
char *ruby_string_read(struct ruby_vm *vm, ruby_value string);
/* The same, but the VM keeps it. */
const char *ruby_string_keep(struct ruby_vm *vm, ruby_value string);
/* An item past the end is zero. */
bool ruby_array_item(struct ruby_vm *vm, ruby_value array, uint64_t index, ruby_value *item);

uint64_t ruby_id_serial(const struct ruby_vm *vm, uint64_t id);
/* The String that names an ID, given the Array of them all. */
bool ruby_id_string(struct ruby_vm *vm, ruby_value table, uint64_t serial, ruby_value *string);
/* The VM keeps the name. It is "" for an internal ID, and NULL when it cannot be read. */
const char *ruby_id_name(struct ruby_vm *vm, uint64_t serial);
const char *ruby_static_symbol_name(struct ruby_vm *vm, ruby_value symbol);

/* These append the entries of a table whose keys are IDs. */
bool ruby_st_table_read(struct ruby_vm *vm, remote_addr table, table_entry_list *entries);
bool ruby_id_table_read(struct ruby_vm *vm, remote_addr table, table_entry_list *entries);
/* Gives the value whose key has this name, or zero. Fails if a key cannot be read. */
bool ruby_entries_find(struct ruby_vm *vm, const table_entry_list *entries, const char *name,
                       ruby_value *value);

/*
 * classes.c: what goes before a method's name, as rb_gen_method_name() has it: "Foo#", "Foo." or,
 * for an owner with no permanent name, "". The VM keeps it. NULL when the owner cannot be read.
 */
const char *ruby_owner_prefix(struct ruby_vm *vm, ruby_value owner);
/* Its permanent name, which the VM keeps, or "" if it has none. NULL when it cannot be read. */
const char *ruby_module_name(struct ruby_vm *vm, ruby_value module);
/* The first class from `value` upward that is no singleton class. Zero on failure. */
ruby_value ruby_class_real(struct ruby_vm *vm, ruby_value value);
/* These take the slot of a class, a module or an iclass. `super` is zero at the end of the chain.
 */
remote_addr ruby_class_extension(const struct ruby_layout *layout, ruby_value klass,
                                 const uint8_t *slot);
bool ruby_class_super(struct ruby_vm *vm, ruby_value klass, const uint8_t *slot, ruby_value *super);

/* After Ruby 4.0, a frame of ZJIT's has the pc and the iseq of some earlier call. */
static inline bool ruby_zjit_hides_frames(struct memory *memory, const struct ruby_vm_info *facts)
{
    remote_addr entry;
    return facts->zjit_entry && memory_read_word(memory, facts->zjit_entry, &entry) && entry;
}
