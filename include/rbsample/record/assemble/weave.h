/* Putting a Ruby stack and a native stack together in call order. It reads nothing. */
#pragma once

#include "rbsample/native/unwind.h"
#include "rbsample/ruby/stack.h"

/* Exactly one of the two is set. */
struct woven_frame {
    const struct ruby_frame *ruby;
    struct native_function *native;
};

/* Outermost first. */
typedef VEC(struct woven_frame) woven_list;

/* Two of the VM's functions. Stripping removes their names, and LTO changes them. */
struct weave_landmarks {
    const struct native_function *interpreter; /* vm_exec_core, or NULL */
    const struct native_function *entry;       /* rb_vm_exec, which weave() learns; NULL at first */
};

struct weave_input {
    const struct ruby_frame *ruby; /* outermost first */
    size_t ruby_count;
    size_t fiber_start;                /* the machine stack is that of the frames from here on */
    const struct native_frame *native; /* innermost first */
    size_t native_count;
    bool complete; /* both stacks reach their roots */
};

/*
 * Replaces `woven`, leaving out no Ruby frame. Returns false when the native stack cannot be
 * matched with the Ruby stack, and then keeps of it only what is under the innermost C method.
 */
bool weave(const struct weave_input *input, struct weave_landmarks *landmarks, woven_list *woven);
