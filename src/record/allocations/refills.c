/* Finding the page that was taken, and giving its sampled slots a watchpoint. */
#include "refills.h"
#include "aiming.h"

enum {
    MOST_REPEATS = 64
};

static double objects_left(const struct sampled_page *sampled)
{
    return sampled->weight * (double)(sampled->count - sampled->next);
}

/*
 * When every watchpoint is busy, the new page or the old one with the fewest objects left is
 * dropped, at random and by weight. The other then stands for both, so the estimate has no bias.
 */
static void watch_page(struct allocations *allocations, const struct sampled_page *fresh)
{
    struct sampled_page *least = &allocations->pages[FIRST_SLOT_WATCHPOINT];
    for (size_t i = FIRST_SLOT_WATCHPOINT; i < allocations->slot_watchpoint_end; i++) {
        struct sampled_page *sampled = &allocations->pages[i];
        if (sampled->sweeps != fresh->sweeps ||
            (sampled->ractor == fresh->ractor && sampled->pool == fresh->pool))
            sampled->next = sampled->count;
        if (objects_left(sampled) < objects_left(least))
            least = sampled;
    }
    double both = objects_left(least) + objects_left(fresh);
    if (random_fraction(&allocations->pacing.random) * both >= objects_left(least))
        *least = *fresh;
    least->weight *= both / objects_left(least);
    aim_at_slot(allocations, (size_t)(least - allocations->pages));
}

static void choose_slots(struct allocations *allocations, struct sampled_page *sampled,
                         double pages)
{
    const address_list *slots = &allocations->free_slots;
    if (!ruby_page_free_slots(vm_of(allocations), &sampled->page, &allocations->scratch,
                              &allocations->free_slots))
        return;
    struct pacing_choice choice = pacing_choose(&allocations->pacing, slots->count, sampled->pool);
    for (const size_t *at = choice.places; at < choice.places + choice.count; at++)
        sampled->slots[sampled->count++] = (struct sampled_slot){
            slots->items[*at], *at + 1 < slots->count ? slots->items[*at + 1] : 0};
    sampled->weight = pages * (double)choice.step;
    if (sampled->count > 0)
        watch_page(allocations, sampled);
}

static register_mask registers_holding(const struct refill *refill, remote_addr value)
{
    register_mask registers = 0;
    for (unsigned number = 0; number < REGISTER_LIMIT; number++)
        if (refill->registers->values[number] == value)
            registers |= register_bit(number);
    return registers & refill->registers->known;
}

/* Finds the pool that has just been given a page, by the word that was written or by a register. */
static bool find_refilled(struct allocations *allocations, const struct refill *refill,
                          struct sampled_page *sampled)
{
    struct ruby_newobj_cache allocator;
    vec_each (ractor, &allocations->capture->world.ractors) {
        if (!ruby_newobj_cache_read(vm_of(allocations), ractor->address, &allocator))
            continue;
        for (size_t i = 0; i < allocator.pool_count; i++) {
            const struct ruby_pool *pool = &allocator.pools[i];
            register_mask holding =
                registers_holding(refill, pool->page) & allocations->site.registers;
            if (!pool->page ||
                (refill->aim.kind == WATCH_WRITE ? pool->page_word != refill->aim.address
                                                 : !holding))
                continue;
            *sampled = (struct sampled_page){.ractor = ractor->address, .pool = i};
            return ruby_page_read(vm_of(allocations), pool->page, &sampled->page);
        }
    }
    return false;
}

/* If the site were on the path of every allocation, watching it would cripple the target. */
static bool is_site_sound(struct allocations *allocations, const struct sampled_page *found)
{
    bool is_fresh = found->page.address && (found->page.address != allocations->last_page.address ||
                                            found->sweeps != allocations->last_sweeps);
    allocations->last_page = found->page;
    allocations->last_sweeps = found->sweeps;
    allocations->repeated_pages =
        is_fresh ? allocations->repeated_pages / 2 : allocations->repeated_pages + 1;
    return allocations->repeated_pages < MOST_REPEATS;
}

void take_refill(struct allocations *allocations, const struct refill *refill)
{
    struct sampled_page sampled = {0};
    struct ruby_gc gc;
    struct ruby_allocated allocated;
    if (!ruby_gc_read(vm_of(allocations), &gc) ||
        !ruby_gc_allocated(vm_of(allocations), &allocated))
        return;
    uint64_t count = allocated.total;
    bool found = find_refilled(allocations, refill, &sampled);
    sampled.sweeps = ruby_gc_sweeps(&gc);
    if (is_searching(allocations)) {
        register_mask registers = found ? registers_holding(refill, sampled.page.address) : 0;
        if (!registers)
            return;
        allocations->site =
            (struct refill_site){refill->registers->values[REGISTER_PC], registers, false};
        aim_all(allocations);
        /* The thread is at that instruction now, and is caught there again as it goes on. */
        return;
    }
    if (allocations->site.address && !is_site_sound(allocations, &sampled)) {
        allocations->site.is_unsound = true;
        return;
    }
    pacing_note_refill(&allocations->pacing, count, clock_read(allocations->cpu_clock));
    double pages = (double)refill->block * pacing_scale(&allocations->pacing, count);
    if (found && pages > 0)
        choose_slots(allocations, &sampled, pages);
}
