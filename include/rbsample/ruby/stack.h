/* A thread's Ruby stack: copied as bytes in as few reads as will do, and then given names. */
#pragma once

#include "rbsample/base/text.h"
#include "rbsample/ruby/threads.h"

/* Outer frames past these are cut. Ruby's own stack overflows at about 10,000 frames. */
enum {
    RUBY_DEPTH_LIMIT = 32768,
    RUBY_FIBER_LIMIT = 64
};

/* It does not change, and lives as long as the VM. Equal methods have one address. */
struct ruby_method {
    const char *label;     /* as Ruby 3.4 gives it */
    const char *path;      /* as in a backtrace; "" for a C method */
    const char *real_path; /* absolute, where Ruby knows it; otherwise the same */
    line_number first_line;
    uint32_t is_cfunc; /* or a builtin that this Ruby shows as one */
    uint64_t tag;      /* from the VM's tagger, or zero */
};

/* Marks the methods that a caller looks for, so that finding them in a stack takes no lookup. */
struct ruby_tagger {
    /* Called once for each method, when it is first seen. */
    uint64_t (*tag)(struct ruby_tagger *tagger, const struct ruby_method *method);
};

struct ruby_frame {
    const struct ruby_method *method; /* NULL when Ruby's backtrace leaves the frame out */
    remote_addr cfunc;                /* the C function behind it, or zero */
    line_number line;                 /* as in a backtrace */
    uint16_t depth; /* in the copy: how many of its fiber's control frames are newer */
    uint8_t fiber;  /* in the copy */
    bool is_bytecode;
    bool enters_vm;  /* VM_FRAME_FLAG_FINISH: a new call of rb_vm_exec() runs it */
    bool superseded; /* the rescue or ensure frame that follows is shown in its place */
};

typedef VEC(struct ruby_frame) ruby_frame_list;

/*
 * A pc that lies between two lines. Whether the instruction before it is running, or the one after
 * it, only the machine's own pc can tell. Zeroed when there is no such doubt.
 */
struct ruby_line_boundary {
    struct ruby_instruction {
        line_number line;
        remote_addr handler; /* its part of vm_exec_core() */
    } before, after;
};

struct ruby_stack {
    ruby_frame_list frames;             /* outermost first, with a fiber's resumers before it */
    size_t fiber_start;                 /* the first frame of the running fiber */
    struct ruby_line_boundary boundary; /* of the innermost frame */
    bool truncated;                     /* outer frames are missing */
    bool uncertain; /* inner frames changed while they were read, and are left out */
};

/* Where a fiber's stack was last time, so that one read usually gets it. Zeroed at first. */
struct ruby_stack_hint {
    remote_addr ec;
    remote_addr frames_from;
    remote_addr frames_to;
    remote_addr values_from;
    remote_addr values_to;
    remote_addr machine_stack;
};

struct ruby_stack_request {
    remote_addr thread;
    struct ruby_stack_hint *hint;
    bool stopped;         /* if not, frames are read twice and only what agrees is kept */
    bool is_suspended;    /* it is of the fiber in the hint alone, which must not be running */
    remote_addr sp;       /* where to copy the machine stack from, or zero */
    size_t machine_limit; /* in bytes */
};

typedef VEC(uint8_t) byte_list;

/* What a control frame's environments held at the moment of the copy. */
struct ruby_frame_env {
    uint64_t flags; /* zero if that was not copied */
    ruby_value method_entry;
};

struct ruby_fiber_copy {
    struct ruby_stack_hint extent; /* of the bytes below */
    remote_addr stack;
    remote_addr stack_end;
    remote_addr cfp;
    remote_addr second_cfp;
    remote_addr resumer; /* an ec, or zero */
    remote_addr locals;
    byte_list frames;
    byte_list second_frames;
    byte_list values;
    VEC(struct ruby_frame_env) envs; /* by depth; only the kernel copies these */
};

/* Zeroed at first, and used again and again. */
struct ruby_stack_copy {
    struct ruby_fiber_copy fibers[RUBY_FIBER_LIMIT]; /* the running one, then its resumers */
    size_t fiber_count;
    bool stopped;
    struct memory *earlier; /* what else the kernel copied with it; NULL for any other copy */
    struct ruby_gc gc;
    byte_list machine;
    bool machine_reaches_root;
};

enum ruby_naming {
    RUBY_NAMING_DONE,
    RUBY_NAMING_FAILED,
    RUBY_NAMING_STALE, /* GC may have freed what the copy points to before its names were read
                        */
};

bool ruby_stack_copy(struct ruby_vm *vm, const struct ruby_stack_request *request,
                     struct ruby_stack_copy *copy);
void ruby_stack_copy_free(struct ruby_stack_copy *copy);

/* Call it soon after the copy. It reads memory only for what it has not seen since the last GC. */
enum ruby_naming ruby_stack_name(struct ruby_vm *vm, const struct ruby_stack_copy *copy,
                                 struct ruby_stack *stack);

/* Clean text that the caller frees, or NULL: the String or Symbol in a fiber's Thread.current[key].
 */
char *ruby_fiber_label(struct ruby_vm *vm, const struct ruby_stack_copy *copy, size_t fiber,
                       const char *key, ruby_value *object);

/* Set it before any stack is named. It must outlive the VM, and any that is renewed from it. */
void ruby_vm_set_tagger(struct ruby_vm *vm, struct ruby_tagger *tagger);

/* An address inside the interpreter's loop, once a stack has been resolved; otherwise zero. */
remote_addr ruby_vm_interpreter(const struct ruby_vm *vm);
