/* The ELF files that one process has loaded. */
#pragma once

#include "rbsample/base/clock.h"
#include "rbsample/elf/fetcher.h"
#include "rbsample/elf/image.h"

/* Keeps images open across processes, so that a fork costs no parsing. */
struct elf_cache;
struct elf_space;

struct elf_library {
    const char *path;  /* as the process named it; raw bytes */
    remote_addr start; /* spans all of its file mappings */
    remote_addr end;
    uint64_t bias; /* process address minus file address; valid once it has an image */
    /* By clock_now. Before the first, its addresses may have been another library's. */
    nanoseconds loaded_from;
    nanoseconds loaded_until; /* when it was last seen to be there */
};

/* By its name. musl's loader is its libc too. */
bool elf_library_is_libc(const struct elf_library *library);

struct elf_cache *elf_cache_new(void);
void elf_cache_free(struct elf_cache *cache);

/* Reads the map once. `cache` and `process` must outlive the result. */
struct elf_space *elf_space_new(struct elf_cache *cache, struct address_space *process);
void elf_space_free(struct elf_space *space);
/* Reads the map again. On failure, as after an exit, the old one stays. */
bool elf_space_refresh(struct elf_space *space);
/* Looks whether a library is still there, and reads the map again if it is not. */
bool elf_space_confirm(struct elf_space *space, struct elf_library *library);
/* Grows with each refresh, so that what was learnt from an older map can be told apart. */
uint64_t elf_space_generation(const struct elf_space *space);

/* Libraries that hold code, the vdso too. They stay in place until the space is freed. */
size_t elf_space_count(const struct elf_space *space);
struct elf_library *elf_space_library(struct elf_space *space, size_t index);
/* The library whose code covers an address, or NULL. */
struct elf_library *elf_space_find(struct elf_space *space, remote_addr address);
/* Whether the address is executable but belongs to no file, as JIT code is. */
bool elf_space_is_generated(const struct elf_space *space, remote_addr address);
/* Whether the process has any such code. */
bool elf_space_has_generated(const struct elf_space *space);

/*
 * The library's image, opened on first use and owned by the space, or NULL. A file is used only if
 * it matches what is in memory; failing any, the image is rebuilt from memory.
 */
struct elf_image *elf_space_image(struct elf_space *space, struct elf_library *library);
/* Asks for the debug files of its libraries, and of those to come. `fetcher` must outlive it. */
void elf_space_fetch_debug(struct elf_space *space, struct debug_fetcher *fetcher);
