/* The dynamic symbol table, found as the loader finds it, so that no section headers are needed. */
#include "image_private.h"

enum {
    CHAIN_LIMIT = 4096
};

struct dynamic_tables {
    uint64_t symbols;
    uint64_t names;
    uint64_t names_size;
    uint64_t hash;
    uint64_t gnu_hash;
};

/* glibc adds the bias to these entries in place. musl does not, and nobody does for the vdso. */
static uint64_t unrelocated(const struct elf_image *image, uint64_t address)
{
    uint64_t original = address - image->rebuilt.bias;
    for (size_t at = 0; at < image->segment_count; at++)
        if (original - image->segments[at].address < image->segments[at].size)
            return original;
    return address;
}

static struct dynamic_tables find_tables(struct elf_image *image)
{
    struct dynamic_tables tables = {0};
    const Elf64_Phdr *program = elf_headers_find(&image->headers, PT_DYNAMIC);
    if (!program)
        return tables;
    size_t count = program->p_filesz / sizeof(Elf64_Dyn);
    SCOPED_FREE Elf64_Dyn *entries =
        elf_image_copy(image, program->p_vaddr, count, sizeof *entries);
    for (size_t at = 0; entries && at < count && entries[at].d_tag != DT_NULL; at++) {
        uint64_t value = entries[at].d_un.d_val;
        if (entries[at].d_tag == DT_SYMTAB)
            tables.symbols = unrelocated(image, value);
        else if (entries[at].d_tag == DT_STRTAB)
            tables.names = unrelocated(image, value);
        else if (entries[at].d_tag == DT_STRSZ)
            tables.names_size = value;
        else if (entries[at].d_tag == DT_NEEDED)
            vec_push(&image->exports.needed, value);
        else if (entries[at].d_tag == DT_HASH)
            tables.hash = unrelocated(image, value);
        else if (entries[at].d_tag == DT_GNU_HASH)
            tables.gnu_hash = unrelocated(image, value);
    }
    return tables;
}

/* The GNU table states no count: the last symbol ends the chain that starts highest. */
static size_t count_by_gnu_hash(struct elf_image *image, uint64_t address)
{
    struct {
        uint32_t bucket_count, first_symbol, filter_words, filter_shift;
    } table;
    if (!elf_image_read(image, address, &table, sizeof table))
        return 0;
    address += sizeof table + table.filter_words * sizeof(uint64_t);
    SCOPED_FREE uint32_t *buckets =
        elf_image_copy(image, address, table.bucket_count, sizeof *buckets);
    size_t last = 0;
    for (size_t at = 0; buckets && at < table.bucket_count; at++)
        if (last < buckets[at])
            last = buckets[at];
    if (last < table.first_symbol)
        return 0;

    address += (table.bucket_count + last - table.first_symbol) * sizeof(uint32_t);
    for (size_t step = 0; step < CHAIN_LIMIT; step++) {
        uint32_t hash;
        if (!elf_image_read(image, address + step * sizeof hash, &hash, sizeof hash))
            break;
        if (hash & 1)
            return last + step + 1;
    }
    return 0;
}

static size_t count_symbols(struct elf_image *image, const struct dynamic_tables *tables)
{
    struct {
        uint32_t bucket_count, symbol_count;
    } table;
    if (tables->hash && elf_image_read(image, tables->hash, &table, sizeof table))
        return table.symbol_count;
    return tables->gnu_hash ? count_by_gnu_hash(image, tables->gnu_hash) : 0;
}

const struct elf_exports *elf_image_exports(struct elf_image *image)
{
    struct elf_exports *exports = &image->exports;
    if (exports->loaded)
        return exports;
    exports->loaded = true;
    struct dynamic_tables tables = find_tables(image);
    size_t count = count_symbols(image, &tables);
    if (!count || !tables.symbols || !tables.names)
        return exports;
    exports->symbols = elf_image_copy(image, tables.symbols, count, sizeof(Elf64_Sym));
    exports->names = elf_image_copy(image, tables.names, tables.names_size, 1);
    exports->names_size = exports->names ? tables.names_size : 0;
    exports->count = exports->symbols && exports->names ? count : 0;
    return exports;
}
