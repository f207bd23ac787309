/* The description of aarch64. */
#include "aarch64.h"

#include <elf.h>

const struct arch arch_aarch64 = {
    .name = "aarch64",
    .machine = EM_AARCH64,
    .register_count = AARCH64_REGISTER_COUNT,
    .dwarf_numbers = aarch64_words,
    .register_set_size = 34 * sizeof(uint64_t),
    .read_registers = aarch64_read_registers,
    .read_system_call = aarch64_read_system_call,
    .saved_registers_size = 36 * sizeof(uint64_t),
    .saved_sp_word = 31,
    .read_saved_call = aarch64_read_saved_call,
    .frames = &aarch64_frames,
    /*
     * A watchpoint fires before its write, and fires again unless the tracer steps over that. So
     * if rbsample were killed with one pending, the thread might never get past it.
     */
    .watchpoint_count = 0,
    .musl_tid_offset = 32,
    .pthread_tid_offset = 208,
    .jump_buffer_size = 312,
    .jump_buffer_registers = 11, /* x19 to x29 */
    .decode_gc_accessor = aarch64_decode_gc_accessor,
};
