/* Symbols by name and by address, from every table that an image has. */
#include "image_private.h"

enum {
    /* How many symbols inside a function, such as its assembly labels, may be stepped over. */
    NESTING_LIMIT = 16,
    UNDERSCORE_LIMIT = 15
};

static bool is_defined(const Elf64_Sym *raw)
{
    return raw->st_shndx != SHN_UNDEF && raw->st_shndx != SHN_ABS;
}

static const char *export_name(const struct elf_exports *exports, const Elf64_Sym *raw)
{
    return raw->st_name < exports->names_size ? exports->names + raw->st_name : "";
}

bool elf_image_find_exported(struct elf_image *image, const char *name, struct elf_symbol *symbol)
{
    const struct elf_exports *exports = elf_image_exports(image);
    for (size_t at = 0; at < exports->count; at++) {
        const Elf64_Sym *raw = &exports->symbols[at];
        if (is_defined(raw) && strcmp(export_name(exports, raw), name) == 0) {
            *symbol = (struct elf_symbol){export_name(exports, raw), raw->st_value, raw->st_size};
            return true;
        }
    }
    return false;
}

/* Of its aliases, a programmer knows `read`, not `__read` or the local `__GI___libc_read`. */
static uint32_t rank_of(const Elf64_Sym *raw, const char *name)
{
    uint32_t underscores = 0;
    while (underscores < UNDERSCORE_LIMIT && name[underscores] == '_')
        underscores++;
    uint32_t binding = ELF64_ST_BIND(raw->st_info);
    return (raw->st_size == 0 ? 1U << 6 : 0) | (binding == STB_LOCAL ? 1U << 5 : 0) |
           underscores << 1 | (binding == STB_WEAK ? 1U : 0);
}

static void add_symbol(struct elf_symbols *symbols, const Elf64_Sym *raw, const char *name)
{
    unsigned type = ELF64_ST_TYPE(raw->st_info);
    if (!name || !*name || !is_defined(raw) || type == STT_SECTION || type == STT_FILE)
        return;
    symbol_list *list =
        type == STT_FUNC || type == STT_GNU_IFUNC ? &symbols->functions : &symbols->data;
    vec_push(list, {{name, raw->st_value, raw->st_size}, rank_of(raw, name)});
}

static void add_symbol_table(struct elf_symbols *symbols, Elf *elf)
{
    for (Elf_Scn *section = NULL; elf && (section = elf_nextscn(elf, section));) {
        const Elf64_Shdr *header = elf64_getshdr(section);
        if (!header || header->sh_type != SHT_SYMTAB)
            continue;
        const Elf_Data *data = elf_getdata(section, NULL);
        if (!data || !data->d_buf || data->d_type != ELF_T_SYM)
            return;
        const Elf64_Sym *table = data->d_buf;
        for (size_t at = 0; at < data->d_size / sizeof *table; at++)
            add_symbol(symbols, &table[at], elf_strptr(elf, header->sh_link, table[at].st_name));
        return;
    }
}

static int compare_symbols(const void *left, const void *right)
{
    const struct ranked_symbol *one = left;
    const struct ranked_symbol *other = right;
    if (one->symbol.address != other->symbol.address)
        return one->symbol.address < other->symbol.address ? -1 : 1;
    if (one->rank != other->rank)
        return one->rank < other->rank ? -1 : 1;
    return strcmp(one->symbol.name, other->symbol.name);
}

static struct elf_symbols *all_symbols(struct elf_image *image)
{
    struct elf_symbols *symbols = &image->symbols;
    if (symbols->loaded)
        return symbols;
    symbols->loaded = true;
    add_symbol_table(symbols, image->binary.file.elf);
    add_symbol_table(symbols, image->debug.file.elf);
    const struct elf_exports *exports = elf_image_exports(image);
    for (size_t at = 0; at < exports->count; at++)
        add_symbol(symbols, &exports->symbols[at], export_name(exports, &exports->symbols[at]));
    if (symbols->functions.count > 0)
        qsort(symbols->functions.items, symbols->functions.count, sizeof(struct ranked_symbol),
              compare_symbols);
    return symbols;
}

const symbol_list *elf_image_function_symbols(struct elf_image *image)
{
    return &all_symbols(image)->functions;
}

static bool find_in(const symbol_list *list, const char *name, struct elf_symbol *symbol)
{
    vec_each (each, list) {
        if (strcmp(each->symbol.name, name) == 0) {
            *symbol = each->symbol;
            return true;
        }
    }
    return false;
}

bool elf_image_find_symbol(struct elf_image *image, const char *name, struct elf_symbol *symbol)
{
    return elf_image_find_exported(image, name, symbol) ||
           find_in(&all_symbols(image)->data, name, symbol) ||
           find_in(&all_symbols(image)->functions, name, symbol);
}

/* The index of the first function that starts at or above an address. */
static size_t first_from(const symbol_list *functions, uint64_t address)
{
    size_t low = 0;
    for (size_t high = functions->count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (functions->items[middle].symbol.address < address)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

bool elf_image_symbol_at(struct elf_image *image, uint64_t address, struct elf_symbol *symbol)
{
    const symbol_list *functions = &all_symbols(image)->functions;
    size_t at = first_from(functions, address + 1);
    for (int step = 0; at > 0 && step < NESTING_LIMIT; step++) {
        at = first_from(functions, functions->items[at - 1].symbol.address);
        const struct elf_symbol *best = &functions->items[at].symbol;
        if (address == best->address || address - best->address < best->size) {
            *symbol = *best;
            return true;
        }
    }
    return false;
}
