/* One Ruby process that has been attached to, as far as its exit or its next exec. */
#pragma once

#include "rbsample/record/assemble/weave.h"
#include "rbsample/target/process.h"

/*
 * Counts the targets of one recorder from 1. What outlasts a batch of events keeps this, and never
 * a pointer: a target is freed at its end, and the next one may be given its address.
 */
typedef uint64_t target_serial;

struct target {
    target_serial serial;
    struct process *process;
    uint64_t identity;
    char *first_title;
    remote_addr malloc;   /* the function that Ruby calls, or zero */
    _Atomic bool has_jit; /* code that was generated at run time has been seen in it */

    /* These belong to the thread that captures, until it reports the target's end. */
    struct ruby_vm *vm;
    struct ruby_vm *spent_vm; /* holds the names of the last recording, or is NULL */

    /* These belong to the thread that polls. */
    struct elf_space *space;
    struct native_unwinder *unwinder;
    struct weave_landmarks landmarks;
    struct path_listener *sources; /* may be NULL */
};

typedef VEC(struct target *) target_list;

/* Takes over all three. */
struct target *target_new(struct process *process, struct elf_space *space, struct ruby_vm *vm,
                          target_serial serial, uint64_t identity);
void target_free(struct target *target);
/* Has it begin the next recording with the title that it has now. */
void target_renew_title(struct target *target);
