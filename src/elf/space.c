/* Sorting a process's mappings into libraries and generated code. */
#include "cache.h"
#include "rbsample/base/alloc.h"
#include "rbsample/base/text.h"

#include <xxhash.h>

enum {
    FIRST_PAGE = 4096
};

struct library {
    struct elf_library public;
    char *path;
    mapping_list mappings; /* their paths are all `path` */
    struct elf_image *image;
    bool tried;          /* for an image, since the map was last read */
    uint64_t digest;     /* of its first page, which holds its headers and its build id */
    uint64_t generation; /* of the last map that had it */
    nanoseconds gone_at; /* when it was last found to have been unloaded */
    bool is_gone;
};

struct code_range {
    remote_addr start;
    remote_addr end;
    struct library *library; /* NULL for generated code */
};

struct elf_space {
    struct elf_cache *cache;
    struct address_space *process;
    struct debug_fetcher *fetcher; /* or NULL */
    VEC(struct library *) libraries;
    VEC(struct code_range) files; /* both lowest first */
    VEC(struct code_range) generated;
    uint64_t generation;
};

static bool is_library(const struct mapping *mapping)
{
    return mapping->inode != 0 || strcmp(mapping->path, "[vdso]") == 0;
}

static bool is_generated(const struct mapping *mapping)
{
    return mapping->executable && mapping->inode == 0 &&
           (!*mapping->path || text_starts_with(mapping->path, "[anon"));
}

static bool is_same_file(const struct mapping *one, const struct mapping *other)
{
    return one->device == other->device && one->inode == other->inode;
}

/* The index past the mappings that one load of a file made, from `first` on. */
static size_t end_of_load(const mapping_list *map, size_t first)
{
    size_t last = first;
    for (size_t at = first + 1; map->items[first].inode && at < map->count; at++) {
        const struct mapping *next = &map->items[at];
        const struct mapping *previous = &map->items[last];
        if (!is_library(next))
            continue;
        bool starts_over =
            next->offset == 0 && (previous->offset != 0 || previous->end != next->start);
        if (!is_same_file(next, previous) || starts_over)
            break;
        last = at;
    }
    return last + 1;
}

/* Zero if nothing is mapped there. */
static uint64_t digest_at(const struct elf_space *space, remote_addr start)
{
    uint8_t page[FIRST_PAGE];
    return memory_read(space->process->memory, start, page, sizeof page)
               ? XXH3_64bits(page, sizeof page)
               : 0;
}

static struct library *library_starting_with(struct elf_space *space, const struct mapping *first)
{
    vec_each (each, &space->libraries) {
        /* A file that was unloaded may have been written again, and kept its inode. */
        if ((*each)->public.start == first->start && is_same_file((*each)->mappings.items, first) &&
            (!(*each)->is_gone || (*each)->digest == digest_at(space, first->start)))
            return *each;
    }
    struct library *library = xcalloc(1, sizeof *library);
    library->digest = digest_at(space, first->start);
    library->path = xstrdup(first->path);
    library->public = (struct elf_library){.path = library->path, .start = first->start};
    vec_push(&space->libraries, library);
    return library;
}

static void add_load(struct elf_space *space, const struct mapping *mappings, size_t count)
{
    bool has_code = false;
    for (size_t at = 0; at < count; at++)
        has_code |= mappings[at].executable && is_library(&mappings[at]);
    if (!has_code)
        return;

    struct library *library = library_starting_with(space, mappings);
    library->public.end = mappings[count - 1].end;
    library->mappings.count = 0;
    library->tried = false;
    library->generation = space->generation;
    library->is_gone = false;
    for (size_t at = 0; at < count; at++) {
        struct mapping mapping = mappings[at];
        if (!is_library(&mapping))
            continue;
        mapping.path = library->path;
        vec_push(&library->mappings, mapping);
        if (mapping.executable)
            vec_push(&space->files, {mapping.start, mapping.end, library});
    }
}

/*
 * YJIT makes pages writable while it patches them, so code that ran a moment ago may not be
 * executable in the map. Adjoining anonymous pages on the way to more code are taken as code.
 */
static void add_generated(struct elf_space *space, const mapping_list *map)
{
    remote_addr reach = 0;
    vec_each (mapping, map) {
        bool adjoins = reach != 0 && mapping->start == reach;
        if (is_generated(mapping) && adjoins)
            vec_last(&space->generated)->end = mapping->end;
        else if (is_generated(mapping))
            vec_push(&space->generated, {mapping->start, mapping->end, NULL});
        reach = is_generated(mapping) || (adjoins && !is_library(mapping)) ? mapping->end : 0;
    }
}

static void mark_gone(struct library *library)
{
    library->is_gone = true;
    library->gone_at = clock_now();
}

/* Nothing tells when one library took another's place, but that it was before this was seen. */
static void note_departures(struct elf_space *space)
{
    vec_each (old, &space->libraries) {
        if (!(*old)->is_gone && (*old)->generation != space->generation)
            mark_gone(*old);
        for (size_t i = 0; (*old)->gone_at && i < space->libraries.count; i++) {
            struct elf_library *heir = &space->libraries.items[i]->public;
            if (heir->start < (*old)->public.end && (*old)->public.start < heir->end &&
                heir->loaded_from < (*old)->gone_at)
                heir->loaded_from = (*old)->gone_at;
        }
    }
}

bool elf_space_refresh(struct elf_space *space)
{
    SCOPED(mapping_list_free) mapping_list map = {0};
    /* The map of a process that has exited reads as empty. */
    if (!space->process->list(space->process, &map) || map.count == 0)
        return false;
    space->generation++;
    space->files.count = 0;
    space->generated.count = 0;
    for (size_t at = 0, end; at < map.count; at = end) {
        end = end_of_load(&map, at);
        add_load(space, &map.items[at], end - at);
    }
    add_generated(space, &map);
    note_departures(space);
    return true;
}

static bool is_in_place(const struct elf_space *space, const struct library *library)
{
    return library->digest == digest_at(space, library->public.start);
}

bool elf_space_confirm(struct elf_space *space, struct elf_library *library)
{
    struct library *own = CONTAINER_OF(library, struct library, public);
    nanoseconds now = clock_now();
    /* If the program itself has gone, by exit or by exec, the last map is the best there is. */
    if (is_in_place(space, own) || !is_in_place(space, space->libraries.items[0])) {
        library->loaded_until = now;
        return true;
    }
    mark_gone(own);
    elf_space_refresh(space);
    return false;
}

struct elf_space *elf_space_new(struct elf_cache *cache, struct address_space *process)
{
    struct elf_space *space = xcalloc(1, sizeof *space);
    space->cache = cache;
    space->process = process;
    elf_space_refresh(space);
    return space;
}

void elf_space_free(struct elf_space *space)
{
    if (!space)
        return;
    vec_each (each, &space->libraries) {
        elf_image_release((*each)->image);
        vec_free(&(*each)->mappings);
        free((*each)->path);
        free(*each);
    }
    vec_free(&space->libraries);
    vec_free(&space->files);
    vec_free(&space->generated);
    free(space);
}

uint64_t elf_space_generation(const struct elf_space *space)
{
    return space->generation;
}

size_t elf_space_count(const struct elf_space *space)
{
    return space->libraries.count;
}

struct elf_library *elf_space_library(struct elf_space *space, size_t index)
{
    return &space->libraries.items[index]->public;
}

static const struct code_range *find_range(const struct code_range *ranges, size_t count,
                                           remote_addr address)
{
    for (size_t low = 0, high = count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (address < ranges[middle].start)
            high = middle;
        else if (address >= ranges[middle].end)
            low = middle + 1;
        else
            return &ranges[middle];
    }
    return NULL;
}

struct elf_library *elf_space_find(struct elf_space *space, remote_addr address)
{
    const struct code_range *range = find_range(space->files.items, space->files.count, address);
    return range ? &range->library->public : NULL;
}

bool elf_space_is_generated(const struct elf_space *space, remote_addr address)
{
    return find_range(space->generated.items, space->generated.count, address) != NULL;
}

bool elf_space_has_generated(const struct elf_space *space)
{
    return space->generated.count > 0;
}

struct elf_image *elf_space_image(struct elf_space *space, struct elf_library *library)
{
    struct library *own = CONTAINER_OF(library, struct library, public);
    if (!own->image && !own->tried) {
        own->tried = true;
        own->image =
            elf_cache_acquire(space->cache, space->process, &own->mappings, &library->bias);
    }
    /* The vdso's debug file is part of the kernel's. */
    if (space->fetcher && own->image && *library->path == '/')
        debug_fetcher_request(space->fetcher, own->image);
    return own->image;
}

/* Ruby's own files go first, since they matter most if time runs out. */
void elf_space_fetch_debug(struct elf_space *space, struct debug_fetcher *fetcher)
{
    space->fetcher = fetcher;
    for (int named = 1; named >= 0; named--) {
        vec_each (each, &space->libraries) {
            if (!named || strstr(text_base_name((*each)->path), "ruby"))
                elf_space_image(space, &(*each)->public);
        }
    }
}
