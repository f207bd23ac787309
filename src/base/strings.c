/* Interned strings, told apart by a 128-bit digest. */
#include "rbsample/base/strings.h"
#include "rbsample/base/alloc.h"

#include <string.h>
#include <xxhash.h>

string_id strings_intern(struct strings *pool, const char *text, bool *added)
{
    bool is_new = false;
    string_id id = 0;
    if (*text) {
        XXH128_hash_t digest = XXH3_128bits(text, strlen(text));
        id = table_intern(&pool->rows, &digest, &is_new) + 1;
        if (is_new)
            pool->rows.items[id - 1].text = xstrdup(text);
    }
    if (added)
        *added = is_new;
    return id;
}

string_id strings_find(const struct strings *pool, const char *text)
{
    XXH128_hash_t digest = XXH3_128bits(text, strlen(text));
    const struct string_row *row = table_find(&pool->rows, &digest);
    return row ? (string_id)(row - pool->rows.items) + 1 : 0;
}

const char *strings_text(const struct strings *pool, string_id id)
{
    return id ? pool->rows.items[id - 1].text : "";
}

const char *strings_keep(struct strings *pool, const char *text)
{
    return strings_text(pool, strings_intern(pool, text, NULL));
}

size_t strings_count(const struct strings *pool)
{
    return pool->rows.count + 1;
}

void strings_free(struct strings *pool)
{
    vec_each (row, &pool->rows)
        free(row->text);
    table_free(&pool->rows);
}
