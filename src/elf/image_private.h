/* The inside of an image, shared by the files that read its parts. */
#pragma once

#include "file.h"
#include "rbsample/base/table.h"
#include "rbsample/elf/frames.h"

#include <elfutils/libdw.h>

struct ranked_symbol {
    struct elf_symbol symbol;
    uint32_t rank; /* among names for one address, the lowest is shown */
};

typedef VEC(struct ranked_symbol) symbol_list;

struct elf_exports {
    bool loaded;
    Elf64_Sym *symbols;
    size_t count;
    char *names;
    size_t names_size;
    VEC(uint64_t) needed; /* the libraries that it is linked with, as offsets in `names` */
};

struct elf_symbols {
    bool loaded;
    symbol_list functions; /* by address, then rank */
    symbol_list data;
};

/* A row of .eh_frame_hdr: both are offsets from that section. */
struct elf_unwind_entry {
    int32_t function;
    int32_t description;
};

struct elf_unwind {
    bool cfi_loaded;
    Dwarf_CFI *cfi;
    Elf *whole_file; /* only for one that has no .eh_frame section */
    bool loaded;
    struct elf_frame_table table;
    struct elf_unwind_entry *entries;
    size_t count;
};

struct elf_callee {
    uint64_t address;
    bool may_return;
};

/* What has been learnt of the code that has no unwind tables. */
struct elf_inferred {
    VEC(uint64_t) bounds; /* of its regions, in order */
    TABLE(struct elf_callee) callees;
};

/* The loaded segments of a file that is out of reach, put back at their file offsets. */
struct elf_rebuilt {
    uint8_t *bytes;
    size_t size;
    uint64_t bias; /* of the process that they were read from */
    Elf *elf;
};

struct elf_image {
    size_t references;
    uint64_t serial;
    struct elf_headers headers;
    struct elf_segment segments[ELF_PROGRAM_LIMIT];
    size_t segment_count;
    struct elf_source binary; /* absent when it was rebuilt */
    struct elf_rebuilt rebuilt;
    struct elf_source debug;
    bool was_requested; /* from a debug_fetcher */
    struct elf_exports exports;
    struct elf_symbols symbols;
    struct elf_unwind unwind;
    struct elf_inferred inferred;
};

/* Takes the descriptor, and gives NULL unless it is an ELF file. */
struct elf_image *elf_image_from_file(int fd, const char *path);
/* `headers` are those found at `start`. */
struct elf_image *elf_image_from_memory(const struct elf_headers *headers, struct memory *memory,
                                        remote_addr start);
/* Done as soon as an image is accepted, since the root of `process` goes when it exits. */
void elf_image_find_debug(struct elf_image *image, const char *path, struct address_space *process);
/* Looks again, in the cache that a debug_fetcher fills. */
void elf_image_find_fetched(struct elf_image *image);

/* A copy of `count` items that the caller frees, with a zero byte after them; or NULL. */
void *elf_image_copy(struct elf_image *image, uint64_t address, size_t count, size_t item_size);
/* Reads .dynsym on first use. It is empty when it is missing or damaged. */
const struct elf_exports *elf_image_exports(struct elf_image *image);
/* From every table, by address. */
const symbol_list *elf_image_function_symbols(struct elf_image *image);
/* Each function that has an unwind entry, by address. Fails past the last. */
bool elf_image_function(struct elf_image *image, size_t index, struct elf_extent *function);
/* The code around an address, from the nearest function that is known to begin, to the next. */
bool elf_image_region_at(struct elf_image *image, uint64_t address, struct elf_extent *region);
