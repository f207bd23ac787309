/* A thread's registers, in a form that is the same on every processor. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Every architecture numbers these three first. The order of the rest is its own. */
enum {
    REGISTER_PC,
    REGISTER_SP,
    REGISTER_FP,
    REGISTER_LIMIT = 33
};

/* One bit for each register, by its number. */
typedef uint64_t register_mask;

struct registers {
    uint64_t values[REGISTER_LIMIT];
    register_mask known; /* of a blocked thread, only the pc and the stack pointer are known */
};

static inline register_mask register_bit(unsigned number)
{
    return (register_mask)1 << number;
}

static inline bool register_is_known(const struct registers *registers, unsigned number)
{
    return (registers->known & register_bit(number)) != 0;
}

static inline void register_assign(struct registers *registers, unsigned number, uint64_t value)
{
    registers->values[number] = value;
    registers->known |= register_bit(number);
}

/* Registers in a layout of the kernel's, such as NT_PRSTATUS. Only their architecture reads it. */
struct register_set {
    uint64_t words[REGISTER_LIMIT + 3];
};

/* The system call that a stopped thread is returning from. */
struct system_call {
    long number; /* negative if there is none */
    uint64_t arguments[4];
    int64_t result;
    bool lacks_first_argument; /* the result has taken its register */
};
