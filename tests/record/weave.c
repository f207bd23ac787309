/*
 * Weaving made-up stacks, written outermost first with a letter a frame. Native: `e` is the VM's
 * entry, `i` the interpreter, `j` JIT code, and any other small letter a function. Ruby: `F` begins
 * an activation, `R` does not, and any other capital is the C method whose function is that letter.
 */
#include "rbsample/record/assemble/weave.h"
#include "support/support.h"

#include <ctype.h>

enum {
    LONGEST = 32
};

static struct elf_library library;
static struct native_function functions[128];

struct scene {
    bool incomplete;
    bool entry_unknown;
    size_t fiber_start;
    bool paired; /* the result */
};

static const char *woven_text(const char *ruby, const char *native, struct scene *scene)
{
    struct ruby_frame ruby_frames[LONGEST];
    struct native_frame native_frames[LONGEST];
    size_t count = strlen(native);
    for (size_t letter = 0; letter < ARRAY_COUNT(functions); letter++)
        functions[letter] = (struct native_function){.start = letter, .library = &library};
    functions['j'] = (struct native_function){0};
    for (size_t i = 0; i < count; i++)
        native_frames[count - 1 - i].function = &functions[(size_t)native[i]];
    for (size_t i = 0; ruby[i]; i++) {
        bool is_c = !strchr("FR", ruby[i]);
        ruby_frames[i] = (struct ruby_frame){.cfunc = is_c ? (remote_addr)tolower(ruby[i]) : 0,
                                             .enters_vm = ruby[i] == 'F'};
    }
    struct weave_input input = {ruby_frames,   strlen(ruby), scene->fiber_start,
                                native_frames, count,        !scene->incomplete};
    struct weave_landmarks landmarks = {&functions['i'],
                                        scene->entry_unknown ? NULL : &functions['e']};
    woven_list woven = {0};
    scene->paired = weave(&input, &landmarks, &woven);
    char *text = test_keep(xcalloc(woven.count + 1, 1));
    for (size_t i = 0; i < woven.count; i++) {
        const struct woven_frame *frame = &woven.items[i];
        text[i] = (char)(frame->ruby ? ruby[frame->ruby - ruby_frames] : frame->native - functions);
    }
    vec_free(&woven);
    return text;
}

Test(weave, puts_ruby_and_c_in_call_order)
{
    cr_expect_str_eq(woven_text("FRAFB", "meixayeibz", &(struct scene){0}), "meiFRxAayeiFBbz");
}

Test(weave, puts_a_method_that_made_a_tail_call_after_its_caller)
{
    cr_expect_str_eq(woven_text("FAB", "eixyb", &(struct scene){0}), "eiFAxyBb");
}

Test(weave, does_not_match_a_method_with_its_function_in_a_later_activation)
{
    cr_expect_str_eq(woven_text("FAFA", "eixeia", &(struct scene){0}), "eiFAxeiFAa");
}

Test(weave, passes_through_jit_code)
{
    cr_expect_str_eq(woven_text("FAFR", "ejaej", &(struct scene){0}), "ejFAaejFR");
}

Test(weave, learns_the_entry_even_behind_a_helper)
{
    cr_expect_str_eq(woven_text("FAF", "meiaei", &(struct scene){.entry_unknown = true}),
                     "meiFAaeiF");
    cr_expect_str_eq(woven_text("FAF", "mehiaei", &(struct scene){.entry_unknown = true}),
                     "mehiFAaeiF");
}

Test(weave, allows_for_a_frame_that_is_being_entered_or_left)
{
    cr_expect_str_eq(woven_text("FAF", "eiay", &(struct scene){0}), "eiFAayF");
    cr_expect_str_eq(woven_text("FA", "eiaye", &(struct scene){0}), "eiFAaye");
}

Test(weave, puts_resumers_before_a_fibers_own_machine_stack)
{
    cr_expect_str_eq(woven_text("FAFB", "ceib", &(struct scene){.fiber_start = 2}), "FAceiFBb");
}

Test(weave, keeps_the_ruby_stack_when_the_two_disagree)
{
    struct scene scene = {0};
    cr_expect_str_eq(woven_text("FAFAFR", "eiax", &scene), "FAFAFR");
    cr_expect_not(scene.paired);
}

Test(weave, keeps_only_the_leaf_of_an_incomplete_native_stack)
{
    cr_expect_str_eq(woven_text("FAFB", "yeixbz", &(struct scene){.incomplete = true}), "FAFBbz");
    cr_expect_str_eq(woven_text("FBFB", "byeixz", &(struct scene){.incomplete = true}), "FBFB");
}
