/*
 * The values in a frame: self, locals and a C method's arguments. These belong in a round of reads
 * (see values.h), and take a frame that was named from that round's copy.
 *
 * What is on the VM stack comes from the copy, and costs no read unless the thread ran on through
 * the copy. Locals that a Proc or a Binding has captured are on the heap, and are read as they are
 * now.
 */
#pragma once

#include "rbsample/ruby/values.h"

enum ruby_lookup ruby_frame_self(struct ruby_vm *vm, const struct ruby_frame *frame,
                                 ruby_value *self);

/* A local that the frame's code can see. For a block, that includes those of the code around it. */
enum ruby_lookup ruby_frame_local(struct ruby_vm *vm, const struct ruby_frame *frame,
                                  const char *name, ruby_value *value);
/* All of them, in the order of `local_variables`: the innermost scope first, arguments first. */
enum ruby_lookup ruby_frame_locals(struct ruby_vm *vm, const struct ruby_frame *frame,
                                   ruby_variable_list *locals);

/*
 * An argument of a C method, counted from zero. Keywords are one Hash. Arguments are unreadable
 * when the caller is C code or the thread ran on through the copy, and may be when they come from a
 * very long splat.
 */
enum ruby_lookup ruby_frame_argument(struct ruby_vm *vm, const struct ruby_frame *frame,
                                     size_t index, ruby_value *value);

/* One call of a method, known by its place on the stack and by an object that is its own. */
struct ruby_call {
    remote_addr control_frame;
    const struct ruby_method *method;
    ruby_value object;
    struct ruby_gc gc;
};

enum ruby_call_match {
    CALL_SAME,         /* the same place, and certainly the same object */
    CALL_SAME_ADDRESS, /* but GC has run, and may have given the address to a new object */
    CALL_MAYBE_MOVED,  /* the same place; the object is another, unless compaction moved it */
    CALL_DIFFERENT,
};

/* This reads no memory. A call may be kept from one round to the next, while the VM lasts. */
struct ruby_call ruby_frame_call(struct ruby_vm *vm, const struct ruby_frame *frame,
                                 ruby_value object);
/* A zeroed `earlier` is different from any call. */
enum ruby_call_match ruby_call_compare(const struct ruby_call *earlier,
                                       const struct ruby_call *later);
