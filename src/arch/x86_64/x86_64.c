/* The description of x86-64. */
#include "x86_64.h"

#include <elf.h>

/* From the System V ABI for AMD64, "DWARF Register Number Mapping". */
static const uint8_t dwarf_numbers[X86_64_REGISTER_COUNT] = {
    [X86_64_RAX] = 0,  [X86_64_RDX] = 1,  [X86_64_RCX] = 2,  [X86_64_RBX] = 3,  [X86_64_RSI] = 4,
    [X86_64_RDI] = 5,  [X86_64_RBP] = 6,  [X86_64_RSP] = 7,  [X86_64_R8] = 8,   [X86_64_R9] = 9,
    [X86_64_R10] = 10, [X86_64_R11] = 11, [X86_64_R12] = 12, [X86_64_R13] = 13, [X86_64_R14] = 14,
    [X86_64_R15] = 15, [X86_64_RIP] = 16};

static remote_addr find_return_address(struct memory *memory, const struct registers *registers)
{
    remote_addr address;
    return memory_read_word(memory, registers->values[REGISTER_SP], &address) ? address : 0;
}

const struct arch arch_x86_64 = {
    .name = "x86_64",
    .machine = EM_X86_64,
    .register_count = X86_64_REGISTER_COUNT,
    .dwarf_numbers = dwarf_numbers,
    .register_set_size = 27 * sizeof(uint64_t),
    .read_registers = x86_64_read_registers,
    .read_system_call = x86_64_read_system_call,
    .restart_system_call = x86_64_restart_system_call,
    .saved_registers_size = 21 * sizeof(uint64_t),
    .saved_sp_word = 19,
    .read_saved_call = x86_64_read_saved_call,
    .frames = &x86_64_frames,
    .argument_register = X86_64_RDI,
    .result_register = X86_64_RAX,
    .find_return_address = find_return_address,
    .watchpoint_count = 4,
    .breakpoint_size = sizeof(uint64_t),
    .musl_tid_offset = 48,
    .pthread_tid_offset = 720,
    .jump_buffer_size = 200,
    .jump_buffer_registers = 8,
    .decode_gc_accessor = x86_64_decode_gc_accessor,
};
