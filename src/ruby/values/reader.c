/* A round of reads, the slots that it reads, and the caches that outlast it. */
#include "reader.h"
#include "rbsample/base/alloc.h"

/* A program that never collects must not make the cache grow for ever. */
enum {
    LARGEST_GENERATION = 1 << 15
};

struct value_reader *value_reader_new(void)
{
    return xcalloc(1, sizeof(struct value_reader));
}

static void clear(struct value_generation *generation)
{
    vec_each (map, &generation->maps)
        vec_free(&map->names);
    table_clear(&generation->maps);
    table_clear(&generation->classes);
    table_clear(&generation->ancestors);
    table_clear(&generation->keys);
    table_clear(&generation->texts);
}

static void free_generation(struct value_generation *generation)
{
    clear(generation);
    table_free(&generation->maps);
    table_free(&generation->classes);
    table_free(&generation->ancestors);
    table_free(&generation->keys);
    table_free(&generation->texts);
}

void value_reader_free(struct value_reader *reader)
{
    free_generation(&reader->young);
    free_generation(&reader->old);
    free_generation(&reader->shapes);
    table_free(&reader->key_hints);
    vec_free(&reader->words);
    vec_free(&reader->rereads);
    vec_free(&reader->variables);
    vec_free(&reader->entries);
    vec_free(&reader->id_entries);
    vec_free(&reader->text.bytes);
    free(reader);
}

static void drop_if_stale(struct value_generation *generation, uint64_t drops)
{
    size_t rows = generation->maps.count + generation->classes.count + generation->ancestors.count +
                  generation->keys.count + generation->texts.count;
    if (generation->drops != drops || rows > LARGEST_GENERATION)
        clear(generation);
    generation->drops = drops;
    generation->has_replaced_map = false;
    size_t counts[] = {generation->maps.count, generation->classes.count,
                       generation->ancestors.count, generation->keys.count,
                       generation->texts.count};
    memcpy(generation->trusted, counts, sizeof counts);
}

static void drop_untrusted(struct value_generation *generation)
{
    if (generation->has_replaced_map)
        clear(generation);
    while (generation->maps.count > generation->trusted[0]) {
        struct map_key key = vec_last(&generation->maps)->key;
        vec_free(&vec_last(&generation->maps)->names);
        table_remove(&generation->maps, &key);
    }
    while (generation->classes.count > generation->trusted[1])
        table_remove(&generation->classes, &vec_last(&generation->classes)->address);
    while (generation->ancestors.count > generation->trusted[2])
        table_remove(&generation->ancestors, &vec_last(&generation->ancestors)->key);
    while (generation->keys.count > generation->trusted[3])
        table_remove(&generation->keys, &vec_last(&generation->keys)->question);
    while (generation->texts.count > generation->trusted[4])
        table_remove(&generation->texts, &vec_last(&generation->texts)->object);
}

bool ruby_values_begin(struct ruby_vm *vm, const struct ruby_stack_copy *copy, bool is_running)
{
    struct value_reader *reader = vm->values;
    if (!vm->facts.has[RUBY_FEATURE_VALUES] || copy->gc.phase == GC_PHASE_COMPACTING)
        return false;
    code_cache_begin(vm, &copy->gc);
    struct code_cache_drops drops = code_cache_drops(vm);
    drop_if_stale(&reader->young, drops.young);
    drop_if_stale(&reader->old, drops.old);
    drop_if_stale(&reader->shapes, 0);
    reader->copy = copy;
    reader->is_running = is_running;
    reader->last_slot.address = 0;
    reader->fetched_from = reader->last_gc_read = 0;
    return true;
}

bool ruby_values_end(struct ruby_vm *vm)
{
    struct value_reader *reader = vm->values;
    reader->copy = NULL;
    bool was_last = reader->last_gc_read && reader->last_gc_read == vm->memory->reads;
    if (code_cache_end(vm, was_last ? &reader->last_gc : NULL))
        return true;
    /* A freed object may have led anywhere, even to a shape that has not been made yet. */
    drop_untrusted(&reader->young);
    drop_untrusted(&reader->old);
    drop_untrusted(&reader->shapes);
    return false;
}

bool slot_decode(struct slot *slot)
{
    slot->flags = word_at(slot->bytes, OBJECT_FLAGS);
    uint32_t type = ruby_type_of(slot->flags);
    return type && type != T_ZOMBIE && type != T_MOVED;
}

enum ruby_lookup slot_read(struct ruby_vm *vm, ruby_value value, struct slot *slot)
{
    if (!ruby_is_object(value))
        return RUBY_MISSING;
    struct value_reader *reader = vm->values;
    if (reader->copy && reader->last_slot.address == value) {
        *slot = reader->last_slot;
        return RUBY_FOUND;
    }
    slot->address = value;
    bool is_read =
        memory_read(vm->memory, value, slot->bytes, sizeof slot->bytes) && slot_decode(slot);
    /* A minor collection frees no old object, so it does not spoil a round that reads only those.
     */
    code_cache_note_read(vm, is_read && ruby_object_is_old(vm, slot->flags));
    if (is_read)
        reader->last_slot = *slot;
    return is_read ? RUBY_FOUND : RUBY_UNREADABLE;
}

enum ruby_lookup slot_read_as(struct ruby_vm *vm, ruby_value value, enum ruby_type type,
                              struct slot *slot)
{
    enum ruby_lookup read = slot_read(vm, value, slot);
    return read == RUBY_FOUND && ruby_type_of(slot->flags) != type ? RUBY_MISSING : read;
}

bool slot_read_contents(struct ruby_vm *vm, const struct slot *slot, struct memory_range contents)
{
    uint64_t offset = contents.address - slot->address;
    if (contents.size == 0)
        return true;
    if (offset < sizeof slot->bytes && contents.size <= sizeof slot->bytes - offset) {
        memcpy(contents.bytes, slot->bytes + offset, contents.size);
        return true;
    }
    uint8_t again[sizeof slot->bytes];
    /* This is often a round's last read, so it takes along what the round must end with. */
    struct struct_copy objspace;
    struct memory_range ranges[] = {
        contents, {slot->address, sizeof again, again}, ruby_gc_range(vm, &objspace)};
    if (vm->memory->read(vm->memory, ranges, ARRAY_COUNT(ranges)) != ARRAY_COUNT(ranges))
        return false;
    ruby_gc_decode(vm, &objspace, &vm->values->last_gc);
    vm->values->last_gc_read = vm->memory->reads;
    /* Contents that start in the slot may change there, and are no reason to give up. */
    return memcmp(again, slot->bytes, at_most(offset, sizeof again)) == 0;
}

bool slot_read_words(struct ruby_vm *vm, const struct slot *slot, struct ruby_span span,
                     ruby_value_list *words)
{
    vec_reserve(words, span.count);
    struct memory_range range = {span.address, span.count * sizeof(ruby_value),
                                 (uint8_t *)words->items};
    bool is_read = slot_read_contents(vm, slot, range);
    words->count = is_read ? span.count : 0;
    return is_read;
}

struct value_generation *generation_of(struct ruby_vm *vm, bool is_old)
{
    return is_old ? &vm->values->old : &vm->values->young;
}

struct variable_map *variable_map_find(struct ruby_vm *vm, struct map_key key)
{
    struct value_reader *reader = vm->values;
    if (key.kind == MAP_OF_SHAPE)
        return table_find(&reader->shapes.maps, &key);
    struct variable_map *map = table_find(&reader->old.maps, &key);
    return map ? map : table_find(&reader->young.maps, &key);
}

struct variable_map *variable_map_keep(struct value_generation *generation,
                                       const struct variable_map *map)
{
    bool is_new;
    struct variable_map *row = table_put(&generation->maps, &map->key, &is_new);
    generation->has_replaced_map |= !is_new;
    vec_free(&row->names);
    *row = *map;
    return row;
}

enum ruby_lookup variables_find(struct ruby_vm *vm, const ruby_variable_list *variables,
                                const char *name, ruby_value *value)
{
    /* The VM keeps one copy of each name. */
    const char *kept = strings_keep(&vm->strings, name);
    vec_each (variable, variables) {
        if (variable->name != kept)
            continue;
        *value = variable->value;
        return variable->is_readable ? RUBY_FOUND : RUBY_UNREADABLE;
    }
    return RUBY_MISSING;
}

const struct class_row *class_row_of(struct ruby_vm *vm, ruby_value module)
{
    struct class_row *row = table_find(&vm->values->old.classes, &module);
    row = row ? row : table_find(&vm->values->young.classes, &module);
    struct slot slot;
    if (row || slot_read(vm, module, &slot) != RUBY_FOUND)
        return row;

    bool is_class = ruby_type_of(slot.flags) == T_CLASS;
    struct class_row fresh = {
        .address = module,
        .real = is_class ? ruby_class_real(vm, module) : 0,
        .name = ruby_module_name(vm, module),
        .is_old = ruby_object_is_old(vm, slot.flags),
    };
    if (!fresh.name || (is_class && !fresh.real))
        return NULL;
    /* An anonymous one may yet be given a name, so look again after the next GC. */
    bool is_singleton = is_class && fresh.real != module;
    struct value_generation *generation =
        generation_of(vm, fresh.is_old && (*fresh.name || is_singleton));
    row = table_put(&generation->classes, &module, NULL);
    *row = fresh;
    return row;
}
