/*
 * Leaving a function that keeps its return address in the link register, as leaves do on aarch64.
 *
 * Of a blocked thread, Linux tells only the pc and the stack pointer. The leaf's caller must then
 * be found by its frame record: the frame pointer and the return address that it has saved.
 */
#include "unwinder.h"

enum {
    WORD = sizeof(uint64_t),
    RECORD_SIZE = 2 * WORD,
    SEARCHED_STACK = 4096,
    SEARCHED_CODE = 4096
};

/* What the code that made a frame record says about it. */
enum evidence {
    RECORD_STALE, /* a call that has finished left it */
    RECORD_POSSIBLE,
    RECORD_PROVEN
};

static remote_addr sp_of(const struct native_cursor *cursor)
{
    return cursor->registers.values[REGISTER_SP];
}

static struct native_cursor caller_at(const struct native_cursor *cursor, remote_addr pc,
                                      remote_addr sp)
{
    struct native_cursor caller = *cursor;
    caller.registers.known = 0;
    register_assign(&caller.registers, REGISTER_PC, pc & ~cursor->signature_bits);
    register_assign(&caller.registers, REGISTER_SP, sp);
    caller.is_caller = true;
    return caller;
}

/* The frame that a record returns to. Its own record, which this one points to, gives its sp. */
static bool follow_record(struct native_unwinder *unwinder, const struct native_cursor *cursor,
                          remote_addr record, struct native_cursor *outer)
{
    uint64_t fp;
    uint64_t pc;
    if (!native_copy_word(cursor->copy, record, &fp) ||
        !native_copy_word(cursor->copy, record + WORD, &pc) || fp < record + RECORD_SIZE)
        return false;
    *outer = caller_at(cursor, pc, record + RECORD_SIZE);
    register_assign(&outer->registers, REGISTER_FP, fp);
    const struct native_site *site = native_call_site(unwinder, outer);
    if (site && site->rule.kind == FRAME_FROM_SP)
        outer->registers.values[REGISTER_SP] = fp + site->rule.fp_depth - site->rule.offset;
    return site && sp_of(outer) >= record + RECORD_SIZE && native_verify_guess(unwinder, outer);
}

/* NULL if the call goes through a pointer or the PLT, which has no unwind entry of its own. */
static const struct native_function *callee_of(struct native_unwinder *unwinder,
                                               const uint8_t *call, remote_addr address)
{
    const struct arch_frames *frames = unwinder->arch->frames;
    if (frames->classify_call(call) != CALL_DIRECT)
        return NULL;
    const struct native_site *site =
        native_site_known(unwinder, frames->call_target(call, address));
    return site && site->rule.kind == FRAME_FROM_SP && !site->rule.is_inferred ? site->function
                                                                               : NULL;
}

/* The function that `outer` is calling, and so the one that made the record. */
static const struct native_function *owner_of(struct native_unwinder *unwinder,
                                              const struct native_cursor *outer)
{
    uint8_t call[CALL_SIZE_LIMIT];
    size_t size = unwinder->arch->frames->longest_call;
    remote_addr address = outer->registers.values[REGISTER_PC] - size;
    const struct native_site *site = native_site_known(unwinder, address);
    struct elf_library *library = site ? site->function->library : NULL;
    return library && native_read_code(unwinder, library, address, call, size)
               ? callee_of(unwinder, call, address)
               : NULL;
}

/*
 * A record is proven if its owner has a call that may lead to the leaf, at which the record would
 * lie just there. `caller` comes with its sp, and is then given the end of that call as its pc.
 */
static enum evidence weigh(struct native_unwinder *unwinder, const struct native_function *owner,
                           const struct native_function *leaf, remote_addr record,
                           struct native_cursor *caller)
{
    const struct arch_frames *frames = unwinder->arch->frames;
    uint8_t code[SEARCHED_CODE];
    size_t size = owner && owner->size < sizeof code ? owner->size : sizeof code;
    if (!owner || !native_read_code(unwinder, owner->library, owner->start, code, size))
        return RECORD_POSSIBLE;
    /* One that calls nothing has made no record, so it must have jumped to the real owner. */
    enum evidence evidence = RECORD_POSSIBLE;
    for (size_t at = 0; at + frames->longest_call <= size; at += frames->longest_call) {
        if (frames->classify_call(code + at) == CALL_NONE)
            continue;
        evidence = RECORD_STALE;
        const struct native_function *callee = callee_of(unwinder, code + at, owner->start + at);
        if (callee && callee != leaf)
            continue;
        caller->registers.values[REGISTER_PC] = owner->start + at + frames->longest_call;
        const struct native_site *site = native_site_known(unwinder, native_cursor_address(caller));
        if (site && site->rule.kind == FRAME_FROM_SP &&
            sp_of(caller) + site->rule.offset - site->rule.fp_depth == record)
            return RECORD_PROVEN;
    }
    return evidence;
}

/* If no record is proven, the nearest possible one is taken, and its owner is left out. */
enum native_step native_step_by_frame_record(struct native_unwinder *unwinder,
                                             struct native_cursor *cursor, struct native_site site)
{
    bool is_leaf = site.rule.kind == FRAME_FROM_SP;
    remote_addr sp = sp_of(cursor) + (is_leaf ? site.rule.offset : 0);
    struct native_cursor nearest = {0};
    for (remote_addr record = sp; record - sp < SEARCHED_STACK; record += WORD) {
        struct native_cursor outer;
        if (!follow_record(unwinder, cursor, record, &outer))
            continue;
        const struct native_function *owner = owner_of(unwinder, &outer);
        struct native_cursor caller = caller_at(cursor, 0, sp);
        enum evidence evidence = !owner || owner == site.function ? RECORD_POSSIBLE : RECORD_STALE;
        if (is_leaf)
            evidence = weigh(unwinder, owner, site.function, record, &caller);
        if (evidence == RECORD_PROVEN) {
            *cursor = caller;
            return STEP_MOVED;
        }
        if (evidence == RECORD_POSSIBLE && !nearest.copy)
            nearest = outer;
    }
    if (!nearest.copy)
        return STEP_FAILED;
    *cursor = nearest;
    return STEP_MOVED;
}

enum native_step native_step_by_link(struct native_unwinder *unwinder, struct native_cursor *cursor,
                                     struct native_site site)
{
    const struct registers *registers = &cursor->registers;
    unsigned link = unwinder->arch->frames->link_register;
    if (!link || cursor->is_caller)
        return STEP_FAILED;
    bool is_guess = site.rule.kind == FRAME_UNKNOWN;
    if (!register_is_known(registers, link))
        return is_guess ? STEP_FAILED : native_step_by_frame_record(unwinder, cursor, site);

    struct native_cursor caller =
        caller_at(cursor, registers->values[link], sp_of(cursor) + site.rule.offset);
    uint64_t fp = registers->values[REGISTER_FP];
    if (site.rule.fp_depth)
        native_copy_word(cursor->copy, sp_of(&caller) - site.rule.fp_depth, &fp);
    register_assign(&caller.registers, REGISTER_FP, fp);
    if (is_guess && !native_verify_guess(unwinder, &caller))
        return STEP_FAILED;
    *cursor = caller;
    return STEP_MOVED;
}
