/* The stack frames of aarch64, and the instructions that make them. */
#include "aarch64.h"

enum {
    WORD = sizeof(uint64_t),
    /* YJIT's entry makes a frame record, and pushes three registers with a word between each. */
    YJIT_FRAME_SIZE = 2 * WORD + 3 * 2 * WORD,
    SIGINFO_SIZE = 128,
    /* In the `struct ucontext` after the siginfo: its `struct sigcontext`, past the fault address.
     */
    UCONTEXT_REGISTERS = 176 + WORD
};

static aarch64_instruction instruction_at(const uint8_t *bytes)
{
    aarch64_instruction code;
    memcpy(&code, bytes, sizeof code);
    return code;
}

static enum call_kind classify_call(const uint8_t *bytes)
{
    aarch64_instruction code = instruction_at(bytes);
    if ((code & 0xfc000000) == 0x94000000) /* bl */
        return CALL_DIRECT;
    /* blr, and the forms of it that authenticate the pointer */
    return (code & 0xfefff000) == 0xd63f0000 ? CALL_INDIRECT : CALL_NONE;
}

static uint64_t call_target(const uint8_t *bytes, uint64_t address)
{
    return aarch64_branch_target(instruction_at(bytes), address);
}

const struct arch_frames aarch64_frames = {
    .return_address_column = 30,
    .link_register = AARCH64_LR,
    .signs_return_addresses = true,
    .callee_saved = 1 << AARCH64_FP | (register_mask)0x3ff << (AARCH64_X0 + 19),
    .start_size = 64,
    .siginfo_offset = 0,
    .signal_return = "\x68\x11\x80\xd2\x01\x00\x00\xd4", /* mov x8, #SYS_rt_sigreturn; svc #0 */
    .signal_return_size = 2 * sizeof(aarch64_instruction),
    .context_offset = SIGINFO_SIZE + UCONTEXT_REGISTERS,
    .context_words = aarch64_words,
    .follow = aarch64_follow,
    .with_frame_pointer = {.kind = FRAME_FROM_FP,
                           .offset = 2 * WORD,
                           .return_depth = WORD,
                           .fp_depth = 2 * WORD},
    .yjit = {.kind = FRAME_FROM_SP,
             .offset = YJIT_FRAME_SIZE,
             .return_depth = WORD,
             .fp_depth = 2 * WORD},
    /* A stub keeps the frame pointer, so it needs no rule of its own. */
    .yjit_stub = {.kind = FRAME_UNKNOWN},
    .longest_call = sizeof(aarch64_instruction),
    .classify_call = classify_call,
    .call_target = call_target,
};
