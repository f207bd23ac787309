/*
 * Copying the graph, while the target waits. Pages are read a batch at a time, and then the buffers
 * of all their objects in one go. Only sizes and references are kept, which is a fraction of what
 * was read.
 */
#include "rbsample/base/alloc.h"
#include "scan.h"

enum {
    /* Small enough that a batch is still in the CPU's cache when it is looked through. */
    BATCH_BYTES = 256 << 10,
    BUFFER_BYTES = 2 << 20,
    /* Reading over a gap this wide costs about as much as starting another range. */
    WIDEST_GAP = 4096,
    NEIGHBOURHOODS = 2048,
    PAGES_PER_BATCH = 16,
    SLOTS_PER_BATCH = BATCH_BYTES / SMALLEST_SLOT,
    /* An honest heap has each of its bytes read about once. */
    READS_PER_BYTE = 8,
    LIKELY_EDGES = 2, /* for each slot */
};

struct batch {
    size_t page_count;
    struct memory_range bodies[PAGES_PER_BATCH];
    size_t buffer_count;
    struct memory_range buffers[SLOTS_PER_BATCH + 1]; /* the first is empty */
    uint16_t buffer_of[SLOTS_PER_BATCH];
    uint16_t nearest[NEIGHBOURHOODS]; /* the latest buffer, by its address */
    uint8_t body_bytes[BATCH_BYTES];
    uint8_t buffer_bytes[BUFFER_BYTES];
};

static bool fits_in_slot(const layout_value *offsets, size_t count)
{
    return layout_extent(offsets, count) <= SMALLEST_SLOT;
}

bool ruby_graph_is_readable(const struct ruby_vm *vm, struct error *error)
{
    const struct ruby_layout *l = vm->layout;
    if (!ruby_heap_is_readable(vm, error))
        return false;
    const layout_value in_slot[] = {
        l->hash_default,  l->symbol_name,           l->entry_definition, l->entry_owner,
        l->iseq_body,     l->klass_super,           l->array_pointer,    l->string_pointer,
        l->string_length, l->string_embedded_length};
    if (vm->facts.has[RUBY_FEATURE_VALUES] && ruby_sizes_are_described(l) &&
        (l->hash_default | l->klass_constants | l->thread_root_fiber | l->ec_last_reference |
         l->io_path | l->io_last_reference | l->code_catch_table | l->code_caches |
         l->code_cache_size | l->code_first_cache_count | l->code_last_cache_count | l->code_calls |
         l->code_call_count) >= 0 &&
        fits_in_slot(in_slot, ARRAY_COUNT(in_slot)))
        return true;
    error_set(error, "the layout of this Ruby %s does not say how its objects refer to each other",
              vm->facts.version);
    return error_remedy(error, "Install its debug symbols, or print the --layout again with this "
                               "rbsample. `heap` can still count the objects by class.");
}

static void index_page(struct scan *scan, const struct ruby_graph_page *entry)
{
    const struct ruby_page *page = &entry->page;
    remote_addr last = page->start + (uint64_t)(page->slots - 1) * page->slot_size;
    for (uint64_t key = page->start / PAGE_ALIGNMENT + 1; key <= last / PAGE_ALIGNMENT + 1; key++) {
        uint64_t at = block_hash(key);
        while (scan->blocks[at & scan->block_mask].key &&
               scan->blocks[at & scan->block_mask].key != key)
            at++;
        scan->blocks[at & scan->block_mask] = (struct page_block){
            key, page->start, entry->first_node, (uint16_t)page->slots, (uint16_t)page->slot_size};
    }
}

static void number_slots(struct scan *scan, const ruby_page_list *pages)
{
    struct ruby_graph *graph = scan->graph;
    uint64_t next = 1;
    uint64_t blocks = 0;
    vec_each (page, pages) {
        vec_push(&graph->pages, (struct ruby_graph_page){*page, (ruby_node_id)next});
        next += page->slots;
        blocks += page->slots * page->slot_size / PAGE_ALIGNMENT + 2;
        if (next > RUBY_GRAPH_MOST_SLOTS) {
            scan->outcome = RUBY_GRAPH_TOO_LARGE;
            return;
        }
    }
    graph->root = (ruby_node_id)next;
    scan->read_allowance = READS_PER_BYTE * (scan->request->resident + blocks * PAGE_ALIGNMENT);
    if (!scan_has_room(scan))
        return;
    uint64_t room = 2;
    while (room < blocks + blocks / 2)
        room *= 2;
    scan->blocks = xcalloc(room, sizeof *scan->blocks);
    scan->block_mask = room - 1;
    vec_each (page, &graph->pages)
        index_page(scan, page);
    if (graph->node_capacity < next + 2) {
        free(graph->nodes);
        graph->nodes = xcalloc(graph->node_capacity = next + 2, sizeof *graph->nodes);
    }
    graph->nodes[0] = graph->nodes[next] = (struct ruby_node){0};
    if (scan->request->wants_details)
        graph->details = xcalloc(next, sizeof *graph->details);
}

static bool read_bodies(struct scan *scan, struct batch *batch, size_t first)
{
    const struct ruby_graph *graph = scan->graph;
    size_t used = 0;
    for (batch->page_count = 0;
         batch->page_count < PAGES_PER_BATCH && first + batch->page_count < graph->pages.count;
         batch->page_count++) {
        const struct ruby_page *page = &graph->pages.items[first + batch->page_count].page;
        size_t size = (size_t)page->slots * page->slot_size;
        if (used + size > BATCH_BYTES)
            break;
        batch->bodies[batch->page_count] =
            (struct memory_range){page->start, size, batch->body_bytes + used};
        used += size;
    }
    struct memory *source = scan->cache->source;
    return source->read(source, batch->bodies, batch->page_count) == batch->page_count;
}

/* Objects that were made together mostly have their buffers near each other, and share a range. */
static uint16_t want_buffer(struct batch *batch, struct memory_range wanted, size_t *used)
{
    uint16_t *index = &batch->nearest[wanted.address / WIDEST_GAP % NEIGHBOURHOODS];
    struct memory_range *near = &batch->buffers[*index];
    remote_addr start = wanted.address < near->address ? wanted.address : near->address;
    remote_addr end = wanted.address + wanted.size > near->address + near->size
                          ? wanted.address + wanted.size
                          : near->address + near->size;
    bool joins = *index && end - start <= near->size + wanted.size + WIDEST_GAP;
    size_t added = joins ? end - start - near->size : wanted.size;
    if (*used + added > BUFFER_BYTES)
        return 0;
    *used += added;
    if (!joins)
        *index = (uint16_t)batch->buffer_count++;
    batch->buffers[*index] = joins ? (struct memory_range){start, end - start, NULL} : wanted;
    return *index;
}

static void read_buffers(struct scan *scan, struct batch *batch, size_t first)
{
    size_t used = 0;
    uint16_t *buffer_of = batch->buffer_of;
    batch->buffer_count = 1;
    memset(batch->nearest, 0, sizeof batch->nearest);
    for (size_t i = 0; i < batch->page_count; i++) {
        uint32_t slot_size = scan->graph->pages.items[first + i].page.slot_size;
        const struct memory_range *body = &batch->bodies[i];
        for (size_t at = 0; at < body->size; at += slot_size) {
            struct memory_range wanted =
                object_first_buffer(scan->layout, body->address + at, body->bytes + at, slot_size);
            *buffer_of++ = wanted.size ? want_buffer(batch, wanted, &used) : 0;
        }
    }
    uint8_t *next = batch->buffer_bytes;
    for (size_t i = 1; i < batch->buffer_count; next += batch->buffers[i++].size)
        batch->buffers[i].bytes = next;
    struct memory *source = scan->cache->source;
    for (size_t done = 1; done < batch->buffer_count; done++) {
        done += source->read(source, batch->buffers + done, batch->buffer_count - done);
        if (done < batch->buffer_count)
            batch->buffers[done].size = 0;
    }
}

static void copy_slot(struct scan *scan, struct object *object)
{
    struct ruby_graph *graph = scan->graph;
    uint32_t first_edge = (uint32_t)graph->edges.count;
    struct ruby_object decoded = ruby_object_decode(scan->vm, object->slot);
    if (!decoded.type) {
        graph->nodes[object->node] = (struct ruby_node){.first_edge = first_edge};
        return;
    }
    object->size += decoded.buffer;
    if (ruby_has_indirect_size(scan->layout, object->slot))
        object->size += ruby_indirect_size(scan->vm, object->address, object->slot);
    if (graph->classes.items[scan->klass].address != decoded.klass)
        scan->klass = class_index(scan, decoded.klass);
    scan_object(scan, object);
    graph->nodes[object->node] = (struct ruby_node){
        .first_edge = first_edge,
        .klass = scan->klass,
        .size = at_most(object->size, RUBY_NODE_LARGE) & RUBY_NODE_LARGE,
        .type = ruby_type_of(object->flags) & 0x1fU,
        .is_old = decoded.is_old,
    };
    if (object->size >= RUBY_NODE_LARGE)
        table_put(&graph->large, &object->node, NULL)->size = object->size;
    if (graph->details)
        graph->details[object->node].flags = (uint32_t)object->flags;
}

static void copy_batch(struct scan *scan, const struct batch *batch, size_t first)
{
    const uint16_t *buffer_of = batch->buffer_of;
    for (size_t i = 0; i < batch->page_count; i++) {
        const struct ruby_graph_page *page = &scan->graph->pages.items[first + i];
        const struct memory_range *body = &batch->bodies[i];
        scan->cache->windows[0] = *body;
        for (uint32_t index = 0; index < page->page.slots; index++) {
            size_t at = (size_t)index * page->page.slot_size;
            scan->cache->windows[1] = batch->buffers[*buffer_of++];
            copy_slot(scan, &(struct object){.address = body->address + at,
                                             .flags = word_at(body->bytes + at, OBJECT_FLAGS),
                                             .slot = body->bytes + at,
                                             .node = page->first_node + index,
                                             .size = page->page.slot_size});
        }
    }
    memset(scan->cache->windows, 0, sizeof scan->cache->windows);
}

static void copy_pages(struct scan *scan)
{
    struct ruby_graph_guard *guard = scan->request->guard;
    SCOPED_FREE struct batch *batch = xcalloc(1, sizeof *batch);
    for (size_t done = 0; done < scan->graph->pages.count && scan_has_room(scan);
         done += batch->page_count) {
        if (guard && !guard->may_go_on(guard)) {
            scan->outcome = RUBY_GRAPH_CANCELLED;
        } else if (!read_bodies(scan, batch, done)) {
            scan->outcome = RUBY_GRAPH_UNREADABLE;
        } else {
            read_buffers(scan, batch, done);
            copy_batch(scan, batch, done);
        }
    }
}

static void copy_all(struct scan *scan)
{
    struct ruby_graph *graph = scan->graph;
    for (enum ruby_step_kind kind = 0; kind < (enum ruby_step_kind)NAMELESS_STEPS; kind++)
        label_new(scan, kind, "");
    label_new(scan, RUBY_STEP_VARIABLE, "self");
    table_put(&graph->classes, &(ruby_value){0}, NULL);
    load_generic_ivars(scan);
    copy_pages(scan);
    if (scan->outcome != RUBY_GRAPH_COPIED)
        return;
    graph->nodes[graph->root].first_edge = (uint32_t)graph->edges.count;
    scan_roots(scan);
    graph->nodes[graph->root + 1].first_edge = (uint32_t)graph->edges.count;
    name_classes(scan);
}

/* Touching fresh pages would otherwise take a third of the pause. */
bool ruby_graph_reserve(struct ruby_vm *vm, uint64_t max_memory, struct ruby_graph *graph)
{
    ruby_page_list pages = {0};
    uint64_t slots = 0;
    ruby_pages_read(vm, &pages);
    vec_each (page, &pages)
        slots += page->slots;
    vec_free(&pages);
    if (slots > RUBY_GRAPH_MOST_SLOTS ||
        slots * (sizeof *graph->nodes + LIKELY_EDGES * sizeof *graph->edges.items) > max_memory)
        return false;
    graph->node_capacity = slots + slots / 4 + 2;
    graph->nodes = xcalloc(graph->node_capacity, sizeof *graph->nodes);
    vec_reserve(&graph->edges, LIKELY_EDGES * slots + 1);
    explicit_bzero(graph->nodes, slots * sizeof *graph->nodes);
    explicit_bzero(graph->edges.items, LIKELY_EDGES * slots * sizeof *graph->edges.items);
    return true;
}

/* It keeps the memory of its nodes and edges. */
static void empty_graph(struct ruby_graph *graph)
{
    struct ruby_graph fresh = {
        .nodes = graph->nodes, .node_capacity = graph->node_capacity, .edges = graph->edges};
    graph->nodes = NULL;
    graph->edges.items = NULL;
    ruby_graph_free(graph);
    *graph = fresh;
    graph->edges.count = 0;
}

enum ruby_graph_copy ruby_graph_copy(struct ruby_vm *vm, const struct ruby_graph_request *request,
                                     struct ruby_graph *graph)
{
    SCOPED_FREE struct memory_cache *cache = memory_cache_new(vm->memory);
    empty_graph(graph);
    graph->names = ruby_vm_new(&cache->memory, &vm->facts);
    struct scan scan = {.vm = graph->names,
                        .layout = graph->names->layout,
                        .cache = cache,
                        .request = request,
                        .graph = graph};
    ruby_page_list pages = {0};
    if (ruby_pages_read(vm, &pages))
        number_slots(&scan, &pages);
    else
        scan.outcome = RUBY_GRAPH_UNREADABLE;
    vec_free(&pages);
    if (scan.outcome == RUBY_GRAPH_COPIED)
        copy_all(&scan);
    graph->names->memory = NULL;
    free(scan.blocks);
    table_free(&scan.label_rows);
    table_free(&scan.generic_ivars);
    table_free(&scan.data_types);
    return scan.outcome;
}
