/* From what the eBPF program copied to the form in which a stopped thread is copied. */
#include "../internal.h"
#include "rbsample/ruby/kernel/kernel.h"

bool ruby_kernel_thread(const struct ruby_vm *vm, struct kernel_sample *sample,
                        struct ruby_thread *thread)
{
    struct ruby_vm then = ruby_vm_through(vm, &sample->memory);
    return ruby_thread_read(&then, sample->thread, thread);
}

bool ruby_kernel_gc(const struct ruby_vm *vm, struct kernel_sample *sample, struct ruby_gc *gc)
{
    struct ruby_vm then = ruby_vm_through(vm, &sample->memory);
    return ruby_gc_read(&then, gc);
}

bool ruby_kernel_new_object(const struct ruby_vm *vm, struct kernel_sample *sample,
                            remote_addr slot, struct ruby_object *object)
{
    struct ruby_vm then = ruby_vm_through(vm, &sample->memory);
    return ruby_new_object_read(&then, slot, object);
}

/* Takes as much of the range as was copied, and gives where that ends. */
static remote_addr take_bytes(const struct kernel_sample *sample, remote_addr from, remote_addr to,
                              byte_list *list)
{
    size_t size;
    const uint8_t *bytes = kernel_sample_bytes(sample, from, &size);
    size = size < to - from ? size : to - from;
    list->count = 0;
    if (size)
        memcpy(vec_extend(list, size), bytes, size);
    return from + size;
}

/* Of a very large value stack, only the top is copied. */
static remote_addr values_start(const struct kernel_sample *sample,
                                const struct ruby_fiber_copy *fiber)
{
    vec_each (run, &sample->byte_runs) {
        if (run->address >= fiber->stack && run->address < fiber->cfp)
            return run->address;
    }
    return fiber->stack;
}

static void take_envs(const struct kernel_sample *sample, size_t frame_size,
                      struct ruby_fiber_copy *fiber)
{
    size_t depth = fiber->frames.count / frame_size;
    fiber->envs.count = 0;
    if (depth)
        memset(vec_extend(&fiber->envs, depth), 0, depth * sizeof *fiber->envs.items);
    vec_each (run, &sample->env_runs) {
        size_t first = (run->address - fiber->cfp) / frame_size;
        for (size_t i = 0; first < depth && i < run->count && first + i < depth; i++) {
            const struct kernel_env *env = &sample->envs.items[run->start + i];
            fiber->envs.items[first + i] = (struct ruby_frame_env){env->flags, env->method_entry};
        }
    }
}

static bool take_fiber(struct ruby_vm *then, const struct kernel_sample *sample, remote_addr ec,
                       struct ruby_fiber_copy *fiber)
{
    struct struct_copy bytes;
    if (!read_struct(then, ec, ruby_ec_extent(then), &bytes) ||
        !ruby_ec_decode(then, bytes.bytes, sample->thread, fiber))
        return false;
    size_t frame_size = (size_t)then->layout->frame_size;
    remote_addr end = fiber->stack_end - fiber->cfp > RUBY_DEPTH_LIMIT * frame_size
                          ? fiber->cfp + RUBY_DEPTH_LIMIT * frame_size
                          : fiber->stack_end;
    struct ruby_stack_hint *extent = &fiber->extent;
    *extent = (struct ruby_stack_hint){
        .ec = ec,
        .frames_from = fiber->cfp,
        .frames_to = take_bytes(sample, fiber->cfp, end, &fiber->frames),
        .values_from = values_start(sample, fiber),
        .machine_stack = word_at(bytes.bytes, then->layout->ec_machine_stack),
    };
    extent->values_to = take_bytes(sample, extent->values_from, fiber->cfp, &fiber->values);
    take_envs(sample, frame_size, fiber);
    return extent->frames_to == end;
}

bool ruby_kernel_stack(const struct ruby_vm *vm, struct kernel_sample *sample,
                       struct ruby_stack_copy *copy)
{
    struct ruby_vm then = ruby_vm_through(vm, &sample->memory);
    remote_addr ec;
    if (!read_member(&then, sample->thread, vm->layout->thread_ec, &ec) ||
        !ruby_gc_read(&then, &copy->gc))
        return false;
    copy->stopped = true;
    copy->earlier = &sample->memory;
    copy->fiber_count = 0;
    do {
        struct ruby_fiber_copy *fiber = &copy->fibers[copy->fiber_count++];
        if (!take_fiber(&then, sample, ec, fiber))
            return false;
        ec = fiber->resumer;
    } while (ec && copy->fiber_count < RUBY_FIBER_LIMIT);

    remote_addr root = copy->fibers[0].extent.machine_stack;
    remote_addr sp = sample->registers.values[REGISTER_SP];
    copy->machine_reaches_root =
        take_bytes(sample, sp, root > sp ? root : sp, &copy->machine) == root;
    return true;
}
