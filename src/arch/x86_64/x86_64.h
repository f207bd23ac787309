/* The parts of the x86-64 architecture. */
#pragma once

#include "rbsample/arch/frames.h"

enum x86_64_register {
    X86_64_RIP = REGISTER_PC,
    X86_64_RSP = REGISTER_SP,
    X86_64_RBP = REGISTER_FP,
    X86_64_RAX,
    X86_64_RBX,
    X86_64_RCX,
    X86_64_RDX,
    X86_64_RSI,
    X86_64_RDI,
    X86_64_R8,
    X86_64_R9,
    X86_64_R10,
    X86_64_R11,
    X86_64_R12,
    X86_64_R13,
    X86_64_R14,
    X86_64_R15,
    X86_64_REGISTER_COUNT
};

extern const struct arch arch_x86_64;
extern const struct arch_frames x86_64_frames;

void x86_64_read_registers(const struct register_set *set, struct registers *registers);
struct system_call x86_64_read_system_call(const struct register_set *set, struct memory *memory);
void x86_64_restart_system_call(struct register_set *set);
struct system_call x86_64_read_saved_call(const struct register_set *set);
bool x86_64_decode_gc_accessor(struct memory *memory, remote_addr function,
                               struct gc_accessor *accessor);
instruction_follower x86_64_follow;
