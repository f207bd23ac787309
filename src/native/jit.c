/*
 * Finding the caller of JIT code, which has no unwind tables. Its frames come in two layouts.
 * YJIT's has a fixed size, and leaves the frame pointer as the caller had it. ZJIT, and YJIT under
 * --yjit-perf, keep a chain of frame pointers. On aarch64, YJIT's frame has both. Each layout is
 * tried, and checked against the stack.
 */
#include "unwinder.h"

enum {
    WORD = sizeof(uint64_t),
    SCAN_WORDS = 64,
    JIT_FRAME_LIMIT = 1 << 16
};

/* Where one layout says that the caller is. */
struct guess {
    struct native_cursor caller;
    struct native_site site; /* a copy, since the next lookup may move the original */
};

static remote_addr sp_of(const struct native_cursor *cursor)
{
    return cursor->registers.values[REGISTER_SP];
}

/* Whether `rule` leads to more JIT code, or to a call that could have entered JIT code. */
static bool try_layout(struct native_unwinder *unwinder, const struct native_cursor *cursor,
                       const struct frame_rule *rule, struct guess *guess)
{
    guess->caller = *cursor;
    if (native_step_by_rule(&guess->caller, rule) != STEP_MOVED ||
        sp_of(&guess->caller) - sp_of(cursor) > JIT_FRAME_LIMIT)
        return false;
    const struct native_site *site = native_call_site(unwinder, &guess->caller);
    if (!site)
        return false;
    guess->site = *site;
    if (!site->function->library)
        return rule->kind == FRAME_FROM_FP;
    return site->call == CALL_INDIRECT && native_verify_guess(unwinder, &guess->caller);
}

/* Moves to the caller, and remembers the layout of the code that it calls. */
static enum native_step accept_guess(struct native_unwinder *unwinder, struct native_cursor *cursor,
                                     const struct guess *guess, enum jit_layout layout)
{
    *cursor = guess->caller;
    struct native_site *site = native_site_known(unwinder, native_cursor_address(cursor));
    if (site)
        site->callee_layout = layout;
    return STEP_MOVED;
}

/*
 * In a prologue or a stub, the frame fits neither layout. This searches the next `size` bytes of
 * the stack for the return address of a call that earlier samples have seen enter JIT code.
 */
static bool scan_for_caller(struct native_unwinder *unwinder, struct native_cursor *cursor,
                            uint64_t size)
{
    const struct frame_rule *chained = &unwinder->arch->frames->with_frame_pointer;
    for (uint32_t offset = WORD; offset <= SCAN_WORDS * WORD && offset < size; offset += WORD) {
        struct frame_rule rule = {
            .kind = FRAME_FROM_SP, .offset = offset, .return_depth = chained->return_depth};
        struct native_cursor caller = *cursor;
        if (native_step_by_rule(&caller, &rule) != STEP_MOVED)
            break;
        remote_addr address = native_cursor_address(&caller);
        const struct native_site *site = table_find(&unwinder->sites, &address);
        if (!site || site->callee_layout == JIT_NOT_SEEN)
            continue;
        /* Code that keeps a chain begins by saving its caller's frame pointer. */
        uint64_t fp;
        if (site->callee_layout == JIT_FRAME_POINTER && offset >= chained->fp_depth &&
            native_copy_word(cursor->copy, sp_of(&caller) - chained->fp_depth, &fp))
            register_assign(&caller.registers, REGISTER_FP, fp);
        if (native_verify_guess(unwinder, &caller)) {
            *cursor = caller;
            return true;
        }
    }
    return false;
}

/*
 * Both layouts seem to fit when YJIT has left the frame pointer of a C function further up. But
 * such a function's frame lies beyond the frame of the caller that the fixed size leads to.
 */
static bool is_frame_pointer_inherited(const struct guess *fixed, const struct guess *chained)
{
    const struct frame_rule *rule = &fixed->site.rule;
    uint64_t caller_size = rule->kind == FRAME_FROM_SP ? rule->offset : 0;
    return sp_of(&chained->caller) > sp_of(&fixed->caller) + caller_size;
}

/*
 * With a link register, the first and last instructions run while the frame pointer is the
 * caller's. The register then has an address that is known to follow an entry to JIT code.
 */
static bool step_from_edge(struct native_unwinder *unwinder, struct native_cursor *cursor)
{
    unsigned link = unwinder->arch->frames->link_register;
    if (!link || cursor->is_caller || !register_is_known(&cursor->registers, link))
        return false;
    const uint64_t *values = cursor->registers.values;
    remote_addr call = (values[link] & ~cursor->signature_bits) - 1;
    const struct native_site *entry = table_find(&unwinder->sites, &call);
    uint64_t saved;
    if (!entry || entry->callee_layout == JIT_NOT_SEEN ||
        !native_copy_word(cursor->copy, values[REGISTER_FP] + WORD, &saved) ||
        saved == values[link])
        return false;
    bool has_pushed =
        native_copy_word(cursor->copy, sp_of(cursor) + WORD, &saved) && saved == values[link];
    struct native_site edge = {.rule = {FRAME_FROM_SP, .offset = has_pushed ? 2 * WORD : 0}};
    return native_step_by_link(unwinder, cursor, edge) == STEP_MOVED;
}

enum native_step native_step_from_jit(struct native_unwinder *unwinder,
                                      struct native_cursor *cursor)
{
    const struct arch_frames *frames = unwinder->arch->frames;
    if (step_from_edge(unwinder, cursor))
        return STEP_MOVED;
    struct guess fixed;
    bool fixed_fits = try_layout(unwinder, cursor, &frames->yjit, &fixed);
    if (fixed_fits && fixed.site.callee_layout == JIT_FIXED_SIZE) {
        *cursor = fixed.caller;
        return STEP_MOVED;
    }
    struct guess chained;
    bool chain_fits = try_layout(unwinder, cursor, &frames->with_frame_pointer, &chained);
    bool keeps_both = fixed_fits && chain_fits && frames->yjit.fp_depth &&
                      sp_of(&fixed.caller) == sp_of(&chained.caller);
    if (fixed_fits && (!chain_fits || keeps_both || is_frame_pointer_inherited(&fixed, &chained)))
        return accept_guess(unwinder, cursor, &fixed, JIT_FIXED_SIZE);

    /* In a prologue or a stub, the frame pointer may lead past the real caller. */
    uint64_t size = chain_fits ? sp_of(&chained.caller) - sp_of(cursor) : UINT64_MAX;
    if (scan_for_caller(unwinder, cursor, size))
        return STEP_MOVED;
    if (chain_fits)
        return accept_guess(unwinder, cursor, &chained, JIT_FRAME_POINTER);
    if (cursor->is_caller && try_layout(unwinder, cursor, &frames->yjit_stub, &fixed)) {
        *cursor = fixed.caller;
        return STEP_MOVED;
    }
    return STEP_FAILED;
}
