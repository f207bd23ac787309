/* The inside of an unwinder, and the steps that it takes from a frame to its caller. */
#pragma once

#include "rbsample/base/clock.h"
#include "rbsample/base/strings.h"
#include "rbsample/elf/frames.h"
#include "rbsample/native/unwind.h"

/* The registers without which there is no unwinding. */
#define NATIVE_PC_AND_SP (register_bit(REGISTER_PC) | register_bit(REGISTER_SP))

enum jit_layout {
    JIT_NOT_SEEN,
    JIT_FIXED_SIZE,
    JIT_FRAME_POINTER
};

/* What is cached about one address in code. For a caller, that is the last byte of its call. */
struct native_site {
    remote_addr address;
    struct native_function *function;
    struct frame_rule rule;
    bool is_call_known;
    enum call_kind call;           /* the instruction that ends here */
    enum jit_layout callee_layout; /* of the JIT code that this call was seen to enter */
    uint64_t generation;           /* of the memory map that the site was last checked against */
};

struct native_function_key {
    struct elf_library *library;
    remote_addr start;
};

struct native_function_row {
    struct native_function_key key;
    struct native_function *function;
};

enum {
    LIKELY_SITES = 2048
};

struct native_unwinder {
    const struct arch *arch;
    struct elf_space *space;
    TABLE(struct native_site) sites;
    uint16_t
        likely_sites[LIKELY_SITES]; /* a guess at an index of those, by a few bits of the address */
    TABLE(struct native_function_row) functions;
    struct strings names;
    /* All JIT code counts as one function, with one site. */
    struct native_function jit_function;
    struct native_site jit_site;
    uint64_t generation; /* of the memory map */
    uint64_t signature_bits;
    nanoseconds taken; /* when the stack that is being unwound was copied */
    nanoseconds refreshed_at;
    nanoseconds refresh_delay;
    struct native_libunwind *libunwind; /* made on first use */
    native_frame_list retry_frames;
    struct native_signal last_signal; /* that a step came upon */
};

/* One frame on the way up a copy. */
struct native_cursor {
    const struct native_copy *copy;
    struct registers registers;
    bool is_caller;          /* its pc is a return address, not an instruction about to run */
    uint64_t signature_bits; /* of a return address, under pointer authentication */
};

/* A step leaves the cursor as it was, unless it gives STEP_MOVED. */
enum native_step {
    STEP_MOVED,
    STEP_ROOT,
    STEP_PAST_END, /* the caller's frame is beyond the copy */
    STEP_FAILED
};

/* A call can be a function's last instruction, so a return address may lie in the next function. */
static inline remote_addr native_cursor_address(const struct native_cursor *cursor)
{
    return cursor->registers.values[REGISTER_PC] - (cursor->is_caller ? 1 : 0);
}

static inline remote_addr native_copy_end(const struct native_copy *copy)
{
    return copy->registers.values[REGISTER_SP] + copy->size;
}

static inline bool native_copy_word(const struct native_copy *copy, remote_addr address,
                                    uint64_t *word)
{
    uint64_t offset = address - copy->registers.values[REGISTER_SP];
    if (offset > copy->size || copy->size - offset < sizeof *word)
        return false;
    *word = memory_word_at(copy->bytes + offset);
    return true;
}

/*
 * Ruby gives a fiber's first function, `callee`, a return address of zero. On aarch64 that may be
 * the function's own start instead, with a frame pointer of zero.
 */
static inline bool native_is_fiber_root(const struct native_cursor *cursor,
                                        const struct native_function *callee)
{
    const struct registers *registers = &cursor->registers;
    remote_addr pc = registers->values[REGISTER_PC];
    return cursor->is_caller &&
           (pc == 0 || (callee && pc == callee->start && registers->values[REGISTER_FP] == 0));
}

/* Nearly every frame of every sample takes this step, so it is inline. */
static inline enum native_step native_step_by_rule(struct native_cursor *cursor,
                                                   const struct frame_rule *rule)
{
    struct registers *registers = &cursor->registers;
    uint64_t *values = registers->values;
    unsigned base = rule->kind == FRAME_FROM_FP ? REGISTER_FP : REGISTER_SP;
    remote_addr cfa = values[base] + rule->offset;
    if (!register_is_known(registers, base) || cfa <= values[REGISTER_SP] || !rule->return_depth)
        return STEP_FAILED;
    if (!native_copy_word(cursor->copy, cfa - rule->return_depth, &values[REGISTER_PC]))
        return cfa > native_copy_end(cursor->copy) ? STEP_PAST_END : STEP_FAILED;
    values[REGISTER_PC] &= ~cursor->signature_bits;

    /*
     * Unwind tables do not record that an epilogue has restored a register. If its slot lies below
     * the stack pointer, and so outside the copy, then the value is back in the register.
     */
    bool has_fp = (rule->fp_depth &&
                   native_copy_word(cursor->copy, cfa - rule->fp_depth, &values[REGISTER_FP])) ||
                  register_is_known(registers, REGISTER_FP);
    values[REGISTER_SP] = cfa;
    registers->known = NATIVE_PC_AND_SP | (has_fp ? register_bit(REGISTER_FP) : 0);
    cursor->is_caller = true;
    return STEP_MOVED;
}

/* sites.c. A lookup gives NULL for an address outside code. Its result lasts until the next one. */

/* Goes by the memory map as it was last read. */
struct native_site *native_site_known(struct native_unwinder *unwinder, remote_addr address);
/* Reads the map again if the address is not in it, unless that was tried a moment ago. */
struct native_site *native_site_find(struct native_unwinder *unwinder, remote_addr address);
/* Call this before each stack, so that libraries which were unloaded are noticed. */
void native_sites_renew(struct native_unwinder *unwinder, nanoseconds taken);
/* The same as native_site_find, but NULL unless the code was there when the stack was copied. */
struct native_site *native_site_sampled(struct native_unwinder *unwinder, remote_addr address);

/* guess.c */

bool native_read_code(struct native_unwinder *unwinder, struct elf_library *library,
                      remote_addr address, uint8_t *into, size_t size);
/* For a rule that needs the frame pointer, when that is not known. */
enum native_step native_step_by_prologue(struct native_unwinder *unwinder,
                                         struct native_cursor *cursor, struct native_site site);
/* Fails unless the rule leads to an address that a call has left. */
enum native_step native_step_by_inferred_rule(struct native_unwinder *unwinder,
                                              struct native_cursor *cursor, struct frame_rule rule);
/* The site of a caller's pc, or NULL if no call can have left that return address. */
struct native_site *native_call_site(struct native_unwinder *unwinder,
                                     const struct native_cursor *cursor);
/*
 * Whether a caller that was guessed has a chain of callers above it. A stale return address, left
 * on the stack by a call that has finished, seldom has.
 */
bool native_verify_guess(struct native_unwinder *unwinder, const struct native_cursor *guess);

/* link.c, for a processor with a link register */

/* From an innermost frame that has not saved its return address, or that has no rule at all. */
enum native_step native_step_by_link(struct native_unwinder *unwinder, struct native_cursor *cursor,
                                     struct native_site site);
/* For when the link register or the frame pointer is needed, and is not known. */
enum native_step native_step_by_frame_record(struct native_unwinder *unwinder,
                                             struct native_cursor *cursor, struct native_site site);

/* jit.c */

enum native_step native_step_from_jit(struct native_unwinder *unwinder,
                                      struct native_cursor *cursor);

/* signal.c. The cursor is at the code that a handler returns to. */

/* Moves to the code that the signal interrupted, and notes the signal. */
enum native_step native_step_to_interrupted(struct native_unwinder *unwinder,
                                            struct native_cursor *cursor,
                                            const struct registers *interrupted);
/* The same with no unwind entry, by the registers that the kernel has put on the stack. */
enum native_step native_step_by_context(struct native_unwinder *unwinder,
                                        struct native_cursor *cursor);

/* libunwind.c */

enum native_step native_step_by_libunwind(struct native_unwinder *unwinder,
                                          struct native_cursor *cursor,
                                          const struct native_site *site);
void native_libunwind_free(struct native_libunwind *libunwind);

/* unwind.c */

/* Like native_unwind, but libunwind takes every step that it can. It is many times slower. */
bool native_unwind_by_libunwind(struct native_unwinder *unwinder, const struct native_copy *copy,
                                native_frame_list *frames);
