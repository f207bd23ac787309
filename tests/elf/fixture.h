/* Compiling small programs, damaging them, and watching them run. The native suite uses it too. */
#pragma once

#include "rbsample/elf/frames.h"
#include "rbsample/elf/space.h"
#include "rbsample/target/live/process.h"
#include "support/support.h"

struct watched {
    struct child *child;
    struct process *process;
    struct elf_cache *cache;
    struct elf_space *space;
};

/* Builds fixtures/shapes.c and others.c into a library in the test's folder. Gives its path. */
const char *shapes_build(const char *name, const char *const *flags);
struct elf_image *image_open(const char *path);
/* As nm gives it. */
uint64_t symbol_address(const char *path, const char *name);

/* Opens a child that has started up. A scoped `watched_close` must follow. */
struct watched watched_open(struct child *child);
/* Leaves the watcher without /proc/PID/map_files, as an ordinary user is. */
void watched_drop_privilege(struct watched *watched);
void watched_close(struct watched *watched);
remote_addr child_wait_address(struct child *child, const char *prefix);

/* The same seed gives the same numbers. */
uint64_t random_next(uint64_t *seed);
/* Overwrites a few bytes with values that tend to break parsers. */
void bytes_damage(uint8_t *bytes, size_t size, uint64_t *seed);
/* The bytes last until the test ends. */
uint8_t *bytes_load(const char *path, size_t *size);
void bytes_save(const char *path, const uint8_t *bytes, size_t size);
/* Where a section lies in its file, as objdump gives it. */
struct elf_extent section_in_file(const char *path, const char *name);
