/* The layout of C types, from DWARF in an image or in its separate debug file. */
#pragma once

#include "rbsample/elf/image.h"

struct elf_types;

struct elf_member {
    uint32_t bit_offset; /* from the start of the outermost type; bit 0 is the lowest of byte 0 */
    uint32_t bit_size;
};

/*
 * NULL when there is no DWARF. Compilation units whose file names (such as "vm.c") are in the
 * NULL-terminated `first_units` are searched first, and the others only for what those lack.
 * If `needed_type` is not NULL, DWARF that clearly lacks that type is skipped, to save time. The
 * name must be long, since compilers keep short ones outside .debug_str, where it is sought.
 */
struct elf_types *elf_types_open(struct elf_image *image, const char *const *first_units,
                                 const char *needed_type);
void elf_types_close(struct elf_types *types);
/* The file that the DWARF came from. */
const char *elf_types_origin(const struct elf_types *types);

/*
 * A path is a struct, union or typedef name, then members: "rb_vm_struct.ractor.set". Members of
 * anonymous structs and unions are found as in C. A bare type name gives the type's own size.
 */
bool elf_types_member(struct elf_types *types, const char *path, struct elf_member *member);
/* The value of an enumerator. */
bool elf_types_constant(struct elf_types *types, const char *name, uint64_t *value);
