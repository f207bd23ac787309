/* Telling the eBPF program where a VM keeps things, and reading what it has copied. */
#pragma once

#include "rbsample/ruby/heap.h"
#include "rbsample/target/kernel/sample.h"

/* `machine_limit` is how much of a machine stack to copy, in bytes. */
struct kernel_plan ruby_kernel_plan(const struct ruby_vm *vm, size_t machine_limit);
/* The plan's `label_key`, once some thread has been seen to use the key; otherwise zero. */
uint64_t ruby_kernel_label_key(const struct ruby_vm *vm);

/* These read the sample's thread, the collector and a trap's slot as they were at the moment of the
 * sample. */
bool ruby_kernel_thread(const struct ruby_vm *vm, struct kernel_sample *sample,
                        struct ruby_thread *thread);
bool ruby_kernel_gc(const struct ruby_vm *vm, struct kernel_sample *sample, struct ruby_gc *gc);
bool ruby_kernel_new_object(const struct ruby_vm *vm, struct kernel_sample *sample,
                            remote_addr slot, struct ruby_object *object);
/* The copy refers to the sample, which must be kept until it has been named and labelled. */
bool ruby_kernel_stack(const struct ruby_vm *vm, struct kernel_sample *sample,
                       struct ruby_stack_copy *copy);

/* The words whose writes tell of every hand-off of one Ractor's GVL, and of every pause for GC. */
struct ruby_watched_words {
    remote_addr gvl_holder;
    remote_addr queue_tail; /* the link to the last thread in the GVL's queue */
    remote_addr gc_running; /* one byte; zero if the collector's state cannot be read */
};

struct ruby_watched_words ruby_watched_words(const struct ruby_vm *vm, remote_addr ractor);
/* The thread that a value of `queue_tail` stands for, or zero if the queue is empty. */
remote_addr ruby_queue_tail(const struct ruby_vm *vm, remote_addr ractor, uint64_t link);
