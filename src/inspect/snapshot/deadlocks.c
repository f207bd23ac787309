/* Lock holders, joined threads, and the cycles that they form. */
#include "job.h"

/* One for each id. */
struct edge {
    uint32_t target;
    bool is_endless; /* not a join with a timeout */
    uint32_t walk;   /* the search for cycles that reached it */
};

static uint32_t id_limit(const struct snapshot_reading *reading)
{
    return reading->capture->last_serial + (uint32_t)reading->process->fibers.count + 1;
}

static struct edge *read_thread_edges(const struct snapshot_reading *reading)
{
    struct capture *capture = reading->capture;
    struct ruby_vm *vm = capture->target->vm;
    struct edge *edges = xcalloc(id_limit(reading), sizeof *edges);
    address_list joiners = {0};
    vec_each (row, &capture->threads) {
        struct ruby_thread now;
        if (!ruby_thread_read(vm, row->address, &now))
            continue;
        const struct capture_thread *holder =
            capture_find_thread(capture, ruby_thread_lock_holder(vm, &now));
        if (holder)
            edges[row->thread->serial] = (struct edge){holder->serial, true, 0};
        joiners.count = 0;
        ruby_thread_joiners(vm, &now, &joiners);
        vec_each (address, &joiners) {
            const struct capture_thread *joiner = capture_find_thread(capture, *address);
            if (joiner)
                edges[joiner->serial] = (struct edge){
                    row->thread->serial, joiner->ruby.status == THREAD_STOPPED_FOREVER, 0};
        }
    }
    vec_free(&joiners);
    return edges;
}

/* Starts from its lowest id. */
static snapshot_ids cycle_through(const struct edge *edges, uint32_t member)
{
    uint32_t lowest = member;
    for (uint32_t id = edges[member].target; id != member; id = edges[id].target)
        lowest = id < lowest ? id : lowest;
    snapshot_ids cycle = {0};
    for (uint32_t id = lowest; cycle.count == 0 || id != lowest; id = edges[id].target)
        vec_push(&cycle, id);
    return cycle;
}

/* The cycle that `start` leads into, unless an earlier walk has found it. Empty for none. */
static snapshot_ids walk_from(struct edge *edges, uint32_t start)
{
    uint32_t id = start;
    for (; edges[id].is_endless && !edges[id].walk; id = edges[id].target)
        edges[id].walk = start;
    return edges[id].walk == start ? cycle_through(edges, id) : (snapshot_ids){0};
}

static void find_among_threads(struct snapshot_reading *reading, struct edge *edges)
{
    struct snapshot_process *process = reading->process;
    /* Threads are read one by one, so a cycle counts only if a second reading finds it too. */
    SCOPED_FREE struct edge *again = read_thread_edges(reading);
    for (uint32_t id = 0; id <= reading->capture->last_serial; id++) {
        struct snapshot_thread *thread = snapshot_thread_by_id(process, id);
        bool waiting = thread && (thread->state == STATE_LOCK || thread->state == STATE_WAIT);
        if (waiting && snapshot_thread_by_id(process, edges[id].target))
            thread->waits_for = edges[id].target;
        edges[id].is_endless &=
            waiting && thread->waits_for && again[id].target == edges[id].target;
    }
    for (uint32_t start = 1; start <= reading->capture->last_serial; start++) {
        snapshot_ids cycle = walk_from(edges, start);
        if (cycle.count)
            vec_push(&process->deadlocks, cycle);
    }
}

static uint32_t fiber_id(struct snapshot_reading *reading, struct ruby_fiber_identity identity)
{
    const struct fiber_id_row *row = table_find(&reading->fiber_ids, &identity);
    return row ? row->id : 0;
}

static uint32_t thread_id_at(struct snapshot_reading *reading, remote_addr address)
{
    const struct capture_thread *thread = capture_find_thread(reading->capture, address);
    return thread && snapshot_thread_by_id(reading->process, thread->serial) ? thread->serial : 0;
}

static void link_to_fibers(struct snapshot_reading *reading, struct edge *edges)
{
    struct ruby_vm *vm = reading->capture->target->vm;
    vec_each (row, &reading->capture->threads) {
        struct snapshot_thread *thread =
            snapshot_thread_by_id(reading->process, row->thread->serial);
        if (thread && thread->state == STATE_LOCK)
            thread->waits_for_fiber =
                fiber_id(reading, ruby_mutex_holder(vm, row->thread->ruby.locking_mutex));
        if (thread && thread->waits_for_fiber)
            edges[thread->id].target = thread->waits_for_fiber;
    }
    vec_each (fiber, &reading->process->fibers) {
        const struct fiber_wait *wait = &table_find(&reading->links, &fiber->id)->wait;
        fiber->waits_for_fiber = fiber_id(reading, wait->holder);
        if (!fiber->waits_for_fiber)
            fiber->waits_for = thread_id_at(reading, wait->holder.thread ? wait->holder.thread
                                                                         : wait->joined_thread);
        uint32_t target = fiber->waits_for_fiber ? fiber->waits_for_fiber : fiber->waits_for;
        edges[fiber->id] = (struct edge){target, target && !wait->joined_thread, 0};
    }
}

static void find_among_fibers(struct snapshot_reading *reading, struct edge *edges)
{
    for (uint32_t id = 0; id < id_limit(reading); id++)
        edges[id].walk = 0;
    vec_each (fiber, &reading->process->fibers) {
        snapshot_ids cycle = walk_from(edges, fiber->id);
        size_t fibers = 0;
        size_t confirmed = 0;
        vec_each (id, &cycle) {
            bool is_fiber = *id > reading->capture->last_serial;
            fibers += is_fiber;
            confirmed += is_fiber && snapshot_fiber_still_waits(reading, *id);
        }
        if (fibers && confirmed == fibers)
            vec_push(&reading->process->fiber_deadlocks, cycle);
        else
            vec_free(&cycle);
    }
}

static void insert_in_order(snapshot_ids *ids, uint32_t id)
{
    uint32_t *place = vec_extend(ids, 1);
    for (; place > ids->items && place[-1] > id; place--)
        *place = place[-1];
    *place = id;
}

static void link_to_pool_holders(struct snapshot_reading *reading)
{
    vec_each (links, &reading->links) {
        struct snapshot_thread *waiter = snapshot_thread_by_id(reading->process, links->id);
        vec_each (holder, &links->pool_holders) {
            uint32_t id = fiber_id(reading, *holder);
            id = id ? id : thread_id_at(reading, holder->thread);
            if (waiter && id)
                insert_in_order(&waiter->pool_holders, id);
        }
    }
}

void snapshot_find_deadlocks(struct snapshot_reading *reading)
{
    SCOPED_FREE struct edge *edges = read_thread_edges(reading);
    find_among_threads(reading, edges);
    link_to_fibers(reading, edges);
    find_among_fibers(reading, edges);
    link_to_pool_holders(reading);
}
