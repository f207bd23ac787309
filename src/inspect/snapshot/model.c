/* Keeping, finding and freeing the parts of a snapshot. */
#include "job.h"
#include "rbsample/profile/idle.h"

const char *snapshot_keep(struct snapshot *snapshot, const char *text)
{
    return text && *text ? strings_keep(&snapshot->strings, text) : NULL;
}

void snapshot_set_waits(struct snapshot *snapshot, struct snapshot_thread *thread,
                        const wait_list *waits)
{
    thread->waits.count = 0;
    vec_each (wait, waits)
        vec_push(&thread->waits, {wait->kind, wait->fd, snapshot_keep(snapshot, wait->peer),
                                  wait->pid, .command = snapshot_keep(snapshot, wait->command)});
}

static struct snapshot_thread *find_id(const snapshot_thread_list *list, uint32_t id)
{
    for (size_t low = 0, high = list->count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (list->items[middle].id == id)
            return &list->items[middle];
        if (list->items[middle].id < id)
            low = middle + 1;
        else
            high = middle;
    }
    return NULL;
}

struct snapshot_thread *snapshot_thread_by_id(const struct snapshot_process *process, uint32_t id)
{
    struct snapshot_thread *thread = find_id(&process->threads, id);
    return thread ? thread : find_id(&process->fibers, id);
}

static bool looks_idle(const struct snapshot_thread *thread)
{
    if (!thread->was_read || thread->query || thread->has_crashed)
        return false;
    struct idle_evidence evidence = {0};
    for (size_t i = thread->frames.count; i-- > 0;) {
        const struct snapshot_frame *frame = &thread->frames.items[i];
        idle_evidence_add(&evidence,
                          idle_clue_of(frame->kind, frame->label, frame->path ? frame->path : ""));
    }
    if (thread->label)
        idle_evidence_add_label(&evidence, thread->label);
    return idle_evidence_holds(evidence, thread->state, thread->main);
}

static void wake(const struct snapshot_process *process, uint32_t id)
{
    struct snapshot_thread *thread = snapshot_thread_by_id(process, id);
    if (thread)
        thread->is_idle = false;
}

/* Whoever holds what another needs is part of the trouble, however idle it looks. */
static void wake_holders(const struct snapshot_process *process, struct snapshot_thread *waiter)
{
    if (waiter->state == STATE_LOCK)
        wake(process, waiter->waits_for);
    wake(process, waiter->waits_for_fiber);
    vec_each (holder, &waiter->pool_holders)
        wake(process, *holder);
    waiter->is_idle &= !waiter->pool_holders.count;
}

void snapshot_find_idle(struct snapshot_process *process)
{
    vec_each (thread, &process->threads)
        thread->is_idle = looks_idle(thread);
    vec_each (fiber, &process->fibers)
        fiber->is_idle = fiber->is_parked || looks_idle(fiber);
    vec_each (thread, &process->threads)
        wake_holders(process, thread);
    vec_each (fiber, &process->fibers)
        wake_holders(process, fiber);
    vec_each (cycle, &process->deadlocks) {
        vec_each (id, cycle)
            wake(process, *id);
    }
}

void snapshot_thread_free(struct snapshot_thread *thread)
{
    vec_free(&thread->frames);
    vec_free(&thread->locals);
    vec_free(&thread->waits);
    vec_free(&thread->pool_holders);
}

void snapshot_process_free(struct snapshot_process *process)
{
    vec_each (thread, &process->threads)
        snapshot_thread_free(thread);
    vec_each (fiber, &process->fibers)
        snapshot_thread_free(fiber);
    vec_each (cycle, &process->deadlocks)
        vec_free(cycle);
    vec_each (cycle, &process->fiber_deadlocks)
        vec_free(cycle);
    vec_free(&process->threads);
    vec_free(&process->fibers);
    vec_free(&process->deadlocks);
    vec_free(&process->fiber_deadlocks);
}

void snapshot_free(struct snapshot *snapshot)
{
    vec_each (process, &snapshot->processes)
        snapshot_process_free(process);
    vec_free(&snapshot->processes);
    vec_free(&snapshot->warnings);
    strings_free(&snapshot->strings);
}
