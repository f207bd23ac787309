/* Raw stacks from threads that are left alone. */
#include "copy.h"
#include "rbsample/base/alloc.h"

struct no_stop_source {
    struct stack_source source;
    struct source_setup setup;
};

static bool is_still_blocked(const struct source_setup *setup, const struct stack_request *request)
{
    const uint64_t *before = request->blocked_at.values;
    struct registers now;
    return task_inspect(setup->tasks, request->task, &now) == TASK_BLOCKED &&
           now.values[REGISTER_SP] == before[REGISTER_SP] &&
           now.values[REGISTER_PC] == before[REGISTER_PC];
}

static enum take_result take(struct stack_source *source, const struct stack_request *request,
                             struct raw_stack *raw)
{
    const struct source_setup *setup = &CONTAINER_OF(source, struct no_stop_source, source)->setup;
    /* In a core, even a running thread stands still and has all its registers. */
    bool is_frozen = setup->target->process->memory.is_frozen;
    bool has_registers =
        request->task_state == TASK_BLOCKED || (is_frozen && request->task_state == TASK_RUNNING);
    raw->registers.known = 0;
    if (has_registers && setup->context->options->native != NATIVE_NONE)
        raw->registers = request->blocked_at;
    if (!source_copy(setup, request, is_frozen, raw))
        return TAKE_FAILED;
    /* The machine stack is good only if the thread slept through the copy. */
    if (raw->registers.known && !is_frozen && !is_still_blocked(setup, request))
        raw->registers.known = 0;
    return TAKE_DONE;
}

static void free_source(struct stack_source *source)
{
    free(CONTAINER_OF(source, struct no_stop_source, source));
}

struct stack_source *no_stop_source_new(const struct source_setup *setup)
{
    struct no_stop_source *self = xcalloc(1, sizeof *self);
    self->source = (struct stack_source){.take = take, .free = free_source};
    self->setup = *setup;
    return &self->source;
}
