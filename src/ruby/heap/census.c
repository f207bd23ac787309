/* Walking every slot of the heap. The target may be waiting for it, so it must be quick. */
#include "cache.h"
#include "heap.h"
#include "rbsample/base/alloc.h"

enum {
    /* Few enough that the copies are still in the CPU's cache when their slots are counted. */
    PAGES_PER_READ = 8,
    RECENT_CLASSES = 251
};

struct ruby_census_slot {
    ruby_value address;
    uint8_t bytes[SMALLEST_SLOT];
};

struct walk {
    struct ruby_vm *vm;
    struct ruby_census *census;
    struct ruby_census_row
        recent[RECENT_CLASSES]; /* a small cache in front of the census's table */
    uint8_t page_bodies[PAGES_PER_READ][LARGEST_PAGE];
};

static void flush_row(struct walk *walk, struct ruby_census_row *recent)
{
    if (!recent->objects)
        return;
    struct ruby_census_row *row = table_put(&walk->census->rows, &recent->klass, NULL);
    row->objects += recent->objects;
    row->bytes += recent->bytes;
}

static void count_page(struct walk *walk, const struct ruby_page *page, const uint8_t *body)
{
    for (uint32_t i = 0; i < page->slots; i++) {
        size_t at = (size_t)i * page->slot_size;
        struct ruby_object object = ruby_object_decode(walk->vm, body + at);
        if (!object.type) {
            walk->census->free_slots++;
            continue;
        }
        struct ruby_census_row *recent =
            &walk->recent[object.klass / SMALLEST_SLOT % RECENT_CLASSES];
        if (recent->klass != object.klass) {
            flush_row(walk, recent);
            *recent = (struct ruby_census_row){.klass = object.klass};
        }
        recent->objects++;
        recent->bytes += page->slot_size + object.buffer;
        if (ruby_has_indirect_size(walk->vm->layout, body + at)) {
            struct ruby_census_slot *later = vec_extend(&walk->census->unfinished, 1);
            later->address = page->start + at;
            memcpy(later->bytes, body + at, sizeof later->bytes);
        }
    }
    walk->census->pages++;
}

static bool count_pages(struct walk *walk, const struct ruby_page *pages, size_t count)
{
    struct memory_range ranges[PAGES_PER_READ];
    for (size_t i = 0; i < count; i++)
        ranges[i] = (struct memory_range){
            pages[i].start, (size_t)pages[i].slots * pages[i].slot_size, walk->page_bodies[i]};
    if (walk->vm->memory->read(walk->vm->memory, ranges, count) != count)
        return false;
    for (size_t i = 0; i < count; i++)
        count_page(walk, &pages[i], walk->page_bodies[i]);
    return true;
}

bool ruby_census_take(struct ruby_vm *vm, struct ruby_census *census)
{
    table_clear(&census->rows);
    census->pages = census->free_slots = census->unfinished.count = 0;
    SCOPED_FREE struct walk *walk = xcalloc(1, sizeof *walk);
    walk->vm = vm;
    walk->census = census;
    ruby_page_list pages = {0};
    bool is_read = ruby_pages_read(vm, &pages);
    for (size_t done = 0; is_read && done < pages.count; done += PAGES_PER_READ) {
        size_t left = pages.count - done;
        is_read =
            count_pages(walk, pages.items + done, left < PAGES_PER_READ ? left : PAGES_PER_READ);
    }
    for (size_t i = 0; i < RECENT_CLASSES; i++)
        flush_row(walk, &walk->recent[i]);
    vec_free(&pages);
    return is_read;
}

void ruby_census_complete(struct ruby_vm *vm, struct ruby_census *census)
{
    SCOPED_FREE struct memory_cache *cache = memory_cache_new(vm->memory);
    vm->memory = &cache->memory;
    vec_each (slot, &census->unfinished) {
        ruby_value klass = ruby_object_decode(vm, slot->bytes).klass;
        table_put(&census->rows, &klass, NULL)->bytes +=
            ruby_indirect_size(vm, slot->address, slot->bytes);
    }
    census->unfinished.count = 0;
    vm->memory = cache->source;
}

void ruby_census_free(struct ruby_census *census)
{
    table_free(&census->rows);
    vec_free(&census->unfinished);
}
