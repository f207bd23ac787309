/* Reading a new object and the stack that made it. */
#include "new_objects.h"
#include "../capture/naming.h"

bool copy_stopped_stack(struct capture *capture, struct capture_thread *thread)
{
    struct raw_stack *raw = &capture->context->raw;
    struct ruby_stack_request request = {
        .thread = thread->ruby.address, .hint = &thread->hint, .stopped = true};
    raw->registers.known = 0;
    return ruby_stack_copy(capture->target->vm, &request, &raw->copy);
}

bool read_new_object(struct allocations *allocations, struct sampled_page *sampled,
                     struct new_object *made)
{
    struct capture *capture = allocations->capture;
    struct ruby_newobj_cache allocator;
    made->sampled = *sampled;
    struct sampled_slot slot = sampled->slots[sampled->next++];
    /* A sweep writes to slots too, and a signal that was blocked comes late. */
    if (!ruby_newobj_cache_read(vm_of(allocations), sampled->ractor, &allocator) ||
        allocator.pools[sampled->pool].page != sampled->page.address ||
        allocator.pools[sampled->pool].next_slot != slot.next_slot) {
        sampled->next = sampled->count;
        return false;
    }
    made->thread =
        capture_find_thread(capture, ruby_ractor_gvl_holder(vm_of(allocations), sampled->ractor));
    if (!made->thread || !made->thread->announced ||
        !ruby_new_object_read(vm_of(allocations), slot.slot, &made->object) ||
        !copy_stopped_stack(capture, made->thread))
        return false;
    if (ruby_gc_sweeps(&allocations->context->raw.copy.gc) == sampled->sweeps)
        return true;
    sampled->next = sampled->count;
    return false;
}

static void note_method(struct allocations *allocations, const struct sampled_page *sampled,
                        const struct ruby_stack *stack)
{
    size_t depth = stack->frames.count;
    while (depth > 0 && !stack->frames.items[depth - 1].is_bytecode)
        depth--;
    uintptr_t method = depth ? (uintptr_t)stack->frames.items[depth - 1].method : 0;
    if (sampled->next > 0)
        pacing_note_object(&allocations->pacing,
                           method == allocations->last_methods[sampled->pool]);
    allocations->last_methods[sampled->pool] = method;
}

struct event *add_new_object(struct allocations *allocations, const struct new_object *made)
{
    const struct sampled_page *sampled = &made->sampled;
    struct profile_fate fate = {
        .serial = allocations->context->options->memory == MEMORY_RETAINED
                      ? ++allocations->context->last_allocation
                      : 0,
        .objects = random_round(&allocations->pacing.random, sampled->weight),
        .size = sampled->page.slot_size,
    };
    calibration_add(&allocations->calibration, allocations->capture,
                    (struct calibrated_sample){sampled->pool, fate.objects, sampled->next == 0});
    struct event *event = capture_add_allocation(allocations->capture, made->thread, &made->object);
    event->fate = fate;
    if (event->sample.frames.count == 0)
        allocations->named_in_stop = NAMED_IN_STOP;
    else
        note_method(allocations, sampled, &allocations->context->stack);
    if (!fate.serial)
        return event;
    struct ruby_slot place =
        ruby_page_slot(vm_of(allocations), &sampled->page, sampled->slots[sampled->next].slot);
    survivors_add(
        &allocations->survivors, allocations->capture,
        &(struct survivor){place, made->object, sampled->page.slot_size, sampled->sweeps, fate});
    return NULL;
}
