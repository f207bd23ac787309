/*
 * Unwinding each kind of frame, against glibc's backtrace and against call chains that are known.
 */
#include "native/subject.h"

#include <errno.h>
#include <sys/inotify.h>
#include <sys/wait.h>
#include <unistd.h>

static const char *const optimisations[][2] = {
    {"-O0", "-no-pie"}, {"-O2", "-fomit-frame-pointer"}, {"-O2", "-fno-omit-frame-pointer"}};
static const enum unwind_method methods[] = {BY_RULES, BY_LIBUNWIND};

static const char *frames_build(size_t optimisation)
{
    command_output(ARGS("cc", optimisations[optimisation][0], optimisations[optimisation][1],
                        "-Wl,-z,lazy", "-o", "frames",
                        (SOURCE_DIR "/tests/native/fixtures/frames.c")));
    return test_path("frames");
}

/* `callers` gets the return addresses above `innermost`, as glibc found them. */
static struct subject frames_start(const char *const *command, const char **callers)
{
    struct child *child = child_start(command);
    *callers = child_wait_line(child, "callers");
    return subject_open(child);
}

static bool is_named(struct subject *subject, const struct native_frame *frame, const char *name)
{
    return strcmp(native_function_name(subject->unwinder, frame->function), name) == 0;
}

static const char *callers_found(struct subject *subject)
{
    const char *text = NULL;
    vec_each (frame, &subject->frames) {
        if (text)
            text = test_format("%s%s%#lx", text, *text ? " " : "", frame->pc);
        else if (is_named(subject, frame, "innermost"))
            text = "";
    }
    return text ? text : "(no innermost)";
}

static void expect_callers(struct subject *subject, const char *callers)
{
    for (size_t at = 0; at < ARRAY_COUNT(methods); at++) {
        bool complete = subject_unwind(subject, methods[at]);
        cr_expect(complete, "method %zu stopped at %s", at, subject_names(subject));
        cr_expect_str_eq(callers_found(subject), callers, "method %zu: %s is not %s", at,
                         subject_names(subject), callers);
    }
}

Test(frames, running_and_blocked_threads_agree_with_glibc)
{
    for (size_t at = 0; at < ARRAY_COUNT(optimisations); at++) {
        const char *program = frames_build(at);
        for (const char *const *kind = ARGS("plain", "grown", "realigned", "signal"); *kind;
             kind++) {
            const char *callers;
            SUBJECT blocked = frames_start(ARGS(program, *kind, "block"), &callers);
            subject_copy_blocked(&blocked);
            /* Without frame pointers below it, nothing gives away the size of a grown frame. */
            if (at == 1 && strchr("gr", **kind) && !subject_unwind(&blocked, BY_RULES))
                cr_expect(strstr(callers, callers_found(&blocked)) == callers);
            else
                expect_callers(&blocked, callers);

            SUBJECT running = frames_start(ARGS(program, *kind), &callers);
            subject_sample(&running);
            expect_callers(&running, callers);
        }
    }
}

Test(frames, a_deleted_program_unwinds_from_memory)
{
    const char *callers;
    SUBJECT subject = frames_start(ARGS(frames_build(1), "realigned"), &callers);
    watched_drop_privilege(&subject.watched);
    cr_assert_eq(unlink(test_path("frames")), 0);
    subject_sample(&subject);
    for (size_t at = 0; at < ARRAY_COUNT(methods); at++) {
        cr_assert(subject_unwind(&subject, methods[at]));
        const char *found = "";
        vec_each (frame, &subject.frames)
            found = test_format("%s %#lx", found, frame->pc);
        expect_contains(found, callers);
        expect_contains(subject_names(&subject), ";frames+0x");
    }
}

/* A target can put anything at the path of its program, so only the elf module may open that. */
Test(frames, libunwind_opens_no_file_and_needs_no_live_process)
{
    const char *program = frames_build(1);
    for (int has_exited = 0; has_exited <= 1; has_exited++) {
        const char *callers;
        SUBJECT subject = frames_start(ARGS(program, "plain"), &callers);
        subject_sample(&subject);
        /* This loads every image on the stack, and has no need of libunwind. */
        cr_assert(subject_unwind(&subject, BY_RULES));
        if (has_exited) {
            id_t pid = (id_t)subject.watched.child->pid;
            cr_assert_eq(kill((pid_t)pid, SIGKILL), 0);
            cr_assert_eq(TEMP_FAILURE_RETRY(waitid(P_PID, pid, &(siginfo_t){0}, WEXITED | WNOWAIT)),
                         0);
        }

        SCOPED_FD int opens = inotify_init1(IN_NONBLOCK | IN_CLOEXEC);
        cr_assert_geq(inotify_add_watch(opens, program, IN_OPEN), 0);
        cr_expect(subject_unwind(&subject, BY_LIBUNWIND));
        struct inotify_event event;
        cr_expect_eq(read(opens, &event, sizeof event), -1, "the program was opened");
        cr_expect_str_eq(callers_found(&subject), callers);
    }
}

Test(frames, a_short_copy_is_complete_only_if_it_ends_at_the_root)
{
    const char *callers;
    SUBJECT subject = frames_start(ARGS(frames_build(1), "plain", "block"), &callers);
    subject_copy_blocked(&subject);
    cr_assert(subject_unwind(&subject, BY_RULES));
    size_t last = 0;
    while (!is_named(&subject, &subject.frames.items[last], "plain"))
        if (++last == subject.frames.count)
            test_fail("no plain in %s", subject_names(&subject));
    subject.copy.size = subject.frames.items[last].sp - subject.frames.items[0].sp;
    for (size_t at = 0; at < 2 * ARRAY_COUNT(methods); at++) {
        subject.copy.reaches_root = at % 2;
        cr_expect_eq(subject_unwind(&subject, methods[at / 2]), subject.copy.reaches_root);
        cr_expect_eq(subject.frames.count, last + 1);
    }
}

/* The frames that `tour` calls directly, and what generated code is called by. */
static void expect_on_tour(const char *names)
{
    const char *inner = strstr(names, ";main;");
    cr_assert_not_null(inner, "%s", names);
    inner += strlen(";main;");
    cr_assert(!*inner || strncmp(inner, "tour;", 5) == 0, "%s", names);
    if (strstr(inner, "JIT"))
        cr_assert(strcmp(inner, "tour;enters_generated;(JIT code);") == 0 ||
                      strcmp(inner, "tour;enters_generated;(JIT code);nothing;") == 0,
                  "%s", names);
}

/* Prologues, epilogues, the PLT, the lazy binder, the vdso and both kinds of generated code. */
Test(frames, every_instruction_of_a_tour_unwinds)
{
    enum {
        STEPS = 1500
    };
    if (strcmp(HOST_CPU, "x86_64") != 0)
        test_skip("glibc's unwind entry for the lazy binder is exact only on x86-64");
    for (size_t at = 0; at < 2 * ARRAY_COUNT(optimisations); at++) {
        if (at % 2 == 0)
            frames_build(at / 2);
        const char *callers;
        SUBJECT subject = frames_start(
            ARGS("env", "LD_BIND_NOT=1", test_path("frames"), at % 2 ? "tour-zjit" : "tour-yjit"),
            &callers);
        /* A JIT's prologue is unwound only once its body has been. */
        subject_pause(&subject);
        for (int step = 0; !subject_unwind(&subject, BY_RULES) ||
                           !strstr(subject_names(&subject), "(JIT code);nothing;");
             step++) {
            cr_assert_lt(step, 20 * STEPS, "generated code was never unwound");
            subject_step(&subject);
        }

        bool in_loader = false;
        for (int step = 0; step < STEPS; step++) {
            subject_step(&subject);
            for (size_t method = 0; method < ARRAY_COUNT(methods); method++) {
                bool complete = subject_unwind(&subject, methods[method]);
                cr_assert(complete, "%zu, method %zu: %s", at, method, subject_names(&subject));
                expect_on_tour(subject_names(&subject));
            }
            const struct elf_library *library = subject.frames.items[0].function->library;
            in_loader |= library && strstr(library->path, "/ld-");
        }
        cr_expect(in_loader);
    }
}

Test(frames, damaged_stacks_and_registers_are_survived)
{
    const char *callers;
    SUBJECT subject = frames_start(ARGS(frames_build(2), "signal"), &callers);
    subject_sample(&subject);
    const struct native_copy whole = subject.copy;
    uint64_t seed = 1;
    int incomplete = 0;
    for (int round = 0; round < 4000; round++) {
        subject.copy = whole;
        subject.copy.size = round % 4 ? whole.size : 1 + random_next(&seed) % whole.size;
        SCOPED_FREE uint8_t *bytes = xcalloc(subject.copy.size, 1);
        subject.copy.bytes = memcpy(bytes, whole.bytes, subject.copy.size);
        for (int pass = 0; pass < 30; pass++)
            bytes_damage(bytes, subject.copy.size, &seed);
        struct registers *registers = &subject.copy.registers;
        if (round % 3 == 0)
            bytes_damage((uint8_t *)registers->values,
                         arch_host()->register_count * sizeof *registers->values, &seed);
        if (round % 27 == 0)
            bytes_damage((uint8_t *)&registers->known, sizeof registers->known, &seed);
        incomplete += !subject_unwind(&subject, methods[round % 2]);
        for (size_t at = 1; at < subject.frames.count; at++)
            cr_assert_geq(subject.frames.items[at].sp, subject.frames.items[at - 1].sp);
    }
    cr_expect_gt(incomplete, 0);
}

/* The copy of the program keeps its build id, so it passes for the one that is running. */
Test(frames, damaged_unwind_tables_are_survived)
{
    const char *callers;
    const char *program = frames_build(1);
    SUBJECT subject = frames_start(ARGS(program, "realigned"), &callers);
    watched_drop_privilege(&subject.watched);
    subject_sample(&subject);
    kill(subject.watched.child->pid, SIGSTOP);
    struct elf_extent parts[] = {section_in_file(program, ".eh_frame"),
                                 section_in_file(program, ".eh_frame_hdr")};
    size_t size;
    const uint8_t *whole = bytes_load(program, &size);
    uint8_t *copy = test_keep(xcalloc(size, 1));
    cr_assert_eq(unlink(program), 0);

    struct address_space *process = &subject.watched.process->space;
    uint64_t seed = 1;
    int incomplete = 0;
    for (int round = 0; round < 300; round++) {
        struct elf_extent part = parts[round % 5 == 0];
        bytes_damage((uint8_t *)memcpy(copy, whole, size) + part.address, part.size, &seed);
        bytes_save(program, copy, size);
        struct elf_cache *cache = elf_cache_new();
        struct elf_space *space = elf_space_new(cache, process);
        struct native_unwinder *unwinder = native_unwinder_new(arch_host(), space);
        incomplete += round % 2
                          ? !native_unwind_by_libunwind(unwinder, &subject.copy, &subject.frames)
                          : !native_unwind(unwinder, &subject.copy, &subject.frames);
        native_unwinder_free(unwinder);
        elf_space_free(space);
        elf_cache_free(cache);
    }
    cr_expect_gt(incomplete, 0);
}
