/*
 * Hashes. One of up to eight pairs is an ar_table, a plain array of them, and a larger one is an
 * st_table. The table is behind a pointer up to Ruby 3.2, and follows the RHash from 3.3.
 *
 * Ruby's hash function is seeded in each process, so a key is found by going through the entries.
 */
#include "rbsample/base/alloc.h"
#include "reader.h"

enum {
    KEYS_PER_READ = 64
};

static bool same_word(const struct struct_copy *first, const struct struct_copy *second,
                      layout_value offset)
{
    return word_at(first->bytes, offset) == word_at(second->bytes, offset);
}

bool st_entries_read(struct ruby_vm *vm, remote_addr table, size_t limit, uint64_t *size)
{
    const struct ruby_layout *l = vm->layout;
    struct value_reader *reader = vm->values;
    struct struct_copy head;
    struct struct_copy again;
    size_t extent =
        EXTENT_OF(l->st_table_entries, l->st_table_start, l->st_table_bound, l->st_table_count);
    reader->entries.count = reader->fetched_from = 0;
    if (!read_struct(vm, table, extent, &head))
        return false;
    *size = word_at(head.bytes, l->st_table_count);
    uint64_t start = word_at(head.bytes, l->st_table_start);
    uint64_t used = word_at(head.bytes, l->st_table_bound) - start;
    if (*size > used)
        return false;
    if (*size == 0)
        return true;

    /* Entries that have been deleted lie among the others until the table is rebuilt. */
    size_t count = at_most(at_most(limit, *size) + (used - *size), RUBY_ITEM_LIMIT);
    vec_reserve(&reader->entries, count);
    struct st_entry *entries = reader->entries.items;
    struct memory_range ranges[] = {
        {word_at(head.bytes, l->st_table_entries) + start * sizeof *entries,
         count * sizeof *entries, (uint8_t *)entries},
        {table, extent, again.bytes},
    };
    if (vm->memory->read(vm->memory, ranges, ARRAY_COUNT(ranges)) != ARRAY_COUNT(ranges) ||
        !same_word(&head, &again, l->st_table_entries) ||
        !same_word(&head, &again, l->st_table_bound))
        return false;
    size_t live = 0;
    for (size_t i = 0; i < count; i++) {
        if (entries[i].hash != ST_DELETED)
            entries[live++] = entries[i];
    }
    reader->entries.count = at_most(live, limit);
    return count < used || live == *size;
}

/* Its pairs have no hash, so the entries get zero. */
static bool read_ar_entries(struct ruby_vm *vm, const struct slot *slot, remote_addr table,
                            uint64_t *size)
{
    const struct ruby_layout *l = vm->layout;
    struct value_reader *reader = vm->values;
    struct ruby_pair pairs[AR_TABLE_SIZE];
    size_t bound = number_in_flags(slot->flags, l->hash_bound_mask);
    *size = number_in_flags(slot->flags, l->hash_size_mask);
    reader->entries.count = reader->fetched_from = 0;
    if (*size == 0)
        return true;
    struct memory_range range = {member(table, l->hash_pairs), bound * sizeof *pairs,
                                 (uint8_t *)pairs};
    if (bound > AR_TABLE_SIZE || !slot_read_contents(vm, slot, range))
        return false;
    for (const struct ruby_pair *pair = pairs; pair < pairs + bound; pair++) {
        if (pair->key != (ruby_value)l->object_undefined)
            vec_push(&reader->entries, (struct st_entry){0, pair->key, pair->value});
    }
    return reader->entries.count == *size;
}

static enum ruby_lookup read_entries(struct ruby_vm *vm, ruby_value hash, size_t limit,
                                     uint64_t *size)
{
    const struct ruby_layout *l = vm->layout;
    struct slot slot;
    if (ruby_is_object(hash) && code_cache_is_overtaken(vm)) {
        code_cache_note_read(vm, false);
        return RUBY_UNREADABLE;
    }
    enum ruby_lookup read = slot_read_as(vm, hash, T_HASH, &slot);
    if (read != RUBY_FOUND)
        return read;
    /* An old Hash may have young keys. */
    code_cache_note_read(vm, false);
    remote_addr table = ruby_hash_table(l, hash, slot.bytes);
    bool is_read = has_flag(slot.flags, l->hash_st_flag) ? st_entries_read(vm, table, limit, size)
                                                         : read_ar_entries(vm, &slot, table, size);
    return is_read ? RUBY_FOUND : RUBY_UNREADABLE;
}

enum ruby_lookup ruby_value_pairs(struct ruby_vm *vm, ruby_value hash, size_t limit,
                                  ruby_pair_list *pairs, uint64_t *size)
{
    pairs->count = 0;
    enum ruby_lookup read = read_entries(vm, hash, limit, size);
    const struct st_entry *entries = vm->values->entries.items;
    for (size_t i = 0; read == RUBY_FOUND && i < at_most(vm->values->entries.count, limit); i++)
        vec_push(pairs, (struct ruby_pair){entries[i].key, entries[i].value});
    return read;
}

static enum ruby_lookup match_object(struct ruby_vm *vm, struct slot *key, struct key_name wanted)
{
    if (!slot_decode(key))
        return RUBY_UNREADABLE;
    size_t length = strlen(wanted.text);
    bool is_string = wanted.kind == RUBY_STRING;
    if (ruby_type_of(key->flags) != (is_string ? T_STRING : T_SYMBOL) ||
        (is_string && ruby_string_span(vm->layout, key->address, key->bytes).count != length))
        return RUBY_MISSING;
    struct ruby_text *text = &vm->values->text;
    if (!slot_text(vm, key, length, text))
        return RUBY_UNREADABLE;
    return text->full_length == length && memcmp(text->bytes.items, wanted.text, length) == 0
               ? RUBY_FOUND
               : RUBY_MISSING;
}

static enum ruby_lookup match_immediate(struct ruby_vm *vm, ruby_value key, struct key_name wanted)
{
    if (wanted.kind != RUBY_SYMBOL || !ruby_is_static_symbol(key))
        return RUBY_MISSING;
    const char *name = ruby_static_symbol_name(vm, key);
    return !name ? RUBY_UNREADABLE : name == wanted.text ? RUBY_FOUND : RUBY_MISSING;
}

static const struct key_verdict *verdict_on(struct ruby_vm *vm, ruby_value key,
                                            struct key_name wanted)
{
    struct key_question question = {key, wanted};
    const struct key_verdict *verdict = table_find(&vm->values->old.keys, &question);
    return verdict ? verdict : table_find(&vm->values->young.keys, &question);
}

/* Reads, all at once, the keys of up to KEYS_PER_READ entries that have no verdict yet. */
static bool judge_keys(struct ruby_vm *vm, const struct st_entry *entries, size_t count,
                       struct key_name wanted)
{
    struct slot keys[KEYS_PER_READ];
    struct memory_range ranges[KEYS_PER_READ];
    size_t unknown = 0;
    for (size_t i = 0; i < count; i++) {
        if (!ruby_is_object(entries[i].key) || verdict_on(vm, entries[i].key, wanted))
            continue;
        struct slot *key = &keys[unknown];
        key->address = entries[i].key;
        ranges[unknown++] = (struct memory_range){key->address, sizeof key->bytes, key->bytes};
    }
    if (unknown && vm->memory->read(vm->memory, ranges, unknown) != unknown)
        return false;
    for (struct slot *key = keys; key < keys + unknown; key++) {
        struct key_question question = {key->address, wanted};
        enum ruby_lookup match = match_object(vm, key, wanted);
        struct value_generation *generation = generation_of(vm, ruby_object_is_old(vm, key->flags));
        if (match != RUBY_UNREADABLE)
            table_put(&generation->keys, &question, NULL)->matches = match == RUBY_FOUND;
    }
    return true;
}

static enum ruby_lookup search(struct ruby_vm *vm, const struct st_entry *entries, size_t count,
                               struct key_name wanted, const struct st_entry **found)
{
    enum ruby_lookup match =
        judge_keys(vm, entries, count, wanted) ? RUBY_MISSING : RUBY_UNREADABLE;
    for (size_t i = 0; match == RUBY_MISSING && i < count; i++) {
        *found = &entries[i];
        const struct key_verdict *verdict = verdict_on(vm, entries[i].key, wanted);
        match = !ruby_is_object(entries[i].key) ? match_immediate(vm, entries[i].key, wanted)
                : !verdict                      ? RUBY_UNREADABLE
                : verdict->matches              ? RUBY_FOUND
                                                : RUBY_MISSING;
    }
    return match;
}

static enum ruby_lookup search_entries(struct ruby_vm *vm, const struct key_hint *hint,
                                       const struct st_entry **found)
{
    const struct value_reader *reader = vm->values;
    vec_each (entry, &reader->entries) {
        bool is_likely = entry->key == hint->object || (entry->hash && entry->hash == hint->hash);
        if (is_likely && search(vm, entry, 1, hint->name, found) == RUBY_FOUND)
            return RUBY_FOUND;
    }
    enum ruby_lookup match = RUBY_MISSING;
    for (size_t at = 0; match == RUBY_MISSING && at < reader->entries.count; at += KEYS_PER_READ)
        match = search(vm, reader->entries.items + at,
                       at_most(reader->entries.count - at, KEYS_PER_READ), hint->name, found);
    return match;
}

enum ruby_lookup ruby_value_fetch(struct ruby_vm *vm, ruby_value hash, enum ruby_kind key_kind,
                                  const char *key, ruby_value *value)
{
    struct value_reader *reader = vm->values;
    if (!hash || hash != reader->fetched_from) {
        enum ruby_lookup read = read_entries(vm, hash, RUBY_ITEM_LIMIT, &reader->fetched_size);
        if (read != RUBY_FOUND)
            return read;
        reader->fetched_from = hash;
        reader->fetched_key.text = NULL;
    }
    /* A template often goes through one key twice. */
    if (reader->fetched_key.text && reader->fetched_key.kind == key_kind &&
        strcmp(reader->fetched_key.text, key) == 0) {
        *value = reader->fetched_value;
        return RUBY_FOUND;
    }
    struct key_name name = {strings_keep(&vm->strings, key), key_kind};
    struct key_hint *hint = table_put(&vm->values->key_hints, &name, NULL);
    const struct st_entry *found = NULL;
    enum ruby_lookup match = search_entries(vm, hint, &found);
    if (match != RUBY_FOUND)
        return reader->fetched_size > reader->entries.count ? RUBY_UNREADABLE : match;
    hint->hash = found->hash ? found->hash : hint->hash;
    hint->object = found->key;
    reader->fetched_key = name;
    *value = reader->fetched_value = found->value;
    return RUBY_FOUND;
}
