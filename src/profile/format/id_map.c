/* Runs of ids, found by binary search. */
#include "id_map.h"

void id_map_add(struct id_map *map, uint32_t row)
{
    if (++map->last_id == 1 || row != map->last_row + 1)
        vec_push(&map->runs, (struct id_run){map->last_id, row});
    map->last_row = row;
}

bool id_map_find(const struct id_map *map, uint32_t id, uint32_t *row)
{
    uint32_t age = (uint32_t)map->last_id - id;
    if (age >= map->last_id)
        return false;
    uint64_t wanted = map->last_id - age;
    size_t high = map->runs.count;
    /* A stack's caller is most often in the last run. */
    size_t low = vec_last(&map->runs)->first_id <= wanted ? high - 1 : 0;
    while (high - low > 1) {
        size_t middle = low + (high - low) / 2;
        if (map->runs.items[middle].first_id <= wanted)
            low = middle;
        else
            high = middle;
    }
    const struct id_run *run = &map->runs.items[low];
    *row = run->first_row + (uint32_t)(wanted - run->first_id);
    return true;
}
