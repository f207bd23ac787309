/*
 * Following rb_gc_count() on x86-64. An optimising compiler makes it a chain of loads into rax:
 * the VM pointer, its objspace, and the count. Anything else is given up on.
 */
#include "x86_64.h"

enum {
    MOST_INSTRUCTIONS = 24
};

struct machine {
    struct memory *memory;
    remote_addr pc;
    remote_addr return_to;
    remote_addr rax; /* followed only as far as the address of the VM pointer */
    int loads;       /* how many of the three have been made */
    bool returned;
};

static bool starts(const uint8_t *code, const char *pattern, size_t length)
{
    return memcmp(code, pattern, length) == 0;
}

static int32_t displacement_at(const uint8_t *code)
{
    int32_t displacement;
    memcpy(&displacement, code, sizeof displacement);
    return displacement;
}

/* Steps over an instruction that ends in a displacement from pc, and gives where that leads. */
static remote_addr take_relative(struct machine *machine, const uint8_t *code, size_t opcode_size)
{
    machine->pc += opcode_size + sizeof(int32_t);
    return machine->pc + (uint64_t)(int64_t)displacement_at(code + opcode_size);
}

static bool branch(struct machine *machine, remote_addr to, bool is_call, bool through_got)
{
    if (is_call)
        machine->return_to = machine->pc;
    machine->pc = to;
    return !through_got || memory_read_word(machine->memory, to, &machine->pc);
}

static bool step(struct machine *machine, struct gc_accessor *accessor)
{
    uint8_t code[8];
    if (!memory_read(machine->memory, machine->pc, code, sizeof code))
        return false;
    if (starts(code, "\xf3\x0f\x1e\xfa", 4) || starts(code, "\x48\x83\xec", 3) ||
        starts(code, "\x48\x83\xc4", 3)) { /* endbr64; sub or add rsp */
        machine->pc += 4;
    } else if (code[0] == 0x55 || code[0] == 0x5d) { /* push or pop rbp */
        machine->pc += 1;
    } else if (starts(code, "\x48\x89\xe5", 3)) { /* mov rbp, rsp */
        machine->pc += 3;
    } else if (starts(code, "\x48\x8d\x05", 3)) { /* lea rax, [rip + d] */
        machine->rax = take_relative(machine, code, 3);
    } else if (starts(code, "\x48\x8b\x05", 3)) { /* mov rax, [rip + d]: the VM, or a GOT entry */
        machine->rax = take_relative(machine, code, 3);
        machine->loads = 1;
    } else if (starts(code, "\x48\x8b\x00", 3)) { /* mov rax, [rax] */
        machine->pc += 3;
        if (machine->loads == 1) /* so the load before this one was of a GOT entry */
            return memory_read_word(machine->memory, machine->rax, &machine->rax);
        machine->loads++;
    } else if (starts(code, "\x48\x8b\x80", 3)) { /* mov rax, [rax + d] */
        if (machine->loads++ == 1)
            accessor->objspace = displacement_at(code + 3);
        else
            accessor->count = displacement_at(code + 3);
        machine->pc += 7;
    } else if (code[0] == 0xe8) { /* call */
        return branch(machine, take_relative(machine, code, 1), true, false);
    } else if (starts(code, "\xff\x15", 2) || starts(code, "\xff\x25", 2)) { /* call or jmp [rip] */
        return branch(machine, take_relative(machine, code, 2), code[1] == 0x15, true);
    } else if (code[0] == 0xc3) { /* ret */
        machine->returned = !machine->return_to;
        machine->pc = machine->return_to;
        machine->return_to = 0;
    } else {
        return false;
    }
    return true;
}

bool x86_64_decode_gc_accessor(struct memory *memory, remote_addr function,
                               struct gc_accessor *accessor)
{
    struct machine machine = {.memory = memory, .pc = function};
    *accessor = (struct gc_accessor){0};
    for (int steps = 0; !machine.returned; steps++) {
        if (steps == MOST_INSTRUCTIONS || !step(&machine, accessor))
            return false;
    }
    accessor->vm_pointer = machine.rax;
    return machine.loads == 3;
}
