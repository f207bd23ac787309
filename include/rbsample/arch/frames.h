/* How an architecture lays out stack frames and makes calls: what an unwinder must know of it. */
#pragma once

#include "rbsample/arch/arch.h"
#include "rbsample/arch/instruction.h"

#include <elfutils/libdw.h>

/*
 * The CFA, DWARF's canonical frame address, is the value that the stack pointer had in the caller.
 * The kind of a frame says how to find it.
 */
enum frame_kind {
    FRAME_UNKNOWN, /* neither the unwind tables nor the code itself tell */
    FRAME_FROM_SP, /* the CFA is the stack pointer plus `offset` */
    FRAME_FROM_FP, /* the CFA is the frame pointer plus `offset` */
    FRAME_ROOT,    /* there is no caller */
    FRAME_SIGNAL,  /* the caller was interrupted by a signal, and all its registers are saved */
    FRAME_COMPLEX, /* a `frame_rule` cannot express it, so it is left to libunwind */
};

/* How to get from one instruction's frame to its caller's. A depth is in bytes below the CFA. */
struct frame_rule {
    enum frame_kind kind;
    uint32_t offset;
    uint32_t return_depth; /* of the return address; zero if that is in the link register */
    uint32_t fp_depth;    /* of the caller's frame pointer; zero if that is still in its register */
    uint32_t saved_depth; /* of the deepest saved register; only for FRAME_FROM_FP */
    bool is_inferred;     /* from the machine code, for want of unwind tables */
};

enum call_kind {
    CALL_NONE,
    CALL_DIRECT,   /* to a function that the linker chose */
    CALL_INDIRECT, /* through a pointer, which is how JIT code is entered */
};

enum {
    CALL_SIZE_LIMIT = 8,
    SIGNAL_RETURN_LIMIT = 16
};

struct arch_frames {
    unsigned return_address_column; /* in DWARF's table of rules */
    unsigned link_register;         /* where a call leaves the return address; zero for the stack */
    bool signs_return_addresses;    /* in the high bits, which no address uses */
    register_mask callee_saved;
    uint32_t red_zone;       /* how many bytes below the stack pointer a function may still use */
    uint32_t start_size;     /* of the C library's _start, at most */
    uint32_t siginfo_offset; /* from the stack pointer that a signal's handler returns with */

    /* The code that a signal's handler returns to. musl's has no unwind entry. */
    uint8_t signal_return[SIGNAL_RETURN_LIMIT];
    size_t signal_return_size;
    /* The interrupted registers: how far above the sp they are then, and each one's word there. */
    uint32_t context_offset;
    const uint8_t *context_words;

    /* For other code that has no unwind entry. */
    struct frame_state at_entry;
    instruction_follower *follow;

    /* The frames of JIT code, which has no unwind tables. */
    struct frame_rule with_frame_pointer;
    struct frame_rule yjit;
    struct frame_rule yjit_stub; /* while YJIT calls its compiler */

    /* If this is how the linker describes the CFA in a PLT, gives its offset from the sp. */
    bool (*plt_cfa_offset)(const Dwarf_Op *expression, size_t count, uint64_t address,
                           uint64_t *offset);

    size_t longest_call; /* in bytes, up to CALL_SIZE_LIMIT */
    /* `code` is the `longest_call` bytes that come before a return address. */
    enum call_kind (*classify_call)(const uint8_t *code);
    /* Where a direct call at `address` leads. Only for a processor with a link register. */
    uint64_t (*call_target)(const uint8_t *code, uint64_t address);

    /*
     * The distance from the stack pointer to the CFA, once the `size` bytes of `prologue` have run.
     * `saved_depth` is the frame rule's. `in_call` says that the function is calling another.
     * Only for a processor without a link register.
     */
    uint64_t (*frame_size)(const uint8_t *prologue, size_t size, uint32_t saved_depth,
                           bool in_call);
};
