/* Each aim holds for every thread of the process. */
#include "aiming.h"

#include <assert.h>

static_assert((int)PACING_MOST_SLOTS <= (int)TRAP_MOST_ADDRESSES, "a trap follows a whole page");

static void set_trap_on_slots(struct allocations *allocations, size_t watchpoint)
{
    const struct sampled_page *sampled = &allocations->pages[watchpoint];
    remote_addr words[PACING_MOST_SLOTS] = {0};
    size_t count = 0;
    for (size_t at = sampled->next; at < sampled->count; at++)
        words[count++] = ruby_slot_class_word(sampled->slots[at].slot);
    kernel_trap_follow(allocations->capture->kernel, watchpoint, words, count);
}

void aim_at_slot(struct allocations *allocations, size_t watchpoint)
{
    const struct sampled_page *sampled = &allocations->pages[watchpoint];
    struct watchpoint_order order = {0};
    if (sampled->next < sampled->count)
        order.aim.address = ruby_slot_class_word(sampled->slots[sampled->next].slot);
    allocations->has_fresh_aim = order.aim.address != 0;
    if (allocations->has_traps)
        set_trap_on_slots(allocations, watchpoint);
    else
        watchpoint_set_order(&allocations->watchpoints, watchpoint, order);
}

/* The Ractors take turns. Gives zero if it cannot be read. */
static remote_addr page_word(struct allocations *allocations, size_t pool)
{
    const struct ruby_world *world = &allocations->capture->world;
    struct ruby_newobj_cache allocator;
    if (world->ractors.count == 0)
        return 0;
    remote_addr ractor =
        world->ractors.items[allocations->search_turn % world->ractors.count].address;
    return ruby_newobj_cache_read(vm_of(allocations), ractor, &allocator)
               ? allocator.pools[pool].page_word
               : 0;
}

static void watch_refills(struct allocations *allocations, size_t watchpoint,
                          struct watchpoint_order order)
{
    if (allocations->has_traps)
        kernel_trap_count(allocations->capture->kernel, watchpoint,
                          order.pool ? page_word(allocations, order.pool - 1) : order.aim.address,
                          order.aim.kind == WATCH_EXECUTE);
    else
        watchpoint_set_order(&allocations->watchpoints, watchpoint, order);
}

void aim_refills(struct allocations *allocations)
{
    struct watchpoint_order order = {0};
    if (allocations->pacing.is_open && allocations->site.address)
        order.aim = (struct watchpoint_aim){WATCH_EXECUTE, allocations->site.address};
    else if (allocations->pacing.is_open)
        order.pool = 1;
    watch_refills(allocations, REFILL_WATCHPOINT, order);
}

void aim_all(struct allocations *allocations)
{
    allocations->is_aimed_to_search = is_searching(allocations);
    if (allocations->is_aimed_to_search) {
        for (size_t i = 0; i < allocations->slot_watchpoint_end && i < allocations->pool_count;
             i++) {
            size_t pool =
                i ? 1 + (allocations->search_turn + i) % (allocations->pool_count - 1) : 0;
            watch_refills(allocations, i, (struct watchpoint_order){.pool = 1 + pool});
        }
        allocations->search_turn++;
        return;
    }
    aim_refills(allocations);
    for (size_t i = FIRST_SLOT_WATCHPOINT; i < allocations->slot_watchpoint_end; i++)
        aim_at_slot(allocations, i);
}

void aim_at_collections(struct allocations *allocations)
{
    const struct ruby_vm *vm = vm_of(allocations);
    remote_addr word =
        allocations->survivors.awaits_moves ? ruby_heap_moved_word(vm) : ruby_heap_marked_word(vm);
    watchpoint_set_order(&allocations->watchpoints, marking_watchpoint(),
                         (struct watchpoint_order){.aim.address = word});
}
