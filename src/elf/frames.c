/* Where functions start and end, from the sorted table in .eh_frame_hdr or else from .eh_frame. */
#include "rbsample/elf/frames.h"
#include "image_private.h"

#include <dwarf.h>

/* How a frame description entry begins, in the usual encoding. */
struct description {
    uint32_t length;
    uint32_t common_entry;
    int32_t function; /* from this field */
    uint32_t size;
};

static int compare_entries(const void *left, const void *right)
{
    int32_t one = ((const struct elf_unwind_entry *)left)->function;
    int32_t other = ((const struct elf_unwind_entry *)right)->function;
    return (one > other) - (one < other);
}

/* The linker makes the table only if it is asked to, and musl-gcc and `gcc -static` may not ask. */
static void make_table(struct elf_image *image)
{
    Elf_Scn *section = elf_section_named(image->binary.file.elf, ".eh_frame");
    const Elf64_Shdr *header = section ? elf64_getshdr(section) : NULL;
    SCOPED_FREE uint8_t *bytes =
        header ? elf_image_copy(image, header->sh_addr, header->sh_size, 1) : NULL;
    if (!bytes)
        return;
    VEC(struct elf_unwind_entry) entries = {0};
    struct description entry;
    for (size_t at = 0; at + sizeof entry <= header->sh_size;
         at += sizeof entry.length + entry.length) {
        memcpy(&entry, bytes + at, sizeof entry);
        size_t function = at + offsetof(struct description, function) + (size_t)entry.function;
        if (entry.length && entry.common_entry)
            vec_push(&entries, {(int32_t)function, (int32_t)at});
    }
    if (entries.count)
        qsort(entries.items, entries.count, sizeof *entries.items, compare_entries);
    image->unwind.table.address = header->sh_addr;
    image->unwind.entries = entries.items;
    image->unwind.count = entries.count;
}

static const struct elf_unwind *load_table(struct elf_image *image)
{
    struct elf_unwind *unwind = &image->unwind;
    if (unwind->loaded)
        return unwind;
    unwind->loaded = true;
    const Elf64_Phdr *program = elf_headers_find(&image->headers, PT_GNU_EH_FRAME);
    struct elf_frame_table_header header;
    if (!program)
        make_table(image);
    if (!program || !elf_image_read(image, program->p_vaddr, &header, sizeof header) ||
        header.version != 1 || header.pointer_encoding != (DW_EH_PE_pcrel | DW_EH_PE_sdata4) ||
        header.count_encoding != DW_EH_PE_udata4 ||
        header.entry_encoding != (DW_EH_PE_datarel | DW_EH_PE_sdata4))
        return unwind;
    unwind->table = (struct elf_frame_table){program->p_vaddr, header};
    unwind->entries = elf_image_copy(image, program->p_vaddr + sizeof header, header.count,
                                     sizeof *unwind->entries);
    unwind->count = unwind->entries ? header.count : 0;
    return unwind;
}

bool elf_image_frame_table(struct elf_image *image, struct elf_frame_table *table)
{
    const struct elf_unwind *unwind = load_table(image);
    *table = unwind->table;
    return unwind->count > 0 && table->header.count > 0;
}

static uint64_t offset_by(uint64_t address, int32_t offset)
{
    return address + (uint64_t)(int64_t)offset;
}

static uint64_t function_size(struct elf_image *image, size_t index)
{
    const struct elf_unwind *unwind = &image->unwind;
    uint64_t start = offset_by(unwind->table.address, unwind->entries[index].function);
    uint64_t address = offset_by(unwind->table.address, unwind->entries[index].description);
    struct description entry;
    if (elf_image_read(image, address, &entry, sizeof entry) &&
        offset_by(address + offsetof(struct description, function), entry.function) == start)
        return entry.size;
    if (index + 1 < unwind->count)
        return offset_by(unwind->table.address, unwind->entries[index + 1].function) - start;
    return 0;
}

bool elf_image_function(struct elf_image *image, size_t index, struct elf_extent *function)
{
    const struct elf_unwind *unwind = load_table(image);
    if (index >= unwind->count)
        return false;
    function->address = offset_by(unwind->table.address, unwind->entries[index].function);
    function->size = function_size(image, index);
    return true;
}

bool elf_image_function_at(struct elf_image *image, uint64_t address, struct elf_extent *function)
{
    const struct elf_unwind *unwind = load_table(image);
    size_t low = 0;
    for (size_t high = unwind->count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (offset_by(unwind->table.address, unwind->entries[middle].function) <= address)
            low = middle + 1;
        else
            high = middle;
    }
    return low > 0 && elf_image_function(image, low - 1, function) &&
           address - function->address < function->size;
}
