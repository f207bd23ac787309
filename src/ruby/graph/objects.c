/* Mirrors gc_mark_children(), and has the types whose contents are plain rows and tables. */
#include "scan.h"

enum {
    /* The keys of a larger Hash are data, and no help in finding it in the code. */
    MOST_NAMED_KEYS = 64,
    LARGEST_FIRST_BUFFER = 16 << 10,
    LIKELY_IVARS = 16,
    ST_TABLE_EXTENT = 56,
    BODY_EXTENT = 304,
    LIKELY_PAYLOAD = 48,
};

static void note_length(struct scan *scan, const struct object *object, uint64_t length)
{
    if (scan->graph->details)
        scan->graph->details[object->node].length = length;
}

static void copy_text(struct scan *scan, const struct object *string, struct ruby_span span)
{
    struct ruby_graph *graph = scan->graph;
    size_t start = graph->texts.count;
    if (span.count > scan->read_allowance)
        return;
    graph->texts.count += span.count;
    bool has_room = scan_has_room(scan);
    graph->texts.count = start;
    if (has_room &&
        scan_read(scan, span.address, vec_extend(&graph->texts, span.count), span.count))
        graph->details[string->node].text = start + 1;
    else
        graph->texts.count = start;
}

static void scan_string(struct scan *scan, const struct object *string)
{
    const struct ruby_layout *l = scan->layout;
    ruby_value root = ruby_shared_root(l, string->slot);
    refer(scan, NAMELESS(RUBY_STEP_PART), root);
    if (!scan->graph->details)
        return;
    struct ruby_span span = ruby_string_span(l, string->address, string->slot);
    note_length(scan, string, span.count);
    if (scan->request->wants_strings && !root)
        copy_text(scan, string, span);
}

static void scan_array(struct scan *scan, const struct object *array)
{
    const struct ruby_layout *l = scan->layout;
    struct ruby_span span = ruby_array_span(l, array->address, array->slot);
    note_length(scan, array, span.count);
    ruby_value root = ruby_shared_root(l, array->slot);
    if (root)
        refer(scan, NAMELESS(RUBY_STEP_PART), root);
    else
        refer_span(scan, NO_LABEL, span);
}

static void refer_to_pair(struct scan *scan, uint64_t key, uint64_t value)
{
    refer(scan, NO_LABEL, key);
    refer(scan, NO_LABEL, value);
}

static void refer_to_named_pair(struct scan *scan, uint64_t key, uint64_t value)
{
    ruby_node_id node = node_at(scan, key);
    ruby_label label = node ? label_of(LABEL_KEY_OBJECT, node) : NO_LABEL;
    if (node)
        vec_push(&scan->graph->edges, node);
    if (ruby_is_static_symbol(key))
        label = label_of(LABEL_KEY, ruby_id_serial(scan->vm, key >> STATIC_SYMBOL_SHIFT));
    refer(scan, label, value);
}

static struct memory_range ar_pairs(const struct ruby_layout *l, remote_addr table, uint64_t flags)
{
    uint64_t bound = at_most(number_in_flags(flags, l->hash_bound_mask), AR_TABLE_SIZE);
    return (struct memory_range){member(table, l->hash_pairs),
                                 table ? bound * sizeof(struct ruby_pair) : 0, NULL};
}

static void scan_hash(struct scan *scan, const struct object *hash)
{
    const struct ruby_layout *l = scan->layout;
    remote_addr table = ruby_hash_table(l, hash->address, hash->slot);
    if (has_flag(hash->flags, l->hash_st_flag)) {
        bool is_small = scan_word(scan, table, l->st_table_count) <= MOST_NAMED_KEYS;
        note_length(scan, hash,
                    each_st_entry(scan, table, is_small ? refer_to_named_pair : refer_to_pair));
    } else {
        struct ruby_pair pairs[AR_TABLE_SIZE];
        struct memory_range range = ar_pairs(l, table, hash->flags);
        bool is_read = range.size && scan_read(scan, range.address, pairs, range.size);
        for (size_t i = 0; is_read && i < range.size / sizeof *pairs; i++) {
            if (pairs[i].key != (ruby_value)l->object_undefined)
                refer_to_named_pair(scan, pairs[i].key, pairs[i].value);
        }
        note_length(scan, hash, number_in_flags(hash->flags, l->hash_size_mask));
    }
    refer(scan, NAMELESS(RUBY_STEP_INTERNAL), word_at(hash->slot, l->hash_default));
}

static void scan_struct(struct scan *scan, const struct object *object)
{
    ruby_value klass = word_at(object->slot, OBJECT_CLASS);
    struct map_key key = {klass, MAP_OF_STRUCT_CLASS};
    const struct label_row *row = label_row_find(scan, key);
    if (!row)
        row = label_row_add(scan, key, member_map(scan->vm, klass), NULL);
    refer_row(scan, row, ruby_struct_span(scan->layout, object->address, object->slot));
}

static void refer_to_slot_words(struct scan *scan, const struct object *object, layout_value first,
                                layout_value last)
{
    for (layout_value at = first; at <= last; at += (layout_value)sizeof(ruby_value))
        refer(scan, NO_LABEL, word_at(object->slot, at));
}

void scan_object(struct scan *scan, struct object *object)
{
    const struct ruby_layout *l = scan->layout;
    switch (ruby_type_of(object->flags)) {
    case T_OBJECT:
        scan_ivars(scan, object);
        return;
    case T_CLASS:
    case T_MODULE:
    case T_ICLASS:
        scan_module(scan, object);
        return;
    case T_IMEMO:
        scan_imemo(scan, object);
        return;
    case T_STRING:
        scan_string(scan, object);
        break;
    case T_ARRAY:
        scan_array(scan, object);
        break;
    case T_HASH:
        scan_hash(scan, object);
        break;
    case T_STRUCT:
        scan_struct(scan, object);
        break;
    case T_DATA:
        scan_data(scan, object);
        break;
    case T_SYMBOL:
        refer(scan, NAMELESS(RUBY_STEP_PART), word_at(object->slot, l->symbol_name));
        break;
    case T_FILE:
        refer_fields(scan, word_at(object->slot, FILE_IO), l->io_path, l->io_last_reference + 8);
        break;
    case T_REGEXP: /* the source */
        refer_to_slot_words(scan, object, 24, 24);
        break;
    case T_MATCH: /* the String and the Regexp, around the place of the offsets */
        refer_to_slot_words(scan, object, 16, 16);
        refer_to_slot_words(scan, object, 32, 32);
        break;
    case T_RATIONAL:
    case T_COMPLEX:
        refer_to_slot_words(scan, object, 16, 24);
        break;
    default:
        break;
    }
    scan_generic_ivars(scan, object);
}

static struct memory_range words_at(struct ruby_span span)
{
    return (struct memory_range){
        span.address, at_most(span.count, LARGEST_FIRST_BUFFER) * sizeof(ruby_value), NULL};
}

static struct memory_range hash_buffer(const struct ruby_layout *l, ruby_value hash,
                                       const uint8_t *slot, uint32_t slot_size)
{
    uint64_t flags = word_at(slot, OBJECT_FLAGS);
    remote_addr table = ruby_hash_table(l, hash, slot);
    if (!has_flag(flags, l->hash_st_flag))
        return ar_pairs(l, table, flags);
    size_t extent = (size_t)l->hash_header_size + EXTENT_OF(l->st_table_entries, l->st_table_bound);
    if (l->hash_table >= 0 || extent > slot_size)
        return (struct memory_range){table, ST_TABLE_EXTENT, NULL};
    const uint8_t *head = slot + l->hash_header_size;
    return words_at((struct ruby_span){word_at(head, l->st_table_entries),
                                       word_at(head, l->st_table_bound) * 3});
}

static struct memory_range any_first_buffer(const struct ruby_layout *l, ruby_value address,
                                            const uint8_t *slot, uint32_t slot_size)
{
    uint64_t flags = word_at(slot, OBJECT_FLAGS);
    switch (ruby_type_of(flags)) {
    case T_ARRAY:
        if (ruby_shared_root(l, slot))
            break;
        return words_at(ruby_array_span(l, address, slot));
    case T_STRUCT:
        return words_at(ruby_struct_span(l, address, slot));
    case T_HASH:
        return hash_buffer(l, address, slot, slot_size);
    case T_OBJECT:
        if (ruby_ivars_are_embedded(l, flags))
            break;
        return words_at((struct ruby_span){word_at(slot, l->ivars_pointer),
                                           l->ivars_count >= 0 ? uint32_at(slot, l->ivars_count)
                                                               : LIKELY_IVARS});
    case T_DATA:
        return (struct memory_range){ruby_data_decode(l, address, slot).payload, LIKELY_PAYLOAD,
                                     NULL};
    case T_IMEMO:
        if (ruby_is_imemo(flags, l->imemo_env))
            return words_at(
                (struct ruby_span){word_at(slot, ENV_VALUES), uint32_at(slot, ENV_SIZE)});
        if (ruby_is_imemo(flags, l->imemo_ment))
            return (struct memory_range){word_at(slot, l->entry_definition), LIKELY_PAYLOAD, NULL};
        if (ruby_is_imemo(flags, l->imemo_iseq))
            return (struct memory_range){word_at(slot, l->iseq_body), BODY_EXTENT, NULL};
        break;
    default:
        break;
    }
    return (struct memory_range){0};
}

struct memory_range object_first_buffer(const struct ruby_layout *layout, ruby_value address,
                                        const uint8_t *slot, uint32_t slot_size)
{
    struct memory_range range = any_first_buffer(layout, address, slot, slot_size);
    bool is_outside = range.address - address >= slot_size && ruby_is_object(range.address);
    return is_outside && range.size <= LARGEST_FIRST_BUFFER ? range : (struct memory_range){0};
}
