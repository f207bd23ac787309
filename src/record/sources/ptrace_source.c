/* Joining the stop policy to the real tracer, and copying the stack of a thread that it stops. */
#include "ptrace_source.h"
#include "copy.h"
#include "rbsample/arch/arch.h"
#include "rbsample/base/alloc.h"
#include "stop_policy.h"

struct ptrace_source {
    struct stack_source source;
    struct stop_driver driver;
    struct source_setup setup;
    struct stop_policy policy;

    /* The thread that is held between `take` and `release`. */
    remote_addr held;
    struct ptrace_stop stop;
};

static struct ptrace_source *of_source(struct stack_source *source)
{
    return CONTAINER_OF(source, struct ptrace_source, source);
}

static const struct source_setup *setup_of(struct stop_driver *driver)
{
    return &CONTAINER_OF(driver, struct ptrace_source, driver)->setup;
}

static enum pause_result pause_task(struct stop_driver *driver, struct task *task, bool patient,
                                    struct ptrace_stop *stop)
{
    return tracer_pause(setup_of(driver)->context->tracer, task->tid, patient, stop);
}

static uint64_t count_turns(struct stop_driver *driver, struct task *task)
{
    return task_turns(setup_of(driver)->tasks, task);
}

static void announce(struct stop_driver *driver, enum stop_notice notice)
{
    const struct source_setup *setup = setup_of(driver);
    pid_t pid = setup->target->process->pid;
    pid_t rival = tracer_rival(setup->context->tracer);
    struct error warning;
    switch (notice) {
    case NOTICE_REFUSED:
        if (rival)
            error_set(&warning, "process %d is being traced by process %d", pid, rival);
        else
            error_set(&warning, "ptrace was refused on process %d", pid);
        error_set(&warning, "%s, so it is sampled as with --nonblocking while that lasts",
                  warning.cause);
        error_remedy(&warning, "`rbsample doctor --pid %d` says more.", pid);
        break;
    case NOTICE_ALLOWED_AGAIN:
        error_set(&warning, "process %d can be traced now, so samples stop it again", pid);
        error_remedy(&warning, "--nonblocking never does.");
        break;
    case NOTICE_CALL_CUT:
        error_set(&warning,
                  "a stop may have made a write in process %d return a short count%s, so that "
                  "thread is read without stops for a while",
                  pid, arch_host()->restart_system_call ? "" : ", or a wait fail with EINTR");
        error_remedy(&warning, "--nonblocking never does this.");
        break;
    }
    tick_warn(setup->context, setup->target, &warning);
}

static void release(struct stack_source *source)
{
    struct ptrace_source *self = of_source(source);
    struct tick_context *context = self->setup.context;
    context->batch->stats.paused += tracer_resume(context->tracer, &self->stop);
    context->batch->stats.stops++;
    stop_policy_note_stop(&self->policy, self->held, &self->stop);
}

/* An M:N thread may have moved to another native thread before this one stopped. */
static bool is_still_on_task(struct ruby_vm *vm, const struct stack_request *request)
{
    struct ruby_thread now;
    return !request->thread || !request->shares_task ||
           (ruby_thread_read(vm, request->thread->address, &now) &&
            now.native == request->thread->native);
}

static enum take_result take(struct stack_source *source, const struct stack_request *request,
                             struct raw_stack *raw)
{
    struct ptrace_source *self = of_source(source);
    self->held = request->thread ? request->thread->address : (remote_addr)request->task->tid;
    if (!stop_policy_pause(&self->policy, self->held, request->task, request->task_state,
                           &self->stop))
        return TAKE_DECLINED;
    enum take_result result = TAKE_DECLINED;
    if (is_still_on_task(self->setup.target->vm, request)) {
        raw->registers = self->stop.registers;
        result = source_copy(&self->setup, request, true, raw) ? TAKE_DONE : TAKE_FAILED;
    }
    if (result != TAKE_DONE)
        release(source);
    return result;
}

static void forget(struct stack_source *source, remote_addr thread)
{
    stop_policy_forget(&of_source(source)->policy, thread);
}

static void serve(struct stack_source *source)
{
    tracer_serve(of_source(source)->setup.context->tracer);
}

static void free_source(struct stack_source *source)
{
    stop_policy_free(&of_source(source)->policy);
    free(of_source(source));
}

struct stack_source *ptrace_source_new(const struct source_setup *setup)
{
    struct ptrace_source *self = xcalloc(1, sizeof *self);
    self->source = (struct stack_source){take, release, forget, serve, free_source};
    self->driver = (struct stop_driver){pause_task, count_turns, announce, clock_now};
    self->setup = *setup;
    self->policy = (struct stop_policy){
        .driver = &self->driver,
        .wait_debt = &setup->context->wait_debt,
        .refusal_patience = setup->context->refusal_patience,
    };
    return &self->source;
}
