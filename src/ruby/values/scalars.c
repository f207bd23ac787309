/* What kind a value is, and the values that hold no others: numbers, Strings and Symbols. */
#include "rbsample/base/alloc.h"
#include "reader.h"

#include <inttypes.h>
#include <stdio.h>

/* Extensions are compiled against these, so they stay put. */
enum {
    QFALSE = 0,
    QTRUE = 0x14,
    FLONUM_MASK = 0x3,
    FLONUM_FLAG = 0x2,
    FLOAT_VALUE = 16,
    ENCODING_SHIFT = 22,
    ENCODING_MASK = 0x7f,
};

enum {
    MOST_BIGNUM_DIGITS = 128,
    DECIMALS_PER_DIGIT = 10
};

/* Mirrors rb_float_flonum_value(): a double, turned so that its exponent makes room for the tag. */
static double flonum_value(ruby_value value)
{
    const uint64_t zero = 0x8000000000000002;
    uint64_t turned = (2 - (value >> 63)) | (value & ~(uint64_t)FLONUM_MASK);
    uint64_t bits = value == zero ? 0 : turned >> 3 | turned << 61;
    double real;
    memcpy(&real, &bits, sizeof real);
    return real;
}

static bool describe_immediate(const struct ruby_layout *l, ruby_value value,
                               struct ruby_description *described)
{
    if (value & FIXNUM_FLAG)
        *described = (struct ruby_description){RUBY_FIXNUM, .fixnum = (int64_t)value >> 1};
    else if ((value & FLONUM_MASK) == FLONUM_FLAG)
        *described = (struct ruby_description){RUBY_FLOAT, .real = flonum_value(value)};
    else if (ruby_is_static_symbol(value))
        *described = (struct ruby_description){.kind = RUBY_SYMBOL};
    else if (value == (ruby_value)l->object_nil)
        *described = (struct ruby_description){.kind = RUBY_NIL};
    else if (value == QTRUE || value == QFALSE)
        *described = (struct ruby_description){.kind = value ? RUBY_TRUE : RUBY_FALSE};
    else
        return false;
    return true;
}

static enum ruby_kind kind_of_type(uint32_t type)
{
    static const struct {
        enum ruby_type type;
        enum ruby_kind kind;
    } kinds[] = {
        {T_BIGNUM, RUBY_BIGNUM}, {T_FLOAT, RUBY_FLOAT},  {T_SYMBOL, RUBY_SYMBOL},
        {T_STRING, RUBY_STRING}, {T_ARRAY, RUBY_ARRAY},  {T_HASH, RUBY_HASH},
        {T_STRUCT, RUBY_STRUCT}, {T_CLASS, RUBY_MODULE}, {T_MODULE, RUBY_MODULE},
    };
    for (size_t i = 0; i < ARRAY_COUNT(kinds); i++) {
        if (kinds[i].type == type)
            return kinds[i].kind;
    }
    return RUBY_OTHER_OBJECT;
}

bool ruby_value_describe(struct ruby_vm *vm, ruby_value value, struct ruby_description *described)
{
    struct slot slot;
    enum ruby_lookup read = slot_read(vm, value, &slot);
    if (read != RUBY_FOUND)
        return read == RUBY_MISSING && describe_immediate(vm->layout, value, described);
    uint32_t type = ruby_type_of(slot.flags);
    *described = (struct ruby_description){.kind = kind_of_type(type)};
    if (type == T_FLOAT)
        memcpy(&described->real, slot.bytes + FLOAT_VALUE, sizeof described->real);
    return type <= T_SYMBOL && ruby_is_object(word_at(slot.bytes, OBJECT_CLASS));
}

/* Makes room for the text's bytes, which the caller then fills. */
static void start_text(struct ruby_text *text, uint64_t length, size_t limit,
                       enum ruby_encoding encoding)
{
    size_t count = at_most(length, limit);
    vec_reserve(&text->bytes, count + 1);
    text->bytes.count = count;
    text->bytes.items[count] = '\0';
    text->full_length = length;
    text->encoding = encoding;
}

static enum ruby_lookup set_text(struct ruby_text *text, const char *source, size_t limit)
{
    if (!source)
        return RUBY_UNREADABLE;
    start_text(text, strlen(source), limit, RUBY_UTF_8);
    memcpy(text->bytes.items, source, text->bytes.count);
    return RUBY_FOUND;
}

bool slot_text(struct ruby_vm *vm, const struct slot *slot, size_t limit, struct ruby_text *text)
{
    struct slot name;
    if (ruby_type_of(slot->flags) == T_SYMBOL) {
        ruby_value string = word_at(slot->bytes, vm->layout->symbol_name);
        if (slot_read_as(vm, string, T_STRING, &name) != RUBY_FOUND)
            return false;
        slot = &name;
    }
    struct ruby_span span = ruby_string_span(vm->layout, slot->address, slot->bytes);
    if (span.count > INT64_MAX)
        return false;
    uint64_t encoding = slot->flags >> ENCODING_SHIFT & ENCODING_MASK;
    start_text(text, span.count, limit, (enum ruby_encoding)at_most(encoding, RUBY_OTHER_ENCODING));
    return slot_read_contents(
        vm, slot,
        (struct memory_range){span.address, text->bytes.count, (uint8_t *)text->bytes.items});
}

const char *symbol_name_keep(struct ruby_vm *vm, ruby_value symbol)
{
    struct slot slot;
    if (ruby_is_static_symbol(symbol))
        return ruby_static_symbol_name(vm, symbol);
    if (slot_read_as(vm, symbol, T_SYMBOL, &slot) != RUBY_FOUND)
        return NULL;
    return ruby_string_keep(vm, word_at(slot.bytes, vm->layout->symbol_name));
}

/* Divides the number by ten, and gives the remainder. The lowest digit comes first. */
static uint32_t divide_by_ten(uint32_t *digits, size_t *count)
{
    uint64_t remainder = 0;
    for (size_t i = *count; i-- > 0;) {
        uint64_t part = remainder << 32 | digits[i];
        digits[i] = (uint32_t)(part / 10);
        remainder = part % 10;
    }
    while (*count > 0 && digits[*count - 1] == 0)
        --*count;
    return (uint32_t)remainder;
}

static enum ruby_lookup bignum_text(struct ruby_vm *vm, const struct slot *slot, size_t limit,
                                    struct ruby_text *text)
{
    struct ruby_span span = {word_at(slot->bytes, BIGNUM_BODY + sizeof(uint64_t)),
                             word_at(slot->bytes, BIGNUM_BODY)};
    if (slot->flags & BIGNUM_EMBEDDED)
        span = (struct ruby_span){member(slot->address, BIGNUM_BODY),
                                  number_in_flags(slot->flags, BIGNUM_EMBEDDED_LENGTH)};
    uint32_t digits[MOST_BIGNUM_DIGITS];
    size_t count = span.count;
    if (count > MOST_BIGNUM_DIGITS ||
        !slot_read_contents(
            vm, slot,
            (struct memory_range){span.address, count * sizeof *digits, (uint8_t *)digits}))
        return RUBY_UNREADABLE;

    char decimals[(size_t)MOST_BIGNUM_DIGITS * DECIMALS_PER_DIGIT + sizeof "-"] = "";
    char *first = decimals + sizeof decimals - 1;
    do
        *--first = (char)('0' + divide_by_ten(digits, &count));
    while (count > 0);
    if (!(slot->flags & BIGNUM_POSITIVE))
        *--first = '-';
    return set_text(text, first, limit);
}

static enum ruby_lookup immediate_text(struct ruby_vm *vm, ruby_value value, size_t limit,
                                       struct ruby_text *text)
{
    if (ruby_is_static_symbol(value))
        return set_text(text, ruby_static_symbol_name(vm, value), limit);
    if (!(value & FIXNUM_FLAG))
        return RUBY_MISSING;
    char decimals[sizeof "-4611686018427387904"];
    (void)snprintf(decimals, sizeof decimals, "%" PRId64, (int64_t)value >> 1);
    return set_text(text, decimals, limit);
}

enum ruby_lookup ruby_value_text(struct ruby_vm *vm, ruby_value value, size_t limit,
                                 struct ruby_text *text)
{
    const struct class_row *known = table_find(&vm->values->old.classes, &value);
    if (known && *known->name)
        return set_text(text, known->name, limit);
    struct slot slot;
    enum ruby_lookup read = slot_read(vm, value, &slot);
    if (read != RUBY_FOUND)
        return read == RUBY_MISSING ? immediate_text(vm, value, limit, text) : read;
    enum ruby_kind kind = kind_of_type(ruby_type_of(slot.flags));
    if (kind == RUBY_STRING || kind == RUBY_SYMBOL)
        return slot_text(vm, &slot, limit, text) ? RUBY_FOUND : RUBY_UNREADABLE;
    if (kind == RUBY_BIGNUM)
        return bignum_text(vm, &slot, limit, text);
    if (kind != RUBY_MODULE)
        return RUBY_MISSING;
    const struct class_row *row = class_row_of(vm, value);
    return row && !*row->name ? RUBY_MISSING : set_text(text, row ? row->name : NULL, limit);
}

enum ruby_lookup ruby_value_fixed_text(struct ruby_vm *vm, ruby_value value, size_t limit,
                                       struct ruby_text *text)
{
    struct value_reader *reader = vm->values;
    const struct fixed_text *known = table_find(&reader->old.texts, &value);
    if (known)
        return set_text(text, known->text, limit);
    enum ruby_lookup read = ruby_value_text(vm, value, limit, text);
    struct slot slot;
    if (read == RUBY_FOUND && text->encoding != RUBY_OTHER_ENCODING &&
        strlen(text->bytes.items) == text->full_length &&
        slot_read_as(vm, value, T_STRING, &slot) == RUBY_FOUND &&
        ruby_object_is_old(vm, slot.flags))
        table_put(&reader->old.texts, &value, NULL)->text =
            strings_keep(&vm->strings, text->bytes.items);
    return read;
}
