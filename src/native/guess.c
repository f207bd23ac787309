/* Guessing a frame's caller from its prologue, and checking a guess against the stack. */
#include "unwinder.h"

enum {
    PROLOGUE_SIZE = 64,
    /* How many frames above a guessed one must unwind before the guess is believed. */
    FRAMES_TO_VERIFY = 4
};

bool native_read_code(struct native_unwinder *unwinder, struct elf_library *library,
                      remote_addr address, uint8_t *into, size_t size)
{
    struct elf_image *image = elf_space_image(unwinder->space, library);
    return image && elf_image_read(image, address - library->bias, into, size);
}

static enum call_kind call_ending_at(struct native_unwinder *unwinder,
                                     const struct native_site *site)
{
    const struct arch_frames *frames = unwinder->arch->frames;
    uint8_t code[CALL_SIZE_LIMIT];
    remote_addr start = site->address + 1 - frames->longest_call;
    if (site->rule.kind == FRAME_UNKNOWN ||
        !native_read_code(unwinder, site->function->library, start, code, frames->longest_call))
        return CALL_NONE;
    return frames->classify_call(code);
}

struct native_site *native_call_site(struct native_unwinder *unwinder,
                                     const struct native_cursor *cursor)
{
    struct native_site *site = native_site_known(unwinder, native_cursor_address(cursor));
    /* JIT code is not read, and a signal handler returns to code that never called it. */
    if (!site || !site->function->library || site->rule.kind == FRAME_SIGNAL)
        return site;
    if (!site->is_call_known) {
        site->call = call_ending_at(unwinder, site);
        site->is_call_known = true;
    }
    return site->call == CALL_NONE ? NULL : site;
}

bool native_verify_guess(struct native_unwinder *unwinder, const struct native_cursor *guess)
{
    struct native_cursor cursor = *guess;
    const struct native_function *callee = NULL;
    for (int frame = 0; frame < FRAMES_TO_VERIFY; frame++) {
        if (frame > 1 && native_is_fiber_root(&cursor, callee))
            return true;
        const struct native_site *site = native_call_site(unwinder, &cursor);
        if (!site)
            return false;
        callee = site->function;
        enum frame_kind kind = site->rule.kind;
        bool can_step =
            kind == FRAME_FROM_SP ||
            (kind == FRAME_FROM_FP && register_is_known(&cursor.registers, REGISTER_FP));
        if (!can_step)
            return true;
        enum native_step result = native_step_by_rule(&cursor, &site->rule);
        if (result != STEP_MOVED)
            return result == STEP_PAST_END && kind == FRAME_FROM_SP;
    }
    return true;
}

/*
 * The prologue says how big the frame is, unless alloca has grown it since. Searching the frame for
 * a return address would not do: its unused parts still hold those of earlier calls.
 */
enum native_step native_step_by_prologue(struct native_unwinder *unwinder,
                                         struct native_cursor *cursor, struct native_site site)
{
    uint8_t code[PROLOGUE_SIZE];
    uint64_t size = site.address - site.function->start;
    if (size > sizeof code)
        size = sizeof code;
    if (!native_read_code(unwinder, site.function->library, site.function->start, code, size))
        return STEP_FAILED;

    struct frame_rule rule = site.rule;
    rule.kind = FRAME_FROM_SP;
    rule.offset = (uint32_t)unwinder->arch->frames->frame_size(code, size, rule.saved_depth,
                                                               cursor->is_caller);
    struct native_cursor caller = *cursor;
    if (native_step_by_rule(&caller, &rule) != STEP_MOVED ||
        !native_verify_guess(unwinder, &caller))
        return STEP_FAILED;
    *cursor = caller;
    return STEP_MOVED;
}

enum native_step native_step_by_inferred_rule(struct native_unwinder *unwinder,
                                              struct native_cursor *cursor, struct frame_rule rule)
{
    struct native_cursor caller = *cursor;
    /* A wrong rule could lead past the end too, so that is not taken for the root. */
    if (native_step_by_rule(&caller, &rule) != STEP_MOVED)
        return STEP_FAILED;
    /* With a link register, musl's _start clears that and the frame pointer, and then only jumps.
     */
    const uint64_t *values = caller.registers.values;
    if (unwinder->arch->frames->link_register && rule.fp_depth && !values[REGISTER_PC] &&
        !values[REGISTER_FP])
        return STEP_ROOT;
    if (!native_site_find(unwinder, native_cursor_address(&caller)) ||
        !native_call_site(unwinder, &caller))
        return STEP_FAILED;
    *cursor = caller;
    return STEP_MOVED;
}
