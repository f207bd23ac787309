/* What an aarch64 instruction does to the frame and to the flow of control. */
#include "aarch64.h"

enum {
    WORD = sizeof(uint64_t),
    /* Registers as instructions number them. */
    FP = 29,
    LR = 30,
    SP = 31
};

static struct instruction flow_of(aarch64_instruction code, uint64_t address)
{
    struct instruction found = {sizeof code, FLOW_ON, 0};
    if ((code & 0x7c000000) == 0x14000000) { /* b, bl */
        found.flow = code >> 31 ? FLOW_CALL : FLOW_JUMP;
        found.target = aarch64_branch_target(code, address);
    } else if ((code & 0xff000000) == 0x54000000 || (code & 0x7e000000) == 0x34000000) {
        found.flow = FLOW_BRANCH; /* b.cond, cbz, cbnz */
        found.target = address + (uint64_t)aarch64_signed(code, 5, 19) * sizeof code;
    } else if ((code & 0x7e000000) == 0x36000000) { /* tbz, tbnz */
        found.flow = FLOW_BRANCH;
        found.target = address + (uint64_t)aarch64_signed(code, 5, 14) * sizeof code;
    } else if ((code & 0xfe9f0000) == 0xd61f0000) { /* br, blr, ret */
        static const enum instruction_flow flows[] = {FLOW_JUMP, FLOW_CALL, FLOW_RETURN, FLOW_TRAP};
        found.flow = flows[aarch64_field(code, 21, 2)];
    } else if ((code & 0xffe0001f) == 0xd4200000 || code >> 16 == 0) { /* brk, udf */
        found.flow = FLOW_TRAP;
    } else if (code == 0xd503201f) { /* nop */
        found.flow = FLOW_PADDING;
    }
    return found;
}

/* A general register goes to, or comes from, the place `offset` above the stack pointer. */
static void transfer(struct frame_state *state, unsigned number, bool is_load, int64_t offset)
{
    int32_t *saved = number == FP ? &state->fp_depth : &state->return_depth;
    int64_t depth = state->depth - offset;
    if ((number != FP && number != LR) || state->depth == DEPTH_UNKNOWN || depth < WORD)
        return;
    if (!is_load && !*saved) {
        *saved = (int32_t)depth;
    } else if (is_load && *saved == depth) {
        *saved = 0;
        state->fp_offset = number == FP ? 0 : state->fp_offset;
    }
}

/* Loads and stores of one register or a pair, at an immediate offset from the stack pointer. */
static void access_stack(struct frame_state *state, aarch64_instruction code)
{
    bool is_pair = (code & 0x3a000000) == 0x28000000;
    bool is_scaled = (code & 0x3b000000) == 0x39000000;
    if (!is_pair && !is_scaled && (code & 0x3b200000) != 0x38000000)
        return;
    bool is_vector = aarch64_field(code, 26, 1);
    bool is_load = aarch64_field(code, 22, 1);
    unsigned size = code >> 30;
    /* 1 moves the stack pointer after the access, and 3 before it. */
    unsigned mode = is_scaled ? 0 : aarch64_field(code, is_pair ? 23 : 10, 2);
    int64_t offset = aarch64_signed(code, 12, 9);
    if (is_pair)
        offset = aarch64_signed(code, 15, 7) * (4 << (is_vector ? size : size / 2));
    else if (is_scaled)
        offset = (int64_t)aarch64_field(code, 10, 12) << size;

    if (mode == 3)
        frame_state_grow(state, -offset);
    int64_t place = mode & 1 ? 0 : offset;
    if (!is_vector && size == (is_pair ? 2 : 3)) {
        transfer(state, aarch64_field(code, 0, 5), is_load, place);
        if (is_pair)
            transfer(state, aarch64_field(code, 10, 5), is_load, place + WORD);
    }
    if (mode == 1)
        frame_state_grow(state, -offset);
}

/* add and sub with an immediate, which is also how the stack pointer is copied. */
static void add_immediate(struct frame_state *state, aarch64_instruction code)
{
    unsigned to = aarch64_field(code, 0, 5);
    unsigned from = aarch64_field(code, 5, 5);
    int64_t bytes = (int64_t)aarch64_field(code, 10, 12) << (aarch64_field(code, 22, 1) ? 12 : 0);
    bytes = aarch64_field(code, 30, 1) ? -bytes : bytes;
    if (to == SP)
        frame_state_set_sp(state, from == SP, from == FP, bytes);
    else if (to == FP && from == SP && state->depth - bytes == state->fp_depth)
        state->fp_offset = state->fp_depth;
}

/* GCC puts the size of a frame of over 4 KiB in one of these registers. */
static void note_constant(struct frame_state *state, aarch64_instruction code)
{
    unsigned number = aarch64_field(code, 0, 5);
    if (number != 12 && number != 13 && number != 16 && number != 17)
        return;
    state->constant = (uint16_t)aarch64_field(code, 5, 16);
    state->constant_register = (uint8_t)number;
}

/* add and sub of a register, into the stack pointer. */
static void add_register(struct frame_state *state, aarch64_instruction code)
{
    if (state->constant_register && aarch64_field(code, 16, 5) == state->constant_register &&
        aarch64_field(code, 5, 5) == SP)
        frame_state_grow(state, aarch64_field(code, 30, 1) ? state->constant : -state->constant);
    else
        state->depth = DEPTH_UNKNOWN;
}

struct instruction aarch64_follow(const uint8_t *bytes, size_t size, uint64_t address,
                                  struct frame_state *state)
{
    aarch64_instruction code;
    if (size < sizeof code || address % sizeof code)
        return (struct instruction){.flow = FLOW_TRAP};
    memcpy(&code, bytes, sizeof code);
    struct instruction found = flow_of(code, address);
    bool sets_sp = aarch64_field(code, 0, 5) == SP;
    /* A thread's first function calls, and _start clears x30, with no return address saved. */
    if (found.flow == FLOW_CALL || code == 0xd280001e)
        state->is_root |= !state->return_depth && state->depth != DEPTH_UNKNOWN;
    else if ((code & 0xffe00000) == 0xd2800000) /* mov */
        note_constant(state, code);
    else if (code == 0xd61f0220) /* br x17: the PLT hands what it has pushed to the loader */
        state->depth = 0;
    else if ((code & 0xbf800000) == 0x91000000)
        add_immediate(state, code);
    else if (sets_sp && (code & 0xbfe00000) == 0x8b200000)
        add_register(state, code);
    else if (sets_sp && (code & 0xff800000) == 0x92000000) /* and */
        state->depth = DEPTH_UNKNOWN;
    else if (aarch64_field(code, 5, 5) == SP)
        access_stack(state, code);
    return found;
}
