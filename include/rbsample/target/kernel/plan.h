/*
 * What the eBPF program is told about one Ruby, so that it can find a thread's stacks. It copies
 * bytes and decodes next to nothing: the same code reads its copies as reads a stopped thread.
 */
#pragma once

#include <stdint.h>

/* How many bytes of a machine stack are copied at a trap that counts its hits. */
enum {
    TRAP_STACK_TOP = 256
};

/* An offset in one of the VM's structs, or negative where this Ruby has no such field. */
typedef int32_t plan_offset;

struct kernel_plan {
    uint64_t vm;
    uint64_t objspace;
    uint64_t label_key;     /* the serial of its ID, or zero while that is not known */
    uint32_t objspace_size; /* these three are how much of the struct is wanted */
    uint32_t thread_size;
    uint32_t ec_size;
    uint32_t machine_limit; /* in bytes; zero to copy no machine stack */
    uint32_t depth_limit;   /* in control frames */
    uint32_t fiber_limit;

    plan_offset gc_count;
    plan_offset vm_ractors, vm_main_thread, vm_lock_owner;
    plan_offset ractor_node, ractor_threads, ractor_gvl_holder, ractor_gvl_queue;
    plan_offset thread_vm, thread_ec, thread_native, thread_queue_node;
    plan_offset thread_status_bit;
    plan_offset native_pthread, native_tid, pthread_tid;
    plan_offset ec_stack, ec_stack_size, ec_cfp, ec_locals, ec_machine_stack, ec_resumer;
    plan_offset fiber_ec;
    plan_offset frame_size, frame_pc, frame_sp, frame_ep;
    plan_offset svar_entry;
    plan_offset string_pointer, symbol_name;

    /* Of the table behind Thread.current[]. */
    uint32_t locals_are_ids; /* it is an id_table, and not an st_table */
    plan_offset locals_count, locals_items;

    uint32_t frame_magic_mask, frame_magic_cfunc, env_flag_local;
    uint32_t imemo_mask, imemo_method, imemo_svar; /* as an object's flags have them */
    uint32_t type_mask, type_string, type_symbol, string_noembed_flag;
};

/* What a control frame's environments held at the moment of the copy. */
struct kernel_env {
    uint64_t flags; /* zero if they could not be read */
    uint64_t method_entry;
};
