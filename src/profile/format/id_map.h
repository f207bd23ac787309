/*
 * From a recording's ids to the reader's rows. A writer that has forgotten its tables defines the
 * same rows again under new ids, and mostly in the same order. So the map holds runs of ids whose
 * rows follow each other, and a deep stack that is written again costs one run.
 */
#pragma once

#include "rbsample/base/vec.h"

#include <stdbool.h>
#include <stdint.h>

struct id_run {
    uint64_t first_id;
    uint32_t first_row;
};

/* A zeroed map is empty. */
struct id_map {
    uint64_t last_id; /* not wrapped to 32 bits, as ids in the file are */
    uint32_t last_row;
    VEC(struct id_run) runs;
};

/* Defines the next id. */
void id_map_add(struct id_map *map, uint32_t row);
/* The row of the latest id with these 32 bits. False if there is none. */
bool id_map_find(const struct id_map *map, uint32_t id, uint32_t *row);
