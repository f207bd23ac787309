/*
 * Copying a thread's stacks. The target may be stopped meanwhile, so this must take few system
 * calls. It guesses that everything is about where it was in the last sample, gets it all in one
 * read, and reads again only if that missed a part.
 *
 * A VM stack holds values from its start upward, and control frames from its end downward.
 */
#include "../internal.h"

enum {
    ATTEMPTS = 5,
    MARGIN = 2048,
    LARGEST_VALUES = 16 << 20,
    LARGEST_MACHINE_STACK = 1 << 30
};

/* Thread, ec, frames, values, frames again, ec again, GC, machine stack. */
enum {
    MOST_RANGES = 8
};

struct reading {
    struct ruby_vm *vm;
    const struct ruby_stack_request *request;
    struct ruby_stack_copy *copy;
    struct memory_range ranges[MOST_RANGES];
    size_t range_count;
    uint8_t current_ec[sizeof(remote_addr)];
    struct struct_copy ec;
    struct struct_copy second_ec;
    struct struct_copy gc;
};

static uint64_t smaller(uint64_t a, uint64_t b)
{
    return a < b ? a : b;
}

static void add_range(struct reading *reading, remote_addr address, size_t size, uint8_t *bytes)
{
    if (size > 0)
        reading->ranges[reading->range_count++] = (struct memory_range){address, size, bytes};
}

static void add_list(struct reading *reading, remote_addr from, remote_addr to, byte_list *list)
{
    vec_reserve(list, to - from);
    list->count = to - from;
    add_range(reading, from, list->count, list->items);
}

layout_value ruby_resumer_offset(const struct ruby_vm *vm)
{
    return vm->facts.has[RUBY_FEATURE_FIBERS] ? vm->layout->fiber_resumer - vm->layout->fiber_ec
                                              : LAYOUT_ABSENT;
}

size_t ruby_ec_extent(const struct ruby_vm *vm)
{
    const struct ruby_layout *l = vm->layout;
    return EXTENT_OF(l->ec_stack, l->ec_stack_size, l->ec_cfp, l->ec_thread, l->ec_locals,
                     l->ec_machine_stack, ruby_resumer_offset(vm));
}

static void add_machine_stack(struct reading *reading, const struct ruby_stack_hint *hint)
{
    remote_addr sp = reading->request->sp;
    /* While fibers are being switched, sp is on one stack and the ec describes another. */
    uint64_t used =
        sp && hint->machine_stack - sp < LARGEST_MACHINE_STACK ? hint->machine_stack - sp : 0;
    uint64_t size = smaller(used, reading->request->machine_limit);
    reading->copy->machine_reaches_root = size == used;
    add_list(reading, sp, sp + size, &reading->copy->machine);
}

/* Gives how many ranges were read. The thread and the ec come first, as a bad guess ends a read. */
static size_t read_guess(struct reading *reading, struct ruby_fiber_copy *fiber, bool running)
{
    const struct ruby_layout *l = reading->vm->layout;
    const struct ruby_stack_hint *hint = &fiber->extent;
    reading->range_count = 0;
    add_range(reading, member(reading->request->thread, l->thread_ec), sizeof reading->current_ec,
              reading->current_ec);
    add_range(reading, hint->ec, hint->ec ? ruby_ec_extent(reading->vm) : 0, reading->ec.bytes);
    add_list(reading, hint->frames_from, hint->frames_to, &fiber->frames);
    add_list(reading, hint->values_from, hint->values_to, &fiber->values);
    if (!reading->request->stopped && hint->ec) {
        add_list(reading, hint->frames_from, hint->frames_to, &fiber->second_frames);
        add_range(reading, hint->ec, EXTENT_OF(l->ec_cfp), reading->second_ec.bytes);
    }
    if (running) {
        struct memory_range gc = ruby_gc_range(reading->vm, &reading->gc);
        add_range(reading, gc.address, gc.size, gc.bytes);
        add_machine_stack(reading, hint);
    }
    return reading->vm->memory->read(reading->vm->memory, reading->ranges, reading->range_count);
}

bool ruby_ec_decode(const struct ruby_vm *vm, const uint8_t *ec, remote_addr thread,
                    struct ruby_fiber_copy *fiber)
{
    const struct ruby_layout *l = vm->layout;
    layout_value link = ruby_resumer_offset(vm);
    remote_addr resumer = link >= 0 ? word_at(ec, link) : 0;
    fiber->resumer = resumer ? member(resumer, l->fiber_ec) : 0;
    fiber->locals = word_at(ec, l->ec_locals);
    fiber->stack = word_at(ec, l->ec_stack);
    fiber->stack_end = fiber->stack + word_at(ec, l->ec_stack_size) * sizeof(uint64_t);
    fiber->cfp = word_at(ec, l->ec_cfp);
    /* A thread or fiber has no stack just as it starts and ends. */
    if (!fiber->stack || !fiber->cfp)
        fiber->stack = fiber->stack_end = fiber->cfp = 0;
    fiber->second_cfp = fiber->cfp;
    return word_at(ec, l->ec_thread) == thread && fiber->stack <= fiber->cfp &&
           fiber->cfp <= fiber->stack_end && fiber->stack_end >> 56 == 0 &&
           (fiber->stack_end - fiber->cfp) % (uint64_t)l->frame_size == 0;
}

/* How far up the value stack is needed: to the innermost environment that is still on it. */
static remote_addr values_end(const struct ruby_layout *l, const struct ruby_fiber_copy *fiber,
                              remote_addr frames_to)
{
    for (remote_addr frame = fiber->cfp; frame < frames_to; frame += (uint64_t)l->frame_size) {
        remote_addr ep =
            word_at(fiber->frames.items + (frame - fiber->extent.frames_from), l->frame_ep);
        if (ep >= fiber->stack && ep < fiber->cfp)
            return ep + sizeof(uint64_t);
    }
    return fiber->stack;
}

/* Makes the next guess, and says whether the last one got all that is needed. */
static bool improve_guess(const struct reading *reading, const struct ruby_fiber_copy *fiber,
                          bool was_read, struct ruby_stack_hint *next)
{
    const struct ruby_layout *l = reading->vm->layout;
    const struct ruby_stack_hint *had = &fiber->extent;
    uint64_t depth =
        smaller(fiber->stack_end - fiber->cfp, RUBY_DEPTH_LIMIT * (uint64_t)l->frame_size);
    next->ec = had->ec;
    next->machine_stack = word_at(reading->ec.bytes, l->ec_machine_stack);
    next->frames_from = fiber->cfp - smaller(fiber->cfp - fiber->stack, MARGIN + depth / 8);
    next->frames_to = fiber->cfp + depth;

    bool has_frames =
        was_read && had->frames_from <= fiber->cfp && had->frames_to >= next->frames_to;
    /* Before the frames are known, guess that each has about as many bytes of values. */
    remote_addr needed =
        has_frames ? values_end(l, fiber, next->frames_to) : fiber->stack + 2 * depth;
    next->values_to = smaller(needed + MARGIN + (needed - fiber->stack) / 8, fiber->stack_end);
    next->values_from = next->values_to - smaller(next->values_to - fiber->stack, LARGEST_VALUES);
    return has_frames && had->values_to >= needed && had->machine_stack == next->machine_stack &&
           (had->values_from <= fiber->stack ||
            had->values_to - had->values_from == LARGEST_VALUES);
}

static bool copy_fiber(struct reading *reading, struct ruby_fiber_copy *fiber,
                       struct ruby_stack_hint *hint, bool running)
{
    for (int attempt = 0; attempt < ATTEMPTS; attempt++) {
        fiber->extent = *hint;
        fiber->envs.count = 0;
        size_t got = read_guess(reading, fiber, running);
        if (got == 0)
            return false;
        remote_addr current = memory_word_at(reading->current_ec);
        if (reading->request->is_suspended && current == hint->ec)
            return false;
        if (running && !reading->request->is_suspended && current != hint->ec) {
            *hint = (struct ruby_stack_hint){.ec = current};
            continue;
        }
        /* The thread has switched fibers, so this one may no longer be among the resumers. */
        if (!running && current != reading->copy->fibers[0].extent.ec)
            return false;
        if (got == 1 || !hint->ec ||
            !ruby_ec_decode(reading->vm, reading->ec.bytes, reading->request->thread, fiber))
            return false;

        /* The Ruby stack is worth having without the machine stack, which comes last. */
        if (running && reading->copy->machine.count && got == reading->range_count - 1) {
            reading->copy->machine.count = 0;
            got++;
        }
        if (improve_guess(reading, fiber, got == reading->range_count, hint)) {
            if (!reading->request->stopped)
                fiber->second_cfp = word_at(reading->second_ec.bytes, reading->vm->layout->ec_cfp);
            return true;
        }
    }
    return false;
}

bool ruby_stack_copy(struct ruby_vm *vm, const struct ruby_stack_request *request,
                     struct ruby_stack_copy *copy)
{
    struct reading reading;
    reading.vm = vm;
    reading.request = request;
    reading.copy = copy;
    copy->stopped = request->stopped;
    copy->earlier = NULL;
    copy->fiber_count = 1;
    if (!copy_fiber(&reading, &copy->fibers[0], request->hint, true))
        return false;
    ruby_gc_decode(vm, &reading.gc, &copy->gc);
    if (request->is_suspended)
        copy->fibers[0].resumer = 0;

    for (; copy->fiber_count < RUBY_FIBER_LIMIT; copy->fiber_count++) {
        struct ruby_fiber_copy *resumer = &copy->fibers[copy->fiber_count];
        remote_addr ec = resumer[-1].resumer;
        if (!ec)
            break;
        /* A resumer is suspended, so where it was in the last copy is a good guess. */
        struct ruby_stack_hint hint = resumer->extent;
        if (hint.ec != ec)
            hint = (struct ruby_stack_hint){.ec = ec};
        if (!copy_fiber(&reading, resumer, &hint, false))
            return false;
    }
    return true;
}

void ruby_stack_copy_free(struct ruby_stack_copy *copy)
{
    for (struct ruby_fiber_copy *fiber = copy->fibers; fiber < copy->fibers + RUBY_FIBER_LIMIT;
         fiber++) {
        vec_free(&fiber->frames);
        vec_free(&fiber->second_frames);
        vec_free(&fiber->values);
        vec_free(&fiber->envs);
    }
    vec_free(&copy->machine);
}
