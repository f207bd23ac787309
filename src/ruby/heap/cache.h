/* Memory that is read a block at a time and remembered, for many small reads of a still heap. */
#pragma once

#include "rbsample/base/memory.h"

enum {
    CACHE_BLOCK_SIZE = 4096, /* no mapping ends within one */
    CACHE_BLOCKS = 256
};

struct memory_cache {
    struct memory memory;
    struct memory *source;
    /* Copies that the owner has made already. They are looked in first. */
    struct memory_range windows[2];
    remote_addr held[CACHE_BLOCKS]; /* each block's address, or zero */
    uint8_t blocks[CACHE_BLOCKS][CACHE_BLOCK_SIZE];
};

/* The caller frees it. */
struct memory_cache *memory_cache_new(struct memory *source);

/* The bytes themselves if they lie within a window, or else NULL. */
static inline const uint8_t *memory_cache_peek(const struct memory_cache *cache,
                                               remote_addr address, size_t size)
{
    for (const struct memory_range *window = cache->windows; window < cache->windows + 2;
         window++) {
        uint64_t offset = address - window->address;
        if (offset < window->size && size <= window->size - offset)
            return window->bytes + offset;
    }
    return NULL;
}
