/* Symbols, segments and unwind entries of a file, against binutils; and files that are damaged. */
#include "elf/fixture.h"
#include "rbsample/elf/types.h"

#include <elf.h>
#include <sys/stat.h>
#include <unistd.h>

Test(image, symbols_agree_with_nm_under_both_hash_styles)
{
    const char *styles[] = {"-Wl,--hash-style=gnu", "-Wl,--hash-style=sysv"};
    const char *exported[] = {"shapes_area",    "shapes_current", "shapes_hidden", "shapes_twin",
                              "shapes_edition", "shapes_zeroes",  "others_hidden", "others_twin",
                              "others_current", "shapes_sign",    "__shapes_area"};
    for (size_t style = 0; style < ARRAY_COUNT(styles); style++) {
        const char *path = shapes_build("lib.so", ARGS(styles[style]));
        struct elf_image *image = image_open(path);
        struct elf_symbol symbol;
        for (size_t at = 0; at < ARRAY_COUNT(exported); at++) {
            cr_assert(elf_image_find_exported(image, exported[at], &symbol), "%s", exported[at]);
            cr_expect_eq(symbol.address, symbol_address(path, exported[at]));
        }
        cr_expect_not(elf_image_find_exported(image, "local_counter", &symbol));
        cr_expect_not(elf_image_find_symbol(image, "__cxa_finalize", &symbol), "it is undefined");
        cr_assert(elf_image_find_symbol(image, "local_counter", &symbol));
        cr_expect_eq(symbol.address, symbol_address(path, "local_counter"));
        elf_image_release(image);
    }
}

Test(image, an_address_gets_its_plainest_name)
{
    const char *path = shapes_build("lib.so", ARGS("-g0"));
    struct elf_image *image = image_open(path);
    struct elf_symbol symbol;
    cr_assert(elf_image_symbol_at(image, symbol_address(path, "a_local_alias") + 2, &symbol));
    cr_expect_str_eq(symbol.name, "shapes_area");
    cr_expect_not(elf_image_symbol_at(image, symbol_address(path, "shapes_current"), &symbol));
    cr_expect_not(elf_image_symbol_at(image, 0, &symbol));
    elf_image_release(image);
}

Test(image, stripping_takes_a_name_but_not_the_extent)
{
    const char *path = shapes_build("lib.so", ARGS("-g0"));
    uint64_t start = symbol_address(path, "local_square");
    uint64_t end = symbol_address(path, "shapes_area");
    command_output(ARGS("objcopy", "--only-keep-debug", path, "lib.debug"));
    command_output(ARGS("objcopy", "--strip-all", "--add-gnu-debuglink=lib.debug", path));
    struct elf_image *linked = image_open(path);
    cr_assert_eq(unlink(test_path("lib.debug")), 0);
    struct elf_image *bare = image_open(path);
    cr_expect_neq(elf_image_serial(linked), elf_image_serial(bare));

    struct elf_symbol symbol;
    struct elf_extent function;
    cr_assert(elf_image_symbol_at(linked, start + 1, &symbol));
    cr_expect_str_eq(symbol.name, "local_square");
    cr_expect_not(elf_image_symbol_at(bare, start + 1, &symbol));
    cr_assert(elf_image_function_at(bare, end - 1, &function));
    cr_expect(function.address == start && function.size == end - start);
    elf_image_release(linked);
    elf_image_release(bare);
}

Test(image, bytes_segments_and_build_id)
{
    const char *path = shapes_build("lib.so", ARGS("-DEDITION=7", "-Wl,--build-id=0x0A1b2C3d"));
    struct elf_image *image = image_open(path);
    cr_expect_str_eq(elf_image_build_id(image), "0a1b2c3d");
    int edition = 0;
    cr_assert(
        elf_image_read(image, symbol_address(path, "shapes_edition"), &edition, sizeof edition));
    cr_expect_eq(edition, 7);

    uint64_t in_bss = symbol_address(path, "shapes_zeroes") + (7 << 16) - 1;
    cr_expect_not(elf_image_read(image, in_bss, &edition, 1));
    size_t count;
    const struct elf_segment *segments = elf_image_segments(image, &count);
    const struct elf_segment *last = &segments[count - 1];
    cr_expect(last->writable && !last->executable && in_bss - last->address < last->size);
    elf_image_release(image);
}

Test(image, what_is_not_elf_is_refused_by_name)
{
    struct error error;
    cr_assert_eq(mkfifo(test_path("fifo"), 0600), 0);
    test_file_write("script", "#!/bin/sh\n");
    test_file_write("empty", "");
    const char *cases[][2] = {{"missing", "No such file"},
                              {"fifo", "not a regular file"},
                              {".", "Is a directory"},
                              {"script", "not a 64-bit ELF"},
                              {"empty", "not a 64-bit ELF"}};
    for (size_t at = 0; at < ARRAY_COUNT(cases); at++) {
        cr_expect_null(elf_image_open(test_path(cases[at][0]), &error));
        expect_contains(error.cause, cases[at][0]);
        expect_contains(error.cause, cases[at][1]);
    }
}

/* Asks everything of an image. Gives how many of the questions had an answer. */
static int interrogate(struct elf_image *image, uint64_t code)
{
    struct elf_symbol symbol;
    struct elf_extent function;
    struct elf_member member;
    uint64_t value;
    int answers = elf_image_find_exported(image, "shapes_area", &symbol);
    answers += elf_image_find_symbol(image, "local_counter", &symbol);
    answers += elf_image_symbol_at(image, code, &symbol) && strlen(symbol.name) > 0;
    answers += elf_image_function_at(image, code, &function);
    answers += elf_image_frame_rule(image, code).kind != FRAME_UNKNOWN;
    struct elf_types *types = elf_types_open(image, ARGS("shapes.c"), NULL);
    for (const char *const *path = ARGS("shape_t.corner.y", "shape.height", "shape.pattern",
                                        "shape.path", "hidden_t.secret", "shape.absent", "absent");
         types && *path; path++)
        answers += elf_types_member(types, *path, &member);
    answers += types && elf_types_constant(types, "COLOUR_WIDE", &value);
    elf_types_close(types);
    return answers;
}

static int interrogate_file(const uint8_t *bytes, size_t size, uint64_t code)
{
    struct error error;
    bytes_save("damaged.so", bytes, size);
    struct elf_image *image = elf_image_open(test_path("damaged.so"), &error);
    int answers = image ? interrogate(image, code) : 0;
    elf_image_release(image);
    return answers;
}

Test(image, damage_anywhere_is_survived)
{
    enum {
        ALL_ANSWERS = 11,
        ROUNDS = 250
    };
    const char *path = shapes_build("lib.so", ARGS("-g"));
    uint64_t code = symbol_address(path, "shapes_area") + 5;
    size_t size;
    const uint8_t *whole = bytes_load(path, &size);
    cr_assert_eq(interrogate_file(whole, size, code), ALL_ANSWERS);

    Elf64_Ehdr header;
    memcpy(&header, whole, sizeof header);
    struct elf_extent parts[] = {
        {0, sizeof header + header.e_phnum * sizeof(Elf64_Phdr)},
        {header.e_shoff, size - header.e_shoff},
        section_in_file(path, ".gnu.hash"),
        section_in_file(path, ".dynamic"),
        section_in_file(path, ".dynsym"),
        section_in_file(path, ".eh_frame_hdr"),
        section_in_file(path, ".eh_frame"),
        section_in_file(path, ".debug_info"),
        section_in_file(path, ".debug_abbrev"),
        {0, size},
    };
    uint8_t *copy = test_keep(xcalloc(size, 1));
    uint64_t seed = 1;
    for (size_t part = 0; part < ARRAY_COUNT(parts); part++) {
        int noticed = 0;
        for (int round = 0; round < ROUNDS; round++) {
            memcpy(copy, whole, size);
            bytes_damage(copy + parts[part].address, parts[part].size, &seed);
            noticed += interrogate_file(copy, size, code) < ALL_ANSWERS;
        }
        cr_expect_gt(noticed, 0, "the damage to part %zu never reached a reader", part);
    }
    for (size_t cut = 0; cut < size; cut += 97)
        cr_expect_lt(interrogate_file(whole, cut, code), ALL_ANSWERS);
}

Test(image, a_file_cut_short_while_open_is_survived)
{
    const char *path = shapes_build("lib.so", ARGS("-g"));
    uint64_t code = symbol_address(path, "shapes_area");
    struct elf_image *image = image_open(path);
    cr_assert_eq(truncate(path, 0), 0);
    cr_expect_eq(interrogate(image, code), 0);
    elf_image_release(image);
}
