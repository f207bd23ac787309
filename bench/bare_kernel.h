/* What the bare eBPF copy is told of its one thread. */
#pragma once

#include <stdint.h>

struct bare_plan {
    uint64_t thread;
    uint32_t thread_ec;
    uint32_t ec_stack, ec_stack_size, ec_cfp, ec_machine_stack;
    uint32_t frame_size, frame_ep;
    uint32_t sp_word;
};
