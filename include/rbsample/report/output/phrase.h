/* Numbers as people read them. */
#pragma once

#include "rbsample/profile/views/totals.h"

/* A short text by value, for use within one expression. */
struct phrase {
    char text[40];
};

/* "1.52 s", "610 ms" or "0.4 ms". */
struct phrase phrase_of_time(nanoseconds time);
/* "12,345". */
struct phrase phrase_of_count(uint64_t count);
/* A time as above, "1.52 M" objects or "610 kB". */
struct phrase phrase_of_amount(enum profile_unit unit, uint64_t amount);
/* "CPU time", "Waiting for the GVL" and so on. */
const char *measure_phrase(enum profile_measure measure);
double percent_of(uint64_t part, uint64_t whole);
