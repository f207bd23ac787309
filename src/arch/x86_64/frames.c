/* The stack frames of x86-64, and the instructions that make them. */
#include "rbsample/base/alloc.h"
#include "x86_64.h"

#include <dwarf.h>

enum {
    WORD = sizeof(uint64_t),
    LONGEST_CALL = 7,
    STACK_ALIGNMENT = 16,
    STACK_PROBE_SIZE = 4096,
    /* YJIT's entry pushes r13, r12 and rbx. Its calls from Ruby to Ruby are jumps. */
    YJIT_FRAME_SIZE = 3 * WORD,
    /* Before it calls its compiler, it also saves five registers and realigns the stack. */
    YJIT_STUB_FRAME_SIZE = YJIT_FRAME_SIZE + 6 * WORD
};

/*
 * Each 16-byte entry of a PLT pushes one word part way through. The linker covers them all with
 * one expression: `rsp + offset + ((rip & 15) >= threshold) * 8`.
 */
static bool plt_cfa_offset(const Dwarf_Op *expression, size_t count, uint64_t address,
                           uint64_t *offset)
{
    enum {
        THRESHOLD_AT = 4
    };
    static const uint8_t pattern[] = {DW_OP_breg7, DW_OP_breg16, DW_OP_lit15, DW_OP_and, DW_OP_lit0,
                                      DW_OP_ge,    DW_OP_lit3,   DW_OP_shl,   DW_OP_plus};
    if (count != ARRAY_COUNT(pattern))
        return false;
    for (size_t at = 0; at < count; at++)
        if (at != THRESHOLD_AT && expression[at].atom != pattern[at])
            return false;
    uint8_t literal = expression[THRESHOLD_AT].atom;
    if (literal < DW_OP_lit0 || literal > DW_OP_lit15 || expression[1].number != 0)
        return false;
    bool has_pushed = (address & 15) >= (uint64_t)(literal - DW_OP_lit0);
    *offset = expression[0].number + (has_pushed ? WORD : 0);
    return true;
}

/* The length of `call *operand` (opcode FF /2), from the two bytes after the opcode; or zero. */
static size_t indirect_call_length(uint8_t modrm, uint8_t sib)
{
    unsigned mode = modrm >> 6;
    bool has_sib = mode != 3 && (modrm & 7) == 4;
    if ((modrm >> 3 & 7) != 2)
        return 0;
    bool has_no_base = mode == 0 && ((has_sib ? sib : modrm) & 7) == 5;
    size_t displacement = mode == 1 ? 1 : 0;
    if (mode == 2 || has_no_base)
        displacement = 4;
    return (has_sib ? 3U : 2U) + displacement;
}

/* Instructions vary in length, so this tries each place where a call could have begun. */
static enum call_kind classify_call(const uint8_t *code)
{
    const uint8_t *end = code + LONGEST_CALL;
    if (end[-6] == 0xff && end[-5] == 0x15) /* call *offset(%rip), which goes through the GOT */
        return CALL_DIRECT;
    for (size_t length = 2; length <= LONGEST_CALL; length++) {
        const uint8_t *start = end - length;
        if (start[0] == 0xff && indirect_call_length(start[1], length > 2 ? start[2] : 0) == length)
            return CALL_INDIRECT;
    }
    return end[-5] == 0xe8 ? CALL_DIRECT : CALL_NONE;
}

/* What a prologue takes with `sub $n, %rsp`. With stack probes, it takes a page at a time first. */
static uint64_t reserved_size(const uint8_t *code, size_t size)
{
    uint64_t total = 0;
    for (size_t at = 0; at + 4 <= size; at++) {
        uint32_t wide = 0;
        if (memcmp(code + at, "\x48\x83\xec", 3) == 0)
            return total + code[at + 3];
        if (memcmp(code + at, "\x48\x83\xc4\x80", 4) == 0) /* add $-128, which is shorter */
            return total + 128;
        if (at + 3 + sizeof wide <= size && memcmp(code + at, "\x48\x81\xec", 3) == 0)
            memcpy(&wide, code + at + 3, sizeof wide);
        total += wide;
        if (wide != 0 && wide != STACK_PROBE_SIZE)
            break;
    }
    return total;
}

static uint64_t frame_size(const uint8_t *prologue, size_t size, uint32_t saved_depth, bool in_call)
{
    uint64_t total = saved_depth + reserved_size(prologue, size);
    /* The stack is aligned at a call. A compiler may do that with a push that saves nothing. */
    return in_call ? (total + STACK_ALIGNMENT - 1) / STACK_ALIGNMENT * STACK_ALIGNMENT : total;
}

/* The kernel's struct sigcontext. */
static const uint8_t context_words[X86_64_REGISTER_COUNT] = {
    [X86_64_R8] = 0,   [X86_64_R9] = 1,   [X86_64_R10] = 2,  [X86_64_R11] = 3,  [X86_64_R12] = 4,
    [X86_64_R13] = 5,  [X86_64_R14] = 6,  [X86_64_R15] = 7,  [X86_64_RDI] = 8,  [X86_64_RSI] = 9,
    [X86_64_RBP] = 10, [X86_64_RBX] = 11, [X86_64_RDX] = 12, [X86_64_RAX] = 13, [X86_64_RCX] = 14,
    [X86_64_RSP] = 15, [X86_64_RIP] = 16};

const struct arch_frames x86_64_frames = {
    .return_address_column = 16,
    .callee_saved = 1 << X86_64_RBX | 1 << X86_64_RBP | 1 << X86_64_R12 | 1 << X86_64_R13 |
                    1 << X86_64_R14 | 1 << X86_64_R15,
    .red_zone = 128,
    .start_size = 48,
    .siginfo_offset = 304, /* the size of the kernel's struct ucontext */
    .signal_return = "\x48\xc7\xc0\x0f\0\0\0\x0f\x05", /* mov $SYS_rt_sigreturn, %rax; syscall */
    .signal_return_size = 9,
    .context_offset = 40,
    .context_words = context_words,
    .at_entry = {.depth = WORD, .return_depth = WORD},
    .follow = x86_64_follow,
    .with_frame_pointer = {.kind = FRAME_FROM_FP,
                           .offset = 2 * WORD,
                           .return_depth = WORD,
                           .fp_depth = 2 * WORD},
    .yjit = {.kind = FRAME_FROM_SP, .offset = YJIT_FRAME_SIZE + WORD, .return_depth = WORD},
    .yjit_stub = {.kind = FRAME_FROM_SP,
                  .offset = YJIT_STUB_FRAME_SIZE + WORD,
                  .return_depth = WORD},
    .plt_cfa_offset = plt_cfa_offset,
    .longest_call = LONGEST_CALL,
    .classify_call = classify_call,
    .frame_size = frame_size,
};
