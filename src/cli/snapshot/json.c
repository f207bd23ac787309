/* A snapshot as JSON, with nothing left out. */
#include "rbsample/base/signal_name.h"
#include "snapshot.h"

#include <jansson.h>

static json_t *number_or_null(json_int_t number)
{
    return number ? json_integer(number) : json_null();
}

static json_t *ids_json(const snapshot_ids *ids)
{
    json_t *list = json_array();
    vec_each (id, ids)
        json_array_append_new(list, json_integer(*id));
    return list;
}

static json_t *frame_json(const struct snapshot_thread *thread, const struct snapshot_frame *frame)
{
    static const char *const kinds[] = {
        [FUNC_RUBY] = "ruby",
        [FUNC_CFUNC] = "cfunc",
        [FUNC_NATIVE] = "native",
        [FUNC_GC] = "gc",
    };
    json_t *shown = json_pack("{ss ss ss? so}", "label", frame->label, "kind", kinds[frame->kind],
                              "path", frame->path, "line", number_or_null(frame->line));
    if (!frame->self)
        return shown;
    json_t *locals = json_object();
    for (size_t i = 0; i < frame->local_count; i++) {
        const struct snapshot_local *local = &thread->locals.items[frame->first_local + i];
        json_object_set_new(locals, local->name, json_string(local->value));
    }
    json_object_set_new(shown, "self", json_string(frame->self));
    json_object_set_new(shown, "locals", locals);
    return shown;
}

static json_t *waits_json(const struct snapshot_thread *thread)
{
    static const char *const kinds[WAIT_KIND_COUNT] = {
        [WAIT_OTHER] = "other", [WAIT_TCP] = "tcp",           [WAIT_UDP] = "udp",
        [WAIT_UNIX] = "unix",   [WAIT_LISTENER] = "listener", [WAIT_SOCKET] = "socket",
        [WAIT_FILE] = "file",   [WAIT_PIPE] = "pipe",         [WAIT_LOCK] = "lock",
        [WAIT_CHILD] = "child", [WAIT_POOL] = "pool",
    };
    json_t *list = json_array();
    vec_each (wait, &thread->waits) {
        json_t *shown =
            json_pack("{so ss ss}", "fd", wait->fd < 0 ? json_null() : json_integer(wait->fd),
                      "kind", kinds[wait->kind], "peer", wait->peer);
        if (wait->pid)
            json_object_update_new(
                shown, json_pack("{si ss?}", "pid", wait->pid, "command", wait->command));
        if (wait->kind == WAIT_POOL)
            json_object_set_new(shown, "holders", ids_json(&thread->pool_holders));
        json_array_append_new(list, shown);
    }
    return list;
}

static json_t *thread_json(const struct snapshot_thread *thread)
{
    json_t *frames = json_array();
    bool truncated = false;
    bool uncertain = !thread->was_read;
    vec_each (frame, &thread->frames) {
        if (frame->kind == FUNC_NOTE)
            *(strcmp(frame->label, "(truncated)") == 0 ? &truncated : &uncertain) = true;
        else
            json_array_append_new(frames, frame_json(thread, frame));
    }
    json_t *shown = thread->fiber_of
                        ? json_pack("{sI sI sb}", "id", (json_int_t)thread->id, "thread",
                                    (json_int_t)thread->fiber_of, "parked", thread->is_parked)
                        : json_pack("{sI so ss? sb sb}", "id", (json_int_t)thread->id, "tid",
                                    number_or_null(thread->tid), "name", thread->name, "main",
                                    thread->main, "crashed", thread->has_crashed);
    nanoseconds whole_milliseconds = thread->blocked_time / MILLISECOND;
    json_t *blocked =
        thread->has_blocked_time ? json_real((double)whole_milliseconds) : json_null();
    json_object_update_new(
        shown,
        json_pack("{ss sb so so so so ss? ss? sb sb so}", "state", thread_state_name(thread->state),
                  "idle", thread->is_idle, "waits_for", number_or_null(thread->waits_for),
                  "waits_for_fiber", number_or_null(thread->waits_for_fiber), "waiting_on",
                  waits_json(thread), "blocked_ms", blocked, "label", thread->label, "query",
                  thread->query, "truncated", truncated, "uncertain", uncertain, "frames", frames));
    json_object_set_new(shown, "may_be_longer", json_boolean(thread->may_be_longer));
    return shown;
}

static json_t *threads_json(const snapshot_thread_list *threads)
{
    json_t *list = json_array();
    vec_each (thread, threads)
        json_array_append_new(list, thread_json(thread));
    return list;
}

static json_t *process_json(const struct snapshot_process *process)
{
    json_t *deadlocks = json_array();
    json_t *fiber_deadlocks = json_array();
    vec_each (cycle, &process->deadlocks)
        json_array_append_new(deadlocks, ids_json(cycle));
    vec_each (cycle, &process->fiber_deadlocks)
        json_array_append_new(fiber_deadlocks, ids_json(cycle));
    struct signal_name signal = signal_name(process->signal);
    return json_pack("{si ss ss ss? sb so so so so}", "pid", process->pid, "title", process->title,
                     "ruby", process->ruby_version, "signal", process->signal ? signal.text : NULL,
                     "stopped", process->is_stopped, "deadlocks", deadlocks, "fiber_deadlocks",
                     fiber_deadlocks, "threads", threads_json(&process->threads), "fibers",
                     threads_json(&process->fibers));
}

void snapshot_print_json(const struct snapshot *snapshot)
{
    json_t *processes = json_array();
    vec_each (process, &snapshot->processes)
        json_array_append_new(processes, process_json(process));
    json_t *root = json_pack("{so}", "processes", processes);
    json_dumpf(root, stdout, JSON_INDENT(2));
    putchar('\n');
    json_decref(root);
}
