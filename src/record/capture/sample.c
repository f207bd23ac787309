/* Choosing the source of a thread's raw stack by what the thread is doing. */
#include "sample.h"
#include "naming.h"
#include "rbsample/record/capture/peers.h"
#include "thread_state.h"

/* One sample in the making. */
struct attempt {
    struct capture *capture;
    struct capture_thread *thread;
    struct stack_request request;
    enum naming_result named;
};

static void inspect_task(struct attempt *attempt)
{
    struct stack_request *request = &attempt->request;
    request->task = attempt->thread->task;
    request->task_state =
        request->task ? task_inspect(attempt->capture->tasks, request->task, &request->blocked_at)
                      : TASK_UNKNOWN;
}

/* Gives false, with the last attempt's result standing, if the source has no stack to give. */
static bool take_and_name(struct attempt *attempt, struct stack_source *source)
{
    struct capture *capture = attempt->capture;
    enum take_result taken =
        source ? source->take(source, &attempt->request, &capture->context->raw) : TAKE_DECLINED;
    if (taken == TAKE_FAILED)
        attempt->named = NAMING_FAILED;
    if (taken != TAKE_DONE)
        return taken == TAKE_FAILED;
    /* Names wait until the thread runs again, unless GC won that race last time or is unseen. */
    bool holds_on =
        attempt->thread->was_overtaken || !ruby_vm_info(capture->target->vm)->has[RUBY_FEATURE_GC];
    if (!holds_on)
        source_release(source);
    attempt->named = capture_name_stack(capture, attempt->thread);
    if (holds_on)
        source_release(source);
    return true;
}

/*
 * A thread that has released the GVL is treated as running only for the sake of its native stack.
 * In I/O it is mostly waiting for a CPU, and could not answer. A stop can also cut a blocking call
 * short, so for that it must have been computing at the last tick too.
 */
static bool is_computing(const struct attempt *attempt, const struct stack_source *source)
{
    const struct tick_context *context = attempt->capture->context;
    const struct capture_thread *thread = attempt->thread;
    bool stops = source->release != NULL;
    return attempt->request.task_state == TASK_RUNNING && context->options->native != NATIVE_NONE &&
           thread->ruby.released_gvl && !thread->queued &&
           (stops ? thread->was_on_cpu && !thread_may_be_in_io(&context->stack)
                  : thread->was_on_cpu || !thread_may_be_in_io(&context->stack));
}

static void read_stacks(struct attempt *attempt)
{
    struct stack_source *running_source = attempt->capture->running_source;
    bool runs_ruby = attempt->thread->holds_gvl && !attempt->thread->ruby.released_gvl;
    if (runs_ruby && take_and_name(attempt, running_source))
        return;
    take_and_name(attempt, attempt->capture->no_stop_source);
    if (running_source && attempt->named != NAMING_FAILED && is_computing(attempt, running_source))
        take_and_name(attempt, running_source);
}

void capture_sample_thread(struct capture *capture, struct capture_thread *thread)
{
    struct attempt attempt = {.capture = capture, .thread = thread, .named = NAMING_FAILED};
    struct stack_request *request = &attempt.request;
    bool stood_still = thread->lasts && thread->task && !thread->task->has_run &&
                       !thread->holds_gvl && !thread->shares_task &&
                       thread->queued == thread->was_queued;
    thread->lasts = false;
    if (thread->task)
        thread->task->has_run = false;

    /* The VM's view comes last, to leave the least time for the thread to start a blocking call. */
    capture_serve_sources(capture);
    inspect_task(&attempt);
    if (!capture_refresh_thread(capture, thread))
        return;
    if (thread->task != request->task)
        inspect_task(&attempt);
    request->thread = &thread->ruby;
    request->hint = &thread->hint;
    request->shares_task = thread->shares_task;

    read_stacks(&attempt);
    bool is_running = request->task_state == TASK_RUNNING ||
                      (request->task_state == TASK_UNKNOWN && thread->holds_gvl);
    if (attempt.named != NAMING_FAILED) {
        capture_add_sample(capture, thread, is_running, attempt.named);
        peers_finish_sample(capture, thread, request);
    } else if (stood_still) {
        thread->lasts = true;
    } else {
        capture_lose_sample(capture, thread);
    }
}

void capture_sample_newcomer(struct capture *capture, struct capture_thread *thread)
{
    struct ruby_thread seen;
    if (!ruby_thread_read(capture->target->vm, thread->ruby.address, &seen) ||
        seen.self == thread->ruby.self)
        return;
    struct attempt attempt = {capture,
                              thread,
                              {.thread = &seen, .hint = &thread->hint, .task_state = TASK_UNKNOWN},
                              NAMING_FAILED};
    take_and_name(&attempt, capture->no_stop_source);
    /* From 3.3 it is given the GVL before its native thread has woken. */
    bool has_begun = capture->context->stack.frames.count > 0;
    if (attempt.named == NAMING_DONE && (capture_note_thread(capture, thread, &seen, 0) ||
                                         capture_note_thread(capture, thread, &seen, NO_TASK)))
        capture_add_sample(capture, thread, has_begun, attempt.named);
}
