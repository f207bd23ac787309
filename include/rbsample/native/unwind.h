/* Unwinding a copy of a machine stack, and naming what is found on it. */
#pragma once

#include "rbsample/arch/arch.h"
#include "rbsample/elf/space.h"

/* The bytes from the stack pointer up. */
struct native_copy {
    struct registers registers;
    const uint8_t *bytes;
    size_t size;
    bool reaches_root; /* it ends where the thread's or fiber's stack does, and was not capped */
    nanoseconds taken; /* by clock_now; zero for just now */
};

/* One function. Pointers to it stay valid for as long as the unwinder. */
struct native_function {
    remote_addr start; /* of its unwind entry; zero for JIT code */
    uint64_t size;
    struct elf_library *library; /* NULL for JIT code */
    const char *name;            /* NULL until native_function_name */
    bool has_symbol;             /* set with the name */
    uint32_t user;               /* free for the caller's use; zero at first */
};

struct native_frame {
    remote_addr pc;
    remote_addr sp;
    struct native_function *function;
};

/* Innermost first. */
typedef VEC(struct native_frame) native_frame_list;

/* For one process. `space` must outlive the unwinder, which refreshes it when need be. */
struct native_unwinder *native_unwinder_new(const struct arch *arch, struct elf_space *space);
void native_unwinder_free(struct native_unwinder *unwinder);

/* Replaces `frames`. Returns whether they reach the root; if not, those found are still right. */
bool native_unwind(struct native_unwinder *unwinder, const struct native_copy *copy,
                   native_frame_list *frames);

/* A signal whose handler is on the stack. */
struct native_signal {
    int number;
    struct registers interrupted;
};

/* Finds the outermost such signal, even if the handler runs on a stack of its own. */
bool native_find_signal(struct native_unwinder *unwinder, const struct native_copy *copy,
                        struct native_signal *signal);

/* The function that holds an address, or NULL. */
struct native_function *native_function_at(struct native_unwinder *unwinder, remote_addr address);
/* Clean text: the demangled symbol, `libfoo.so+0x1a20`, or `(JIT code)`. */
const char *native_function_name(struct native_unwinder *unwinder,
                                 struct native_function *function);
