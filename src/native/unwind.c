/* Walking a copied stack from its innermost frame to its root. */
#include "rbsample/base/alloc.h"
#include "unwinder.h"

enum {
    FRAME_LIMIT = 1 << 17,
    /* A frame this close to the end of a stack is start-up code, which may have no unwind entry. */
    ROOT_MARGIN = 128
};

struct walk {
    struct native_unwinder *unwinder;
    struct native_cursor cursor;
    bool prefers_libunwind; /* even where a frame rule would do */
    bool lacked_registers;  /* libunwind failed, perhaps for want of one that rules do not track */
};

struct native_unwinder *native_unwinder_new(const struct arch *arch, struct elf_space *space)
{
    struct native_unwinder *unwinder = xcalloc(1, sizeof *unwinder);
    unwinder->arch = arch;
    unwinder->space = space;
    unwinder->jit_site.function = &unwinder->jit_function;
    unwinder->refreshed_at = clock_now();
    return unwinder;
}

void native_unwinder_free(struct native_unwinder *unwinder)
{
    if (!unwinder)
        return;
    vec_each (row, &unwinder->functions)
        free(row->function);
    table_free(&unwinder->functions);
    table_free(&unwinder->sites);
    strings_free(&unwinder->names);
    native_libunwind_free(unwinder->libunwind);
    vec_free(&unwinder->retry_frames);
    free(unwinder);
}

/* It is built for one processor, and before 1.8 it fails on tables that speak of signing. */
static bool suits_libunwind(struct native_unwinder *unwinder, const struct native_site *site)
{
    struct elf_frame_table table;
    return unwinder->arch == arch_host() && !unwinder->arch->frames->signs_return_addresses &&
           elf_image_frame_table(elf_space_image(unwinder->space, site->function->library), &table);
}

static enum native_step step(struct walk *walk, const struct native_site *site)
{
    struct native_cursor *cursor = &walk->cursor;
    const struct arch *arch = walk->unwinder->arch;
    enum frame_kind kind = site->rule.kind;
    if (!site->function->library)
        return native_step_from_jit(walk->unwinder, cursor);
    if (kind == FRAME_ROOT)
        return STEP_ROOT;
    if (kind == FRAME_UNKNOWN || (kind == FRAME_FROM_SP && !site->rule.return_depth))
        return native_step_by_link(walk->unwinder, cursor, *site);
    if (kind == FRAME_FROM_FP && !register_is_known(&cursor->registers, REGISTER_FP))
        return arch->frames->link_register
                   ? native_step_by_frame_record(walk->unwinder, cursor, *site)
                   : native_step_by_prologue(walk->unwinder, cursor, *site);
    if (kind == FRAME_SIGNAL && (site->rule.is_inferred || !suits_libunwind(walk->unwinder, site)))
        return native_step_by_context(walk->unwinder, cursor);
    if (site->rule.is_inferred)
        return native_step_by_inferred_rule(walk->unwinder, cursor, site->rule);
    if (kind != FRAME_SIGNAL && kind != FRAME_COMPLEX &&
        !(walk->prefers_libunwind && suits_libunwind(walk->unwinder, site)))
        return native_step_by_rule(cursor, &site->rule);
    if (!suits_libunwind(walk->unwinder, site))
        return STEP_FAILED;

    enum native_step result = native_step_by_libunwind(walk->unwinder, cursor, site);
    walk->lacked_registers = result == STEP_FAILED && cursor->is_caller;
    return result;
}

static bool is_near_root(const struct native_cursor *cursor)
{
    return cursor->is_caller && cursor->copy->reaches_root &&
           native_copy_end(cursor->copy) - cursor->registers.values[REGISTER_SP] <= ROOT_MARGIN;
}

static bool walk_to_root(struct walk *walk, native_frame_list *frames)
{
    const struct native_cursor *cursor = &walk->cursor;
    const uint64_t *registers = cursor->registers.values;
    frames->count = 0;
    if ((cursor->registers.known & NATIVE_PC_AND_SP) != NATIVE_PC_AND_SP)
        return false;
    native_sites_renew(walk->unwinder, cursor->copy->taken);
    walk->cursor.signature_bits = walk->unwinder->signature_bits;
    while (frames->count < FRAME_LIMIT) {
        if (native_is_fiber_root(cursor, frames->count ? vec_last(frames)->function : NULL))
            return true;
        const struct native_site *site =
            native_site_sampled(walk->unwinder, native_cursor_address(cursor));
        if (!site)
            return is_near_root(cursor);
        vec_push(frames, {registers[REGISTER_PC], registers[REGISTER_SP], site->function});

        switch (step(walk, site)) {
        case STEP_MOVED:
            break;
        case STEP_ROOT:
            return true;
        case STEP_PAST_END:
            return cursor->copy->reaches_root;
        case STEP_FAILED:
            return is_near_root(cursor);
        }
    }
    return false;
}

bool native_unwind_by_libunwind(struct native_unwinder *unwinder, const struct native_copy *copy,
                                native_frame_list *frames)
{
    struct walk walk = {
        unwinder, {copy, copy->registers, .is_caller = false}, .prefers_libunwind = true};
    return walk_to_root(&walk, frames);
}

bool native_unwind(struct native_unwinder *unwinder, const struct native_copy *copy,
                   native_frame_list *frames)
{
    struct walk walk = {
        unwinder, {copy, copy->registers, .is_caller = false}, .prefers_libunwind = false};
    bool complete = walk_to_root(&walk, frames);
    if (complete || !walk.lacked_registers)
        return complete;

    /*
     * Frame rules restore only the pc, the stack pointer and the frame pointer. The dynamic
     * linker's lazy binding finds its frame by another register, which libunwind can restore.
     */
    complete = native_unwind_by_libunwind(unwinder, copy, &unwinder->retry_frames);
    if (unwinder->retry_frames.count < frames->count)
        return false;
    frames->count = 0;
    vec_each (frame, &unwinder->retry_frames)
        vec_push(frames, *frame);
    return complete;
}

bool native_find_signal(struct native_unwinder *unwinder, const struct native_copy *copy,
                        struct native_signal *signal)
{
    unwinder->last_signal.number = 0;
    native_unwind_by_libunwind(unwinder, copy, &unwinder->retry_frames);
    *signal = unwinder->last_signal;
    return signal->number != 0;
}
