/* The steps of attaching: finding the roots, and checking a layout against them. */
#pragma once

#include "../object.h"

/* pthread.c: where the process's glibc keeps the kernel's id in a `struct pthread`. */
uint32_t ruby_pthread_tid_offset(struct elf_space *space, const struct arch *arch);
/* Corrects that offset in the VM's facts if its musl is an older one. */
void ruby_pthread_check_musl(struct ruby_vm *vm);

struct root_scan {
    struct ruby_vm *vm;
    /* A cheap test of the first two words that a pointer leads to, and then the real one. */
    bool (*looks_right)(const uint64_t head[2]);
    bool (*is_right)(struct ruby_vm *vm, remote_addr address);
};

/* roots.c: these give the address of a variable in the library's writable segments, or zero. */
remote_addr ruby_scan_image(const struct root_scan *scan, struct elf_image *image);
remote_addr ruby_scan_for_vm(struct ruby_vm *vm, struct elf_image *image);
remote_addr ruby_scan_for_symbols(struct ruby_vm *vm, struct elf_image *image);
remote_addr ruby_scan_for_shapes(struct ruby_vm *vm, struct elf_image *image);
remote_addr ruby_scan_for_encodings(struct ruby_vm *vm, struct elf_image *image);
remote_addr ruby_scan_for_fiber_pool(struct ruby_vm *vm, struct elf_image *image);
bool ruby_is_vm(struct ruby_vm *vm, remote_addr address);
bool ruby_is_symbol_table(struct ruby_vm *vm, ruby_value table);

/*
 * check.c: tries the layout on the live VM, and sets which features it has. Gives the name of the
 * first essential check that fails, or NULL. `accessor` may be NULL.
 */
const char *ruby_vm_check(struct ruby_vm *vm, const struct gc_accessor *accessor);
/* The same for a layout that is known to fit this build: only that the VM has started. */
const char *ruby_vm_recheck(struct ruby_vm *vm);
