/* What one instruction does to a stack frame, for code that has no unwind tables. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum {
    /* After `alloca`, or once the stack pointer has been aligned or replaced. */
    DEPTH_UNKNOWN = INT32_MIN,
    INSTRUCTION_SIZE_LIMIT = 15
};

/* A frame between two instructions. A depth is in bytes below the CFA. */
struct frame_state {
    int32_t depth;        /* of the stack pointer */
    int32_t fp_offset;    /* the depth that the frame pointer points to; zero if it is not one */
    int32_t fp_depth;     /* of the caller's frame pointer; zero while that is in its register */
    int32_t return_depth; /* of the return address; zero while that is in a register */
    /* A size that is too large for an instruction, and the register that was last given one. */
    uint16_t constant;
    uint8_t constant_register;
    bool is_root; /* it has discarded what a return would need */
};

enum instruction_flow {
    FLOW_ON,      /* to the next instruction */
    FLOW_PADDING, /* the same, but it does nothing, and may lie between functions */
    FLOW_CALL,
    FLOW_BRANCH, /* to `target`, or else on */
    FLOW_JUMP,
    FLOW_RETURN,
    FLOW_TRAP
};

struct instruction {
    size_t size; /* zero if it cannot be decoded */
    enum instruction_flow flow;
    /* Where a direct call or jump leads, or else an address that it computes; or zero. */
    uint64_t target;
};

/* Decodes the instruction at `address`, of which `size` bytes are at hand, and applies it. */
typedef struct instruction instruction_follower(const uint8_t *code, size_t size, uint64_t address,
                                                struct frame_state *state);

/* Moves the stack pointer down. What then lies below it has been restored already. */
static inline void frame_state_grow(struct frame_state *state, int64_t bytes)
{
    const int64_t limit = 1 << 30;
    int64_t depth = state->depth + bytes;
    state->depth = state->depth == DEPTH_UNKNOWN || depth < -limit || depth > limit
                       ? DEPTH_UNKNOWN
                       : (int32_t)depth;
    if (state->depth != DEPTH_UNKNOWN && state->depth < state->fp_depth)
        state->fp_depth = state->fp_offset = 0;
}

/* Sets the stack pointer to the frame pointer plus `bytes`. */
static inline void frame_state_restore(struct frame_state *state, int64_t bytes)
{
    state->depth = state->fp_offset ? state->fp_offset : DEPTH_UNKNOWN;
    frame_state_grow(state, -bytes);
}

/* Sets the stack pointer to a register plus `bytes`: itself, the frame pointer, or else any other.
 */
static inline void frame_state_set_sp(struct frame_state *state, bool is_from_sp, bool is_from_fp,
                                      int64_t bytes)
{
    if (is_from_sp)
        frame_state_grow(state, -bytes);
    else if (is_from_fp)
        frame_state_restore(state, bytes);
    else
        state->depth = DEPTH_UNKNOWN;
}
