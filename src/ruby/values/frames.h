/* A control frame and its environment, as the round's copy has them. */
#pragma once

#include "reader.h"

/* An environment's locals are followed by these three words, and `ep` points at the last. */
enum {
    ENV_ENTRY,
    ENV_OUTER, /* the environment around it or, for the outermost, the block that it was given */
    ENV_FLAGS,
    ENV_DATA_SIZE
};

struct control_frame {
    const struct ruby_fiber_copy *fiber;
    remote_addr address;
    const uint8_t *bytes;
    bool may_be_in_registers; /* so that its locals or its arguments in memory may be stale */
};

/* frames.c */
bool control_frame_find(struct ruby_vm *vm, const struct ruby_frame *frame,
                        struct control_frame *found);
/*
 * Copies the `count` words that end with the one at `ep`, from the copy or from the heap. It is the
 * frame's environment or one around it. A word that cannot be believed becomes Qundef.
 */
bool env_read(struct ruby_vm *vm, const struct control_frame *frame, remote_addr ep, size_t count,
              ruby_value *words);
