/* The stack of a fiber that is not running. */
#include "../internal.h"
#include "rbsample/ruby/fibers.h"

bool ruby_fiber_stack(struct ruby_vm *vm, const struct ruby_fiber *fiber,
                      struct ruby_stack_hint *hint, struct ruby_stack_copy *copy,
                      struct ruby_stack *stack)
{
    if (hint->ec != fiber->ec)
        *hint = (struct ruby_stack_hint){.ec = fiber->ec};
    struct ruby_stack_request request = {.thread = fiber->thread,
                                         .hint = hint,
                                         .stopped = vm->memory->is_frozen,
                                         .is_suspended = true};
    if (!ruby_stack_copy(vm, &request, copy) ||
        ruby_stack_name(vm, copy, stack) != RUBY_NAMING_DONE || stack->uncertain)
        return false;
    stack->truncated = stack->frames.count == RUBY_DEPTH_LIMIT;
    return stack->frames.count > 0;
}
