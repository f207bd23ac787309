/* A direct-mapped cache in front of a process's memory. */
#include "cache.h"
#include "rbsample/base/alloc.h"

static const uint8_t *block_at(struct memory_cache *cache, remote_addr start)
{
    size_t index = start / CACHE_BLOCK_SIZE % CACHE_BLOCKS;
    if (cache->held[index] != start) {
        bool is_read = memory_read(cache->source, start, cache->blocks[index], CACHE_BLOCK_SIZE);
        cache->held[index] = is_read ? start : 0;
    }
    return cache->held[index] ? cache->blocks[index] : NULL;
}

static bool read_range(struct memory_cache *cache, const struct memory_range *range)
{
    const uint8_t *copy = memory_cache_peek(cache, range->address, range->size);
    if (copy) {
        memcpy(range->bytes, copy, range->size);
        return true;
    }
    if (range->size > CACHE_BLOCK_SIZE)
        return cache->source->read(cache->source, range, 1) == 1;
    for (size_t done = 0; done < range->size;) {
        size_t offset = (range->address + done) % CACHE_BLOCK_SIZE;
        size_t room = CACHE_BLOCK_SIZE - offset;
        size_t size = range->size - done < room ? range->size - done : room;
        const uint8_t *block = block_at(cache, range->address + done - offset);
        if (!block)
            return cache->source->read(cache->source, range, 1) == 1;
        memcpy(range->bytes + done, block + offset, size);
        done += size;
    }
    return true;
}

static size_t read_ranges(struct memory *memory, const struct memory_range *ranges, size_t count)
{
    struct memory_cache *cache = CONTAINER_OF(memory, struct memory_cache, memory);
    size_t done = 0;
    while (done < count && read_range(cache, &ranges[done]))
        done++;
    return done;
}

struct memory_cache *memory_cache_new(struct memory *source)
{
    struct memory_cache *cache = xcalloc(1, sizeof *cache);
    cache->memory = (struct memory){.read = read_ranges, .is_frozen = source->is_frozen};
    cache->source = source;
    return cache;
}
