/* The two unwinders against each other, on stacks copied from real Rubies. */
#include "native/subject.h"

#define BUSY (SOURCE_DIR "/tests/native/fixtures/busy.rb")

enum {
    SAMPLES = 200,
    /* The fixture is always inside six blocks, each called from C, or else between two rounds. */
    DEEP = 20
};

static void expect_same_frames(struct subject *subject, const native_frame_list *libunwind)
{
    cr_assert_eq(subject->frames.count, libunwind->count, "%s", subject_names(subject));
    for (size_t at = 0; at < libunwind->count; at++)
        cr_assert(memcmp(&subject->frames.items[at], &libunwind->items[at],
                         sizeof *libunwind->items) == 0,
                  "frame %zu differs in %s", at, subject_names(subject));
}

/* On a busy machine the child may not run between two stops, and one place would count often. */
static void sample_after_progress(struct subject *subject)
{
    struct registers last = subject->copy.registers;
    do
        subject_sample(subject);
    while (memcmp(last.values, subject->copy.registers.values, sizeof last.values) == 0);
}

/* Gives how many stacks went through generated code. */
static int compare_unwinders(const char *ruby, const char *const *args, bool from_main)
{
    SUBJECT subject = subject_open(test_ruby_start(ruby, args));
    native_frame_list libunwind = {0};
    const struct native_function *root = NULL;
    const char *failure = "";
    int incomplete = 0;
    int deep = 0;
    int generated = 0;
    for (int sample = 0; sample < SAMPLES; sample++) {
        sample_after_progress(&subject);
        if (!subject_unwind(&subject, BY_RULES)) {
            incomplete++;
            failure = subject_names(&subject);
            continue;
        }
        cr_assert(native_unwind_by_libunwind(subject.unwinder, &subject.copy, &libunwind),
                  "libunwind stopped after %zu of %s", libunwind.count, subject_names(&subject));
        expect_same_frames(&subject, &libunwind);
        const char *names = subject_names(&subject);
        cr_assert_eq(strstr(names, ";ruby_run_node;") != NULL, from_main, "%s", names);
        root = root ? root : vec_last(&libunwind)->function;
        cr_assert_eq(vec_last(&libunwind)->function, root, "%s", names);
        deep += libunwind.count >= DEEP || strstr(names, "(JIT code)");
        generated += strstr(names, "(JIT code)") != NULL;
    }
    vec_free(&libunwind);
    /* Hand-written assembly, as in GMP, can lack unwind entries. */
    cr_expect_leq(incomplete, SAMPLES / 20, "%d incomplete, such as %s", incomplete, failure);
    cr_expect_gt(deep, SAMPLES / 2);
    return generated;
}

TEST_ON(ALL_RUBIES, ruby, unwinders_agree)
{
    cr_expect_eq(compare_unwinders(ruby, ARGS(BUSY), true), 0);
}

TEST_ON(STRIPPED_RUBIES, ruby, fibers_have_a_root)
{
    compare_unwinders(ruby, ARGS(BUSY, "fiber"), false);
}

TEST_ON(MODERN_RUBIES, ruby, yjit_frames_are_passed)
{
    cr_expect_gt(compare_unwinders(ruby, ARGS("--yjit", BUSY), true), SAMPLES / 2);
    cr_expect_gt(compare_unwinders(ruby, ARGS("--yjit-perf=fp", BUSY), true), SAMPLES / 2);
}

Test(ruby, zjit_frames_are_passed)
{
    cr_expect_gt(compare_unwinders("stripped-4.0.6", ARGS("--zjit", BUSY), true), SAMPLES / 2);
}
