/* Choosing the file that is really behind a mapping, and keeping its image for other processes. */
#include "cache.h"
#include "image_private.h"

#include <sys/stat.h>

enum {
    /* Each holds a descriptor or two, of a usual limit of 1,024. */
    IDLE_LIMIT = 200
};

struct cache_entry {
    uint64_t device;
    uint64_t inode;
    struct elf_image *image;
};

struct elf_cache {
    VEC(struct cache_entry) entries; /* oldest first */
};

struct wanted {
    struct address_space *process;
    const mapping_list *mappings;
    const struct mapping *code;
    bool has_headers; /* false once the process has gone */
    struct elf_headers headers;
    remote_addr start;
};

struct elf_cache *elf_cache_new(void)
{
    return xcalloc(1, sizeof(struct elf_cache));
}

void elf_cache_free(struct elf_cache *cache)
{
    if (!cache)
        return;
    vec_each (entry, &cache->entries)
        elf_image_release(entry->image);
    vec_free(&cache->entries);
    free(cache);
}

static void drop_idle(struct elf_cache *cache)
{
    size_t idle = 0;
    vec_each (entry, &cache->entries)
        idle += entry->image->references == 1;
    size_t kept = 0;
    vec_each (entry, &cache->entries) {
        if (idle > IDLE_LIMIT && entry->image->references == 1) {
            elf_image_release(entry->image);
            idle--;
        } else {
            cache->entries.items[kept++] = *entry;
        }
    }
    cache->entries.count = kept;
}

/* Whether loading the file's first byte at `start` puts its code where the code is. */
static bool explains_code(const struct elf_headers *headers, remote_addr start,
                          const struct mapping *code)
{
    for (size_t at = 0; at < headers->file.e_phnum; at++) {
        const Elf64_Phdr *program = &headers->programs[at];
        if (program->p_type == PT_LOAD && (program->p_flags & PF_X) &&
            start - headers->base + program->p_vaddr - program->p_offset ==
                code->start - code->offset)
            return true;
    }
    return false;
}

/* Offset zero can be mapped more than once: by lld's small segments, or by a reader of the file. */
static bool find_start(struct wanted *wanted, const struct elf_headers *headers)
{
    vec_each (mapping, wanted->mappings) {
        if (mapping->offset == 0 && explains_code(headers, mapping->start, wanted->code)) {
            wanted->start = mapping->start;
            return true;
        }
    }
    return false;
}

static bool read_headers(struct wanted *wanted)
{
    struct memory *memory = wanted->process->memory;
    vec_each (mapping, wanted->mappings) {
        if (mapping->offset == 0 &&
            elf_headers_from_memory(&wanted->headers, memory, mapping->start) &&
            explains_code(&wanted->headers, mapping->start, wanted->code)) {
            wanted->start = mapping->start;
            return true;
        }
    }
    return false;
}

/* With no memory left to compare, as for a short-lived fork, only the very same file will do. */
static bool accepts(struct wanted *wanted, const struct elf_image *image, bool same_file)
{
    if (wanted->has_headers)
        return elf_headers_match(&wanted->headers, &image->headers);
    return same_file && find_start(wanted, &image->headers);
}

static struct elf_image *find_cached(const struct elf_cache *cache, struct wanted *wanted)
{
    vec_each (entry, &cache->entries) {
        /* An open descriptor keeps the inode from being reused, and a kernel has one vdso. */
        bool same_file = entry->image->binary.file.elf || entry->inode == 0;
        if (entry->device == wanted->code->device && entry->inode == wanted->code->inode &&
            accepts(wanted, entry->image, same_file))
            return entry->image;
    }
    return NULL;
}

static struct elf_image *try_file(struct wanted *wanted, int fd)
{
    struct stat status;
    bool same_file = fd >= 0 && fstat(fd, &status) == 0 && status.st_dev == wanted->code->device &&
                     status.st_ino == wanted->code->inode;
    struct elf_image *image = elf_image_from_file(fd, wanted->code->path);
    if (!image || accepts(wanted, image, same_file))
        return image;
    elf_image_release(image);
    return NULL;
}

static struct elf_image *open_image(struct wanted *wanted)
{
    struct address_space *process = wanted->process;
    const struct mapping *code = wanted->code;
    struct elf_image *image = NULL;
    if (code->inode) {
        image = try_file(wanted, process->open_mapped(process, code));
        if (!image)
            image = try_file(wanted, address_space_open_listed(process, code->path));
    }
    if (!image && wanted->has_headers)
        image = elf_image_from_memory(&wanted->headers, process->memory, wanted->start);
    if (image)
        elf_image_find_debug(image, code->path, process);
    return image;
}

struct elf_image *elf_cache_acquire(struct elf_cache *cache, struct address_space *process,
                                    const mapping_list *mappings, uint64_t *bias)
{
    struct wanted wanted = {.process = process, .mappings = mappings};
    vec_each (mapping, mappings)
        if (mapping->executable && !wanted.code)
            wanted.code = mapping;
    if (!wanted.code)
        return NULL;
    wanted.has_headers = read_headers(&wanted);

    struct elf_image *image = find_cached(cache, &wanted);
    if (!image) {
        image = open_image(&wanted);
        if (!image)
            return NULL;
        drop_idle(cache);
        vec_push(&cache->entries, {wanted.code->device, wanted.code->inode, image});
    }
    image->references++;
    *bias = wanted.start - (wanted.has_headers ? wanted.headers.base : image->headers.base);
    return image;
}
