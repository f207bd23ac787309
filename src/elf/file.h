/* An ELF file on disk, seen through libelf, and the search for those that hold its debug data. */
#pragma once

#include "rbsample/base/alloc.h"
#include "rbsample/elf/headers.h"

#include <libelf.h>

enum {
    /* For a file that has to be read from end to end. */
    ELF_WHOLE_FILE_LIMIT = 256 << 20
};

/* A zeroed one is absent. */
struct elf_file {
    char *path;
    int fd;
    Elf *elf;
    bool is_ours; /* no process could have written it, so its links are followed as our own */
};

/* A file, and the one that dwz has moved part of its DWARF to. */
struct elf_source {
    struct elf_file file;
    struct elf_file shared;
    bool lacks_shared; /* it names such a file, which was not found */
};

/*
 * A handle that reads rather than maps, so that a file cut short cannot raise SIGBUS. Sections that
 * would take too much memory look empty.
 */
Elf *elf_handle_open(int fd);
/* The same, with the file read at once. If that were done later, libelf would leak what it had
 * read. */
Elf *elf_handle_open_whole(int fd);
/* "" when it has none. */
const char *elf_section_name(Elf *elf, Elf_Scn *section);
/* These give NULL when there is no such section, or no `elf`. */
Elf_Scn *elf_section_named(Elf *elf, const char *wanted);
const Elf_Data *elf_section_bytes(Elf *elf, const char *wanted);
/* Takes the descriptor, which may be -1, even when it fails. */
bool elf_file_adopt(struct elf_file *file, int fd, const char *path);
void elf_file_close(struct elf_file *file);
void elf_source_close(struct elf_source *source);

/* These look where `process` can, and then in our own debug folders. It may be NULL. */
void elf_debug_find(struct elf_file *debug, const struct elf_build_id *build_id, Elf *binary,
                    const char *path, struct address_space *process);
void elf_debug_find_shared(struct elf_source *source, struct address_space *process);
/* The build id of the file that dwz has moved part of this one's DWARF to, if it has. */
bool elf_debug_shared_id(Elf *elf, struct elf_build_id *build_id);
/* Whether DEBUGINFOD_URLS names any. Only then is libdebuginfod's cache searched too. */
bool elf_debug_has_servers(void);
/* Looks in that cache alone. */
bool elf_debug_find_fetched(struct elf_source *debug, const struct elf_build_id *build_id);
