/* Raw stacks that the kernel copies on request, from inside a thread that goes on running. */
#include "kernel_source.h"
#include "copy.h"
#include "rbsample/base/alloc.h"
#include "rbsample/ruby/kernel/kernel.h"

struct kernel_source {
    struct stack_source source;
    struct source_setup setup;
    struct kernel_sample *last; /* which the raw stack refers to */
};

static struct kernel_source *of_source(struct stack_source *source)
{
    return CONTAINER_OF(source, struct kernel_source, source);
}

struct kernel_process *source_open_kernel(struct tick_context *context, struct target *target,
                                          struct error *error)
{
    struct kernel_plan plan = ruby_kernel_plan(target->vm, source_machine_limit(context->options));
    return kernel_process_open(context->kernel, target->process->pid, &plan, error);
}

bool source_import(const struct tick_context *context, const struct target *target,
                   struct kernel_sample *sample, struct raw_stack *raw)
{
    raw->registers = sample->registers;
    raw->taken = sample->time;
    if (context->options->native == NATIVE_NONE)
        raw->registers.known = 0;
    if (sample->thread)
        return sample->is_copied && ruby_kernel_stack(target->vm, sample, &raw->copy);

    size_t size;
    const uint8_t *bytes = kernel_sample_bytes(sample, raw->registers.values[REGISTER_SP], &size);
    raw->copy.machine.count = 0;
    raw->copy.machine_reaches_root = false;
    if (size)
        memcpy(vec_extend(&raw->copy.machine, size), bytes, size);
    return true;
}

static enum take_result take(struct stack_source *source, const struct stack_request *request,
                             struct raw_stack *raw)
{
    struct kernel_source *self = of_source(source);
    const struct source_setup *setup = &self->setup;
    if (request->task_state != TASK_RUNNING)
        return TAKE_DECLINED;
    kernel_process_set_label_key(setup->kernel, ruby_kernel_label_key(setup->target->vm));
    struct kernel_sample *sample =
        kernel_request(setup->kernel, request->task->tid, request->task->inner_tid);
    /* An M:N thread may have left the task, and any thread may have ended. */
    if (!sample || !sample->is_copied ||
        sample->thread != (request->thread ? request->thread->address : 0)) {
        kernel_process_release(setup->kernel, sample);
        return TAKE_DECLINED;
    }
    kernel_process_release(setup->kernel, self->last);
    self->last = sample;
    raw->span = setup->context->tick;
    return source_import(setup->context, setup->target, sample, raw) ? TAKE_DONE : TAKE_FAILED;
}

static void free_source(struct stack_source *source)
{
    struct kernel_source *self = of_source(source);
    kernel_process_release(self->setup.kernel, self->last);
    free(self);
}

struct stack_source *kernel_source_new(const struct source_setup *setup)
{
    struct kernel_source *self = xcalloc(1, sizeof *self);
    self->source = (struct stack_source){.take = take, .free = free_source};
    self->setup = *setup;
    return &self->source;
}
