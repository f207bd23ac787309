/* The parts of the aarch64 architecture. */
#pragma once

#include "rbsample/arch/frames.h"

enum aarch64_register {
    AARCH64_PC = REGISTER_PC,
    AARCH64_SP = REGISTER_SP,
    AARCH64_FP = REGISTER_FP, /* x29 */
    AARCH64_LR,               /* x30, the link register */
    AARCH64_X0,               /* and so on up to x28 */
    AARCH64_REGISTER_COUNT = AARCH64_X0 + 29
};

/* Every instruction has this size. */
typedef uint32_t aarch64_instruction;

/* An unsigned field of an instruction, and a signed one. */
static inline uint32_t aarch64_field(aarch64_instruction code, unsigned lowest, unsigned width)
{
    return code >> lowest & ((1U << width) - 1);
}

static inline int64_t aarch64_signed(aarch64_instruction code, unsigned lowest, unsigned width)
{
    int64_t sign = (int64_t)1 << (width - 1);
    return (aarch64_field(code, lowest, width) ^ sign) - sign;
}

/* Where a `b` or `bl` at `address` leads. */
static inline uint64_t aarch64_branch_target(aarch64_instruction code, uint64_t address)
{
    return address + (uint64_t)aarch64_signed(code, 0, 26) * sizeof code;
}

extern const struct arch arch_aarch64;
extern const struct arch_frames aarch64_frames;
/* Each register's word in the kernel's `struct user_pt_regs`. Up to sp, DWARF numbers them alike.
 */
extern const uint8_t aarch64_words[AARCH64_REGISTER_COUNT];

void aarch64_read_registers(const struct register_set *set, struct registers *registers);
struct system_call aarch64_read_system_call(const struct register_set *set, struct memory *memory);
struct system_call aarch64_read_saved_call(const struct register_set *saved);
bool aarch64_decode_gc_accessor(struct memory *memory, remote_addr function,
                                struct gc_accessor *accessor);
instruction_follower aarch64_follow;
