/* Offsets, sizes and constants of C types, from DWARF. */
#include "rbsample/elf/types.h"
#include "image_private.h"
#include "index.h"

#include <dwarf.h>

enum {
    PEEL_LIMIT = 32,
    /* Members looked at for one name. Damaged types can contain themselves. */
    MEMBER_LIMIT = 1 << 16,
    ANONYMOUS_LIMIT = 16,
    BYTE_LIMIT = 1 << 28
};

/* It has handles of its own, so that closing it gives back the megabytes that libdw has read. */
struct elf_types {
    struct elf_image *image;
    const char *origin;
    Elf *elf;
    Elf *shared_elf;
    Dwarf *dwarf;
    Dwarf *shared_dwarf;
    struct elf_index index;
};

/* A member, or a whole type, at some distance into the outermost type. */
struct place {
    Dwarf_Die type;
    uint64_t bit_offset;
    uint64_t bit_size; /* zero unless it is a bit field */
};

void elf_types_close(struct elf_types *types)
{
    if (!types)
        return;
    elf_index_close(&types->index);
    dwarf_end(types->dwarf);
    dwarf_end(types->shared_dwarf);
    elf_end(types->elf);
    elf_end(types->shared_elf);
    elf_image_release(types->image);
    free(types);
}

/*
 * libdw hands out names without checking that they end. Sections that hold names end in a zero
 * when they are sound, so putting one there, in our own copy, changes only damaged ones.
 */
static void terminate_names(Elf *elf)
{
    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
        const char *name = elf_section_name(elf, section);
        const char *kind = strstr(name, "debug_");
        if (!kind || !(strstr(kind, "_info") || strstr(kind, "_types") ||
                       (strstr(kind, "_str") && !strstr(kind, "_offsets"))))
            continue;
        const Elf_Data *data = elf_getdata(section, NULL);
        if (data && data->d_buf && data->d_size > 0)
            ((char *)data->d_buf)[data->d_size - 1] = '\0';
    }
}

/* libdw inflates every debug section as it opens a file, and most say nothing about types. */
static void hide_unused_sections(Elf *elf)
{
    static const char *const unused[] = {"debug_loc", "debug_line", "debug_r",    "debug_aranges",
                                         "debug_mac", "debug_pub",  "debug_frame"};
    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
        const char *name = elf_section_name(elf, section);
        GElf_Shdr header;
        for (size_t i = 0; i < ARRAY_COUNT(unused) && !strstr(name, "line_str"); i++) {
            if (strstr(name, unused[i]) && gelf_getshdr(section, &header)) {
                header.sh_type = SHT_NOBITS;
                gelf_update_shdr(section, &header);
            }
        }
    }
}

/* Inflating the names alone is a third of the work, and libdw then finds them ready. */
static bool may_mention(Elf *elf, const char *needed_type)
{
    for (Elf_Scn *section = NULL; needed_type && (section = elf_nextscn(elf, section));) {
        if (strcmp(elf_section_name(elf, section), ".debug_str") != 0 ||
            elf_compress(section, 0, 0) != 1)
            continue;
        const Elf_Data *data = elf_getdata(section, NULL);
        return !data || !data->d_buf ||
               memmem(data->d_buf, data->d_size, needed_type, strlen(needed_type));
    }
    return true;
}

static Dwarf *open_dwarf(const struct elf_file *file, const char *needed_type, Elf **elf)
{
    *elf = file->elf ? elf_handle_open(file->fd) : NULL;
    if (*elf)
        hide_unused_sections(*elf);
    Dwarf *dwarf =
        *elf && may_mention(*elf, needed_type) ? dwarf_begin_elf(*elf, DWARF_C_READ, NULL) : NULL;
    if (dwarf)
        terminate_names(*elf);
    return dwarf;
}

static struct elf_types *open_source(struct elf_image *image, const struct elf_source *source,
                                     const char *const *first_units, const char *needed_type)
{
    /* Left without the shared file, libdw would look for one itself, and not check it. */
    if (source->lacks_shared)
        return NULL;
    struct elf_types *types = xcalloc(1, sizeof *types);
    image->references++;
    types->image = image;
    types->origin = source->file.path;
    types->dwarf = open_dwarf(&source->file, source->shared.elf ? NULL : needed_type, &types->elf);
    types->shared_dwarf = open_dwarf(&source->shared, NULL, &types->shared_elf);
    if (types->dwarf && (types->shared_dwarf || !source->shared.elf)) {
        if (types->shared_dwarf)
            dwarf_setalt(types->dwarf, types->shared_dwarf);
        elf_index_open(&types->index, types->dwarf, first_units);
    }
    if (types->index.units.count > 0)
        return types;
    elf_types_close(types);
    return NULL;
}

struct elf_types *elf_types_open(struct elf_image *image, const char *const *first_units,
                                 const char *needed_type)
{
    struct elf_types *separate = open_source(image, &image->debug, first_units, needed_type);
    if (separate && separate->index.preferred_count > 0)
        return separate;
    struct elf_types *own = open_source(image, &image->binary, first_units, needed_type);
    bool use_own = own && (!separate || own->index.preferred_count > 0);
    elf_types_close(use_own ? separate : own);
    return use_own ? own : separate;
}

const char *elf_types_origin(const struct elf_types *types)
{
    return types->origin;
}

/* Goes through typedefs and qualifiers, and from a declaration to its definition. */
static bool resolve(struct elf_types *types, Dwarf_Die *type)
{
    for (int step = 0; step < PEEL_LIMIT; step++) {
        int tag = dwarf_tag(type);
        if (tag == DW_TAG_typedef || tag == DW_TAG_const_type || tag == DW_TAG_volatile_type ||
            tag == DW_TAG_restrict_type || tag == DW_TAG_atomic_type) {
            if (!elf_entry_follow(type, DW_AT_type, type))
                return false;
        } else if (dwarf_hasattr(type, DW_AT_signature)) {
            if (!elf_entry_follow(type, DW_AT_signature, type))
                return false;
        } else if (dwarf_hasattr(type, DW_AT_declaration)) {
            const char *name = elf_entry_name(type);
            return name && elf_index_find(&types->index, ELF_NAME_TAG, name, type);
        } else {
            return true;
        }
    }
    return false;
}

static bool read_number(Dwarf_Die *entry, unsigned name, uint64_t *value)
{
    Dwarf_Attribute attribute;
    return dwarf_formudata(dwarf_attr(entry, name, &attribute), value) == 0;
}

static bool read_byte_offset(Dwarf_Die *member, uint64_t *offset)
{
    Dwarf_Attribute attribute;
    *offset = 0;
    if (!dwarf_attr(member, DW_AT_data_member_location, &attribute))
        return true;
    /* DWARF 2 has an expression here, and later versions a constant. libdw makes them alike. */
    Dwarf_Op *operations;
    size_t count;
    if (dwarf_getlocation(&attribute, &operations, &count) != 0 || count != 1 ||
        operations->atom != DW_OP_plus_uconst)
        return false;
    *offset = operations->number;
    return *offset < BYTE_LIMIT;
}

static bool enter_member(struct elf_types *types, Dwarf_Die *member, struct place *place)
{
    uint64_t bytes;
    if (!elf_entry_follow(member, DW_AT_type, &place->type) || !resolve(types, &place->type) ||
        !read_byte_offset(member, &bytes))
        return false;
    place->bit_offset += bytes * 8;
    if (!read_number(member, DW_AT_bit_size, &place->bit_size))
        place->bit_size = 0;

    uint64_t bits;
    if (read_number(member, DW_AT_data_bit_offset, &bits)) {
        place->bit_offset += bits;
    } else if (read_number(member, DW_AT_bit_offset, &bits)) {
        /* The older encoding counts down from the top bit of a storage unit. */
        if (!read_number(member, DW_AT_byte_size, &bytes) &&
            !read_number(&place->type, DW_AT_byte_size, &bytes))
            return false;
        place->bit_offset += bytes * 8 - bits - place->bit_size;
    }
    return true;
}

struct member_search {
    struct elf_types *types;
    const char *name;
    size_t budget;
};

static bool find_member(struct member_search *search, struct place *place, int depth)
{
    Dwarf_Die member;
    if (depth > ANONYMOUS_LIMIT || dwarf_child(&place->type, &member) != 0)
        return false;
    do {
        if (search->budget == 0)
            return false;
        search->budget--;
        const char *name = elf_entry_name(&member);
        if (dwarf_tag(&member) != DW_TAG_member || (name && strcmp(name, search->name) != 0))
            continue;
        struct place inner = *place;
        if (enter_member(search->types, &member, &inner) &&
            (name || find_member(search, &inner, depth + 1))) {
            *place = inner;
            return true;
        }
    } while (elf_entry_next(&member));
    return false;
}

/* Over all dimensions; zero for a flexible array. */
static uint64_t element_count(Dwarf_Die *array)
{
    Dwarf_Die range;
    uint64_t total = dwarf_child(array, &range) == 0;
    for (bool more = total > 0; more && total < BYTE_LIMIT; more = elf_entry_next(&range)) {
        uint64_t count = 0;
        if (read_number(&range, DW_AT_upper_bound, &count))
            count++;
        else if (!read_number(&range, DW_AT_count, &count))
            return 0;
        total *= count < BYTE_LIMIT ? count : BYTE_LIMIT;
    }
    return total < BYTE_LIMIT ? total : BYTE_LIMIT;
}

/* dwarf_aggregate_size fails on arrays in partial and type units, which name no language. */
static bool size_of(struct elf_types *types, Dwarf_Die type, uint64_t *bytes)
{
    uint64_t count = 1;
    for (int step = 0; dwarf_tag(&type) == DW_TAG_array_type; step++) {
        count *= element_count(&type);
        if (step == PEEL_LIMIT || count >= BYTE_LIMIT ||
            !elf_entry_follow(&type, DW_AT_type, &type) || !resolve(types, &type))
            return false;
    }
    Dwarf_Word size;
    if (dwarf_aggregate_size(&type, &size) != 0 || size >= BYTE_LIMIT)
        return false;
    *bytes = count * size;
    return *bytes < BYTE_LIMIT;
}

bool elf_types_member(struct elf_types *types, const char *path, struct elf_member *member)
{
    SCOPED_FREE char *copy = xstrdup(path);
    char *rest = copy;
    struct place place = {0};
    if (!elf_index_find(&types->index, ELF_NAME_TAG | ELF_NAME_TYPEDEF, strsep(&rest, "."),
                        &place.type) ||
        !resolve(types, &place.type))
        return false;
    while (rest) {
        struct member_search search = {types, strsep(&rest, "."), MEMBER_LIMIT};
        if (!find_member(&search, &place, 0))
            return false;
    }

    uint64_t bytes;
    if (!size_of(types, place.type, &bytes) || place.bit_offset > UINT32_MAX ||
        place.bit_size > UINT32_MAX)
        return false;
    member->bit_offset = (uint32_t)place.bit_offset;
    member->bit_size = (uint32_t)(place.bit_size ? place.bit_size : bytes * 8);
    return true;
}

bool elf_types_constant(struct elf_types *types, const char *name, uint64_t *value)
{
    Dwarf_Die enumerator;
    return elf_index_find(&types->index, ELF_NAME_ENUMERATOR, name, &enumerator) &&
           read_number(&enumerator, DW_AT_const_value, value);
}
