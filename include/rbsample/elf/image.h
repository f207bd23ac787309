/*
 * One ELF file, as opened once and shared by every process that maps it. Addresses here are the
 * file's own: add a library's bias to get the process's. Nothing in this module is thread-safe.
 */
#pragma once

#include "rbsample/arch/arch.h"
#include "rbsample/base/memory.h"

struct elf_image;

struct elf_segment {
    uint64_t address;
    uint64_t size; /* in memory, so bss is included */
    bool writable;
    bool executable;
};

struct elf_symbol {
    const char *name; /* raw and mangled; lives as long as the image */
    uint64_t address;
    uint64_t size;
};

enum c_library {
    LIBC_UNKNOWN,
    LIBC_GNU,
    LIBC_MUSL
};

/* "gnu" or "musl", as in a target triple; or NULL. */
const char *c_library_name(enum c_library libc);

/* Opens a file that no process is known to map. */
struct elf_image *elf_image_open(const char *path, struct error *error);
void elf_image_release(struct elf_image *image);

/*
 * Distinct for every image that this run has opened, so it can key a cache.
 * It changes if the image's debug file comes later.
 */
uint64_t elf_image_serial(const struct elf_image *image);
/* NULL for a processor that rbsample does not know. */
const struct arch *elf_image_arch(const struct elf_image *image);
/* The one that it was built for, whether that is linked in or not. */
enum c_library elf_image_libc(struct elf_image *image);
/* Whether it is linked with no shared library, not even libc. Then it may export nothing. */
bool elf_image_is_standalone(struct elf_image *image);
/* Lower-case hex, or "". */
const char *elf_image_build_id(const struct elf_image *image);
const struct elf_segment *elf_image_segments(const struct elf_image *image, size_t *count);
/* Reads the file's bytes at an address. */
bool elf_image_read(struct elf_image *image, uint64_t address, void *into, size_t size);

/* A defined symbol from .dynsym alone, which is cheap to ask of every library. */
bool elf_image_find_exported(struct elf_image *image, const char *name, struct elf_symbol *symbol);
/* A defined symbol from any table, the debug file's too. */
bool elf_image_find_symbol(struct elf_image *image, const char *name, struct elf_symbol *symbol);
/* The function symbol that covers an address. */
bool elf_image_symbol_at(struct elf_image *image, uint64_t address, struct elf_symbol *symbol);
