/* Rows of values and tables, of any length, and the labels for them. */
#include "rbsample/base/alloc.h"
#include "scan.h"

enum {
    SHORT_ROW = 512,
    ENTRIES_PER_READ = 2048,
    MOST_EDGE_WORDS = INT32_MAX
};

bool scan_has_room(struct scan *scan)
{
    const struct ruby_graph *graph = scan->graph;
    uint64_t per_node = sizeof *graph->nodes + (graph->details ? sizeof *graph->details : 0);
    uint64_t used = graph->root * per_node + graph->edges.count * sizeof *graph->edges.items +
                    graph->texts.count + graph->classes.count * sizeof *graph->classes.items +
                    scan->generic_ivars.count * 2 * sizeof *scan->generic_ivars.items;
    if (used > scan->request->max_memory || graph->edges.count > MOST_EDGE_WORDS)
        scan->outcome = RUBY_GRAPH_TOO_LARGE;
    return scan->outcome == RUBY_GRAPH_COPIED;
}

bool scan_read(struct scan *scan, remote_addr address, void *into, size_t size)
{
    if (size > scan->read_allowance)
        scan->outcome = RUBY_GRAPH_UNREADABLE;
    if (scan->outcome != RUBY_GRAPH_COPIED || (size > SHORT_ROW && !scan_has_room(scan)))
        return false;
    scan->read_allowance -= size;
    return memory_read(scan->vm->memory, address, into, size);
}

/* Up to WORDS_PER_READ of them, which last until the next call. NULL if they cannot be read. */
static inline const uint8_t *view_words(struct scan *scan, remote_addr address, size_t count)
{
    const uint8_t *copy = memory_cache_peek(scan->cache, address, count * sizeof(ruby_value));
    if (copy)
        return copy;
    return scan_read(scan, address, scan->words, count * sizeof(ruby_value)) ? scan->words : NULL;
}

void refer_span(struct scan *scan, ruby_label label, struct ruby_span span)
{
    for (uint64_t done = 0; done < span.count; done += WORDS_PER_READ) {
        size_t count = at_most(span.count - done, WORDS_PER_READ);
        const uint8_t *words = view_words(scan, span.address + done * sizeof(ruby_value), count);
        if (!words)
            return;
        for (size_t i = 0; i < count; i++)
            refer(scan, label, memory_word_at(words + i * sizeof(ruby_value)));
    }
}

void refer_fields(struct scan *scan, remote_addr base, layout_value first, layout_value end)
{
    if (base && first >= 0 && end > first)
        refer_span(
            scan, NO_LABEL,
            (struct ruby_span){member(base, first), (uint64_t)(end - first) / sizeof(ruby_value)});
}

void refer_row(struct scan *scan, const struct label_row *row, struct ruby_span span)
{
    size_t named = row ? at_most(at_most(row->count, span.count), MOST_VARIABLES) : 0;
    const uint8_t *words = named ? view_words(scan, span.address, named) : NULL;
    if (named && !words)
        return;
    uint32_t *usual = &scan->graph->classes.items[scan->klass].usual_steps;
    *usual = named && !*usual ? row->first_step : *usual;
    for (uint32_t i = 0; i < named; i++) {
        ruby_node_id target = node_at(scan, memory_word_at(words + i * sizeof(ruby_value)));
        bool is_short = *usual == row->first_step && i < SHORT_LABELS;
        if (target && !is_short)
            vec_push(&scan->graph->edges, label_of(LABEL_STEP, row->first_step + i));
        if (target)
            vec_push(&scan->graph->edges, target | (is_short ? i + 1 : 0) << RUBY_NODE_BITS);
    }
    if (span.count > named)
        refer_span(
            scan, NAMELESS(RUBY_STEP_INTERNAL),
            (struct ruby_span){span.address + named * sizeof(ruby_value), span.count - named});
}

uint64_t each_st_entry(struct scan *scan, remote_addr table, entry_reader *reader)
{
    const struct ruby_layout *l = scan->layout;
    struct struct_copy head;
    size_t extent =
        EXTENT_OF(l->st_table_entries, l->st_table_start, l->st_table_bound, l->st_table_count);
    if (!table || !read_struct(scan->vm, table, extent, &head))
        return 0;
    uint64_t bound = word_at(head.bytes, l->st_table_bound);
    uint8_t entry_power = head.bytes[0];
    if (entry_power >= 64 || bound > (uint64_t)1 << entry_power)
        return 0;
    remote_addr first = word_at(head.bytes, l->st_table_entries);
    struct st_entry entries[ENTRIES_PER_READ];
    for (uint64_t at = word_at(head.bytes, l->st_table_start); at < bound; at += ENTRIES_PER_READ) {
        size_t count = at_most(bound - at, ENTRIES_PER_READ);
        if (!scan_read(scan, first + at * sizeof *entries, entries, count * sizeof *entries))
            break;
        for (const struct st_entry *entry = entries; entry < entries + count; entry++) {
            if (entry->hash != ST_DELETED)
                reader(scan, entry->key, entry->value);
        }
    }
    return word_at(head.bytes, l->st_table_count);
}

void each_id_entry(struct scan *scan, remote_addr table, entry_reader *reader)
{
    const struct ruby_layout *l = scan->layout;
    uint32_t capacity = (uint32_t)scan_word(scan, table, l->id_table_capacity);
    remote_addr first = scan_word(scan, table, l->id_table_items);
    /* A class that is garbage may lead to a table that has been freed. */
    if (capacity & (capacity - 1))
        return;
    struct id_item items[ENTRIES_PER_READ];
    for (uint64_t at = 0; at < capacity; at += ENTRIES_PER_READ) {
        size_t count = at_most(capacity - at, ENTRIES_PER_READ);
        if (!scan_read(scan, first + at * sizeof *items, items, count * sizeof *items))
            return;
        for (const struct id_item *item = items; item < items + count; item++) {
            if (item->serial)
                reader(scan, item->serial, item->value);
        }
    }
}

void refer_to_value(struct scan *scan, uint64_t key, uint64_t value)
{
    (void)key;
    refer(scan, NO_LABEL, value);
}

ruby_label label_new(struct scan *scan, enum ruby_step_kind kind, const char *name)
{
    vec_push(&scan->graph->steps, (struct ruby_step){kind, strings_keep(&scan->vm->strings, name)});
    return label_of(LABEL_STEP, scan->graph->steps.count - 1);
}

const struct label_row *label_row_find(struct scan *scan, struct map_key key)
{
    struct label_row *recent = &scan->recent_rows[key.owner % RECENT_ROWS];
    if (recent->first_step && recent->key.owner == key.owner && recent->key.kind == key.kind)
        return recent;
    const struct label_row *row = table_find(&scan->label_rows, &key);
    if (row)
        *recent = *row;
    return row;
}

const struct label_row *label_row_add(struct scan *scan, struct map_key key,
                                      const struct variable_map *map, const char *frame)
{
    if (!map)
        return NULL;
    struct label_row *row = table_put(&scan->label_rows, &key, NULL);
    *row = (struct label_row){key, (uint32_t)scan->graph->steps.count, (uint32_t)map->names.count,
                              map->is_too_complex};
    vec_each (name, &map->names) {
        SCOPED_FREE char *local = frame ? xasprintf("(in %s).%s", frame, *name) : NULL;
        if (!**name)
            label_new(scan, RUBY_STEP_INTERNAL, "");
        else
            label_new(scan, local ? RUBY_STEP_LOCAL : RUBY_STEP_VARIABLE, local ? local : *name);
    }
    return row;
}
