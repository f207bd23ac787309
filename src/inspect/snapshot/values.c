/* The values in a snapshot: each frame's self and locals, and who holds a pool's connections. */
#include "job.h"
#include "rbsample/base/text.h"
#include "rbsample/ruby/frame_values.h"
#include "rbsample/ruby/inspect.h"

enum {
    MOST_FRAMES = 1000, /* the innermost */
    MOST_LOCALS = 100,  /* of each */
    MOST_ARGUMENTS = 8
};

/* One stack's round of reads. */
struct round {
    struct snapshot_reading *reading;
    struct ruby_vm *vm;
    struct snapshot_thread *thread;
    ruby_variable_list variables;
    ruby_secret_set secrets;
};

void snapshot_find_main_object(struct snapshot_reading *reading)
{
    struct tick_context *context = reading->capture->context;
    struct ruby_vm *vm = reading->capture->target->vm;
    struct ruby_world world = {0};
    struct ruby_stack_hint hint = {0};
    ruby_world_update(vm, &world);
    struct ruby_stack_request request = {.thread = world.main_thread, .hint = &hint};
    ruby_world_free(&world);
    if (!ruby_stack_copy(vm, &request, &context->raw.copy) ||
        ruby_stack_name(vm, &context->raw.copy, &context->stack) != RUBY_NAMING_DONE ||
        !context->stack.frames.count || !ruby_values_begin(vm, &context->raw.copy, false))
        return;
    const struct ruby_frame *outermost = context->stack.frames.items;
    if (outermost->method && strcmp(outermost->method->label, "<main>") == 0)
        ruby_frame_self(vm, outermost, &reading->main_object);
    ruby_values_end(vm);
}

static void list_locals(struct round *round, const struct ruby_frame *frame)
{
    if (frame->method->is_cfunc ||
        ruby_frame_locals(round->vm, frame, &round->variables) != RUBY_FOUND)
        round->variables.count = 0;
    if (round->variables.count > MOST_LOCALS)
        round->variables.count = MOST_LOCALS;
}

static enum ruby_exposure exposure_of(const struct ruby_variable *local)
{
    return ruby_name_is_secret(local->name) ? RUBY_MASKED : RUBY_EXPOSED;
}

/* A password is still one when it has been passed on as `text`, or is the receiver of a method. */
static void note_secrets(struct round *round, const struct ruby_frame *frame)
{
    ruby_value receiver;
    if (ruby_frame_self(round->vm, frame, &receiver) == RUBY_FOUND)
        ruby_value_find_secrets(round->vm, receiver, RUBY_EXPOSED, &round->secrets);
    list_locals(round, frame);
    vec_each (local, &round->variables) {
        if (local->is_readable)
            ruby_value_find_secrets(round->vm, local->value, exposure_of(local), &round->secrets);
    }
}

static const char *show(struct round *round, ruby_value value, enum ruby_exposure exposure)
{
    if (value && value == round->reading->main_object)
        return "main";
    SCOPED_FREE char *text = ruby_value_inspect(round->vm, value, exposure, &round->secrets);
    return snapshot_keep(round->reading->snapshot, text);
}

static void add_local(struct round *round, const char *name, const char *value)
{
    vec_push(&round->thread->locals, {snapshot_keep(round->reading->snapshot, name), value});
}

static void read_frame(struct round *round, const struct ruby_frame *frame,
                       struct snapshot_frame *shown)
{
    ruby_value value;
    shown->self = ruby_frame_self(round->vm, frame, &value) == RUBY_FOUND
                      ? show(round, value, RUBY_EXPOSED)
                      : RUBY_UNREADABLE_TEXT;
    shown->first_local = round->thread->locals.count;
    list_locals(round, frame);
    vec_each (local, &round->variables) {
        add_local(round, local->name,
                  local->is_readable ? show(round, local->value, exposure_of(local))
                                     : RUBY_UNREADABLE_TEXT);
    }
    for (size_t i = 0;
         i < MOST_ARGUMENTS && ruby_frame_argument(round->vm, frame, i, &value) == RUBY_FOUND;
         i++) {
        SCOPED_FREE char *name = xasprintf("argument(%zu)", i);
        add_local(round, name, show(round, value, RUBY_WITHOUT_TEXT));
    }
    shown->local_count = round->thread->locals.count - shown->first_local;
}

/* The thread's frames are those of the stack that have a method, with native ones in between. */
static void read_frames(struct round *round, const struct ruby_stack *stack)
{
    size_t outermost = stack->frames.count > MOST_FRAMES ? stack->frames.count - MOST_FRAMES : 0;
    for (size_t i = outermost; i < stack->frames.count; i++) {
        if (stack->frames.items[i].method)
            note_secrets(round, &stack->frames.items[i]);
    }
    size_t next = stack->frames.count;
    vec_each (shown, &round->thread->frames) {
        if (shown->kind != FUNC_RUBY && shown->kind != FUNC_CFUNC)
            continue;
        while (next > outermost && !stack->frames.items[next - 1].method)
            next--;
        if (next > outermost)
            read_frame(round, &stack->frames.items[--next], shown);
    }
}

/* From Rails 7 a connection's owner may be a Fiber. */
static void read_pool(struct ruby_vm *vm, const struct ruby_frame *frame, identity_list *holders)
{
    ruby_value_list connections = {0};
    ruby_value value;
    uint64_t size;
    if (ruby_frame_self(vm, frame, &value) == RUBY_FOUND &&
        ruby_value_ivar(vm, value, "@connections", &value) == RUBY_FOUND)
        ruby_value_elements(vm, value, RUBY_ITEM_LIMIT, &connections, &size);
    vec_each (connection, &connections) {
        if (ruby_value_ivar(vm, *connection, "@owner", &value) != RUBY_FOUND)
            continue;
        struct ruby_fiber_identity holder = {.thread = ruby_thread_of_object(vm, value)};
        vec_push(holders, holder.thread ? holder : ruby_fiber_of_object(vm, value));
    }
    vec_free(&connections);
}

void snapshot_read_values(struct snapshot_reading *reading, struct snapshot_thread *thread,
                          bool is_running)
{
    const struct tick_context *context = reading->capture->context;
    struct ruby_vm *vm = reading->capture->target->vm;
    struct snapshot_links *links = table_put(&reading->links, &thread->id, NULL);
    const struct ruby_frame *pool = stack_pool_wait(&context->stack);
    links->pool_holders.count = thread->locals.count = 0;
    links->lacks_values =
        (pool || reading->request->wants_locals) && ruby_vm_info(vm)->has[RUBY_FEATURE_VALUES];
    if (!links->lacks_values || !ruby_values_begin(vm, &context->raw.copy, is_running))
        return;
    struct round round = {.reading = reading, .vm = vm, .thread = thread};
    if (pool)
        read_pool(vm, pool, &links->pool_holders);
    if (reading->request->wants_locals)
        read_frames(&round, &context->stack);
    vec_free(&round.variables);
    table_free(&round.secrets);
    links->lacks_values = !ruby_values_end(vm);
    if (!links->lacks_values)
        return;
    links->pool_holders.count = 0;
    vec_each (frame, &thread->frames) {
        frame->self = NULL;
        frame->local_count = 0;
    }
}
