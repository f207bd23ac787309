/* Splitting an x86-64 instruction into its fields. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum {
    /* Added to an opcode that comes after the byte 0F. */
    OPCODE_ESCAPED = 0x100,
    /* For all of the vector extensions, which never touch the stack. */
    OPCODE_VECTOR = 0x200
};

/* Registers as instructions number them, and what else an address can be based on. */
enum {
    ENCODED_SP = 4,
    ENCODED_BP = 5,
    BASE_NEXT_INSTRUCTION = 16,
    BASE_OTHER /* none, or one with an index */
};

struct x86_64_fields {
    size_t size;
    unsigned opcode;
    unsigned operation; /* ModRM's middle field, for opcodes that stand for eight operations */
    unsigned reg;       /* the same, as a register */
    unsigned base;      /* the other operand's register, which may be part of the opcode */
    bool is_memory;     /* that operand is at `displacement` from `base` */
    int64_t displacement;
    int64_t immediate;
};

/* Fails for an instruction that is invalid, or longer than `size`. */
bool x86_64_decode(const uint8_t *code, size_t size, struct x86_64_fields *fields);
