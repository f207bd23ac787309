/* Finding where the C library keeps a thread's tid. */
#include "attach.h"
#include "rbsample/base/text.h"
#include "rbsample/ruby/threads.h"

enum {
    OLDER_MUSL_TID_OFFSET = 56
};

/* How glibc describes a field of its own structs to debuggers: DB_DEFINE_DESC in nptl_db. */
struct field_descriptor {
    uint32_t bits;
    uint32_t count;
    uint32_t offset;
};

static bool read_tid_descriptor(struct elf_image *libc, struct field_descriptor *tid)
{
    struct elf_symbol symbol;
    return libc && elf_image_find_exported(libc, "_thread_db_pthread_tid", &symbol) &&
           elf_image_read(libc, symbol.address, tid, sizeof *tid) &&
           tid->bits == 8 * sizeof(pid_t) && tid->offset < LAYOUT_LARGEST_STRUCT;
}

/* glibc has exported the descriptor since 2.34. Before that, the offset is the processor's usual.
 */
uint32_t ruby_pthread_tid_offset(struct elf_space *space, const struct arch *arch)
{
    for (size_t i = 0; i < elf_space_count(space); i++) {
        struct elf_library *library = elf_space_library(space, i);
        struct field_descriptor tid;
        if (text_starts_with(text_base_name(library->path), "libc.so") &&
            read_tid_descriptor(elf_space_image(space, library), &tid))
            return tid.offset;
    }
    return arch->pthread_tid_offset;
}

/* Up to musl 1.2.1 the tid came later, on every 64-bit processor, and its place today held zero. */
void ruby_pthread_check_musl(struct ruby_vm *vm)
{
    remote_addr address;
    struct ruby_thread thread;
    struct ruby_native_thread native;
    if (vm->facts.libc == LIBC_MUSL &&
        read_member(vm, vm->facts.roots.vm, vm->layout->vm_main_thread, &address) &&
        ruby_thread_read(vm, address, &thread) && ruby_thread_native(vm, &thread, &native) &&
        native.tids[0] == 0)
        vm->facts.pthread_tid_offset = OLDER_MUSL_TID_OFFSET;
}
