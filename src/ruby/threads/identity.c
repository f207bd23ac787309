/* Telling which fiber a Mutex, a Fiber object or an execution context stands for. */
#include "../object.h"
#include "rbsample/ruby/fibers.h"

/* From 4.0 a Mutex knows its holder by a serial number, and before that by its address. */
struct ruby_fiber_identity ruby_fiber_identity(struct ruby_vm *vm, remote_addr ec)
{
    const struct ruby_layout *l = vm->layout;
    struct ruby_fiber_identity identity = {.serial = ec};
    bool is_read = read_member(vm, ec, l->ec_thread, &identity.thread) &&
                   (l->mutex_serial < 0 || read_member(vm, ec, l->ec_serial, &identity.serial));
    return is_read ? identity : (struct ruby_fiber_identity){0};
}

static remote_addr data_of(struct ruby_vm *vm, ruby_value object)
{
    struct struct_copy slot;
    bool is_data = ruby_object_read(vm, object, EXTENT_OF(vm->layout->object_data), &slot) &&
                   ruby_type_of(word_at(slot.bytes, OBJECT_FLAGS)) == T_DATA;
    return is_data ? word_at(slot.bytes, vm->layout->object_data) : 0;
}

struct ruby_fiber_identity ruby_mutex_holder(struct ruby_vm *vm, ruby_value mutex)
{
    const struct ruby_layout *l = vm->layout;
    struct ruby_fiber_identity holder;
    remote_addr data = data_of(vm, mutex);
    remote_addr fiber;
    if (data && read_member(vm, data, l->mutex_fiber, &fiber) && fiber)
        return ruby_fiber_identity(vm, member(fiber, l->fiber_ec));
    bool is_held = data && read_member(vm, data, l->mutex_serial, &holder.serial) &&
                   holder.serial && read_member(vm, data, l->mutex_thread, &holder.thread);
    return is_held ? holder : (struct ruby_fiber_identity){0};
}

struct ruby_fiber_identity ruby_fiber_of_object(struct ruby_vm *vm, ruby_value fiber)
{
    remote_addr data = data_of(vm, fiber);
    remote_addr ec = member(data, vm->layout->fiber_ec);
    remote_addr back;
    return data && read_member(vm, ec, vm->layout->ec_fiber, &back) && back == data
               ? ruby_fiber_identity(vm, ec)
               : (struct ruby_fiber_identity){0};
}

remote_addr ruby_thread_of_object(struct ruby_vm *vm, ruby_value thread)
{
    remote_addr data = data_of(vm, thread);
    struct ruby_thread found;
    return data && ruby_thread_read(vm, data, &found) && found.self == thread ? data : 0;
}
