/* aarch64 against clang's assembler, which every machine that builds rbsample has. */
#include "rbsample/arch/frames.h"
#include "rbsample/base/alloc.h"
#include "support/support.h"

#include <elf.h>
#include <errno.h>
#include <stdio.h>

enum {
    BASE = 0x400000, /* where the code is */
    IMAGE_SIZE = 0x3000
};

struct image {
    struct memory memory;
    uint8_t bytes[IMAGE_SIZE];
};

static size_t read_image(struct memory *memory, const struct memory_range *ranges, size_t count)
{
    struct image *image = CONTAINER_OF(memory, struct image, memory);
    for (size_t i = 0; i < count; i++) {
        if (ranges[i].address - BASE > IMAGE_SIZE - ranges[i].size)
            return i;
        memcpy(ranges[i].bytes, image->bytes + (ranges[i].address - BASE), ranges[i].size);
    }
    return count;
}

/* Nothing is linked, so the text must need no relocation. */
static struct image *assemble(const char *text)
{
    struct image *image = test_keep(xcalloc(1, sizeof *image));
    image->memory.read = read_image;
    test_file_write("code.s", text);
    command_output(ARGS("clang", "--target=aarch64-linux-gnu", "-march=armv8.5-a", "-c", "code.s"));
    command_output(ARGS("objcopy", "-I", "elf64-little", "-O", "binary", "-j", ".text", "code.o"));
    FILE *code = fopen(test_path("code.o"), "re");
    cr_assert_not_null(code);
    cr_assert_gt(fread(image->bytes, 1, IMAGE_SIZE, code), 0);
    cr_assert_eq(fclose(code), 0);
    return image;
}

static const struct arch *aarch64(void)
{
    return arch_for_machine(EM_AARCH64);
}

Test(aarch64, calls_are_told_from_jumps)
{
    static const enum call_kind kinds[] = {CALL_DIRECT, CALL_INDIRECT, CALL_INDIRECT, CALL_INDIRECT,
                                           CALL_NONE,   CALL_NONE,     CALL_NONE};
    const struct arch_frames *frames = aarch64()->frames;
    const uint8_t *code =
        assemble("bl .-64; blr x7; blraaz x2; blrab x3, x4; b .; br x7; ret")->bytes;
    for (size_t i = 0; i < ARRAY_COUNT(kinds); i++)
        cr_expect_eq(frames->classify_call(code + 4 * i), kinds[i], "instruction %zu", i);
    cr_expect_eq(frames->call_target(code, BASE), BASE - 64);
    cr_expect_arr_eq(assemble("mov x8, #139; svc #0")->bytes, frames->signal_return, 8);
}

Test(aarch64, rb_gc_count_is_followed_through_the_got_and_through_calls)
{
    static const char *const functions[] = {
        "adrp x0, #0x1000; ldr x0, [x0, #8]; ldr x0, [x0]; ldr x0, [x0, #1128]; ldr x0, [x0, "
        "#440]; ret",
        "bti c; adrp x1, #0x2000; ldr x2, [x1, #16]; ldr x3, [x2, #1128]; ldr x0, [x3, #440]; ret",
        ("paciasp; stp x29, x30, [sp, #-16]!; mov x29, sp; bl 1f; ldp x29, x30, [sp], #16; autiasp;"
         "b 2f; 1: adrp x0, #0x2000; add x0, x0, #16; ldr x0, [x0]; ldr x0, [x0, #1128]; ret;"
         "2: ldr x0, [x0, #440]; ret"),
    };
    struct gc_accessor found;
    for (size_t i = 0; i < ARRAY_COUNT(functions); i++) {
        struct image *image =
            assemble(test_format("%s; .org 0x1008; .quad %d", functions[i], BASE + 0x2010));
        cr_assert(aarch64()->decode_gc_accessor(&image->memory, BASE, &found), "%s", functions[i]);
        cr_expect_eq(found.vm_pointer, BASE + 0x2010);
        cr_expect_eq(found.objspace, 1128);
        cr_expect_eq(found.count, 440);
    }
    for (const char *const *other = ARGS("b .", "ldr x0, [x0]; ret", "mul x0, x1, x2; ret"); *other;
         other++)
        cr_expect_not(aarch64()->decode_gc_accessor(&assemble(*other)->memory, BASE, &found));
}

/* The words are those of the kernel's `struct pt_regs`: x0 to x30, sp, pc, pstate and two more. */
Test(aarch64, a_system_call_is_known_by_the_code_at_the_pc)
{
    enum {
        PC = 32,
        ORIG_X0 = 34,
        SYSCALLNO = 35
    };
    struct memory *memory = &assemble("nop; nop; svc #0; nop; nop")->memory;
    struct register_set set = {{5, 6, 7, [8] = 22, [PC] = BASE + 8}};
    struct system_call wound_back = aarch64()->read_system_call(&set, memory);
    cr_expect(wound_back.number == 22 && wound_back.arguments[0] == 5 && wound_back.result == 0);

    set.words[0] = (uint64_t)-EINTR;
    set.words[PC] += 4;
    struct system_call failed = aarch64()->read_system_call(&set, memory);
    cr_expect(failed.number == 22 && failed.result == -EINTR && failed.arguments[2] == 7);
    cr_expect(failed.lacks_first_argument);
    set.words[PC] += 4;
    cr_expect_lt(aarch64()->read_system_call(&set, memory).number, 0);

    set.words[ORIG_X0] = 5;
    set.words[SYSCALLNO] = 22;
    struct system_call saved = aarch64()->read_saved_call(&set);
    cr_expect(saved.number == 22 && saved.arguments[0] == 5);
    set.words[SYSCALLNO] = UINT32_MAX;
    cr_expect_lt(aarch64()->read_saved_call(&set).number, 0);
}

/* Or else the entries after it would be taken for the cases of a `switch`, and given its frame. */
Test(aarch64, the_head_of_the_plt_leaves_no_frame_behind)
{
    const struct arch_frames *frames = aarch64()->frames;
    const uint8_t *code = assemble("stp x16, x30, [sp, #-16]!; br x17")->bytes;
    struct frame_state state = frames->at_entry;
    frames->follow(code, 8, BASE, &state);
    cr_expect(state.depth == 16 && state.return_depth == 8);
    cr_expect_eq(frames->follow(code + 4, 4, BASE + 4, &state).flow, FLOW_JUMP);
    cr_expect_eq(state.depth, frames->at_entry.depth);
}
