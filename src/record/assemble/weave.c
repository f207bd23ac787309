/*
 * Weaving. Each activation of rb_vm_exec() runs one frame that is marked FINISH and the frames
 * after it up to the next such one. So the two stacks cut into the same number of segments, and
 * within a segment a C method goes where its function is.
 */
#include "rbsample/record/assemble/weave.h"

struct cursor {
    const struct weave_input *input;
    const struct weave_landmarks *landmarks;
    woven_list *woven;
    size_t ruby;
    size_t native; /* counted from the outermost */
};

static struct native_function *function_at(const struct weave_input *input, size_t from_root)
{
    return input->native[input->native_count - 1 - from_root].function;
}

static bool runs_bytecode(const struct weave_landmarks *landmarks,
                          const struct native_function *function)
{
    return function == landmarks->interpreter || !function->library;
}

/*
 * Whether `entry` has an activation for each FINISH frame. With `in_passing`, the innermost frame
 * may have been pushed but not entered, or popped but not returned from.
 */
static bool pairs_up(const struct weave_input *input, const struct weave_landmarks *landmarks,
                     const struct native_function *entry, bool in_passing)
{
    size_t frames = 0;
    for (size_t i = input->fiber_start; i < input->ruby_count; i++)
        frames += input->ruby[i].enters_vm;

    size_t activations = 0;
    bool may_interpret = false;
    for (size_t i = 0; i < input->native_count; i++) {
        const struct native_function *function = function_at(input, i);
        if (function == entry) {
            activations++;
            may_interpret = true;
        } else if (function == landmarks->interpreter) {
            if (!may_interpret)
                return false;
            may_interpret = false;
        }
    }
    if (activations == frames)
        return true;
    return in_passing &&
           (activations == frames + 1 ||
            (frames == activations + 1 && input->ruby[input->ruby_count - 1].enters_vm));
}

/* The entry calls the interpreter: directly, or through one helper if that was not inlined. */
static bool find_entry(const struct weave_input *input, struct weave_landmarks *landmarks)
{
    if (pairs_up(input, landmarks, landmarks->entry, landmarks->entry != NULL))
        return true;
    size_t at = 0;
    while (at < input->native_count && function_at(input, at) != landmarks->interpreter)
        at++;
    for (size_t back = 1; at < input->native_count && back <= 2 && back <= at; back++) {
        if (pairs_up(input, landmarks, function_at(input, at - back), false)) {
            landmarks->entry = function_at(input, at - back);
            return true;
        }
    }
    return false;
}

static void take_native_until(struct cursor *cursor, size_t end)
{
    for (; cursor->native < end; cursor->native++)
        vec_push(cursor->woven,
                 (struct woven_frame){.native = function_at(cursor->input, cursor->native)});
}

static void take_ruby(struct cursor *cursor)
{
    vec_push(cursor->woven, (struct woven_frame){.ruby = &cursor->input->ruby[cursor->ruby++]});
}

static size_t next_activation(const struct cursor *cursor)
{
    size_t at = cursor->native;
    while (at < cursor->input->native_count &&
           function_at(cursor->input, at) != cursor->landmarks->entry)
        at++;
    return at;
}

/* Steps into the next activation, as far as the code that runs its bytecode. */
static void enter(struct cursor *cursor)
{
    size_t activation = next_activation(cursor);
    size_t count = cursor->input->native_count;
    take_native_until(cursor, activation < count ? activation + 1 : count);
    size_t end = next_activation(cursor);
    for (size_t at = cursor->native; at < end; at++) {
        if (runs_bytecode(cursor->landmarks, function_at(cursor->input, at))) {
            take_native_until(cursor, at + 1);
            return;
        }
    }
}

/* A function that ended in a tail call has no frame, and its method goes right after its caller. */
static void reach_cfunc(struct cursor *cursor, remote_addr cfunc)
{
    size_t end = next_activation(cursor);
    for (size_t at = cursor->native; at < end; at++) {
        if (function_at(cursor->input, at)->start == cfunc) {
            take_native_until(cursor, at);
            take_ruby(cursor);
            take_native_until(cursor, at + 1);
            return;
        }
    }
    take_ruby(cursor);
}

/* Skips to the function of the innermost Ruby frame, if that is a C method and has one. */
static void skip_to_leaf(struct cursor *cursor)
{
    const struct weave_input *input = cursor->input;
    remote_addr cfunc = input->ruby_count ? input->ruby[input->ruby_count - 1].cfunc : 0;
    cursor->native = input->native_count;
    for (size_t i = 0; cfunc && i < input->native_count; i++) {
        if (runs_bytecode(cursor->landmarks, input->native[i].function))
            return;
        if (input->native[i].function->start == cfunc) {
            cursor->native = input->native_count - 1 - i;
            return;
        }
    }
}

bool weave(const struct weave_input *input, struct weave_landmarks *landmarks, woven_list *woven)
{
    struct cursor cursor = {input, landmarks, woven, 0, 0};
    bool paired = input->complete && input->native_count > 0 && find_entry(input, landmarks);
    woven->count = 0;
    while (cursor.ruby < (paired ? input->fiber_start : input->ruby_count))
        take_ruby(&cursor);
    while (cursor.ruby < input->ruby_count) {
        const struct ruby_frame *frame = &input->ruby[cursor.ruby];
        if (frame->enters_vm)
            enter(&cursor);
        if (frame->cfunc)
            reach_cfunc(&cursor, frame->cfunc);
        else
            take_ruby(&cursor);
    }
    if (!paired)
        skip_to_leaf(&cursor);
    take_native_until(&cursor, input->native_count);
    return paired;
}
