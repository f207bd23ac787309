/* Finding the right image for what a live process has loaded. The process says where things are. */
#include "elf/fixture.h"

#include <unistd.h>

static const char *loader_build(const char *const *flags)
{
    command_output(args_join(
        ARGS("cc", "-o", "loader", (SOURCE_DIR "/tests/elf/fixtures/loader.c"), "-ldl"), flags));
    return test_path("loader");
}

static struct watched loader_start(void)
{
    struct child *child = child_start(ARGS(loader_build(ARGS("-O0"))));
    child_wait_line(child, "main");
    struct watched watched = watched_open(child);
    watched_drop_privilege(&watched);
    return watched;
}

static remote_addr loader_do(struct watched *loader, const char *request)
{
    child_send(loader->child, request);
    remote_addr result = child_wait_address(loader->child, "done");
    cr_assert(elf_space_refresh(loader->space));
    return result;
}

/* Checks that the function at `address` is `name`, with unwind rules. Gives its image. */
static struct elf_image *expect_function(struct elf_space *space, remote_addr address,
                                         const char *name)
{
    struct elf_library *library = elf_space_find(space, address);
    cr_assert_not_null(library, "no library holds %s", name);
    struct elf_image *image = elf_space_image(space, library);
    cr_assert_not_null(image, "no image of %s", library->path);
    struct elf_symbol symbol;
    cr_assert(elf_image_find_symbol(image, name, &symbol), "no %s in %s", name, library->path);
    cr_expect_eq(symbol.address + library->bias, address);
    struct frame_rule rule = elf_image_frame_rule(image, symbol.address);
    cr_expect(rule.kind == FRAME_FROM_SP && rule.offset == 8, "wrong rule on entry to %s", name);
    return image;
}

static int edition_of(struct elf_image *image)
{
    struct elf_symbol symbol;
    int edition = 0;
    cr_assert(elf_image_find_exported(image, "shapes_edition", &symbol));
    cr_assert(elf_image_read(image, symbol.address, &edition, sizeof edition));
    return edition;
}

Test(space, executables_however_they_are_linked_or_started)
{
    const char *const *flags[] = {ARGS("-pie", "-fPIE"), ARGS("-no-pie"),
                                  ARGS("-Wl,-z,noseparate-code"),
                                  ARGS("-Wl,-z,max-page-size=0x200000")};
    for (size_t at = 0; at < 2 * ARRAY_COUNT(flags); at++) {
        const char *const *command = ARGS(SYSTEM_LOADER, test_path("loader"));
        if (at % 2 == 0)
            loader_build(flags[at / 2]);
        struct child *child = child_start(command + at % 2);
        remote_addr main_address = child_wait_address(child, "main");
        SCOPED(watched_close) struct watched loader = watched_open(child);
        expect_function(loader.space, main_address, "main");
        child_succeed(child);
    }
}

Test(space, vdso_is_read_from_memory)
{
    struct child *child = child_start(ARGS(loader_build(ARGS("-O0"))));
    remote_addr start = child_wait_address(child, "vdso");
    SCOPED(watched_close) struct watched loader = watched_open(child);
    struct elf_library *library = elf_space_find(loader.space, start);
    cr_assert_not_null(library);
    struct elf_symbol symbol;
    cr_assert(
        elf_image_find_exported(elf_space_image(loader.space, library), "clock_gettime", &symbol));
    expect_function(loader.space, start + symbol.address, "__vdso_clock_gettime");
}

Test(space, libraries_and_generated_code_come_and_go)
{
    SCOPED(watched_close) struct watched loader = loader_start();
    cr_expect_not(elf_space_has_generated(loader.space));
    size_t before = elf_space_count(loader.space);
    remote_addr area = loader_do(&loader, shapes_build("lib.so", ARGS("-g0")));
    expect_function(loader.space, area, "shapes_area");
    struct elf_library *library = elf_space_library(loader.space, before);
    cr_expect_str_eq(library->path, test_path("lib.so"));

    remote_addr generated = loader_do(&loader, "generate");
    cr_expect(elf_space_is_generated(loader.space, generated + 4095));
    cr_expect_not(elf_space_is_generated(loader.space, area));
    cr_expect_null(elf_space_find(loader.space, generated));
    cr_expect_eq(elf_space_find(loader.space, area), library);

    loader_do(&loader, "close");
    cr_expect_null(elf_space_find(loader.space, area));
    cr_expect_eq(elf_space_count(loader.space), before + 1);
}

/* Ruby maps its own files like this to print a C backtrace. */
Test(space, a_plain_mapping_of_a_library_does_not_move_it)
{
    SCOPED(watched_close) struct watched loader = loader_start();
    const char *path = shapes_build("lib.so", ARGS("-DEDITION=64"));
    remote_addr area = loader_do(&loader, path);
    loader_do(&loader, test_format("view %s", path));
    expect_function(loader.space, area, "shapes_area");
}

Test(space, a_replaced_or_deleted_library_is_rebuilt_from_memory)
{
    const char *identities[] = {"-Wl,--build-id", "-Wl,--build-id=none"};
    for (size_t at = 0; at < 2 * ARRAY_COUNT(identities); at++) {
        SCOPED(watched_close) struct watched loader = loader_start();
        const char *path = shapes_build("lib.so", ARGS(identities[at / 2]));
        remote_addr area = loader_do(&loader, path);
        cr_assert_eq(unlink(path), 0);
        if (at % 2)
            shapes_build("lib.so", ARGS(identities[at / 2], "-DEDITION=2"));
        cr_expect_eq(edition_of(expect_function(loader.space, area, "shapes_area")), 1);
        child_succeed(loader.child);
    }
}

Test(space, processes_share_an_image_until_the_file_is_rewritten)
{
    SCOPED(watched_close) struct watched first = loader_start();
    const char *path = shapes_build("lib.so", ARGS("-g0"));
    remote_addr area = loader_do(&first, path);
    struct elf_image *original = expect_function(first.space, area, "shapes_area");
    child_succeed(first.child);

    for (int edition = 1; edition <= 2; edition++) {
        if (edition == 2) /* cp keeps the inode */
            command_output(ARGS("cp", shapes_build("new.so", ARGS("-DEDITION=2")), path));
        SCOPED(watched_close) struct watched next = loader_start();
        area = loader_do(&next, path);
        struct elf_space *space = elf_space_new(first.cache, &next.process->space);
        struct elf_image *image = expect_function(space, area, "shapes_area");
        cr_expect_eq(image == original, edition == 1);
        cr_expect_eq(edition_of(image), edition);
        elf_space_free(space);
        child_succeed(next.child);
    }
}

Test(space, after_an_exit_only_the_very_same_file_is_used)
{
    SCOPED(watched_close) struct watched loader = loader_start();
    remote_addr kept = loader_do(&loader, shapes_build("kept.so", ARGS("-g0")));
    struct elf_image *cached = expect_function(loader.space, kept, "shapes_area");
    struct elf_space *later = elf_space_new(loader.cache, &loader.process->space);
    remote_addr replaced = loader_do(&loader, shapes_build("replaced.so", ARGS("-g0")));
    command_output(ARGS("mv", shapes_build("new.so", ARGS("-DEDITION=2")), "replaced.so"));
    child_succeed(loader.child);

    cr_expect_not(elf_space_refresh(loader.space));
    cr_expect_eq(expect_function(later, kept, "shapes_area"), cached);
    cr_expect_null(elf_space_image(loader.space, elf_space_find(loader.space, replaced)));
    elf_space_free(later);
}
