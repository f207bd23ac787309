/*
 * An object is alive if every collection since it was made has marked it. Only that tells it from a
 * later object in its slot, so one that a collection got past or moved unseen is given up.
 */
#include "survivors.h"

/* Each is read while a major GC waits, at about half a microsecond. */
enum {
    MOST_SURVIVORS = 16384
};

static void announce(struct capture *capture, const struct survivor *survivor)
{
    capture_add_event(capture, NULL, EVENT_FATE)->fate = survivor->fate;
}

int compare_fate_weights(const struct profile_fate *left, const struct profile_fate *right)
{
    uint64_t first = left->objects * left->size;
    uint64_t second = right->objects * right->size;
    return (first > second) - (first < second);
}

static int compare_weights(const void *left, const void *right)
{
    return compare_fate_weights(&((const struct survivor *)left)->fate,
                                &((const struct survivor *)right)->fate);
}

/* Of each of the lighter half, a coin decides whether it is dropped or counts twice. */
static void thin(struct survivors *survivors, struct capture *capture)
{
    struct survivor *all = survivors->alive.items;
    size_t count = survivors->alive.count;
    qsort(all, count, sizeof *all, compare_weights);
    survivors->alive.count = 0;
    for (size_t i = 0; i < count; i++) {
        if (i < count / 2) {
            all[i].fate.objects *= 2 * random_below(&survivors->random, 2);
            announce(capture, &all[i]);
        }
        if (all[i].fate.objects)
            all[survivors->alive.count++] = all[i];
    }
}

void survivors_add(struct survivors *survivors, struct capture *capture,
                   const struct survivor *added)
{
    if (survivors->alive.count >= MOST_SURVIVORS)
        thin(survivors, capture);
    vec_push(&survivors->alive, *added);
}

/* A buffer that is refilled or replaced is sampled again, but can hold its size only once. */
static void drop_outgrown(struct survivors *survivors, struct capture *capture,
                          const struct ruby_buffer_owner *owner)
{
    uint64_t newer = 0;
    size_t count = survivors->alive.count;
    for (size_t i = count; i-- > 0;) {
        struct survivor *other = &survivors->alive.items[i];
        if (other->slot.address != owner->slot.address || other->slot_size)
            continue;
        if (newer >= owner->object.buffer) {
            other->fate.fate = FATE_FREED;
            announce(capture, other);
            memmove(other, other + 1, (--survivors->alive.count - i) * sizeof *other);
        } else {
            newer += other->fate.objects * other->fate.size;
        }
    }
}

void survivors_add_buffer(struct survivors *survivors, struct capture *capture,
                          const struct ruby_buffer_owner *owner, struct profile_fate fate)
{
    struct ruby_vm *vm = capture->target->vm;
    struct ruby_gc gc;
    if (!ruby_gc_read(vm, &gc))
        return;
    /* An old object has been through collections already, and the next may be a long way off. */
    fate.fate = owner->object.is_old ? FATE_SURVIVED : FATE_UNEXAMINED;
    struct event *event = capture_add_event(capture, NULL, EVENT_FATE);
    event->fate = fate;
    event->class_name =
        batch_add_text(capture->context->batch, ruby_class_name(vm, owner->object.klass));
    survivors_add(survivors, capture,
                  &(struct survivor){owner->slot, owner->object, 0, ruby_gc_sweeps(&gc), fate});
    drop_outgrown(survivors, capture, owner);
}

static void examine(struct survivors *survivors, struct capture *capture, bool with_old)
{
    survivors->examined.count = 0;
    vec_each (survivor, &survivors->alive) {
        if (with_old || !survivor->object.is_old)
            vec_push(&survivors->examined, (struct ruby_slot_state){.slot = survivor->slot});
    }
    ruby_slots_read(capture->target->vm, survivors->examined.items, survivors->examined.count);
}

static void settle(struct survivor *survivor, struct capture *capture, enum object_fate fate,
                   uint64_t buffer)
{
    bool is_large = buffer >= LARGE_BUFFER;
    uint64_t left = is_large && buffer < survivor->fate.size ? buffer : survivor->fate.size;
    uint64_t size = survivor->slot_size ? survivor->slot_size + (is_large ? 0 : buffer) : left;
    fate = survivor->slot_size || is_large ? fate : FATE_FREED;
    if (survivor->fate.fate == fate && survivor->fate.size == size)
        return;
    survivor->fate.fate = fate;
    survivor->fate.size = size;
    announce(capture, survivor);
}

static enum object_fate fate_of(const struct survivor *survivor, const struct ruby_slot_state *seen,
                                const struct ruby_gc *gc, bool missed_major)
{
    if (!seen->is_marked || seen->object.type != survivor->object.type)
        return FATE_FREED;
    bool is_the_same =
        survivor->object.is_old
            ? !missed_major || (seen->object.is_old && seen->object.klass == survivor->object.klass)
            : survivor->sweeps + 1 == gc->count;
    return is_the_same ? FATE_SURVIVED : FATE_UNEXAMINED;
}

/* A String or an Array that is copied or sliced hands its buffer to a root, which they then share.
 */
static void follow_buffer(struct survivor *survivor, struct ruby_slot_state *seen,
                          struct ruby_vm *vm, const struct ruby_gc *gc)
{
    struct ruby_page page;
    ruby_value root = seen->object.shared_root;
    if (survivor->slot_size || !root || seen->object.type != survivor->object.type ||
        (!survivor->object.is_old && survivor->sweeps + 1 != gc->count) ||
        !ruby_page_find(vm, root, &page))
        return;
    survivor->slot = seen->slot = ruby_page_slot(vm, &page, root);
    ruby_slots_read(vm, seen, 1);
    survivor->object.is_old = false;
    survivor->sweeps = gc->count - 1;
}

void survivors_judge(struct survivors *survivors, struct capture *capture, const struct ruby_gc *gc)
{
    if (gc->count == survivors->last_count)
        return;
    bool missed_major = gc->major_count - survivors->last_major_count > !gc->minor;
    bool with_old = !gc->minor || missed_major;
    survivors->last_count = gc->count;
    survivors->last_major_count = gc->major_count;
    examine(survivors, capture, with_old);

    struct ruby_slot_state *seen = survivors->examined.items;
    size_t kept = 0;
    vec_each (survivor, &survivors->alive) {
        if (with_old || !survivor->object.is_old) {
            follow_buffer(survivor, seen, capture->target->vm, gc);
            enum object_fate fate = fate_of(survivor, seen, gc, missed_major);
            settle(survivor, capture, fate, seen->object.buffer);
            survivor->object = seen++->object;
            survivor->sweeps = gc->count;
        }
        if (survivor->fate.fate == FATE_SURVIVED)
            survivors->alive.items[kept++] = *survivor;
    }
    survivors->alive.count = kept;
    survivors->awaits_moves = gc->compacts;
}

void survivors_follow_moves(struct survivors *survivors, struct capture *capture)
{
    struct ruby_vm *vm = capture->target->vm;
    struct ruby_page page = {0};
    examine(survivors, capture, true);
    const struct ruby_slot_state *seen = survivors->examined.items;
    vec_each (survivor, &survivors->alive) {
        remote_addr slot = seen++->moved_to;
        bool is_in_page = slot - page.start < (uint64_t)page.slots * page.slot_size;
        if (!slot)
            continue;
        /* With no type, it cannot be taken for the next object in its old slot. */
        if (!is_in_page && !ruby_page_find(vm, slot, &page)) {
            page = (struct ruby_page){0};
            survivor->object.type = 0;
            continue;
        }
        survivor->slot = ruby_page_slot(vm, &page, slot);
        survivor->slot_size = survivor->slot_size ? page.slot_size : 0;
    }
    survivors->awaits_moves = false;
}

void survivors_lose_moves(struct survivors *survivors, struct capture *capture)
{
    vec_each (survivor, &survivors->alive)
        settle(survivor, capture, FATE_UNEXAMINED, survivor->object.buffer);
    survivors->alive.count = 0;
    survivors->awaits_moves = false;
}

void survivors_finish(struct survivors *survivors, struct capture *capture)
{
    struct ruby_gc gc = {0};
    examine(survivors, capture, true);
    bool is_read =
        ruby_gc_read(capture->target->vm, &gc) && !process_is_gone(capture->target->process);
    const struct ruby_slot_state *seen = survivors->examined.items;
    vec_each (survivor, &survivors->alive) {
        /* A sweep since the last that we judged may have given the slot to another. */
        bool is_current = survivor->object.is_old ? gc.major_count == survivors->last_major_count
                                                  : survivor->sweeps == ruby_gc_sweeps(&gc);
        if (is_read && is_current && seen->object.type == survivor->object.type &&
            !seen->object.shared_root)
            settle(survivor, capture, survivor->fate.fate, seen->object.buffer);
        seen++;
    }
    survivors->alive.count = 0;
}

void survivors_free(struct survivors *survivors)
{
    vec_free(&survivors->alive);
    vec_free(&survivors->examined);
}
