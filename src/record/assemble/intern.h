/* Giving one target's stacks their ids in one recording. */
#pragma once

#include "rbsample/profile/format/writer.h"
#include "rbsample/record/assemble/compose.h"

struct interned_frame {
    struct shown_frame frame;
    stack_id caller;
    stack_id stack;
};

struct func_row {
    uintptr_t identity; /* the address of the method, function or marker */
    func_id id;
};

/* Set the first, and zero the rest. Every call must give it the same target. */
struct stack_interner {
    struct profile_writer *writer;
    TABLE(struct func_row) funcs;
    VEC(struct interned_frame) previous; /* most of a stack is the same as in the last sample */
    struct interned_frame *callees; /* by a few bits of the caller: the last frame seen on it */
};

/* `frames` run from the outermost. */
stack_id stack_intern(struct stack_interner *interner, struct target *target,
                      const struct shown_frame *frames, size_t count);
/* The stack with one more frame. */
stack_id stack_intern_frame(struct stack_interner *interner, struct target *target, stack_id caller,
                            const struct shown_frame *frame);
void stack_interner_free(struct stack_interner *interner);
