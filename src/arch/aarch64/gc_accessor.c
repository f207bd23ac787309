/*
 * Following rb_gc_count() on aarch64. It ends in a chain of three loads: the VM pointer, its
 * objspace, and the count. Code that does more than load, call and keep a frame is given up on.
 */
#include "aarch64.h"

enum {
    MOST_INSTRUCTIONS = 48,
    CHAIN = 3,
    X30 = 30,
    X31 = 31 /* the stack pointer, or zero */
};

/* What a register holds, and the last loads that it came from, the latest first. */
struct value {
    uint64_t number;
    int load_count;
    struct {
        remote_addr address;
        int32_t offset;
    } loads[CHAIN];
};

struct machine {
    struct memory *memory;
    remote_addr pc; /* zero once the function has returned */
    remote_addr return_to;
    struct value x[X31 + 1];
};

static struct value load(struct memory *memory, struct value base, uint32_t offset)
{
    struct value loaded = {
        .load_count = base.load_count + 1,
        .loads = {{base.number + offset, (int32_t)offset}, base.loads[0], base.loads[1]}};
    /* Before Ruby has booted the chain leads nowhere, but its offsets are still right. */
    if (!memory_read_word(memory, base.number + offset, &loaded.number))
        loaded.number = 0;
    return loaded;
}

static bool only_keeps_frame(aarch64_instruction code)
{
    return (code & 0xfffff01f) == 0xd503201f || /* a hint: nop, bti, paciasp or autiasp */
           (code & 0xfe007fff) == 0xa8007bfd || /* stp or ldp x29, x30, [sp] */
           code == 0x910003fd;                  /* mov x29, sp */
}

static bool step(struct machine *machine)
{
    aarch64_instruction code;
    const remote_addr at = machine->pc;
    if (!memory_read(machine->memory, at, &code, sizeof code))
        return false;
    machine->pc += sizeof code;
    struct value *to = &machine->x[aarch64_field(code, 0, 5)];
    const struct value from = machine->x[aarch64_field(code, 5, 5)];
    const int64_t distance = aarch64_signed(code, 5, 19) * 4 + aarch64_field(code, 29, 2);
    if (only_keeps_frame(code))
        return true;
    if ((code & 0x9f000000) == 0x90000000) { /* adrp, whose pages are 4 kB on every system */
        *to = (struct value){.number = ((at >> 12) + (uint64_t)distance) << 12};
    } else if ((code & 0x9f000000) == 0x10000000) { /* adr */
        *to = (struct value){.number = at + (uint64_t)distance};
    } else if ((code & 0xffc00000) == 0x91000000) { /* add xd, xn, #n */
        *to = (struct value){.number = from.number + aarch64_field(code, 10, 12)};
    } else if ((code & 0xffc00000) == 0xf9400000 && aarch64_field(code, 5, 5) != X31) { /* ldr */
        *to = load(machine->memory, from, aarch64_field(code, 10, 12) * (uint32_t)sizeof(uint64_t));
    } else if ((code & 0x7c000000) == 0x14000000) { /* b or bl */
        if (aarch64_field(code, 31, 1))
            machine->return_to = machine->pc;
        machine->pc = aarch64_branch_target(code, at);
    } else if ((code & 0xfffffc1f) == 0xd61f0000) { /* br, which ends an entry of the PLT */
        machine->pc = from.number;
        return machine->pc != 0;
    } else if (code == (0xd65f0000 | X30 << 5)) { /* ret */
        machine->pc = machine->return_to;
        machine->return_to = 0;
    } else {
        return false;
    }
    return true;
}

bool aarch64_decode_gc_accessor(struct memory *memory, remote_addr function,
                                struct gc_accessor *accessor)
{
    struct machine machine = {.memory = memory, .pc = function};
    for (int steps = 0; machine.pc; steps++) {
        if (steps == MOST_INSTRUCTIONS || !step(&machine))
            return false;
    }
    const struct value *count = &machine.x[0];
    *accessor = (struct gc_accessor){count->loads[2].address, count->loads[1].offset,
                                     count->loads[0].offset};
    return count->load_count >= CHAIN;
}
