/* Interned strings. A zeroed pool is empty. Its texts stay in place until the pool is freed. */
#pragma once

#include "rbsample/base/table.h"

/* Zero is always the empty string. */
typedef uint32_t string_id;

struct string_row {
    uint64_t digest[2];
    char *text;
};

struct strings {
    TABLE(struct string_row) rows;
};

/* `added` may be NULL. */
string_id strings_intern(struct strings *pool, const char *text, bool *added);
/* Zero if the pool does not have it. */
string_id strings_find(const struct strings *pool, const char *text);
const char *strings_text(const struct strings *pool, string_id id);
/* The pool's own copy of `text`: equal strings give equal pointers. */
const char *strings_keep(struct strings *pool, const char *text);
/* One more than the highest id. */
size_t strings_count(const struct strings *pool);
void strings_free(struct strings *pool);
