/* Following a path from a frame. */
#include "path.h"

enum ruby_lookup ruby_path_start(struct ruby_vm *vm, const struct ruby_path *path,
                                 const struct ruby_frame *frame, ruby_value *value)
{
    const struct step *start = path->steps.items;
    if (start->kind == STEP_SELF)
        return ruby_frame_self(vm, frame, value);
    if (start->kind == STEP_LOCAL)
        return ruby_frame_local(vm, frame, start->name, value);
    return ruby_frame_argument(vm, frame, (size_t)start->index, value);
}

static enum ruby_lookup take_step(struct ruby_vm *vm, const struct step *step, ruby_value *value)
{
    switch (step->kind) {
    case STEP_IVAR:
        return ruby_value_ivar(vm, *value, step->name, value);
    case STEP_MEMBER:
        return ruby_value_member(vm, *value, step->name, value);
    case STEP_CLASS:
        return ruby_value_class(vm, *value, value);
    case STEP_STRING_KEY:
        return ruby_value_fetch(vm, *value, RUBY_STRING, step->name, value);
    case STEP_SYMBOL_KEY:
        return ruby_value_fetch(vm, *value, RUBY_SYMBOL, step->name, value);
    case STEP_ELEMENT:
        return ruby_value_element(vm, *value, step->index, value);
    default:
        return RUBY_MISSING;
    }
}

enum ruby_lookup ruby_path_continue(struct ruby_vm *vm, const struct ruby_path *path,
                                    ruby_value *value)
{
    enum ruby_lookup found = RUBY_FOUND;
    for (size_t i = 1; found == RUBY_FOUND && i < path->steps.count; i++)
        found = take_step(vm, &path->steps.items[i], value);
    return found;
}

enum ruby_lookup ruby_path_follow(struct ruby_vm *vm, const struct ruby_path *path,
                                  const struct ruby_frame *frame, ruby_value *value)
{
    enum ruby_lookup found = ruby_path_start(vm, path, frame, value);
    return found == RUBY_FOUND ? ruby_path_continue(vm, path, value) : found;
}
