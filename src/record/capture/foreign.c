/* Finding foreign threads, and giving each a track of native stacks. */
#include "foreign.h"
#include "account.h"
#include "rbsample/base/alloc.h"

/* A thread counts as busy once it has been on a CPU for this many slots of the window. */
enum {
    BUSY_SLOTS = 3,
    WINDOW_SLOTS = 100,
    MOST_THREADS = 1024
};
static const nanoseconds PRUNE_PERIOD = 200 * MILLISECOND;

/* The track of unsampled time has an id of zero, and no task. */
static struct foreign_thread *thread_of(struct capture *capture, pid_t inner_tid)
{
    return table_put(&capture->foreign, &inner_tid, NULL);
}

static struct event *add_event(struct capture *capture, const struct foreign_thread *thread,
                               enum event_kind kind)
{
    struct event *event = capture_add_event(capture, NULL, kind);
    event->thread = thread->serial;
    return event;
}

static void announce(struct capture *capture, struct foreign_thread *thread)
{
    if (thread->serial)
        return;
    thread->serial = ++capture->last_serial;
    if (!thread->task)
        thread->task = tasks_acquire(capture->tasks, thread->inner_tid);
    add_event(capture, thread, EVENT_THREAD_START)->tid = thread->task ? thread->task->tid : 0;
    SCOPED_FREE char *own = thread->task ? task_name(capture->tasks, thread->task) : NULL;
    SCOPED_FREE char *name =
        thread->inner_tid ? xasprintf("%s (native)", own ? own : "thread") : xstrdup("(unsampled)");
    add_event(capture, thread, EVENT_THREAD_NAME)->text =
        batch_add_text(capture->context->batch, name);
}

static struct event *add_sample(struct capture *capture, struct foreign_thread *thread,
                                const struct raw_stack *raw)
{
    struct batch *batch = capture->context->batch;
    announce(capture, thread);
    struct event *event = add_event(capture, thread, EVENT_SAMPLE);
    event->sample = (struct sample){
        .subject = thread->inner_tid ? SUBJECT_FOREIGN : SUBJECT_UNSAMPLED,
        .state = STATE_NATIVE,
        .on_cpu = true,
    };
    if (raw && raw->registers.known) {
        event->sample.registers = raw->registers;
        event->sample.taken = raw->taken;
        event->sample.machine =
            batch_add_bytes(batch, raw->copy.machine.items, raw->copy.machine.count);
    }
    batch->stats.samples += thread->inner_tid != 0;
    return event;
}

static void add_cpu_only(struct capture *capture, struct foreign_thread *thread, nanoseconds cpu)
{
    struct event *event = add_sample(capture, thread, NULL);
    event->tick.end = event->tick.begin;
    event->cpu = cpu;
    capture->cpu.charged += cpu;
}

void foreign_add_unsampled(struct capture *capture, nanoseconds cpu)
{
    add_cpu_only(capture, thread_of(capture, 0), cpu);
    capture->cpu.balance -= (int64_t)cpu;
}

static void end_thread(struct capture *capture, struct foreign_thread *thread)
{
    struct task *task = thread->task;
    if (task && task->unspent_cpu && !capture->cpu.is_clock_aside)
        add_cpu_only(capture, thread, task->unspent_cpu);
    if (thread->serial)
        add_event(capture, thread, EVENT_THREAD_END);
    if (task) {
        task->unspent_cpu = 0;
        tasks_release(task);
    }
    pid_t key = thread->inner_tid;
    table_remove(&capture->foreign, &key);
}

/* One that Ruby turns out to have started, as when it reuses a native thread, is not foreign. */
static bool has_ended(const struct foreign_thread *thread)
{
    return thread->inner_tid && (!thread->task || thread->task->gone || thread->task->users > 1);
}

bool foreign_search(struct capture *capture)
{
    task_list unused = {0};
    nanoseconds now = capture->context->now;
    nanoseconds last = capture->foreign_searched_at;
    size_t before = capture->foreign.count;
    capture->foreign_searched_at = now;
    tasks_list_unused(capture->tasks, &unused);
    vec_each (each, &unused) {
        struct task *task = *each;
        nanoseconds cpu = task->unspent_cpu;
        nanoseconds since = task->listed_at > last ? task->listed_at : last;
        bool is_busy = cpu >= BUSY_SLOTS * capture->context->slot &&
                       since + cpu / BUSY_SLOTS * WINDOW_SLOTS >= now;
        if (!is_busy || task->has_run_ruby || capture->foreign.count >= MOST_THREADS) {
            task->unspent_cpu = 0;
            continue;
        }
        struct foreign_thread *thread = thread_of(capture, task->inner_tid);
        if (!thread->task) {
            thread->task = task;
            task->users++;
        }
    }
    vec_free(&unused);
    return capture->foreign.count > before;
}

/* A stop can cut a blocking call short, so it is only for a thread that has not blocked lately. */
static bool take_stack(struct capture *capture, struct foreign_thread *thread)
{
    struct stack_source *source = capture->running_source;
    struct stack_request request = {.task = thread->task, .task_state = TASK_RUNNING};
    uint64_t before = thread->waits;
    thread->waits = source && source->release ? task_waits(capture->tasks, thread->task) : before;
    if (!source || capture->context->options->native == NATIVE_NONE || thread->waits != before ||
        source->take(source, &request, &capture->context->raw) != TAKE_DONE)
        return false;
    thread->waits += source->release != NULL; /* the stop counts as one */
    source_release(source);
    return true;
}

void foreign_tick(struct capture *capture)
{
    for (size_t i = capture->foreign.count; i-- > 0;) {
        struct foreign_thread *thread = &capture->foreign.items[i];
        struct task *task = thread->task;
        struct registers registers;
        if (has_ended(thread)) {
            end_thread(capture, thread);
        } else if (task && task->unspent_cpu &&
                   task_inspect(capture->tasks, task, &registers) == TASK_RUNNING) {
            bool has_stack = take_stack(capture, thread);
            struct event *event =
                add_sample(capture, thread, has_stack ? &capture->context->raw : NULL);
            event->cpu = cpu_share(task->unspent_cpu, event->tick.end - event->tick.begin);
            task->unspent_cpu -= event->cpu;
            capture->cpu.charged += event->cpu;
        }
    }
}

nanoseconds foreign_unspent(const struct capture *capture)
{
    nanoseconds unspent = 0;
    vec_each (thread, &capture->foreign)
        unspent += thread->task && !capture->cpu.is_clock_aside ? thread->task->unspent_cpu : 0;
    return unspent;
}

void foreign_reset_clocks(struct capture *capture)
{
    vec_each (thread, &capture->foreign) {
        if (thread->task)
            thread->task->unspent_cpu = 0;
    }
}

/* A Ruby thread's task runs for a while before and after it, and the main one tears down the VM. */
static bool is_rubys_task(struct capture *capture, pid_t inner_tid)
{
    vec_each (row, &capture->threads) {
        if (row->thread->task && row->thread->task->inner_tid == inner_tid)
            return true;
    }
    struct task *task = tasks_acquire(capture->tasks, inner_tid);
    if (task)
        tasks_release(task);
    return task && task->has_run_ruby;
}

void foreign_note_sample(struct capture *capture, pid_t inner_tid, nanoseconds period)
{
    struct tick_context *context = capture->context;
    if (capture->foreign.count >= MOST_THREADS && !table_find(&capture->foreign, &inner_tid))
        return;
    struct foreign_thread *thread = thread_of(capture, inner_tid);
    if (!thread->serial && context->tick.begin >= thread->window_end) {
        thread->window_end = context->tick.begin + WINDOW_SLOTS * context->slot;
        thread->uncounted = 0;
    }
    if (!thread->serial && (++thread->uncounted != BUSY_SLOTS || is_rubys_task(capture, inner_tid)))
        return;
    struct event *event = add_sample(capture, thread, &context->raw);
    capture_charge_period(capture, event, (thread->uncounted ? thread->uncounted : 1) * period);
    thread->uncounted = 0;
}

void foreign_prune(struct capture *capture)
{
    if (capture->context->now < capture->foreign_searched_at + PRUNE_PERIOD)
        return;
    capture->foreign_searched_at = capture->context->now;
    for (size_t i = capture->foreign.count; i-- > 0;) {
        struct foreign_thread *thread = &capture->foreign.items[i];
        if (thread->task)
            task_turns(capture->tasks, thread->task);
        if (has_ended(thread) &&
            (thread->serial || capture->context->tick.end > thread->window_end))
            end_thread(capture, thread);
    }
}

void foreign_end_all(struct capture *capture)
{
    while (capture->foreign.count)
        end_thread(capture, vec_last(&capture->foreign));
}

void foreign_free(struct capture *capture)
{
    vec_each (thread, &capture->foreign) {
        if (thread->task)
            tasks_release(thread->task);
    }
    table_free(&capture->foreign);
}
