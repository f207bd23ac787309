/* Pages, and whether the objects in them have survived. */
#include "heap.h"
#include "rbsample/base/alloc.h"

enum {
    BITS_PER_WORD = 64,
    SLOTS_PER_READ = 128,
    PAGES_PER_READ = 64,
    MOST_PAGES = 1 << 26
};

static bool is_in_smallest_slot(layout_value offset)
{
    return offset >= 0 && EXTENT_OF(offset) <= SMALLEST_SLOT;
}

bool ruby_heap_is_readable(const struct ruby_vm *vm, struct error *error)
{
    const struct ruby_layout *l = vm->layout;
    if (vm->facts.has[RUBY_FEATURE_GC] &&
        (l->heap_pages | l->heap_page_count | l->heap_marked | l->page_start | l->page_slots |
         l->page_marks | l->cache_page | l->cache_next_slot | l->object_shared_flag) >= 0 &&
        (l->vm_ractors >= 0 ? l->ractor_cache : l->heap_cache) >= 0 &&
        (l->cache_pools < 0 || (l->cache_pools_size | l->cache_pool_size) >= 0) &&
        (l->klass_super >= 0 || l->klass_extension_super >= 0) &&
        is_in_smallest_slot(l->string_capacity) && is_in_smallest_slot(l->array_capacity) &&
        is_in_smallest_slot(l->array_length))
        return true;
    SCOPED_FREE char *gaps = ruby_layout_gaps(
        l, (const char *const[]){"gc.", "heap.", "page.", "cache.", "pool.", NULL});
    error_set(error, "the layout of this Ruby %s does not describe its heap%s", vm->facts.version,
              gaps);
    if (l->source == LAYOUT_DWARF && *gaps)
        return error_remedy(
            error, "It may need a newer rbsample. Only Ruby's default collector can be read.");
    return error_remedy(error, "Install its debug symbols, or pass a --layout printed from a build "
                               "that has them. Only Ruby's default collector can be read.");
}

static uint32_t uint16_at(const uint8_t *bytes, layout_value offset)
{
    uint16_t value;
    memcpy(&value, bytes + offset, sizeof value);
    return value;
}

static size_t page_extent(const struct ruby_layout *layout)
{
    return EXTENT_OF(layout->page_start, layout->page_slots, layout->page_slot_size);
}

/* A page that has been emptied has no slots. Fails if the fields cannot be a page's. */
static bool page_decode(const struct ruby_layout *layout, remote_addr address, const uint8_t *bytes,
                        struct ruby_page *page)
{
    *page = (struct ruby_page){
        .address = address,
        .start = word_at(bytes, layout->page_start),
        .slots = uint16_at(bytes, layout->page_slots),
        .slot_size =
            layout->page_slot_size >= 0 ? uint16_at(bytes, layout->page_slot_size) : SMALLEST_SLOT,
    };
    return page->slots == 0 || (ruby_is_object(page->start) && page->slot_size >= SMALLEST_SLOT &&
                                page->slots * page->slot_size <= LARGEST_PAGE);
}

static remote_addr page_body(const struct ruby_page *page)
{
    return page->start - page->start % PAGE_ALIGNMENT;
}

/* A page body starts with a pointer back to its struct heap_page, which proves that this is one. */
bool ruby_page_read(struct ruby_vm *vm, remote_addr address, struct ruby_page *page)
{
    struct struct_copy copy;
    remote_addr owner;
    return read_struct(vm, address, page_extent(vm->layout), &copy) &&
           page_decode(vm->layout, address, copy.bytes, page) && page->slots > 0 &&
           memory_read_word(vm->memory, page_body(page), &owner) && owner == address;
}

static bool find_pages(struct ruby_vm *vm, remote_addr *list, uint64_t *count)
{
    const struct ruby_layout *l = vm->layout;
    if (!read_member(vm, vm->objspace, l->heap_pages, list))
        return false;
    if (!l->heap_pages_in_darray)
        return read_member(vm, vm->objspace, l->heap_page_count, count);
    *list += DARRAY_HEADER_SIZE;
    return memory_read_word(vm->memory, *list - DARRAY_HEADER_SIZE, count);
}

bool ruby_pages_read(struct ruby_vm *vm, ruby_page_list *pages)
{
    remote_addr list;
    uint64_t total;
    size_t extent = page_extent(vm->layout);
    if (!find_pages(vm, &list, &total) || total > MOST_PAGES)
        return false;
    SCOPED_FREE uint8_t *copies = xcalloc(PAGES_PER_READ, extent);
    for (uint64_t done = 0; done < total; done += PAGES_PER_READ) {
        remote_addr addresses[PAGES_PER_READ];
        struct memory_range ranges[PAGES_PER_READ];
        size_t count = total - done < PAGES_PER_READ ? total - done : PAGES_PER_READ;
        if (!memory_read(vm->memory, list + done * sizeof *addresses, addresses,
                         count * sizeof *addresses))
            return false;
        for (size_t i = 0; i < count; i++)
            ranges[i] = (struct memory_range){addresses[i], extent, copies + i * extent};
        if (vm->memory->read(vm->memory, ranges, count) != count)
            return false;
        for (size_t i = 0; i < count; i++) {
            struct ruby_page page;
            if (!page_decode(vm->layout, addresses[i], ranges[i].bytes, &page))
                return false;
            if (page.slots > 0)
                vec_push(pages, page);
        }
    }
    return pages->count > 0;
}

/* Mirrors MARKED_IN_BITMAP(): a bit for every 40 bytes of the body, whatever the slots' size. */
struct ruby_slot ruby_page_slot(const struct ruby_vm *vm, const struct ruby_page *page,
                                remote_addr address)
{
    uint64_t index = (address - page_body(page)) / SMALLEST_SLOT;
    return (struct ruby_slot){
        .address = address,
        .mark_word = member(page->address, vm->layout->page_marks) +
                     index / BITS_PER_WORD * sizeof(uint64_t),
        .mark_bit = index % BITS_PER_WORD,
    };
}

remote_addr ruby_heap_marked_word(const struct ruby_vm *vm)
{
    return member(vm->objspace, vm->layout->heap_marked);
}

/*
 * From Ruby 3.0 a compaction is part of the sweep, and is counted as it ends. Before that it comes
 * after the collection, and then empties the list of pages with room, which a sweep writes too.
 */
remote_addr ruby_heap_moved_word(const struct ruby_vm *vm)
{
    const struct ruby_layout *l = vm->layout;
    layout_value word = l->heap_compacts_in_sweep > 0 ? l->gc_compact_count : l->heap_free_pages;
    return word >= 0 ? member(vm->objspace, word) : 0;
}

bool ruby_heap_has_moved(const struct ruby_vm *vm, const struct ruby_gc *gc)
{
    return vm->layout->heap_compacts_in_sweep > 0 || !gc->running;
}

struct ruby_object ruby_object_decode_whole(struct ruby_vm *vm, ruby_value object,
                                            const uint8_t slot[SMALLEST_SLOT])
{
    const struct ruby_layout *l = vm->layout;
    struct ruby_object decoded = ruby_object_decode(vm, slot);
    if (decoded.type == T_HASH)
        decoded.buffer += ruby_indirect_size(vm, object, slot);
    decoded.shared_root = ruby_shared_root(l, slot);
    return decoded;
}

static remote_addr moved_to(const struct ruby_layout *l, const uint8_t slot[SMALLEST_SLOT])
{
    return ruby_type_of(word_at(slot, OBJECT_FLAGS)) == T_MOVED &&
                   is_in_smallest_slot(l->heap_destination)
               ? word_at(slot, l->heap_destination)
               : 0;
}

/* Gives how many slots it has filled in. That is at least one, since an unreadable one counts. */
static size_t read_slots(struct ruby_vm *vm, struct ruby_slot_state *slots, size_t count)
{
    struct {
        uint8_t slot[SMALLEST_SLOT];
        uint8_t marks[sizeof(uint64_t)];
    } copies[SLOTS_PER_READ];
    struct memory_range ranges[SLOTS_PER_READ][2];
    count = count < SLOTS_PER_READ ? count : SLOTS_PER_READ;
    for (size_t i = 0; i < count; i++) {
        const struct ruby_slot *slot = &slots[i].slot;
        ranges[i][0] = (struct memory_range){slot->address, SMALLEST_SLOT, copies[i].slot};
        ranges[i][1] = (struct memory_range){slot->mark_word, sizeof(uint64_t), copies[i].marks};
    }
    size_t got = vm->memory->read(vm->memory, (struct memory_range *)ranges, 2 * count) / 2;
    for (size_t i = 0; i < got; i++) {
        slots[i].object = ruby_object_decode_whole(vm, slots[i].slot.address, copies[i].slot);
        slots[i].moved_to = moved_to(vm->layout, copies[i].slot);
        slots[i].is_marked = memory_word_at(copies[i].marks) >> slots[i].slot.mark_bit & 1;
    }
    if (got == count)
        return got;
    slots[got] = (struct ruby_slot_state){.slot = slots[got].slot};
    return got + 1;
}

void ruby_slots_read(struct ruby_vm *vm, struct ruby_slot_state *slots, size_t count)
{
    for (size_t done = 0; done < count;)
        done += read_slots(vm, slots + done, count - done);
}
