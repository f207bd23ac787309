/* Finding a target's threads, their tasks and their names, and telling when each begins and ends.
 */
#include "rbsample/record/capture/threads.h"
#include "account.h"
#include "rbsample/base/alloc.h"
#include "rbsample/ruby/kernel/kernel.h"

/* Another thread can rename a sleeping one, so each is read now and then, if any ran. */
static const nanoseconds REFRESH_PERIOD = 100 * MILLISECOND;
static const nanoseconds REFRESH_PER_THREAD = 4 * MILLISECOND;

static const nanoseconds TID_PATIENCE = 5 * MILLISECOND;

void capture_serve_sources(struct capture *capture)
{
    if (capture->running_source && capture->running_source->serve)
        capture->running_source->serve(capture->running_source);
}

struct task *capture_acquire_task(struct tasks *tasks, const struct ruby_native_thread *native)
{
    struct task *task = NULL;
    for (size_t i = 0; !task && i < ARRAY_COUNT(native->tids); i++)
        task = tasks_acquire(tasks, native->tids[i]);
    return task;
}

static void announce_thread(struct capture *capture, struct capture_thread *thread)
{
    struct event *event = capture_add_event(capture, thread, EVENT_THREAD_START);
    event->tid = thread->task && !thread->shares_task ? thread->task->tid : 0;
    event->is_main = thread->ruby.address == capture->world.main_thread;
    thread->announced = thread->is_owed_end = true;
}

void capture_end_thread(struct capture *capture, struct capture_thread *thread)
{
    if (!thread->is_owed_end)
        return;
    capture_hand_over_cpu(capture, thread);
    /* It ended just as a new recording began, which must know of it in order to hold its end. */
    if (!thread->announced)
        announce_thread(capture, thread);
    capture_add_event(capture, thread, EVENT_THREAD_END);
    thread->announced = thread->is_owed_end = false;
    capture->ended_threads++;
    capture->last_end_at = capture->context->now;
}

static void find_task(struct capture *capture, struct capture_thread *thread, pid_t inner_tid)
{
    struct ruby_native_thread native = {0};
    if (thread->task)
        tasks_release(thread->task);
    thread->task_native = thread->ruby.native;
    ruby_thread_native(capture->target->vm, &thread->ruby, &native);
    if (inner_tid)
        native.tids[0] = native.tids[1] = inner_tid;
    thread->task = capture_acquire_task(capture->tasks, &native);
    if (thread->task)
        thread->task->has_run_ruby = true;
    pid_t tid = thread->task ? thread->task->inner_tid : inner_tid;
    if (tid > capture->newest_tid || (tid > 0 && tid < capture->newest_tid / 2))
        capture->newest_tid = tid;
    thread->shares_task = native.shared || !thread->ruby.native;
}

static void refresh_name(struct capture *capture, struct capture_thread *thread, bool announce)
{
    char *name = ruby_thread_name(capture->target->vm, &thread->ruby);
    if (announce || strcmp(name ? name : "", thread->name ? thread->name : "") != 0)
        capture_add_event(capture, thread, EVENT_THREAD_NAME)->text =
            batch_add_text(capture->context->batch, name);
    free(thread->name);
    thread->name = name;
}

bool capture_refresh_thread(struct capture *capture, struct capture_thread *thread)
{
    struct ruby_thread seen;
    return ruby_thread_read(capture->target->vm, thread->ruby.address, &seen) &&
           capture_note_thread(capture, thread, &seen, 0);
}

bool capture_note_thread(struct capture *capture, struct capture_thread *thread,
                         const struct ruby_thread *seen, pid_t inner_tid)
{
    struct ruby_thread before = thread->ruby;
    /* The main thread counts as killed while it waits for the others and runs finalizers. */
    if (seen->status == THREAD_KILLED && before.address != capture->world.main_thread)
        return false;
    thread->ruby = *seen;
    bool is_new = thread->ruby.self != before.self;
    if (is_new) {
        capture_end_thread(capture, thread);
        thread->serial = ++capture->last_serial;
        thread->found_at = capture->context->now;
    }
    if (is_new || !thread->task || thread->task->gone || thread->ruby.native != thread->task_native)
        find_task(capture, thread, inner_tid);

    bool announce = !thread->announced;
    if (announce) {
        /* A new thread's id is stored a moment after it joins the list. */
        if (!thread->task && !thread->shares_task && !inner_tid &&
            capture->context->now < thread->found_at + TID_PATIENCE)
            return false;
        announce_thread(capture, thread);
    }
    if (announce || thread->ruby.name != before.name ||
        (!inner_tid && capture->context->now >= thread->name_due_at)) {
        refresh_name(capture, thread, announce);
        thread->name_read_at = capture->context->now;
        /* Spread out, so that threads that were found together are not all due together. */
        thread->name_due_at =
            capture->context->now + REFRESH_PERIOD +
            REFRESH_PER_THREAD * (capture->threads.count + thread->serial % capture->threads.count);
    }
    return true;
}

/* A name that is new to us is read now, so GC must not have run since the sample. */
bool capture_note_copied_thread(struct capture *capture, struct capture_thread *thread,
                                struct kernel_sample *sample)
{
    struct ruby_vm *vm = capture->target->vm;
    struct ruby_thread seen;
    struct ruby_gc then;
    struct ruby_gc now;
    if (!sample->is_copied || !ruby_kernel_thread(vm, sample, &seen))
        return false;
    if (seen.name != thread->ruby.name &&
        !(ruby_kernel_gc(vm, sample, &then) && ruby_gc_read(vm, &now) &&
          ruby_gc_sweeps(&then) == ruby_gc_sweeps(&now)))
        seen.name = seen.self == thread->ruby.self ? thread->ruby.name : 0;
    return capture_note_thread(capture, thread, &seen, sample->inner_tid);
}

struct capture_thread *capture_find_thread(struct capture *capture, remote_addr address)
{
    struct capture_row *row = table_find(&capture->threads, &address);
    return row ? row->thread : NULL;
}

struct capture_thread *capture_add_thread(struct capture *capture, remote_addr address)
{
    struct capture_row *row = table_put(&capture->threads, &address, NULL);
    if (!row->thread) {
        row->thread = xcalloc(1, sizeof *row->thread);
        row->thread->ruby.address = address;
    }
    return row->thread;
}

void capture_add_listed_threads(struct capture *capture)
{
    vec_each (row, &capture->threads)
        row->thread->listed = false;
    capture->listed_count = 0;
    vec_each (ractor, &capture->world.ractors) {
        capture->listed_count += ractor->threads.members.count;
        vec_each (address, &ractor->threads.members)
            capture_add_thread(capture, *address)->listed = true;
    }
}

static void free_thread(struct capture_thread *thread)
{
    if (thread->task)
        tasks_release(thread->task);
    label_memory_free(thread->labels);
    label_memory_free(thread->allocation_labels);
    free(thread->name);
    free(thread);
}

void capture_drop_unlisted_threads(struct capture *capture)
{
    for (size_t i = capture->threads.count; i-- > 0;) {
        struct capture_row row = capture->threads.items[i];
        if (row.thread->listed)
            continue;
        if (capture->running_source && capture->running_source->forget)
            capture->running_source->forget(capture->running_source, row.address);
        capture_end_thread(capture, row.thread);
        free_thread(row.thread);
        table_remove(&capture->threads, &row.address);
    }
}

void capture_free_threads(struct capture *capture)
{
    vec_each (row, &capture->threads)
        free_thread(row->thread);
    table_free(&capture->threads);
}
