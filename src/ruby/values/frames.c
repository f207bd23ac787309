/* A frame's place in the copy, its self, and the arguments of a C method. */
#include "frames.h"
#include "rbsample/base/alloc.h"

enum {
    REREADS = 4
};

/* The frame at `address`, or NULL if the copy does not have it. */
static const uint8_t *frame_bytes(const struct ruby_layout *l, const struct ruby_fiber_copy *fiber,
                                  remote_addr address)
{
    uint64_t offset = address - fiber->extent.frames_from;
    bool is_copied =
        offset <= fiber->frames.count && (uint64_t)l->frame_size <= fiber->frames.count - offset;
    return is_copied ? fiber->frames.items + offset : NULL;
}

/* The `count` words from `address` on, or NULL if the copy does not have them. */
static const uint8_t *stack_words(const struct ruby_fiber_copy *fiber, remote_addr address,
                                  size_t count)
{
    uint64_t offset = address - fiber->extent.values_from;
    bool is_copied = offset <= fiber->values.count &&
                     count <= (fiber->values.count - offset) / sizeof(ruby_value);
    return is_copied ? fiber->values.items + offset : NULL;
}

/*
 * JIT code stores its variables before it enters another Ruby method. But it pushes a C method's
 * frame first, and stores them only as it calls the function.
 */
static bool may_be_in_registers(const struct ruby_vm *vm, const struct ruby_frame *frame)
{
    const struct ruby_layout *l = vm->layout;
    const struct ruby_stack_copy *copy = vm->values->copy;
    const struct ruby_fiber_copy *fiber = copy->fibers;
    if (!vm->values->is_running || frame->fiber > 0)
        return false;
    remote_addr top = ruby_stack_top(l, fiber, copy->stopped);
    remote_addr address = fiber->cfp + frame->depth * (uint64_t)l->frame_size;
    const uint8_t *top_bytes = frame_bytes(l, fiber, top);
    return address <= top || !top_bytes ||
           (address == member(top, l->frame_size) && !word_at(top_bytes, l->frame_iseq));
}

bool control_frame_find(struct ruby_vm *vm, const struct ruby_frame *frame,
                        struct control_frame *found)
{
    const struct ruby_stack_copy *copy = vm->values->copy;
    if (!copy || frame->fiber >= copy->fiber_count)
        return false;
    found->fiber = &copy->fibers[frame->fiber];
    found->address = found->fiber->cfp + frame->depth * (uint64_t)vm->layout->frame_size;
    found->bytes = frame_bytes(vm->layout, found->fiber, found->address);
    found->may_be_in_registers = may_be_in_registers(vm, frame);
    if (!found->bytes || copy->stopped)
        return found->bytes;
    /* A thread that was not stopped may have called the same method again, on another object. */
    const uint8_t *second =
        found->fiber->second_frames.items + (found->bytes - found->fiber->frames.items);
    return word_at(found->bytes, vm->layout->frame_self) == word_at(second, vm->layout->frame_self);
}

static bool was_moving(const struct ruby_vm *vm)
{
    return vm->values->is_running && !vm->values->copy->stopped;
}

/*
 * While a running thread is copied, a frame can return, lose its words to other calls, and be
 * called again. So the words are read several times more, each between two sightings of the frame
 * in the middle of a call, and only those that never change are kept.
 */
static bool confirm_words(struct ruby_vm *vm, const struct control_frame *frame, remote_addr first,
                          size_t count, ruby_value *words)
{
    const struct ruby_layout *l = vm->layout;
    struct {
        remote_addr cfp;
        struct struct_copy frame;
    } sightings[REREADS + 1];
    struct memory_range ranges[3 * REREADS + 2];
    struct memory_range *next = ranges;
    ruby_value_list *rereads = &vm->values->rereads;
    vec_reserve(rereads, REREADS * count);
    for (size_t i = 0; i <= REREADS; i++) {
        *next++ = (struct memory_range){member(frame->fiber->extent.ec, l->ec_cfp),
                                        sizeof(remote_addr), (uint8_t *)&sightings[i].cfp};
        *next++ =
            (struct memory_range){frame->address, (size_t)l->frame_size, sightings[i].frame.bytes};
        if (i < REREADS)
            *next++ = (struct memory_range){first, count * sizeof *words,
                                            (uint8_t *)(rereads->items + i * count)};
    }
    if (vm->memory->read(vm->memory, ranges, ARRAY_COUNT(ranges)) != ARRAY_COUNT(ranges))
        return false;
    for (size_t i = 0; i <= REREADS; i++) {
        const uint8_t *seen = sightings[i].frame.bytes;
        if (sightings[i].cfp >= frame->address ||
            word_at(seen, l->frame_iseq) != word_at(frame->bytes, l->frame_iseq) ||
            word_at(seen, l->frame_ep) != word_at(frame->bytes, l->frame_ep))
            return false;
    }
    for (size_t i = 0; i < REREADS * count; i++) {
        if (rereads->items[i] != words[i % count])
            words[i % count] = (ruby_value)l->object_undefined;
    }
    return true;
}

bool env_read(struct ruby_vm *vm, const struct control_frame *frame, remote_addr ep, size_t count,
              ruby_value *words)
{
    const struct ruby_fiber_copy *fiber = frame->fiber;
    remote_addr first = ep - (count - 1) * sizeof *words;
    if (ep >= fiber->stack && ep < fiber->stack_end) {
        const uint8_t *copied = stack_words(fiber, first, count);
        if (!copied)
            return false;
        memcpy(words, copied, count * sizeof *words);
        if (was_moving(vm) && !confirm_words(vm, frame, first, count, words))
            return false;
    } else {
        code_cache_note_read(vm, false);
        if (!memory_read(vm->memory, first, words, count * sizeof *words) ||
            !has_flag(words[count - 1], vm->layout->env_flag_escaped))
            return false;
    }
    return words[count - 1] & FIXNUM_FLAG;
}

enum ruby_lookup ruby_frame_self(struct ruby_vm *vm, const struct ruby_frame *frame,
                                 ruby_value *self)
{
    struct control_frame found;
    if (!control_frame_find(vm, frame, &found) ||
        (found.may_be_in_registers && !vm->layout->frame_filled_before_push))
        return RUBY_UNREADABLE;
    *self = word_at(found.bytes, vm->layout->frame_self);
    return RUBY_FOUND;
}

/*
 * A call from bytecode leaves the receiver and the arguments on the stack, from the caller's sp up
 * to the C frame's environment. A call from C leaves nothing there.
 */
static const uint8_t *find_arguments(struct ruby_vm *vm, const struct control_frame *frame,
                                     size_t *count)
{
    const struct ruby_layout *l = vm->layout;
    const uint8_t *caller = frame_bytes(l, frame->fiber, member(frame->address, l->frame_size));
    if (!caller || frame->may_be_in_registers || was_moving(vm))
        return NULL;
    remote_addr receiver = word_at(caller, l->frame_sp);
    uint64_t words = (word_at(frame->bytes, l->frame_ep) - receiver) / sizeof(ruby_value) + 1;
    const uint8_t *copied = stack_words(frame->fiber, receiver, words);
    if (!copied || words <= ENV_DATA_SIZE ||
        memory_word_at(copied) != word_at(frame->bytes, l->frame_self))
        return NULL;
    *count = words - ENV_DATA_SIZE - 1;
    return copied + sizeof(ruby_value);
}

/* From Ruby 3.3, the arguments of a long splat are in a hidden Array, which takes their place. */
static bool may_be_long_splat(struct ruby_vm *vm, const uint8_t *arguments, size_t count)
{
    struct slot slot;
    enum ruby_lookup read =
        count == 1 ? slot_read_as(vm, memory_word_at(arguments), T_ARRAY, &slot) : RUBY_MISSING;
    return read == RUBY_FOUND ? !word_at(slot.bytes, OBJECT_CLASS) : read == RUBY_UNREADABLE;
}

enum ruby_lookup ruby_frame_argument(struct ruby_vm *vm, const struct ruby_frame *frame,
                                     size_t index, ruby_value *value)
{
    struct control_frame found;
    size_t count = 0;
    if (frame->is_bytecode)
        return RUBY_MISSING;
    const uint8_t *arguments =
        control_frame_find(vm, frame, &found) ? find_arguments(vm, &found, &count) : NULL;
    if (!arguments || may_be_long_splat(vm, arguments, count))
        return RUBY_UNREADABLE;
    if (index >= count)
        return RUBY_MISSING;
    /* YJIT puts the Hash of keywords where the first keyword was, and leaves the others there. */
    uint64_t flags = memory_word_at(arguments + (count + ENV_FLAGS) * sizeof *value);
    for (size_t i = 0; has_flag(flags, vm->layout->env_flag_keywords) && i < index; i++) {
        struct slot slot;
        ruby_value earlier = memory_word_at(arguments + i * sizeof earlier);
        if (slot_read_as(vm, earlier, T_HASH, &slot) != RUBY_MISSING)
            return RUBY_UNREADABLE;
    }
    *value = memory_word_at(arguments + index * sizeof *value);
    return RUBY_FOUND;
}

/* A rescue or ensure clause has a frame of its own, on top of the one that it belongs to. */
static bool is_rescue(const struct ruby_layout *l, const struct ruby_fiber_copy *fiber,
                      remote_addr address)
{
    const uint8_t *frame = frame_bytes(l, fiber, address);
    const uint8_t *flags = frame ? stack_words(fiber, word_at(frame, l->frame_ep), 1) : NULL;
    return flags && (memory_word_at(flags) & (uint64_t)l->frame_magic_mask) ==
                        (uint64_t)l->frame_magic_rescue;
}

struct ruby_call ruby_frame_call(struct ruby_vm *vm, const struct ruby_frame *frame,
                                 ruby_value object)
{
    const struct ruby_layout *l = vm->layout;
    const struct ruby_stack_copy *copy = vm->values->copy;
    const struct ruby_fiber_copy *fiber = &copy->fibers[frame->fiber];
    remote_addr address = fiber->cfp + frame->depth * (uint64_t)l->frame_size;
    while (is_rescue(l, fiber, address))
        address = member(address, l->frame_size);
    return (struct ruby_call){address, frame->method, object, copy->gc};
}

enum ruby_call_match ruby_call_compare(const struct ruby_call *earlier,
                                       const struct ruby_call *later)
{
    if (earlier->control_frame != later->control_frame || earlier->method != later->method)
        return CALL_DIFFERENT;
    bool has_swept = ruby_gc_sweeps(&earlier->gc) != ruby_gc_sweeps(&later->gc);
    if (earlier->object == later->object)
        return has_swept && ruby_is_object(later->object) ? CALL_SAME_ADDRESS : CALL_SAME;
    /* Only a major collection compacts, and it is counted as it starts to mark. */
    bool may_have_moved =
        earlier->gc.major_count != later->gc.major_count || earlier->gc.phase == GC_PHASE_MARKING;
    return has_swept && may_have_moved && ruby_is_object(earlier->object) &&
                   ruby_is_object(later->object)
               ? CALL_MAYBE_MOVED
               : CALL_DIFFERENT;
}
