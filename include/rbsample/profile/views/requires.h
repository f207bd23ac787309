/* The view of a profile as a tree of the files that were loaded, each under the one that loaded it.
 */
#pragma once

#include "rbsample/profile/views/totals.h"

/* Stands for the time in `require` itself that cannot be put down to one file. */
#define REQUIRES_SEARCH "(finding and compiling files)"

struct required_file {
    const char *name; /* a path, or REQUIRES_SEARCH */
    uint32_t depth;   /* from zero */
    struct profile_cost cost;
};

struct profile_requires {
    VEC(struct required_file) files; /* depth first, with the largest total of each level first */
    uint64_t total;
};

struct profile_requires profile_requires_of(const struct profile *profile,
                                            enum profile_measure measure);
void profile_requires_free(struct profile_requires *loaded);
