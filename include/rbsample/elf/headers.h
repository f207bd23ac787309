/* What identifies an ELF file, read alike from the file and from a process that has loaded it. */
#pragma once

#include "rbsample/base/memory.h"

#include <elf.h>

enum {
    ELF_PROGRAM_LIMIT = 64,
    ELF_BUILD_ID_LIMIT = 64
};

struct elf_build_id {
    char hex[2 * ELF_BUILD_ID_LIMIT + 1]; /* "" when there is none */
};

struct elf_headers {
    Elf64_Ehdr file;
    Elf64_Phdr programs[ELF_PROGRAM_LIMIT];
    uint64_t base; /* the address that the file gives its own first byte */
    struct elf_build_id build_id;
};

/* Both fail for anything but a 64-bit little-endian executable or shared object. */
bool elf_headers_from_file(struct elf_headers *headers, int fd);
bool elf_headers_from_memory(struct elf_headers *headers, struct memory *memory, remote_addr start);

/* Whether two sets of headers describe the same build. */
bool elf_headers_match(const struct elf_headers *one, const struct elf_headers *other);
/* The first program header of a type, or NULL. */
const Elf64_Phdr *elf_headers_find(const struct elf_headers *headers, uint32_t type);

struct elf_build_id elf_build_id_of(const uint8_t *bytes, size_t size);
bool elf_read_at(int fd, uint64_t offset, void *into, size_t size);
