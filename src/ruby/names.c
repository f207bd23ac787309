/* Strings and IDs as names, turned into UTF-8 from whatever encoding Ruby has them in. */
#include "names.h"
#include "rbsample/base/alloc.h"

/* Extensions are compiled against these, so they stay put. */
enum {
    ENCODING_SHIFT = 22,
    ENCODING_MASK = 0x7f, /* all ones means that the number is kept elsewhere */
    ENCODING_UTF_8 = 1,
    ENCODING_US_ASCII = 2,
};

/* The start of an OnigEncodingType. */
struct onig_encoding {
    remote_addr measure_character;
    remote_addr name;
    int32_t longest_character;
    int32_t shortest_character;
};

struct encoding {
    char name[32];
    bool extends_ascii;
};

static bool read_encoding(struct ruby_vm *vm, ruby_value list, uint64_t index,
                          struct encoding *encoding)
{
    ruby_value object;
    struct struct_copy slot;
    struct onig_encoding type;
    if (!ruby_array_item(vm, list, index, &object) ||
        !ruby_object_read(vm, object, EXTENT_OF(vm->layout->object_data), &slot) ||
        ruby_type_of(word_at(slot.bytes, OBJECT_FLAGS)) != T_DATA ||
        !memory_read(vm->memory, word_at(slot.bytes, vm->layout->object_data), &type,
                     sizeof type) ||
        !memory_read(vm->memory, type.name, encoding->name, sizeof encoding->name))
        return false;
    encoding->extends_ascii = type.shortest_character == 1;
    /* To iconv, no name means the locale's, and a slash starts an option. */
    return *encoding->name && memchr(encoding->name, '\0', sizeof encoding->name) &&
           !strchr(encoding->name, '/');
}

bool ruby_is_encoding_list(struct ruby_vm *vm, ruby_value list)
{
    struct encoding encoding;
    return read_encoding(vm, list, ENCODING_UTF_8, &encoding) &&
           strcmp(encoding.name, "UTF-8") == 0 &&
           read_encoding(vm, list, ENCODING_US_ASCII, &encoding) &&
           strcmp(encoding.name, "US-ASCII") == 0;
}

static bool is_ascii(const char *bytes, size_t length)
{
    for (size_t i = 0; i < length; i++) {
        if ((uint8_t)bytes[i] >= 0x80)
            return false;
    }
    return true;
}

static char *decode(struct ruby_vm *vm, uint64_t flags, const char *bytes, size_t length)
{
    uint64_t index = flags >> ENCODING_SHIFT & ENCODING_MASK;
    ruby_value list;
    struct encoding encoding;
    /* iconv would make a yen sign of a backslash in Shift JIS, which Ruby does not. */
    if (index <= ENCODING_US_ASCII || index == ENCODING_MASK ||
        !memory_read_word(vm->memory, vm->facts.encodings, &list) ||
        !read_encoding(vm, list, index, &encoding) ||
        (encoding.extends_ascii && is_ascii(bytes, length)))
        return text_clean_name(bytes, length);
    size_t size;
    SCOPED_FREE char *text = text_to_utf8(encoding.name, bytes, length, &size);
    return text ? text_clean_name(text, size) : text_clean_name(bytes, length);
}

char *ruby_string_read(struct ruby_vm *vm, ruby_value string)
{
    const struct ruby_layout *l = vm->layout;
    struct struct_copy slot;
    size_t extent = EXTENT_OF(l->string_length, l->string_pointer, l->string_embedded_length);
    if (!ruby_object_read(vm, string, extent, &slot))
        return NULL;
    uint64_t flags = word_at(slot.bytes, OBJECT_FLAGS);
    if (ruby_type_of(flags) != T_STRING)
        return NULL;

    struct ruby_span span = ruby_string_span(l, string, slot.bytes);
    if (span.address == member(string, l->string_embedded) && span.count <= SMALLEST_SLOT &&
        (uint64_t)l->string_embedded + span.count <= SMALLEST_SLOT)
        return decode(vm, flags, (const char *)slot.bytes + l->string_embedded, span.count);
    /* Reading past the limit lets text_clean_name mark the cut, and cut between characters. */
    char bytes[TEXT_NAME_LIMIT + 8];
    size_t wanted = span.count < sizeof bytes ? span.count : sizeof bytes;
    if (span.count > INT64_MAX || (wanted && !memory_read(vm->memory, span.address, bytes, wanted)))
        return NULL;
    return decode(vm, flags, bytes, wanted);
}

const char *ruby_string_keep(struct ruby_vm *vm, ruby_value string)
{
    SCOPED_FREE char *text = ruby_string_read(vm, string);
    return text ? strings_keep(&vm->strings, text) : NULL;
}

/* A serial is never given out twice, so its name outlasts any GC. */
const char *ruby_id_name(struct ruby_vm *vm, uint64_t serial)
{
    const struct id_name_row *known = table_find(&vm->id_names, &serial);
    if (known)
        return known->name;
    ruby_value table;
    ruby_value string;
    if (!memory_read_word(vm->memory, vm->facts.roots.symbols, &table) ||
        !ruby_id_string(vm, table, serial, &string))
        return NULL;
    const char *name = ruby_is_object(string) ? ruby_string_keep(vm, string) : "";
    if (name)
        table_put(&vm->id_names, &serial, NULL)->name = name;
    return name;
}

const char *ruby_static_symbol_name(struct ruby_vm *vm, ruby_value symbol)
{
    return ruby_id_name(vm, ruby_id_serial(vm, symbol >> STATIC_SYMBOL_SHIFT));
}

bool ruby_entries_find(struct ruby_vm *vm, const table_entry_list *entries, const char *name,
                       ruby_value *value)
{
    *value = 0;
    vec_each (entry, entries) {
        const char *key = ruby_id_name(vm, entry->serial);
        if (!key)
            return false;
        if (strcmp(key, name) == 0) {
            *value = entry->value;
            break;
        }
    }
    return true;
}
