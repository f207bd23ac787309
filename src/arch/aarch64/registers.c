/* The registers of aarch64, as Linux gives them, and their part in a system call. */
#include "aarch64.h"

enum {
    /* These follow the registers in `struct pt_regs`, and are in no register set. */
    WORD_OF_ORIG_X0 = 34,
    WORD_OF_SYSCALLNO = 35,
    WORD_OF_X8 = 8 /* which has a call's number */
};

static const aarch64_instruction SVC_0 = 0xd4000001;

const uint8_t aarch64_words[AARCH64_REGISTER_COUNT] = {32, 31, 29, 30, 0,  1,  2,  3,  4,  5,  6,
                                                       7,  8,  9,  10, 11, 12, 13, 14, 15, 16, 17,
                                                       18, 19, 20, 21, 22, 23, 24, 25, 26, 27, 28};

void aarch64_read_registers(const struct register_set *set, struct registers *registers)
{
    for (unsigned number = 0; number < AARCH64_REGISTER_COUNT; number++)
        registers->values[number] = set->words[aarch64_words[number]];
    registers->known = register_bit(AARCH64_REGISTER_COUNT) - 1;
}

/*
 * The kernel forgets the call before it stops a thread, so the code at the pc has to tell. A call
 * that will be made again has been wound back to its `svc`, with x0 restored. In any other, the
 * result has overwritten the first argument.
 */
struct system_call aarch64_read_system_call(const struct register_set *set, struct memory *memory)
{
    const uint64_t *x = set->words;
    aarch64_instruction code[2];
    remote_addr pc = set->words[aarch64_words[AARCH64_PC]];
    if (!memory_read(memory, pc - sizeof *code, code, sizeof code) ||
        (code[0] != SVC_0 && code[1] != SVC_0))
        return (struct system_call){.number = -1};
    struct system_call call = {(long)x[WORD_OF_X8], .arguments = {x[0], x[1], x[2], x[3]}};
    if (code[0] == SVC_0) {
        call.result = (int64_t)x[0];
        call.arguments[0] = 0;
        call.lacks_first_argument = true;
    }
    return call;
}

struct system_call aarch64_read_saved_call(const struct register_set *saved)
{
    const uint64_t *x = saved->words;
    return (struct system_call){(int32_t)x[WORD_OF_SYSCALLNO],
                                {x[WORD_OF_ORIG_X0], x[1], x[2], x[3]},
                                .result = (int64_t)x[0]};
}
