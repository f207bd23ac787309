/* The suspended fibers in a snapshot. They do not move, so they are read without a stop. */
#include "job.h"

/* A GC can spoil the reading of one. */
enum {
    ATTEMPTS = 3
};

static bool name_stack(struct snapshot_reading *reading, const struct ruby_fiber *fiber)
{
    struct tick_context *context = reading->capture->context;
    struct ruby_stack_hint hint = {0};
    for (int attempt = 0; attempt < ATTEMPTS; attempt++) {
        if (ruby_fiber_stack(reading->capture->target->vm, fiber, &hint, &context->raw.copy,
                             &context->stack))
            return true;
    }
    return false;
}

static bool is_in_stack_of(struct snapshot_reading *reading, uint32_t thread, remote_addr ec)
{
    const struct snapshot_links *links = table_find(&reading->links, &thread);
    for (size_t i = 0; links && i < links->running.count; i++) {
        if (links->running.items[i] == ec)
            return true;
    }
    return false;
}

static void add_fiber(struct snapshot_reading *reading, const struct ruby_fiber *found)
{
    struct capture *capture = reading->capture;
    struct batch *batch = capture->context->batch;
    const struct capture_thread *owner = capture_find_thread(capture, found->thread);
    if (!owner || !snapshot_thread_by_id(reading->process, owner->serial) ||
        is_in_stack_of(reading, owner->serial, found->ec) || !name_stack(reading, found))
        return;
    uint32_t id = capture->last_serial + 1 + (uint32_t)reading->process->fibers.count;
    struct snapshot_links *links = table_put(&reading->links, &id, NULL);
    links->fiber = *found;
    links->wait = fiber_wait_of(capture);
    struct ruby_fiber_identity identity = ruby_fiber_identity(capture->target->vm, found->ec);
    table_put(&reading->fiber_ids, &identity, NULL)->id = id;

    vec_push(&reading->process->fibers,
             {.id = id, .fiber_of = owner->serial, .is_parked = !links->wait.is_scheduled});
    struct snapshot_thread *fiber = vec_last(&reading->process->fibers);
    struct label_memory *labels = NULL;
    batch_clear(batch);
    snapshot_set_sample(reading, fiber,
                        capture_add_fiber_sample(capture, reading->peers, &links->wait, &labels));
    label_memory_free(labels);
    snapshot_set_waits(reading->snapshot, fiber, &reading->peers->found);
    snapshot_read_values(reading, fiber, false);
    for (int attempt = 1; attempt < ATTEMPTS && table_find(&reading->links, &id)->lacks_values &&
                          snapshot_fiber_still_waits(reading, id);
         attempt++)
        snapshot_read_values(reading, fiber, false);
}

void snapshot_read_fibers(struct snapshot_reading *reading)
{
    struct ruby_vm *vm = reading->capture->target->vm;
    SCOPED(ruby_fiber_pool_free) struct ruby_fiber_pool pool = {0};
    if (!ruby_fiber_pool_update(vm, &pool) || !pool.used)
        return;
    for (size_t first = 0; first < pool.stacks.count; first += RUBY_FIBER_BATCH) {
        struct ruby_fiber fibers[RUBY_FIBER_BATCH] = {0};
        size_t left = pool.stacks.count - first;
        size_t count = left < RUBY_FIBER_BATCH ? left : RUBY_FIBER_BATCH;
        ruby_fibers_read(vm, &pool, first, count, true, fibers);
        for (size_t i = 0; i < count; i++) {
            if (fibers[i].ec)
                add_fiber(reading, &fibers[i]);
        }
    }
}

bool snapshot_fiber_still_waits(struct snapshot_reading *reading, uint32_t id)
{
    const struct snapshot_links *links = table_find(&reading->links, &id);
    if (!name_stack(reading, &links->fiber) ||
        reading->capture->context->raw.copy.fibers[0].cfp != links->fiber.cfp)
        return false;
    struct fiber_wait now = fiber_wait_of(reading->capture);
    return memcmp(&now.holder, &links->wait.holder, sizeof now.holder) == 0;
}
