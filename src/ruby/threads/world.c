/* The lists of Ractors, of threads and of threads that wait for a GVL. */
#include "../internal.h"

struct list_node {
    remote_addr next;
    remote_addr previous;
};

/*
 * Reads a linked list's members again if its first node, its last node or `extra` has changed, and
 * says whether it did. New members are added at the tail, so any change shows there or in the
 * count that is passed as `extra`. If the list changes during the walk, the old members are kept.
 */
static bool refresh_list(struct ruby_vm *vm, struct ruby_world *world, struct ruby_list *list,
                         remote_addr head, const uint8_t *head_bytes, uint64_t extra,
                         layout_value link)
{
    struct list_node ends;
    memcpy(&ends, head_bytes, sizeof ends);
    const uint64_t signature[] = {ends.next, ends.previous, extra};
    if (memcmp(signature, list->signature, sizeof signature) == 0)
        return false;

    world->walked.count = 0;
    remote_addr previous = head;
    for (remote_addr at = ends.next; at != head && world->walked.count < RUBY_THREAD_LIMIT;) {
        struct list_node node;
        if (!memory_read(vm->memory, at, &node, sizeof node) || node.previous != previous)
            return false;
        vec_push(&world->walked, at - (uint64_t)link);
        previous = at;
        at = node.next;
    }
    if (previous != ends.previous && world->walked.count < RUBY_THREAD_LIMIT)
        return false;
    address_list spare = list->members;
    list->members = world->walked;
    world->walked = spare;
    memcpy(list->signature, signature, sizeof signature);
    return true;
}

/* Threads take turns, so the GVL's queue can have its old ends and holder but a new middle. */
static bool is_still_linked(struct ruby_vm *vm, const address_list *members, layout_value link)
{
    enum {
        BATCH = 64
    };
    remote_addr next[BATCH];
    struct memory_range ranges[BATCH];
    for (size_t done = 0; done + 1 < members->count; done += BATCH) {
        size_t count = members->count - 1 - done < BATCH ? members->count - 1 - done : BATCH;
        for (size_t i = 0; i < count; i++)
            ranges[i] = (struct memory_range){member(members->items[done + i], link), sizeof *next,
                                              (uint8_t *)&next[i]};
        size_t got = vm->memory->read(vm->memory, ranges, count);
        for (size_t i = 0; i < count; i++) {
            if (i >= got || next[i] != member(members->items[done + i + 1], link))
                return false;
        }
    }
    return true;
}

static void free_ractors(struct ruby_world *world)
{
    vec_each (ractor, &world->ractors) {
        vec_free(&ractor->threads.members);
        vec_free(&ractor->gvl_queue.members);
    }
    world->ractors.count = 0;
}

/* Reads the VM, and then each Ractor, to `world->bytes`. Gives how many of those were read. */
static size_t read_vm_and_ractors(struct ruby_vm *vm, struct ruby_world *world)
{
    const struct ruby_layout *l = vm->layout;
    const layout_value word = sizeof(uint64_t);
    size_t vm_size =
        EXTENT_OF(l->vm_main_thread, l->vm_ractors + word, l->vm_ractor_count, l->vm_lock_owner);
    size_t ractor_size = EXTENT_OF(l->ractor_threads + word, l->ractor_thread_count,
                                   l->ractor_gvl_holder, l->ractor_gvl_queue + word);
    vec_reserve(&world->bytes, vm_size + world->ractors.count * ractor_size);
    world->ranges.count = 0;
    vec_push(&world->ranges,
             (struct memory_range){vm->facts.roots.vm, vm_size, world->bytes.items});
    uint8_t *next = world->bytes.items + vm_size;
    vec_each (ractor, &world->ractors) {
        vec_push(&world->ranges, (struct memory_range){ractor->address, ractor_size, next});
        next += ractor_size;
    }
    return vm->memory->read(vm->memory, world->ranges.items, world->ranges.count);
}

/* Says whether the set of Ractors has changed. */
static bool refresh_ractors(struct ruby_vm *vm, struct ruby_world *world)
{
    const struct ruby_layout *l = vm->layout;
    const uint8_t *bytes = world->bytes.items;
    if (l->vm_ractors < 0) {
        if (world->ractors.count)
            return false;
        vec_push(&world->ractors, (struct ruby_ractor){.address = vm->facts.roots.vm});
        return true;
    }
    if (!refresh_list(vm, world, &world->ractor_list, member(vm->facts.roots.vm, l->vm_ractors),
                      bytes + l->vm_ractors, uint32_at(bytes, l->vm_ractor_count), l->ractor_node))
        return false;

    /* Ractors that are still there keep their lists of threads. */
    __typeof__(world->ractors) fresh = {0};
    vec_each (address, &world->ractor_list.members) {
        struct ruby_ractor ractor = {.address = *address};
        vec_each (known, &world->ractors) {
            if (known->address == *address) {
                ractor = *known;
                *known = (struct ruby_ractor){0};
                break;
            }
        }
        vec_push(&fresh, ractor);
    }
    free_ractors(world);
    vec_free(&world->ractors);
    world->ractors = fresh;
    return true;
}

static void refresh_ractor(struct ruby_vm *vm, struct ruby_world *world, struct ruby_ractor *ractor,
                           const uint8_t *bytes)
{
    const struct ruby_layout *l = vm->layout;
    ractor->gvl_holder = word_at(bytes, l->ractor_gvl_holder);
    world->threads_changed |=
        refresh_list(vm, world, &ractor->threads, member(ractor->address, l->ractor_threads),
                     bytes + l->ractor_threads, uint32_at(bytes, l->ractor_thread_count), 0);
    if (!is_still_linked(vm, &ractor->gvl_queue.members, l->thread_queue_node))
        ractor->gvl_queue.signature[0] = 0;
    refresh_list(vm, world, &ractor->gvl_queue, member(ractor->address, l->ractor_gvl_queue),
                 bytes + l->ractor_gvl_queue, ractor->gvl_holder, l->thread_queue_node);
}

bool ruby_world_update(struct ruby_vm *vm, struct ruby_world *world)
{
    const struct ruby_layout *l = vm->layout;
    size_t got = read_vm_and_ractors(vm, world);
    world->threads_changed = got > 0 && refresh_ractors(vm, world);
    if (world->threads_changed)
        got = read_vm_and_ractors(vm, world);
    if (got == 0)
        return false;

    world->main_thread = word_at(world->bytes.items, l->vm_main_thread);
    if (world->ractors.count == 1)
        world->collecting_ractor = world->ractors.items[0].address;
    else if (l->vm_lock_owner >= 0)
        world->collecting_ractor = word_at(world->bytes.items, l->vm_lock_owner);
    size_t range = 1;
    vec_each (ractor, &world->ractors) {
        if (range < got)
            refresh_ractor(vm, world, ractor, world->ranges.items[range++].bytes);
    }
    return true;
}

remote_addr ruby_ractor_gvl_holder(struct ruby_vm *vm, remote_addr ractor)
{
    remote_addr holder;
    return read_member(vm, ractor, vm->layout->ractor_gvl_holder, &holder) ? holder : 0;
}

void ruby_world_free(struct ruby_world *world)
{
    free_ractors(world);
    vec_free(&world->ractors);
    vec_free(&world->ractor_list.members);
    vec_free(&world->bytes);
    vec_free(&world->ranges);
    vec_free(&world->walked);
}
