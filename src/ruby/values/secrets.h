/* Finding the secrets inside a text. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#define SECRET_MASK "[FILTERED]"

/* Part of a text. */
struct secret_extent {
    size_t start;
    size_t end;
};

/*
 * Finds the first secret from `from` on that the text itself names: a URL's password, or what
 * follows `token=`, `"token":`, `--token` or `Authorization:`. `text` has a zero after its `length`
 * bytes.
 */
bool secret_find(const char *text, size_t length, size_t from, struct secret_extent *found);
