/* Showing a value and what it holds, within bounds of depth and length. */
#include "rbsample/ruby/inspect.h"
#include "literals.h"
#include "rbsample/base/alloc.h"
#include "rbsample/base/text.h"
#include "reader.h"
#include "secrets.h"

#include <inttypes.h>

enum {
    DEEPEST = 3,
    MOST_ITEMS = 10,
    LONGEST_STRING = 200,
    LONGEST_INNER_STRING = 80,
    /* More is read than is shown, since it is the "@" after a URL's password that marks it. */
    LONGEST_READ = 1024,
    /* No more items are begun once the text is this long. */
    LONGEST_TEXT = 400,
    /* Past this many secrets, what a masked collection holds is no longer added to them. */
    MOST_SECRETS = 32768,
    /* A smaller Integer that equals a secret is most likely another thing. */
    SMALLEST_SECRET_NUMBER = 100
};

/* Where an IO points to its `struct rb_io`. Extensions are compiled against it. */
enum {
    IO_POINTER = 16
};

struct inspector {
    struct ruby_vm *vm;
    enum ruby_exposure exposure;
    ruby_secret_set *secrets;
    FILE *out;
    struct ruby_text text;
    ruby_value open[DEEPEST]; /* the collections that are being written */
    size_t depth;
};

static void write_value(struct inspector *self, ruby_value value, bool is_secret);

static void put(struct inspector *self, const char *text)
{
    (void)fputs(text, self->out);
}

static bool read_text(struct inspector *self, ruby_value value)
{
    return ruby_value_text(self->vm, value, LONGEST_READ, &self->text) == RUBY_FOUND;
}

static void write_object(struct inspector *self, ruby_value value)
{
    const char *name = ruby_value_class_name(self->vm, value);
    if (name)
        (void)fprintf(self->out, "#<%s>", *name ? name : "(anonymous class)");
    else
        put(self, RUBY_UNREADABLE_TEXT);
}

/* Writes what comes before an item. At the end, says how many were left out, and gives false. */
static bool begin_item(struct inspector *self, size_t index, size_t listed, uint64_t size)
{
    bool has_room = index < listed && index < MOST_ITEMS && ftell(self->out) < LONGEST_TEXT;
    if (index > 0 && index < size)
        put(self, ", ");
    if (!has_room && index < size)
        (void)fprintf(self->out, "… %" PRIu64 " more", size - index);
    return has_room;
}

static bool names_secret(struct inspector *self, ruby_value key)
{
    struct ruby_description described;
    if (!ruby_value_describe(self->vm, key, &described))
        return true;
    return (described.kind == RUBY_STRING || described.kind == RUBY_SYMBOL) &&
           (!read_text(self, key) || ruby_name_is_secret(self->text.bytes.items));
}

/* As in the words of a command. */
static bool is_secret_option(struct inspector *self, ruby_value word)
{
    struct ruby_description described;
    return ruby_value_describe(self->vm, word, &described) && described.kind == RUBY_STRING &&
           read_text(self, word) && *self->text.bytes.items == '-' &&
           !strchr(self->text.bytes.items, '=') && ruby_name_is_secret(self->text.bytes.items);
}

static bool write_array(struct inspector *self, ruby_value array)
{
    ruby_value_list items = {0};
    uint64_t size;
    bool is_read = ruby_value_elements(self->vm, array, MOST_ITEMS, &items, &size) == RUBY_FOUND;
    if (is_read) {
        /* Headers and parameters are often pairs of a name and a value. */
        bool is_secret_pair = items.count == 2 && names_secret(self, items.items[0]);
        put(self, "[");
        for (size_t i = 0; begin_item(self, i, items.count, size); i++)
            write_value(self, items.items[i],
                        i > 0 && (is_secret_pair || is_secret_option(self, items.items[i - 1])));
        put(self, "]");
    }
    vec_free(&items);
    return is_read;
}

static void write_key(struct inspector *self, ruby_value key)
{
    struct ruby_description described;
    bool has_short_keys = self->vm->layout->inspect_short_keys > 0;
    if (!has_short_keys || !ruby_value_describe(self->vm, key, &described) ||
        described.kind != RUBY_SYMBOL || !read_text(self, key)) {
        write_value(self, key, false);
        put(self, has_short_keys ? " => " : "=>");
        return;
    }
    if (literal_is_plain_key(&self->text))
        put(self, self->text.bytes.items);
    else
        literal_write_string(self->out, &self->text, LONGEST_INNER_STRING);
    put(self, ": ");
}

static bool write_hash(struct inspector *self, ruby_value hash)
{
    ruby_pair_list pairs = {0};
    uint64_t size;
    bool is_read = ruby_value_pairs(self->vm, hash, MOST_ITEMS, &pairs, &size) == RUBY_FOUND;
    if (is_read) {
        put(self, "{");
        for (size_t i = 0; begin_item(self, i, pairs.count, size); i++) {
            write_key(self, pairs.items[i].key);
            write_value(self, pairs.items[i].value, names_secret(self, pairs.items[i].key));
        }
        put(self, "}");
    }
    vec_free(&pairs);
    return is_read;
}

static bool write_struct(struct inspector *self, ruby_value object)
{
    ruby_variable_list members = {0};
    const char *name = ruby_value_class_name(self->vm, object);
    bool is_struct = ruby_value_is_a(self->vm, object, "Struct") == RUBY_FOUND;
    bool is_read = name && (is_struct || ruby_value_is_a(self->vm, object, "Data") == RUBY_FOUND) &&
                   ruby_value_members(self->vm, object, &members) == RUBY_FOUND;
    if (is_read) {
        (void)fprintf(self->out, "#<%s %s%s", is_struct ? "struct" : "data", name,
                      *name && members.count ? " " : "");
        for (size_t i = 0; begin_item(self, i, members.count, members.count); i++) {
            (void)fprintf(self->out, "%s=", members.items[i].name);
            write_value(self, members.items[i].value, ruby_name_is_secret(members.items[i].name));
        }
        put(self, ">");
    }
    vec_free(&members);
    return is_read;
}

/*
 * A Range is a Struct with no names: its two ends, and whether it leaves out the last. After Ruby
 * 4.0 it has only the ends, and that is a flag.
 */
static bool write_range(struct inspector *self, ruby_value range)
{
    const struct ruby_layout *l = self->vm->layout;
    const uint64_t exclusive_flag = (uint64_t)1 << 31; /* RANGE_FL_EXCL, a macro */
    ruby_value parts[3];
    struct slot slot;
    if (ruby_value_is_a(self->vm, range, "Range") != RUBY_FOUND ||
        slot_read(self->vm, range, &slot) != RUBY_FOUND ||
        !has_flag(slot.flags, l->members_embedded_length_mask))
        return false;
    uint64_t mask = (uint64_t)l->members_embedded_length_mask;
    size_t count = (slot.flags & mask) >> __builtin_ctzll(mask) == 2 ? 2 : 3;
    parts[2] = slot.flags & exclusive_flag;
    if (!memory_read(self->vm->memory, member(range, l->members_embedded), parts,
                     count * sizeof *parts))
        return false;
    ruby_value nil = (ruby_value)l->object_nil;
    if (parts[0] != nil || parts[1] == nil)
        write_value(self, parts[0], false);
    put(self, parts[2] && parts[2] != nil ? "..." : "..");
    if (parts[1] != nil || parts[0] == nil)
        write_value(self, parts[1], false);
    return true;
}

static bool write_collection(struct inspector *self, ruby_value value, enum ruby_kind kind)
{
    bool holds_itself = false;
    for (size_t i = 0; i < self->depth; i++)
        holds_itself |= self->open[i] == value;
    if (holds_itself || self->depth == DEEPEST) {
        if (kind != RUBY_STRUCT)
            (void)fprintf(self->out, kind == RUBY_ARRAY ? "[%s]" : "{%s}",
                          holds_itself ? "..." : "…");
        return kind != RUBY_STRUCT;
    }
    self->open[self->depth++] = value;
    bool is_written = kind == RUBY_ARRAY  ? write_array(self, value)
                      : kind == RUBY_HASH ? write_hash(self, value)
                                          : write_range(self, value) || write_struct(self, value);
    self->depth--;
    return is_written;
}

static bool write_text(struct inspector *self, ruby_value value, enum ruby_kind kind)
{
    if (!read_text(self, value))
        return false;
    if (kind == RUBY_STRING)
        literal_write_string(self->out, &self->text,
                             self->depth ? LONGEST_INNER_STRING : LONGEST_STRING);
    else if (kind == RUBY_SYMBOL)
        literal_write_symbol(self->out, &self->text);
    else
        (void)fprintf(self->out, "%.*s%s", LONGEST_STRING, self->text.bytes.items,
                      self->text.full_length > LONGEST_STRING ? "…" : "");
    return true;
}

static bool is_collection(enum ruby_kind kind)
{
    return kind == RUBY_ARRAY || kind == RUBY_HASH || kind == RUBY_STRUCT;
}

static void list_contents(struct ruby_vm *vm, ruby_value value, enum ruby_kind kind,
                          ruby_value_list *contents)
{
    ruby_pair_list pairs = {0};
    ruby_variable_list members = {0};
    uint64_t size;
    if (kind == RUBY_ARRAY)
        ruby_value_elements(vm, value, RUBY_ITEM_LIMIT, contents, &size);
    else if (kind == RUBY_HASH)
        ruby_value_pairs(vm, value, RUBY_ITEM_LIMIT, &pairs, &size);
    else if (kind == RUBY_STRUCT)
        ruby_value_members(vm, value, &members);
    vec_each (pair, &pairs)
        vec_push(contents, pair->value);
    vec_each (item, &members)
        vec_push(contents, item->value);
    vec_free(&pairs);
    vec_free(&members);
}

/* It looks inside only `levels` of collections, and only the first few of each. */
static void add_secret(struct inspector *self, ruby_value value, int levels)
{
    struct ruby_description described;
    struct ruby_secret *secret = table_put(self->secrets, &value, NULL);
    if (levels <= secret->levels || self->secrets->count > MOST_SECRETS ||
        !ruby_value_describe(self->vm, value, &described))
        return;
    secret->levels = levels;
    ruby_value_list contents = {0};
    list_contents(self->vm, value, described.kind, &contents);
    for (size_t i = 0; i < contents.count; i++)
        add_secret(self, contents.items[i], i < MOST_ITEMS ? levels - 1 : 0);
    vec_free(&contents);
}

static bool is_known_secret(const struct inspector *self, ruby_value value,
                            const struct ruby_description *described)
{
    enum ruby_kind kind = described->kind;
    bool is_distinct = kind == RUBY_FIXNUM
                           ? described->fixnum >= SMALLEST_SECRET_NUMBER
                           : kind == RUBY_BIGNUM || kind == RUBY_STRING || is_collection(kind);
    return is_distinct && table_find(self->secrets, &value);
}

static void write_value(struct inspector *self, ruby_value value, bool is_secret)
{
    static const char *const constants[] = {
        [RUBY_NIL] = "nil", [RUBY_TRUE] = "true", [RUBY_FALSE] = "false"};
    struct ruby_description described;
    if (!ruby_value_describe(self->vm, value, &described)) {
        put(self, RUBY_UNREADABLE_TEXT);
        return;
    }
    enum ruby_kind kind = described.kind;
    bool is_opaque =
        kind == RUBY_OTHER_OBJECT || (kind == RUBY_STRING && self->exposure == RUBY_WITHOUT_TEXT);
    if (is_secret)
        add_secret(self, value, DEEPEST);
    if (kind < ARRAY_COUNT(constants))
        put(self, constants[kind]);
    else if (is_secret || is_known_secret(self, value, &described))
        put(self, SECRET_MASK);
    else if (kind == RUBY_FLOAT)
        literal_write_float(self->out, described.real);
    else if (is_opaque || !(is_collection(kind) ? write_collection : write_text)(self, value, kind))
        write_object(self, value);
}

char *ruby_value_inspect(struct ruby_vm *vm, ruby_value value, enum ruby_exposure exposure,
                         ruby_secret_set *secrets)
{
    SCOPED_FREE char *bytes = NULL;
    size_t length = 0;
    struct inspector self = {vm, exposure, secrets, .out = open_memstream(&bytes, &length)};
    if (!self.out)
        abort(); /* out of memory */
    write_value(&self, value, exposure == RUBY_MASKED);
    (void)fclose(self.out);
    vec_free(&self.text.bytes);
    return text_clean_name(bytes, length);
}

void ruby_value_find_secrets(struct ruby_vm *vm, ruby_value value, enum ruby_exposure exposure,
                             ruby_secret_set *secrets)
{
    struct ruby_description described;
    if (exposure == RUBY_MASKED ||
        (ruby_value_describe(vm, value, &described) && is_collection(described.kind)))
        free(ruby_value_inspect(vm, value, exposure, secrets));
}

int ruby_io_descriptor(struct ruby_vm *vm, ruby_value io)
{
    const struct ruby_layout *l = vm->layout;
    struct slot slot;
    int32_t fd;
    return l->io_fd >= 0 && slot_read_as(vm, io, T_FILE, &slot) == RUBY_FOUND &&
                   memory_read(vm->memory, member(word_at(slot.bytes, IO_POINTER), l->io_fd), &fd,
                               sizeof fd)
               ? fd
               : -1;
}
