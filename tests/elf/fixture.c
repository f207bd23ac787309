/* Helpers for the tests of ELF files and of unwinding. */
#include "elf/fixture.h"
#include "rbsample/base/file.h"

#include <fcntl.h>

const char *shapes_build(const char *name, const char *const *flags)
{
    const char *path = test_path(name);
    command_output(args_join(ARGS("cc", "-shared", "-fPIC", "-O1", "-Wl,--build-id", "-o", path,
                                  (SOURCE_DIR "/tests/elf/fixtures/shapes.c"),
                                  (SOURCE_DIR "/tests/elf/fixtures/others.c")),
                             flags));
    return path;
}

struct elf_image *image_open(const char *path)
{
    struct error error;
    struct elf_image *image = elf_image_open(test_path(path), &error);
    if (!image)
        test_fail("%s", error.cause);
    return image;
}

static const char *find_after(const char *text, const char *marker)
{
    const char *found = strstr(text, marker);
    if (!found)
        test_fail("no \"%s\" in:\n%s", marker, text);
    return found + strlen(marker);
}

uint64_t symbol_address(const char *path, const char *name)
{
    const char *table = test_format("\n%s", command_output(ARGS("nm", "--portability", path)));
    const char *type_letter = find_after(table, test_format("\n%s ", name));
    return strtoull(type_letter + 1, NULL, 16);
}

struct elf_extent section_in_file(const char *path, const char *name)
{
    const char *table = command_output(ARGS("objdump", "--section-headers", path));
    char *rest;
    struct elf_extent section = {0};
    section.size = strtoull(find_after(table, test_format(" %s ", name)), &rest, 16);
    for (int column = 0; column < 3; column++)
        section.address = strtoull(rest, &rest, 16);
    return section;
}

struct watched watched_open(struct child *child)
{
    struct error error;
    struct watched watched = {.child = child, .process = live_process_open(child->pid, &error)};
    if (!watched.process)
        test_fail("%s", error.cause);
    watched.cache = elf_cache_new();
    watched.space = elf_space_new(watched.cache, &watched.process->space);
    return watched;
}

static int refuse(struct address_space *space, const struct mapping *mapping)
{
    (void)space, (void)mapping;
    return -1;
}

void watched_drop_privilege(struct watched *watched)
{
    watched->process->space.open_mapped = refuse;
}

void watched_close(struct watched *watched)
{
    elf_space_free(watched->space);
    elf_cache_free(watched->cache);
    process_close(watched->process);
}

remote_addr child_wait_address(struct child *child, const char *prefix)
{
    return strtoull(child_wait_line(child, prefix), NULL, 16);
}

uint64_t random_next(uint64_t *seed)
{
    *seed = *seed * 6364136223846793005U + 1442695040888963407U;
    return *seed >> 33;
}

void bytes_damage(uint8_t *bytes, size_t size, uint64_t *seed)
{
    static const uint8_t edges[] = {0x00, 0x01, 0x7f, 0x80, 0xff};
    for (uint64_t left = 1 + random_next(seed) % 4; left > 0; left--) {
        uint64_t choice = random_next(seed);
        bytes[random_next(seed) % size] =
            choice % 2 ? edges[choice / 2 % ARRAY_COUNT(edges)] : (uint8_t)(choice / 2);
    }
}

uint8_t *bytes_load(const char *path, size_t *size)
{
    SCOPED_FD int fd = file_open_regular(AT_FDCWD, test_path(path));
    char *bytes = file_read_all(fd, SIZE_MAX, size);
    if (!bytes)
        test_fail("cannot read %s", path);
    return test_keep(bytes);
}

void bytes_save(const char *path, const uint8_t *bytes, size_t size)
{
    SCOPED_FD int fd = open(test_path(path), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0700);
    if (fd < 0 || !file_write_all(fd, bytes, size))
        test_fail("cannot write %s", path);
}
