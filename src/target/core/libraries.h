/*
 * The programs and libraries that a core's process had loaded. A core leaves out their code and
 * constants, so those come from the files. It does hold each one's first page, with its build id.
 */
#pragma once

#include "dump.h"
#include "rbsample/base/rights.h"
#include "rbsample/elf/headers.h"

struct core_library {
    const char *path; /* the dump's */
    remote_addr start;
    remote_addr end;
    struct elf_headers headers; /* as the core has them */
    int fd;                     /* -1 unless the file is there and is the same build */
};

struct core_libraries {
    VEC(struct core_library) loaded; /* lowest first */
    VEC(struct error) warnings;
};

void core_libraries_find(struct core_libraries *libraries, const struct core_dump *dump,
                         struct memory *memory, const struct rights *rights);
void core_libraries_free(struct core_libraries *libraries);

/* The library that a range is part of, or NULL if it is some other file's. */
const struct core_library *core_library_of(const struct core_libraries *libraries,
                                           const struct core_file_range *range);
bool core_library_has_code_in(const struct core_library *library,
                              const struct core_file_range *range);
