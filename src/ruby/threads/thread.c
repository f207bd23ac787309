/* One thread's struct. */
#include "../object.h"

enum {
    STATUS_BITS = 2
};

size_t ruby_thread_extent(const struct ruby_layout *l)
{
    return EXTENT_OF(l->thread_self, l->thread_vm, l->thread_ec, l->thread_status / 8,
                     l->thread_blocking_region, l->thread_waiting_reason, l->thread_native,
                     l->thread_locking_mutex, l->thread_joiners, l->thread_name,
                     l->thread_awaited_fd);
}

bool ruby_thread_read(struct ruby_vm *vm, remote_addr address, struct ruby_thread *thread)
{
    const struct ruby_layout *l = vm->layout;
    struct struct_copy copy;
    const uint8_t *bytes = copy.bytes;
    if (!read_struct(vm, address, ruby_thread_extent(l), &copy) ||
        word_at(bytes, l->thread_vm) != vm->facts.roots.vm)
        return false;
    *thread = (struct ruby_thread){
        .address = address,
        .self = word_at(bytes, l->thread_self),
        .ec = word_at(bytes, l->thread_ec),
        .native = l->thread_native >= 0 ? word_at(bytes, l->thread_native) : address,
        .name = word_at(bytes, l->thread_name),
        .locking_mutex = word_at(bytes, l->thread_locking_mutex),
        .joiners = word_at(bytes, l->thread_joiners),
        .status = bits_at(bytes, l->thread_status, STATUS_BITS),
        .released_gvl = word_at(bytes, l->thread_blocking_region) != 0,
        .awaited_fd = l->thread_awaited_fd >= 0 ? (int)uint32_at(bytes, l->thread_awaited_fd) : -1,
        .awaits_io =
            l->thread_waiting_reason >= 0 && (uint32_at(bytes, l->thread_waiting_reason) &
                                              (uint32_t)(l->waiting_io_read | l->waiting_io_write)),
    };
    return true;
}

/* The tid in one of libc's pthread_t, or zero. Callers use it only if the kernel confirms it. */
static pid_t pthread_tid(struct ruby_vm *vm, remote_addr pthread)
{
    pid_t tid;
    remote_addr address = pthread + vm->facts.pthread_tid_offset;
    return pthread && memory_read(vm->memory, address, &tid, sizeof tid) ? tid : 0;
}

bool ruby_thread_native(struct ruby_vm *vm, const struct ruby_thread *thread,
                        struct ruby_native_thread *native)
{
    const struct ruby_layout *l = vm->layout;
    struct struct_copy copy;
    if (!thread->native ||
        !read_struct(vm, thread->native,
                     EXTENT_OF(l->native_pthread, l->native_tid, l->native_dedicated), &copy))
        return false;
    /* libc's tid is tried first, since after a fork Ruby 3.1 and 3.2 still hold the parent's. */
    *native = (struct ruby_native_thread){
        .tids = {pthread_tid(vm, word_at(copy.bytes, l->native_pthread)),
                 l->native_tid >= 0 ? (pid_t)uint32_at(copy.bytes, l->native_tid) : 0},
        .shared = l->native_dedicated >= 0 && uint32_at(copy.bytes, l->native_dedicated) == 0,
    };
    return true;
}

char *ruby_thread_name(struct ruby_vm *vm, const struct ruby_thread *thread)
{
    return ruby_string_read(vm, thread->name);
}
