/* Giving threads their watchpoints, and keeping them all aimed alike. */
#include "watchpoint_set.h"

#include <errno.h>

static void close_thread(struct watched_thread *thread)
{
    for (size_t i = 0; i < watchpoint_count(); i++)
        watchpoint_close(&thread->watchpoints[i]);
}

static void apply_order(const struct watchpoint_set *set, struct watched_thread *thread,
                        size_t index)
{
    struct watchpoint_order order = set->orders[index];
    if (order.pool)
        order.aim.address = thread->page_words[order.pool - 1];
    watchpoint_set_aim(&thread->watchpoints[index], order.aim);
}

/* Gives an errno. */
static int open_thread(struct watched_thread *thread)
{
    for (size_t i = 0; i < watchpoint_count(); i++) {
        if (watchpoint_open(&thread->watchpoints[i], thread->tid))
            continue;
        int cause = errno;
        while (i-- > 0)
            watchpoint_close(&thread->watchpoints[i]);
        return cause;
    }
    return 0;
}

bool watchpoint_set_adopt(struct watchpoint_set *set, struct tracer *tracer, struct ruby_vm *vm,
                          remote_addr ractor, pid_t tid, struct error *error)
{
    struct watched_thread *thread = table_find(&set->threads, &tid);
    struct ruby_newobj_cache allocator;
    if ((thread && thread->ractor == ractor) || !ruby_newobj_cache_read(vm, ractor, &allocator))
        return true;
    if (!thread) {
        tracer_serve(tracer);
        struct watched_thread fresh = {.tid = tid, .block = 1};
        int cause = open_thread(&fresh);
        if (cause)
            return cause == ESRCH || watchpoint_explain(cause, error);
        enum pause_result kept = tracer_keep(tracer, tid);
        set->refusals = kept == PAUSE_DONE ? 0 : set->refusals + (kept == PAUSE_REFUSED);
        if (kept != PAUSE_DONE) {
            close_thread(&fresh);
            return true;
        }
        thread = table_put(&set->threads, &tid, NULL);
        *thread = fresh;
    }
    thread->ractor = ractor;
    for (size_t i = 0; i < allocator.pool_count; i++)
        thread->page_words[i] = allocator.pools[i].page_word;
    for (size_t i = 0; i < watchpoint_count(); i++)
        apply_order(set, thread, i);
    return true;
}

bool watchpoint_set_prune(struct watchpoint_set *set, struct tracer *tracer)
{
    if (set->losses == tracer_losses(tracer))
        return false;
    set->losses = tracer_losses(tracer);
    size_t before = set->threads.count;
    for (size_t i = before; i-- > 0;) {
        pid_t tid = set->threads.items[i].tid;
        if (tracer_keeps(tracer, tid))
            continue;
        close_thread(&set->threads.items[i]);
        table_remove(&set->threads, &tid);
        tracer_serve(tracer);
    }
    return set->threads.count < before;
}

void watchpoint_set_order(struct watchpoint_set *set, size_t index, struct watchpoint_order order)
{
    set->orders[index] = order;
    vec_each (thread, &set->threads)
        apply_order(set, thread, index);
}

void watchpoint_set_free(struct watchpoint_set *set)
{
    vec_each (thread, &set->threads)
        close_thread(thread);
    table_free(&set->threads);
    *set = (struct watchpoint_set){0};
}
