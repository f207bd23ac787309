/* Which thread a waiting thread waits for. */
#include "../internal.h"

/* A Monitor is a Mutex with a count, and waits in the same way. */
remote_addr ruby_thread_lock_holder(struct ruby_vm *vm, const struct ruby_thread *thread)
{
    const struct ruby_layout *l = vm->layout;
    remote_addr mutex;
    remote_addr fiber;
    remote_addr holder;
    if (!thread->locking_mutex || !read_member(vm, thread->locking_mutex, l->object_data, &mutex))
        return 0;
    if (l->mutex_thread >= 0)
        return read_member(vm, mutex, l->mutex_thread, &holder) ? holder : 0;
    return read_member(vm, mutex, l->mutex_fiber, &fiber) && fiber &&
                   read_member(vm, member(fiber, l->fiber_ec), l->ec_thread, &holder)
               ? holder
               : 0;
}

void ruby_thread_joiners(struct ruby_vm *vm, const struct ruby_thread *thread,
                         address_list *joiners)
{
    remote_addr node = thread->joiners;
    for (int count = 0; node && count < RUBY_THREAD_LIMIT; count++) {
        remote_addr joiner;
        if (!read_member(vm, node, vm->layout->joiner_thread, &joiner) ||
            !read_member(vm, node, vm->layout->joiner_next, &node))
            return;
        vec_push(joiners, joiner);
    }
}
