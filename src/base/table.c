/* The hash index behind TABLE: open addressing, at most three quarters full. */
#include "rbsample/base/table.h"
#include "rbsample/base/alloc.h"

#include <string.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

struct place {
    struct table_slot *slot; /* that holds the key, or the empty one where it belongs */
    uint32_t hash;
};

__attribute__((always_inline)) static inline struct place
probe(const struct table_index *index, const struct table_rows *rows, const void *key, size_t size)
{
    size_t mask = index->slot_count - 1;
    uint32_t hash = (uint32_t)XXH3_64bits(key, size);
    for (size_t at = hash & mask;; at = (at + 1) & mask) {
        struct table_slot *slot = &index->slots[at];
        if (!slot->row || (slot->hash == hash &&
                           memcmp(rows->bytes + (slot->row - 1) * rows->row_size, key, size) == 0))
            return (struct place){slot, hash};
    }
}

/* Every frame of every sample is looked up by keys of these sizes, so each gets code of its own. */
__attribute__((always_inline)) static inline struct place
find_place(const struct table_index *index, const struct table_rows *rows, const void *key)
{
    switch (rows->key_size) {
    case sizeof(uint64_t):
        return probe(index, rows, key, sizeof(uint64_t));
    case 3 * sizeof(uint32_t):
        return probe(index, rows, key, 3 * sizeof(uint32_t));
    case 3 * sizeof(uint64_t):
        return probe(index, rows, key, 3 * sizeof(uint64_t));
    default:
        return probe(index, rows, key, rows->key_size);
    }
}

static void insert(struct table_index *index, struct table_slot slot)
{
    size_t mask = index->slot_count - 1;
    size_t at = slot.hash & mask;
    while (index->slots[at].row)
        at = (at + 1) & mask;
    index->slots[at] = slot;
}

static void grow(struct table_index *index)
{
    struct table_index old = *index;
    index->slot_count = old.slot_count ? old.slot_count * 2 : 16;
    index->slots = xcalloc(index->slot_count, sizeof *index->slots);
    for (size_t at = 0; at < old.slot_count; at++) {
        if (old.slots[at].row)
            insert(index, old.slots[at]);
    }
    free(old.slots);
}

void *table_index_find(const struct table_index *index, struct table_rows rows, const void *key)
{
    uint32_t row = *rows.count ? find_place(index, &rows, key).slot->row : 0;
    return row ? rows.bytes + (row - 1) * rows.row_size : NULL;
}

void *table_index_put(struct table_index *index, struct table_rows rows, const void *key,
                      bool *added)
{
    if (*rows.count * 4 >= index->slot_count * 3)
        grow(index);
    struct place place = find_place(index, &rows, key);
    if (added)
        *added = !place.slot->row;
    if (!place.slot->row) {
        unsigned char *row = rows.bytes + *rows.count * rows.row_size;
        memset(row, 0, rows.row_size);
        memcpy(row, key, rows.key_size);
        *rows.count += 1;
        *place.slot = (struct table_slot){(uint32_t)*rows.count, place.hash};
    }
    return rows.bytes + (place.slot->row - 1) * rows.row_size;
}

/* An empty slot ends a search, so the entries after it are put in again, from their own starts. */
static void empty_slot(struct table_index *index, struct table_slot *slot)
{
    size_t mask = index->slot_count - 1;
    slot->row = 0;
    for (size_t at = (size_t)(slot - index->slots + 1) & mask; index->slots[at].row;
         at = (at + 1) & mask) {
        struct table_slot moved = index->slots[at];
        index->slots[at].row = 0;
        insert(index, moved);
    }
}

bool table_index_remove(struct table_index *index, struct table_rows rows, const void *key)
{
    struct table_slot *slot = *rows.count ? find_place(index, &rows, key).slot : NULL;
    uint32_t row = slot ? slot->row : 0;
    if (!row)
        return false;
    empty_slot(index, slot);
    if (row < *rows.count) {
        const unsigned char *last = rows.bytes + (*rows.count - 1) * rows.row_size;
        find_place(index, &rows, last).slot->row = row;
        memcpy(rows.bytes + (row - 1) * rows.row_size, last, rows.row_size);
    }
    *rows.count -= 1;
    return true;
}

void table_index_clear(struct table_index *index)
{
    if (index->slots)
        memset(index->slots, 0, index->slot_count * sizeof *index->slots);
}

void table_index_free(struct table_index *index)
{
    free(index->slots);
    *index = (struct table_index){0};
}
