/* The frame that the kernel makes for a signal's handler. */
#include "unwinder.h"

#include <signal.h>

/* A siginfo_t starts with the signal's number. */
enum native_step native_step_to_interrupted(struct native_unwinder *unwinder,
                                            struct native_cursor *cursor,
                                            const struct registers *interrupted)
{
    remote_addr sp = cursor->registers.values[REGISTER_SP];
    uint64_t word;
    if ((interrupted->known & NATIVE_PC_AND_SP) != NATIVE_PC_AND_SP)
        return STEP_FAILED;
    if (native_copy_word(cursor->copy, sp + unwinder->arch->frames->siginfo_offset, &word) &&
        (uint32_t)word < NSIG)
        unwinder->last_signal = (struct native_signal){(int)(uint32_t)word, *interrupted};
    /* If the handler ran on an alternate stack, the stack that it interrupted was not copied. */
    if (interrupted->values[REGISTER_SP] <= sp ||
        interrupted->values[REGISTER_SP] > native_copy_end(cursor->copy))
        return STEP_FAILED;
    cursor->registers = *interrupted;
    cursor->is_caller = false;
    return STEP_MOVED;
}

enum native_step native_step_by_context(struct native_unwinder *unwinder,
                                        struct native_cursor *cursor)
{
    const struct arch *arch = unwinder->arch;
    remote_addr context = cursor->registers.values[REGISTER_SP] + arch->frames->context_offset;
    struct registers interrupted = {0};
    for (unsigned number = 0; number < arch->register_count; number++) {
        uint64_t value;
        remote_addr slot = context + arch->frames->context_words[number] * sizeof value;
        if (native_copy_word(cursor->copy, slot, &value))
            register_assign(&interrupted, number, value);
    }
    return native_step_to_interrupted(unwinder, cursor, &interrupted);
}
