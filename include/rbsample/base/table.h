/*
 * Interning tables: typed rows, kept in the order they were added and found by hash.
 *
 * A row starts with its key, which may be the whole row. Keys are compared as bytes, so they must
 * have no padding, and one table is always given the same type of key. A zeroed table is empty.
 * `vec_each` walks the rows. Pointers to rows do not survive an addition; their indexes do.
 */
#pragma once

#include "rbsample/base/vec.h"

#include <stdbool.h>
#include <stdint.h>

/* With the hash here, a search or a rehash touches no row but the one that it finds. */
struct table_slot {
    uint32_t row; /* its index plus one, or zero */
    uint32_t hash;
};

struct table_index {
    struct table_slot *slots;
    size_t slot_count;
};

#define TABLE(row)                \
    struct {                      \
        row *items;               \
        size_t count;             \
        size_t capacity;          \
        struct table_index index; \
    }

struct table_rows {
    unsigned char *bytes;
    size_t *count;
    size_t row_size;
    size_t key_size;
};

#define table_rows_of(table, key)                                                    \
    ((struct table_rows){(unsigned char *)(table)->items, (size_t *)&(table)->count, \
                         vec_item_size(table), sizeof(__typeof__(*(key)))})

/* The row for `*key`, or NULL. */
#define table_find(table, key) \
    ((__typeof__((table)->items))table_index_find(&(table)->index, table_rows_of(table, key), key))

/* The row for `*key`. A new one is zeroed past its key. `added` may be NULL. */
#define table_put(table, key, added)                                                              \
    (vec_reserve(table, (table)->count + 1),                                                      \
     (__typeof__((table)->items))table_index_put(&(table)->index, table_rows_of(table, key), key, \
                                                 added))

/* As table_put, but gives the row's index. */
#define table_intern(table, key, added)                                       \
    __extension__({                                                           \
        __typeof__((table)->items) table_row_ = table_put(table, key, added); \
        (uint32_t)(table_row_ - (table)->items);                              \
    })

/* Says whether `*key` had a row. The last row takes its place, and so changes its index. */
#define table_remove(table, key) table_index_remove(&(table)->index, table_rows_of(table, key), key)

#define table_clear(table) ((table)->count = 0, table_index_clear(&(table)->index))
#define table_free(table) (vec_free(table), table_index_free(&(table)->index))

void *table_index_find(const struct table_index *index, struct table_rows rows, const void *key);
void *table_index_put(struct table_index *index, struct table_rows rows, const void *key,
                      bool *added) __attribute__((returns_nonnull));
bool table_index_remove(struct table_index *index, struct table_rows rows, const void *key);
void table_index_clear(struct table_index *index);
void table_index_free(struct table_index *index);
