/*
 * Objects that wrap a C struct. Only the struct's marking function knows its references, and that
 * cannot be run. So the interpreter's own types are listed here, and an extension's are followed
 * only if it declares them as offsets. The rest are counted as opaque.
 */
#include "rbsample/base/alloc.h"
#include "rbsample/base/text.h"
#include "scan.h"

enum {
    WORD = sizeof(ruby_value),
    /* In an rb_data_type_t, and in an untyped RData. */
    TYPE_MARK = 8,
    TYPE_FLAGS = 64,
    UNTYPED_MARK = 16,
    LONGEST_TYPE_NAME = 80,
    MOST_DECLARED = 1024,

    BLOCK_SELF = 0,
    BLOCK_EP = 8,
    BLOCK_CODE = 16,
    BINDING_PATH = 32,
    SET_ENTRIES_PER_READ = 1024,
};

struct known_type {
    const char *name;
    data_reader *read; /* or else its references are these words */
    uint8_t first;
    uint8_t count;
    bool is_part;      /* they are its contents */
    bool is_extension; /* it is not in the interpreter itself */
};

static void scan_proc(struct scan *scan, const struct ruby_data *proc)
{
    refer(scan, NAMELESS(RUBY_STEP_CLOSURE),
          escaped_env(scan, scan_word(scan, proc->payload, BLOCK_EP)));
    refer(scan, SELF_LABEL, scan_word(scan, proc->payload, BLOCK_SELF));
    refer(scan, NO_LABEL, scan_word(scan, proc->payload, BLOCK_CODE));
}

static void scan_binding(struct scan *scan, const struct ruby_data *binding)
{
    scan_proc(scan, binding);
    refer(scan, NO_LABEL, scan_word(scan, binding->payload, BINDING_PATH));
}

/* The receiver, two or three classes by the patch release, and last the method entry. */
static void scan_method(struct scan *scan, const struct ruby_data *method)
{
    ruby_value fourth = scan_word(scan, method->payload, 3 * WORD);
    bool is_last = node_at(scan, fourth) && ruby_type_of(scan_word(scan, fourth, 0)) == T_IMEMO;
    refer(scan, SELF_LABEL, scan_word(scan, method->payload, 0));
    refer_fields(scan, method->payload, WORD, (is_last ? 4 : 5) * WORD);
}

static void scan_iseq_wrapper(struct scan *scan, const struct ruby_data *wrapper)
{
    refer(scan, NO_LABEL,
          wrapper->is_embedded ? scan_word(scan, wrapper->payload, 0) : wrapper->payload);
}

static void scan_st_values(struct scan *scan, const struct ruby_data *table)
{
    each_st_entry(scan, table->payload, refer_to_value);
}

static void scan_id_values(struct scan *scan, const struct ruby_data *table)
{
    each_id_entry(scan, table->payload, refer_to_value);
}

static void scan_call_caches(struct scan *scan, const struct ruby_data *table)
{
    each_id_entry(scan, table->payload, refer_to_call_caches);
}

static void refer_to_element(struct scan *scan, uint64_t key, uint64_t value)
{
    (void)key;
    refer(scan, NAMELESS(RUBY_STEP_ELEMENT), value);
}

/* Its keys are weak, and its values are not. */
static void scan_weak_key_map(struct scan *scan, const struct ruby_data *map)
{
    each_st_entry(scan, scan_word(scan, map->payload, 0), refer_to_element);
}

/* The next of the list, and then a count and a row of objects that C code has registered. */
static void scan_pinned(struct scan *scan, const struct ruby_data *list)
{
    refer(scan, NO_LABEL, scan_word(scan, list->payload, 0));
    refer_span(scan, NO_LABEL,
               (struct ruby_span){scan_word(scan, list->payload, 2 * WORD),
                                  scan_word(scan, list->payload, WORD)});
}

static void scan_set(struct scan *scan, const struct ruby_data *set)
{
    const struct ruby_layout *l = scan->layout;
    struct {
        uint64_t hash;
        ruby_value key;
    } entries[SET_ENTRIES_PER_READ];
    remote_addr first = scan_word(scan, set->payload, l->set_entries);
    uint64_t bound = first ? scan_word(scan, set->payload, l->set_bound) : 0;
    for (uint64_t at = scan_word(scan, set->payload, l->set_start); at < bound;
         at += SET_ENTRIES_PER_READ) {
        size_t count = at_most(bound - at, SET_ENTRIES_PER_READ);
        if (!scan_read(scan, first + at * sizeof *entries, entries, count * sizeof *entries))
            return;
        for (size_t i = 0; i < count; i++) {
            if (entries[i].hash != ST_DELETED)
                refer(scan, NAMELESS(RUBY_STEP_ELEMENT), entries[i].key);
        }
    }
}

static const struct known_type known_types[] = {
    {"proc", .read = scan_proc},
    {"binding", .read = scan_binding},
    {"method", .read = scan_method},
    {"VM/thread", .read = scan_thread},
    {"fiber", .read = scan_fiber},
    {"ractor", .read = scan_ractor},
    {"VM", .read = scan_vm},
    {"set", .read = scan_set},
    {"weakkeymap", .read = scan_weak_key_map},
    {"T_IMEMO/iseq", .read = scan_iseq_wrapper},
    {"autoload", .read = scan_st_values},
    {"autoload_table", .read = scan_st_values},
    {"VM/marked_id_table", .read = scan_id_values},
    {"VM/cc_table", .read = scan_call_caches},
    {"VM/pin_array_list", .read = scan_pinned},
    {"queue", .first = 3, .count = 1, .is_part = true},
    {"sized_queue", .first = 3, .count = 1, .is_part = true},
    {"Thread::Queue", .first = 3, .count = 1, .is_part = true},
    {"Thread::SizedQueue", .first = 3, .count = 1, .is_part = true},
    {"enumerator", .count = 10},
    {"yielder", .count = 1},
    {"generator", .count = 2},
    {"producer", .count = 2},
    {"proc_entry", .count = 2},
    {"chain", .count = 1},
    {"product", .count = 1},
    {"name_err_mesg", .count = 3},
    {"time", .count = 5},
    {"random", .count = 1},
    {"ARGF", .count = 2},
    {"backtrace", .first = 1, .count = 3},
    {"frame_info", .first = 1, .count = 1},
    {"autoload_i", .count = 1},
    {"autoload_data", .count = 2},
    {"autoload_const", .first = 2, .count = 6},
    {"monitor", .first = 1, .count = 2, .is_extension = true},
    {"strio", .count = 1, .is_part = true, .is_extension = true},
    /* These keep nothing alive. */
    {"weakmap", .count = 0},
    {"VM/concurrent_set", .count = 0},
    {"mutex", .count = 0},
};

static const struct known_type *find_known(const struct scan *scan, remote_addr type,
                                           const char *name)
{
    const struct elf_library *library = scan->vm->facts.library;
    bool is_in_interpreter = library && type >= library->start && type < library->end;
    for (const struct known_type *known = known_types;
         known < known_types + ARRAY_COUNT(known_types); known++) {
        if (strcmp(known->name, name) == 0 && (is_in_interpreter || known->is_extension))
            return known;
    }
    return NULL;
}

static char *read_type_name(struct scan *scan, remote_addr type)
{
    char bytes[LONGEST_TYPE_NAME];
    remote_addr name = scan_word(scan, type, 0);
    size_t length = 0;
    while (name && length < sizeof bytes &&
           memory_read(scan->vm->memory, name + length, &bytes[length], 1) && bytes[length])
        length++;
    return length ? text_clean_name(bytes, length) : xstrdup("(untyped)");
}

static void learn_type(struct scan *scan, struct data_type *type)
{
    struct ruby_graph *graph = scan->graph;
    SCOPED_FREE char *name = read_type_name(scan, type->address);
    if (type->address && graph->details) {
        type->text = graph->texts.count + 1;
        memcpy(vec_extend(&graph->texts, strlen(name) + 1), name, strlen(name) + 1);
    }
    remote_addr mark = scan_word(scan, type->address, TYPE_MARK);
    if (has_flag(scan_word(scan, type->address, TYPE_FLAGS), scan->layout->data_declared_flag))
        type->offsets = mark;
    else
        type->known = find_known(scan, type->address, name);
    if (!type->known && !type->offsets && (mark || !type->address)) {
        vec_push(&graph->opaque,
                 (struct ruby_opaque_type){.name = strings_keep(&scan->vm->strings, name)});
        type->opaque = graph->opaque.count;
    }
}

static void scan_declared(struct scan *scan, remote_addr offsets, remote_addr payload)
{
    uint64_t offset;
    for (uint64_t i = 0; i < MOST_DECLARED &&
                         scan_read(scan, offsets + i * sizeof offset, &offset, sizeof offset) &&
                         offset != UINT64_MAX;
         i++)
        refer(scan, NO_LABEL, scan_word(scan, payload + offset, 0));
}

void scan_data(struct scan *scan, const struct object *object)
{
    struct ruby_data data = ruby_data_decode(scan->layout, object->address, object->slot);
    bool is_new;
    struct data_type *type = table_put(&scan->data_types, &data.type, &is_new);
    if (is_new)
        learn_type(scan, type);
    if (scan->graph->details)
        scan->graph->details[object->node].text = type->text;
    if (!data.payload)
        return;
    const struct known_type *known = type->known;
    if (type->offsets)
        scan_declared(scan, type->offsets, data.payload);
    else if (known && known->read)
        known->read(scan, &data);
    else if (known)
        refer_span(scan, known->is_part ? NAMELESS(RUBY_STEP_PART) : NO_LABEL,
                   (struct ruby_span){data.payload + (uint64_t)known->first * WORD, known->count});
    else if (type->opaque && (data.type || word_at(object->slot, UNTYPED_MARK)))
        scan->graph->opaque.items[type->opaque - 1].objects++;
}
