/* The registers of x86-64, as Linux gives them, and their part in a system call. */
#include "x86_64.h"

/* The kernel's own code for "restart, unless a signal handler runs". */
enum {
    ERESTARTNOHAND = 514
};

/* Which word of the kernel's `struct user_regs_struct` holds each register. */
static const uint8_t word_of[X86_64_REGISTER_COUNT] = {
    [X86_64_R15] = 0,  [X86_64_R14] = 1,  [X86_64_R13] = 2,  [X86_64_R12] = 3,  [X86_64_RBP] = 4,
    [X86_64_RBX] = 5,  [X86_64_R11] = 6,  [X86_64_R10] = 7,  [X86_64_R9] = 8,   [X86_64_R8] = 9,
    [X86_64_RAX] = 10, [X86_64_RCX] = 11, [X86_64_RDX] = 12, [X86_64_RSI] = 13, [X86_64_RDI] = 14,
    [X86_64_RIP] = 16, [X86_64_RSP] = 19};

/* The result of a system call overwrites its number in rax, so the kernel keeps a copy. */
enum {
    WORD_OF_ORIG_RAX = 15
};

static uint64_t value_of(const struct register_set *set, enum x86_64_register number)
{
    return set->words[word_of[number]];
}

void x86_64_read_registers(const struct register_set *set, struct registers *registers)
{
    for (unsigned number = 0; number < X86_64_REGISTER_COUNT; number++)
        registers->values[number] = value_of(set, number);
    registers->known = register_bit(X86_64_REGISTER_COUNT) - 1;
}

struct system_call x86_64_read_saved_call(const struct register_set *set)
{
    return (struct system_call){
        .number = (long)set->words[WORD_OF_ORIG_RAX],
        .arguments = {value_of(set, X86_64_RDI), value_of(set, X86_64_RSI),
                      value_of(set, X86_64_RDX), value_of(set, X86_64_R10)},
        .result = (int64_t)value_of(set, X86_64_RAX),
    };
}

void x86_64_restart_system_call(struct register_set *set)
{
    set->words[word_of[X86_64_RAX]] = (uint64_t)-ERESTARTNOHAND;
}

struct system_call x86_64_read_system_call(const struct register_set *set, struct memory *memory)
{
    (void)memory;
    return x86_64_read_saved_call(set);
}
