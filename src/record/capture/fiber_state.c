/*
 * Saying what a suspended fiber waits for. Ruby hands a blocking call to a fiber scheduler by
 * calling one of its hooks, so the hook is on the stack, with what is awaited as its first
 * argument.
 */
#include "rbsample/base/alloc.h"
#include "rbsample/base/text.h"
#include "rbsample/record/capture/peers.h"
#include "rbsample/ruby/frame_values.h"
#include "rbsample/ruby/inspect.h"

/* No scheduler is known to have more frames than this inside a hook. */
enum {
    DEEPEST_HOOK = 16
};

/* A method that waits. It awaits the `variable` of its `self`, or else its first argument. */
struct waiting_method {
    const char *name;
    enum thread_state state;
    const char *variable;
};

static const struct waiting_method hooks[] = {
    {"io_wait", STATE_IO, NULL},         {"io_read", STATE_IO, NULL},
    {"io_write", STATE_IO, NULL},        {"io_pread", STATE_IO, NULL},
    {"io_pwrite", STATE_IO, NULL},       {"io_select", STATE_IO, NULL},
    {"process_wait", STATE_IO, NULL},    {"address_resolve", STATE_IO, NULL},
    {"kernel_sleep", STATE_SLEEP, NULL}, {"blocking_operation_wait", STATE_IO, NULL},
    {"block", STATE_WAIT, NULL},         {0},
};

/* The async gem also has ways to wait of its own, and has no others before Ruby 3.0. */
static const struct waiting_method async_methods[] = {
    {"Async::Wrapper#wait_for", STATE_IO, "@io"},
    {"Async::Reactor#sleep", STATE_SLEEP, NULL},
    {"Async::Task#wait", STATE_WAIT, "@fiber"},
    {0},
};

/* The innermost frames that have a method, the innermost first. */
struct top {
    const struct ruby_frame *frames[DEEPEST_HOOK];
    size_t count;
};

static const char *label_at(const struct top *top, size_t depth)
{
    return depth < top->count ? top->frames[depth]->method->label : "";
}

static bool is_core_method(const struct top *top, size_t depth)
{
    const struct ruby_method *method = depth < top->count ? top->frames[depth]->method : NULL;
    return method && (method->is_cfunc || text_starts_with(method->path, "<internal:"));
}

static const struct waiting_method *find_method(const struct waiting_method *methods,
                                                const char *name)
{
    while (methods->name && strcmp(methods->name, name) != 0)
        methods++;
    return methods->name ? methods : NULL;
}

static const struct waiting_method *find_hook(const struct top *top, size_t *depth)
{
    for (*depth = 0; *depth < top->count; ++*depth) {
        const char *label = label_at(top, *depth);
        const char *mark = strrchr(label, '#');
        const struct waiting_method *hook = find_method(hooks, mark ? mark + 1 : label);
        if (hook && !strchr(label, ' ') && is_core_method(top, *depth + 1))
            return hook;
    }
    return NULL;
}

static bool has_yielded_in_async(const struct top *top)
{
    const char *label = label_at(top, 0);
    return (strcmp(label, "Fiber.yield") == 0 || text_ends_with(label, "#transfer")) &&
           (strstr(label_at(top, 1), "Async::") || strstr(label_at(top, 1), "IO::Event::"));
}

static const struct waiting_method *find_async_method(const struct top *top, size_t *depth)
{
    for (*depth = 0; *depth < top->count; ++*depth) {
        const struct waiting_method *method = find_method(async_methods, label_at(top, *depth));
        if (method)
            return method;
    }
    return NULL;
}

static bool read_awaited(struct ruby_vm *vm, const struct ruby_frame *frame, const char *variable,
                         ruby_value *awaited)
{
    if (variable)
        return ruby_frame_self(vm, frame, awaited) == RUBY_FOUND &&
               ruby_value_ivar(vm, *awaited, variable, awaited) == RUBY_FOUND;
    ruby_variable_list locals = {0};
    bool is_read = ruby_frame_locals(vm, frame, &locals) == RUBY_FOUND && locals.count &&
                   locals.items[0].is_readable;
    if (is_read)
        *awaited = locals.items[0].value;
    vec_free(&locals);
    return is_read;
}

static void identify(struct ruby_vm *vm, ruby_value awaited, struct fiber_wait *wait)
{
    if (wait->state == STATE_IO) {
        wait->fd = ruby_io_descriptor(vm, awaited);
    } else if (ruby_value_is_a(vm, awaited, "Thread::Mutex") == RUBY_FOUND) {
        wait->state = STATE_LOCK;
        wait->holder = ruby_mutex_holder(vm, awaited);
    } else if (ruby_value_is_a(vm, awaited, "Fiber") == RUBY_FOUND) {
        wait->holder = ruby_fiber_of_object(vm, awaited);
    } else {
        wait->joined_thread = ruby_thread_of_object(vm, awaited);
    }
}

struct fiber_wait fiber_wait_of(struct capture *capture)
{
    const struct ruby_stack *stack = &capture->context->stack;
    struct ruby_vm *vm = capture->target->vm;
    struct fiber_wait wait = {.state = STATE_WAIT, .fd = -1};
    struct top top = {0};
    for (size_t i = stack->frames.count; i-- > 0 && top.count < DEEPEST_HOOK;) {
        if (stack->frames.items[i].method)
            top.frames[top.count++] = &stack->frames.items[i];
    }
    /* It has resumed another, and so is part of that one's stack. */
    if (strcmp(label_at(&top, 0), "Fiber#resume") == 0)
        return wait;

    size_t depth;
    const struct waiting_method *method = find_hook(&top, &depth);
    wait.is_scheduled = method || has_yielded_in_async(&top);
    if (wait.is_scheduled && !method)
        method = find_async_method(&top, &depth);
    if (!method)
        return wait;
    /* A ConditionVariable sleeps through its Mutex, which it has let go of. */
    if (strcmp(label_at(&top, depth + 1), "Thread::Mutex#sleep") == 0)
        return wait;
    wait.state = method->state;
    if (wait.state == STATE_SLEEP || !ruby_values_begin(vm, &capture->context->raw.copy, false))
        return wait;
    struct fiber_wait identified = wait;
    ruby_value awaited;
    if (read_awaited(vm, top.frames[depth], method->variable, &awaited))
        identify(vm, awaited, &identified);
    return ruby_values_end(vm) ? identified : wait;
}
