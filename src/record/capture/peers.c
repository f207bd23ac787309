/* Joining what the kernel knows of a wait with what Ruby's stack tells, and naming the result. */
#include "rbsample/record/capture/peers.h"
#include "rbsample/base/alloc.h"
#include "rbsample/base/text.h"
#include "rbsample/ruby/frame_values.h"

enum {
    MOST_NAMED = 3,
    /* Between the pool's own method and the sleep there are a Monitor, a queue and a few blocks. */
    POOL_WAIT_DEPTH = 32
};

struct peers *peers_new(const struct target *target, enum wait_effort effort)
{
    struct peers *peers = xcalloc(1, sizeof *peers);
    peers->waits = process_open_waits(target->process, effort);
    return peers;
}

void peers_free(struct peers *peers)
{
    if (peers->waits)
        peers->waits->free(peers->waits);
    vec_free(&peers->found);
    free(peers->name);
    free(peers);
}

const struct ruby_frame *stack_pool_wait(const struct ruby_stack *stack)
{
    static const char pool[] = "ActiveRecord::ConnectionAdapters::ConnectionPool";
    bool is_queued = false;
    for (size_t depth = 1; depth <= stack->frames.count && depth <= POOL_WAIT_DEPTH; depth++) {
        const struct ruby_frame *frame = &stack->frames.items[stack->frames.count - depth];
        if (!frame->method || !text_starts_with(frame->method->label, pool))
            continue;
        const char *rest = frame->method->label + strlen(pool);
        if (is_queued && strcmp(rest, "#acquire_connection") == 0)
            return frame;
        is_queued |= strcmp(rest, "::Queue#wait_poll") == 0;
    }
    return NULL;
}

static void find_pool(struct peers *peers, const struct ruby_stack *stack)
{
    if (stack_pool_wait(stack))
        vec_push(&peers->found, {WAIT_POOL, -1, .peer = POOL_NAME});
}

static const char *top_label(const struct ruby_stack *stack)
{
    const struct ruby_method *top = stack->frames.count ? vec_last(&stack->frames)->method : NULL;
    return top ? top->label : "";
}

/* Up to 3.2, Ruby waits for a child by sleeping until SIGCHLD, so the kernel cannot say which. */
static void find_child(struct peers *peers, struct capture *capture, const struct task *task)
{
    const struct tick_context *context = capture->context;
    struct ruby_vm *vm = capture->target->vm;
    const char *label = top_label(&context->stack);
    bool has_pid =
        text_starts_with(label, "Process.wait") || text_starts_with(label, "Process::Status.wait");
    if (!has_pid && strcmp(label, "Kernel#system") != 0 && strcmp(label, "Kernel.system") != 0)
        return;
    ruby_value argument;
    struct ruby_description pid = {0};
    if (has_pid && ruby_values_begin(vm, &context->raw.copy, false)) {
        if (ruby_frame_argument(vm, vec_last(&context->stack.frames), 0, &argument) == RUBY_FOUND)
            ruby_value_describe(vm, argument, &pid);
        ruby_values_end(vm);
    }
    peers->waits->of_children(peers->waits, task, has_pid ? (pid_t)pid.fixnum : WAIT_NEWEST_CHILD,
                              &peers->found);
}

void peers_find_for_thread(struct peers *peers, struct capture *capture,
                           const struct stack_request *request, enum thread_state state)
{
    struct waits *waits = peers->waits;
    const struct task *task = request->task_state == TASK_BLOCKED ? request->task : NULL;
    peers->found.count = 0;
    if (state == STATE_WAIT)
        find_pool(peers, &capture->context->stack);
    if (!waits || state == STATE_GVL_WAIT || state == STATE_LOCK)
        return;
    /* An extension may block without letting go of the GVL, and then counts as running. */
    if (request->thread->awaits_io)
        waits->of_descriptor(waits, request->thread->awaited_fd, &peers->found);
    else if (task && (state == STATE_IO || state == STATE_RUNNING))
        waits->of_task(waits, task, request->blocked_at.values[REGISTER_SP], &peers->found);
    if (!peers->found.count && (state == STATE_IO || state == STATE_SLEEP || state == STATE_WAIT))
        find_child(peers, capture, request->task);
}

void peers_find_for_fiber(struct peers *peers, struct capture *capture, int fd)
{
    peers->found.count = 0;
    if (fd < 0)
        find_pool(peers, &capture->context->stack);
    else if (peers->waits)
        peers->waits->of_descriptor(peers->waits, fd, &peers->found);
}

/* Inodes and process ids differ each time, so they are left out. */
static char *lasting_name(const struct wait *wait)
{
    const char *command = wait->command ? wait->command : "";
    bool is_unnamed = text_starts_with(wait->peer, "socket:[");
    if (wait->kind == WAIT_CHILD)
        return xasprintf("(child%s%s)", *command ? " " : "", command);
    if (wait->kind == WAIT_PIPE || is_unnamed)
        return xasprintf("(%s%s%s)", is_unnamed ? "socket" : "pipe", *command ? " to " : "",
                         command);
    return xasprintf(wait->kind == WAIT_LISTENER ? "%s (listening)"
                     : wait->kind == WAIT_LOCK   ? "%s (lock)"
                     : wait->kind == WAIT_POOL   ? "(%s)"
                                                 : "%s",
                     wait->peer);
}

/* Event loops also wait on a pipe of their own, by which other threads wake them. */
static bool is_own_pipe(const struct wait *wait)
{
    return wait->kind == WAIT_PIPE && !wait->pid;
}

void peers_add_to_sample(struct peers *peers, struct batch *batch, struct sample *sample)
{
    if (!peers->found.count)
        return;
    bool has_others = false;
    vec_each (wait, &peers->found)
        has_others |= !is_own_pipe(wait);
    SCOPED(strings_free) struct strings seen = {0};
    size_t count = 0;
    vec_each (wait, &peers->found) {
        SCOPED_FREE char *name = lasting_name(wait);
        bool is_new = !has_others || !is_own_pipe(wait);
        if (is_new && peers->found.count > 1)
            strings_intern(&seen, name, &is_new);
        if (!is_new)
            continue;
        SCOPED_FREE char *before = peers->name;
        peers->name = count ? xasprintf("%s, %s", before, name) : xstrdup(name);
        sample->peer_kind = count++ ? WAIT_OTHER : wait->kind;
    }
    sample->peer = batch_add_text(batch, count > MOST_NAMED ? "(several peers)" : peers->name);
}

/* An event loop waits on behalf of its fibers, whose own samples have the peers. */
static bool waits_for_fibers(struct capture *capture)
{
    const char *label = top_label(&capture->context->stack);
    return (strcmp(label, "NIO::Selector#select") == 0 || text_starts_with(label, "IO::Event::")) &&
           ruby_fibers_exist(capture->target->vm);
}

/* A thread that goes on waiting is not sampled again, unless it is asked for. */
static void retry_if_put_off(struct peers *peers, struct capture_thread *thread)
{
    if (peers->waits->has_put_off) {
        thread->lasts = false;
        thread->wants_retry = true;
    }
    peers->waits->has_put_off = false;
}

void peers_finish_sample(struct capture *capture, struct capture_thread *thread,
                         const struct stack_request *request)
{
    struct tick_context *context = capture->context;
    struct event *event = &context->batch->events.items[thread->sample_event - 1];
    if (context->watcher) {
        context->watcher->sampled(context->watcher, thread, request, event);
    } else if (capture->peers && !event->sample.on_cpu && !waits_for_fibers(capture)) {
        peers_find_for_thread(capture->peers, capture, request, event->sample.state);
        peers_add_to_sample(capture->peers, context->batch, &event->sample);
        retry_if_put_off(capture->peers, thread);
    }
}

bool peers_finish_late_sample(struct capture *capture, struct capture_thread *thread,
                              struct kernel_sample *wait, struct sample *sample)
{
    struct peers *peers = capture->peers;
    if (!peers || !thread->task || !wait->is_in_system_call || waits_for_fibers(capture))
        return true;
    struct stack_request request = {
        .thread = &thread->ruby, .task = thread->task, .task_state = TASK_UNKNOWN};
    peers->found.count = 0;
    bool has_peer = (sample->state == STATE_IO || sample->state == STATE_RUNNING) &&
                    peers->waits->of_call(peers->waits, thread->task, &wait->call, &wait->memory,
                                          &peers->found);
    /* Ruby's own waits poll too, on a descriptor that only wakes them. */
    has_peer &= sample->state == STATE_IO || peers->found.count > 0;
    bool is_sure = !has_peer || peers->found.count > 0;
    vec_each (found, &peers->found)
        is_sure &= found->seen_at && found->seen_at < wait->time;
    if (!peers->found.count)
        peers_find_for_thread(peers, capture, &request, sample->state);
    peers_add_to_sample(peers, capture->context->batch, sample);
    thread->wants_retry |= peers->waits->has_put_off;
    peers->waits->has_put_off = false;
    return is_sure;
}

void peers_take_back(struct batch *batch, struct sample *sample)
{
    sample->peer = batch_add_text(batch, "(too brief to identify)");
    sample->peer_kind = WAIT_OTHER;
}
