/* Unwinding through musl, which has no unwind tables, and whose private functions have no names. */
#include "native/subject.h"

#define SOURCE (SOURCE_DIR "/tests/native/fixtures/libc_calls.c")

static struct subject calls_start(const char *const *flags, const char *mode)
{
    command_output(args_join(ARGS(test_tool("musl-gcc"), "-O2", "-o", "calls", SOURCE), flags));
    struct child *child = child_start(ARGS(test_path("calls"), mode));
    child_wait_line(child, "ready");
    return subject_open(child);
}

/* The return addresses that are outstanding, as stepping through calls and returns shows them. */
struct shadow {
    VEC(struct native_frame) calls;
    struct registers before;
};

static void shadow_follow(struct shadow *shadow, const struct native_copy *copy)
{
    const uint64_t *now = copy->registers.values;
    const uint64_t *before = shadow->before.values;
    uint64_t top = memory_word_at(copy->bytes);
    while (shadow->calls.count && vec_last(&shadow->calls)->sp <= now[REGISTER_SP])
        shadow->calls.count--;
    if (now[REGISTER_SP] + sizeof top == before[REGISTER_SP] && top != now[REGISTER_PC] &&
        top - before[REGISTER_PC] - 1 < CALL_SIZE_LIMIT)
        vec_push(&shadow->calls, {.pc = top, .sp = before[REGISTER_SP]});
    shadow->before = copy->registers;
}

static void expect_every_instruction_to_unwind(const char *const *flags)
{
    enum {
        STEPS = 12000
    };
    SUBJECT subject = calls_start(flags, "tour");
    struct shadow shadow = {0};
    size_t deepest = 0;
    subject_pause(&subject);
    for (int step = 0; step < STEPS; step++) {
        subject_step(&subject);
        shadow_follow(&shadow, &subject.copy);
        if (!subject_unwind(&subject, BY_RULES) || subject.frames.count <= shadow.calls.count)
            test_fail("at %#lx: %s", subject.copy.registers.values[REGISTER_PC],
                      subject_names(&subject));
        for (size_t at = 0; at < shadow.calls.count; at++) {
            if (subject.frames.items[shadow.calls.count - at].pc != shadow.calls.items[at].pc)
                test_fail("%s lacks %#lx", subject_names(&subject), shadow.calls.items[at].pc);
        }
        deepest = shadow.calls.count > deepest ? shadow.calls.count : deepest;
    }
    cr_expect_geq(deepest, 5);
    vec_free(&shadow.calls);
}

Test(musl, every_instruction_unwinds)
{
    expect_every_instruction_to_unwind(ARGS(NULL));
}

Test(musl, every_instruction_unwinds_with_no_symbols_or_tables_at_all)
{
    expect_every_instruction_to_unwind(
        ARGS("-static", "-s", "-fno-asynchronous-unwind-tables", "-fno-omit-frame-pointer"));
}

Test(musl, a_blocked_handler_leads_to_what_it_interrupted)
{
    SUBJECT subject = calls_start(ARGS(NULL), "signal");
    subject_copy_blocked(&subject);
    cr_assert(subject_unwind(&subject, BY_RULES), "%s", subject_names(&subject));
    const char *names = subject_names(&subject);
    for (const char *const *name =
             ARGS(";main;", ";tour;", ";qsort", ";compare;", ";raise;", ";handler;", ";read;");
         *name; name++) {
        names = strstr(names, *name);
        cr_assert_not_null(names, "no %s in %s", *name, subject_names(&subject));
    }
    struct native_signal signal;
    cr_assert(native_find_signal(subject.unwinder, &subject.copy, &signal));
    cr_expect_eq(signal.number, SIGUSR1);
}

Test(musl, damaged_code_is_survived)
{
    command_output(ARGS(test_tool("musl-gcc"), "-O2", "-static", "-s", "-o", "calls", SOURCE));
    struct elf_extent text = section_in_file(test_path("calls"), ".text");
    size_t size;
    uint8_t *bytes = bytes_load(test_path("calls"), &size);
    uint64_t seed = 1;
    size_t known = 0;
    for (int round = 0; round < 30; round++) {
        for (int pass = 0; pass < 100; pass++)
            bytes_damage(bytes + text.address, text.size, &seed);
        bytes_save(test_path("damaged"), bytes, size);
        struct elf_image *image = image_open(test_path("damaged"));
        size_t count;
        uint64_t start = elf_image_segments(image, &count)->address + text.address;
        for (int probe = 0; probe < 100; probe++) {
            struct elf_extent function;
            uint64_t address = start + random_next(&seed) % text.size;
            known += elf_image_infer_rule(image, address, &function).kind != FRAME_UNKNOWN;
        }
        elf_image_release(image);
    }
    cr_expect(known > 0 && known < 3000, "%zu", known);
}
