/* One number from the text of a stat file in procfs. */
#pragma once

#include <stdint.h>
#include <stdlib.h>
#include <string.h>

/* Fields are numbered as in proc(5), from 3 on. Zero if there is no such field, or no text. */
static inline uint64_t procfs_stat_field(const char *text, int number)
{
    /* The name, in parentheses, may hold anything. */
    const char *field = text ? strrchr(text, ')') : NULL;
    for (int at = 2; field && at < number; at++)
        field = strchr(field + 1, ' ');
    return field ? strtoull(field, NULL, 10) : 0;
}
