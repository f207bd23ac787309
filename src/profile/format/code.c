/* Decoding libraries, functions, frames and stacks. One that is defined again is kept once. */
#include "recording.h"

static uint32_t row_of(const struct id_map *map, uint64_t id, struct wire_reader *fields)
{
    uint32_t row = 0;
    fields->bad |= id > UINT32_MAX || !id_map_find(map, (uint32_t)id, &row);
    return row;
}

static uint32_t row_or_none(const struct id_map *map, uint64_t id, struct wire_reader *fields)
{
    return id ? row_of(map, id, fields) : 0;
}

string_id recording_get_string(const struct recording *recording, struct wire_reader *fields)
{
    return recording->strings.items[wire_get_below(fields, recording->strings.count)].kept;
}

uint32_t recording_stack_row(const struct recording *recording, uint64_t id,
                             struct wire_reader *fields)
{
    return row_or_none(&recording->stack_ids, id, fields);
}

void recording_add_library(struct recording *recording, struct wire_reader *fields)
{
    struct profile_library library;
    library.path = recording_get_string(recording, fields);
    library.build_id = recording_get_string(recording, fields);
    library.arch = recording_get_string(recording, fields);
    id_map_add(&recording->library_ids, table_intern(&recording->libraries, &library, NULL));
}

void recording_add_func(struct recording *recording, struct wire_reader *fields)
{
    struct profile_func func = {.kind = (enum func_kind)wire_get_below(fields, FUNC_NOTE + 1)};
    func.name = func.label = recording_get_string(recording, fields);
    func.path = recording_get_string(recording, fields);
    func.line = (line_number)wire_get(fields);
    func.library = row_or_none(&recording->library_ids, wire_get(fields), fields);
    func.address = wire_get(fields);
    func.size = wire_get(fields);
    func_namer_note(&recording->merge->namer, &recording->merge->profile->strings, &func);
    id_map_add(&recording->func_ids, table_intern(&recording->funcs, &func, NULL));
}

void recording_add_frame(struct recording *recording, struct wire_reader *fields)
{
    const struct profile_filter *filter = &recording->merge->filter;
    enum native_mode mode = filter->has_native ? filter->native : recording->header.native;
    struct stored_frame_key key = {.func = row_of(&recording->func_ids, wire_get(fields), fields)};
    key.line = (line_number)wire_get(fields);
    bool plumbing = wire_get(fields) != 0;
    if (fields->bad)
        return;
    bool native = recording->funcs.items[key.func].func.kind == FUNC_NATIVE;
    key.hidden = (plumbing && mode != NATIVE_ALL) || (native && mode == NATIVE_NONE);
    id_map_add(&recording->frame_ids, table_intern(&recording->frames, &key, NULL));
}

void recording_add_stack(struct recording *recording, struct wire_reader *fields)
{
    struct id_map *ids = &recording->stack_ids;
    uint32_t distance = (uint32_t)wire_get_below(fields, (uint64_t)UINT32_MAX + 1);
    struct profile_stack key;
    key.caller = row_or_none(ids, (uint32_t)(ids->last_id + 1 - distance), fields);
    key.frame = row_of(&recording->frame_ids, wire_get(fields), fields);
    if (fields->bad)
        return;

    /* A stack that is written again follows its first writing, so most rows need no search. */
    uint32_t row = ids->last_row + 1;
    if (row >= recording->stacks.count || recording->stacks.items[row].key.caller != key.caller ||
        recording->stacks.items[row].key.frame != key.frame)
        row = table_intern(&recording->stacks, &key, NULL);
    struct stored_stack *stacks = recording->stacks.items;
    stacks[row].depth = stacks[key.caller].depth + 1;
    fields->bad = stacks[row].depth > WIRE_DEPTH_LIMIT;
    id_map_add(ids, row);
}
