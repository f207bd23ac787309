/*
 * All that rbsample knows about one kind of processor. An architecture only interprets bytes that
 * it is given: it makes no system call, so it serves a live process and a file alike.
 */
#pragma once

#include "rbsample/arch/registers.h"
#include "rbsample/base/memory.h"

/* No architecture has a greater `watchpoint_count`. */
enum {
    WATCHPOINT_LIMIT = 4
};

/* Ruby's rb_gc_count() returns `vm->objspace->count`, so its machine code gives these away. */
struct gc_accessor {
    remote_addr vm_pointer; /* the address of the variable that points to the VM */
    int32_t objspace;       /* an offset in the VM */
    int32_t count;          /* an offset in the objspace */
};

struct arch {
    const char *name; /* as `uname -m` prints it */
    uint16_t machine; /* ELF's e_machine */

    unsigned register_count;
    /* For each of our register numbers, the one that DWARF and libunwind use. */
    const uint8_t *dwarf_numbers;
    size_t register_set_size; /* in bytes */
    void (*read_registers)(const struct register_set *set, struct registers *registers);
    struct system_call (*read_system_call)(const struct register_set *set, struct memory *memory);
    /* Changes `set` so that a call which has failed with EINTR is made again. It may be NULL if
     * such a call always lacks its first argument. */
    void (*restart_system_call)(struct register_set *set);

    /* What the kernel saves of a thread as it enters, `struct pt_regs`, begins like a set. */
    uint32_t saved_registers_size;
    uint32_t saved_sp_word;
    /* If there is none, an interrupt or a fault brought the thread into the kernel. */
    struct system_call (*read_saved_call)(const struct register_set *saved);

    const struct arch_frames *frames;

    /* For each thread, hardware breakpoints included. With none, the next four are not needed. */
    size_t watchpoint_count;
    uint32_t breakpoint_size; /* the length that perf_event_open wants for a breakpoint */
    /* A function's first argument and its result, by our register numbers. */
    unsigned argument_register;
    unsigned result_register;
    /* For a thread at a function's first instruction. Zero on failure. */
    remote_addr (*find_return_address)(struct memory *memory, const struct registers *registers);

    /* Where `struct pthread` holds the kernel's id for the thread, in a glibc that does not say. */
    uint32_t pthread_tid_offset;
    uint32_t musl_tid_offset; /* the same from musl 1.2.2 */
    /* The C library's jmp_buf: its bytes, and how many words of general registers it starts with.
     */
    uint32_t jump_buffer_size;
    uint32_t jump_buffer_registers;
    /* Follows the code of rb_gc_count(). Fails on any instruction that it does not expect. */
    bool (*decode_gc_accessor)(struct memory *memory, remote_addr function,
                               struct gc_accessor *accessor);
};

/* These two give NULL for a processor that rbsample does not know. */
const struct arch *arch_for_machine(uint16_t machine);
const struct arch *arch_named(const char *name);
/* The one that rbsample runs on, and so that of every live process. */
const struct arch *arch_host(void);
