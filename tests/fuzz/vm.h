/*
 * Fuzzing the VM reader and the layout reader. A VM input is a `fuzz_vm_header` and then pieces of
 * memory, each a `fuzz_vm_piece` and its bytes.
 */
#pragma once

#include "rbsample/ruby/stack.h"

struct fuzz_vm_header {
    char version[16];
    struct ruby_roots roots;
};

struct fuzz_vm_piece {
    remote_addr address;
    uint64_t size;
};

/* What a reading found: for each thread that it could, a line of "label:line;" from the root. */
typedef VEC(char *) fuzz_stack_list;

/* Between them, these read everything that rbsample ever does from a VM. */
void fuzz_vm_read(struct memory *memory, const struct ruby_vm_info *facts, fuzz_stack_list *stacks);
/* Gives a line for each self, first argument and set of locals that it could read whole. */
void fuzz_values_read(struct memory *memory, const struct ruby_vm_info *facts,
                      fuzz_stack_list *lines);
/* Gives how many objects were counted. */
uint64_t fuzz_heap_read(struct memory *memory, const struct ruby_vm_info *facts);
void fuzz_stacks_free(fuzz_stack_list *stacks);

/* Gives how many stacks were found. With a layout, the VM that is read is `vm_input`. */
size_t fuzz_vm_input(const uint8_t *data, size_t size);
size_t fuzz_layout_input(const uint8_t *data, size_t size, const uint8_t *vm_input, size_t vm_size);
