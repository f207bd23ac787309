/* Made-up runs of a program on a noisy machine, whose true times are known. */
#pragma once

#include "support/support.h"

/*
 * A stack, as "<main>;Shop#total;String#gsub", and its time. A frame is the application's unless
 * it is of `String`, is the garbage collection, or starts with "Gem".
 */
struct work {
    const char *stack;
    double milliseconds;
};

#define WORK(...) ((const struct work[]){__VA_ARGS__, {0}})

struct runs {
    const struct work *base;
    const struct work *new;
    unsigned count;       /* on each side; 20 by default */
    double machine_noise; /* the deviation of a whole run's time; 4% by default */
    double drift;         /* the same, for what the two runs of a pair share */
    bool unpaired;
    unsigned short seed;
};

/* Fills the folders "base" and "new". Paths, lines and gem versions differ between the two. */
void runs_write(struct runs runs);
/* Writes them, and runs `diff --fail-over 10%`, which must give this verdict and its status. */
json_t *runs_expect(struct runs runs, const char *verdict);
