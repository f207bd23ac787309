/* What only a core tells: the signal, the thread that had it, and threads that are not Ruby's. */
#include "job.h"
#include "rbsample/target/core/core.h"

DEFINE_SCOPED(struct process, process_close)

/* An extension's own thread can crash too, and has only a native stack. */
static void add_foreign_thread(struct snapshot_reading *reading, struct core_crash crash)
{
    struct target *target = reading->capture->target;
    struct snapshot_process *process = reading->process;
    struct snapshot_thread thread = {
        .id = reading->capture->last_serial + 1,
        .tid = crash.tid,
        .name = "(not a Ruby thread)",
        .was_read = true,
        .has_crashed = true,
        .state = STATE_NATIVE,
    };
    reading->capture->last_serial++;
    struct native_copy copy = {.registers = crash.registers};
    SCOPED_FREE uint8_t *bytes = core_crash_stack(target->process, &copy.size);
    copy.bytes = bytes;
    native_frame_list frames = {0};
    native_unwind(target->unwinder, &copy, &frames);
    vec_each (frame, &frames) {
        const char *name = native_function_name(target->unwinder, frame->function);
        vec_push(&thread.frames,
                 {.label = strings_keep(&reading->snapshot->strings, name), .kind = FUNC_NATIVE});
    }
    vec_free(&frames);
    vec_push(&process->threads, thread);
}

void snapshot_mark_crash(struct snapshot_reading *reading)
{
    struct core_crash crash = core_crash(reading->capture->target->process);
    reading->process->signal = crash.signal;
    bool is_marked = !crash.signal;
    vec_each (thread, &reading->process->threads)
        is_marked |= thread->has_crashed;
    if (!is_marked)
        add_foreign_thread(reading, crash);
}

bool snapshot_salvage_core(struct snapshot *snapshot, const struct snapshot_request *request)
{
    struct error ignored;
    SCOPED(process_close_scoped)
    struct process *core = core_process_open(request->core, request->root, &ignored);
    if (!core || !core_is_cut(core) || !core_thread_id(core, 0))
        return false;
    SCOPED_FREE char *title = process_title(core);
    struct core_crash crash = core_crash(core);
    struct snapshot_process process = {
        .pid = core->pid,
        .title = strings_keep(&snapshot->strings, title ? title : ""),
        .ruby_version = "unknown",
        .signal = crash.signal,
    };
    pid_t tid;
    for (uint32_t id = 1; (tid = core_thread_id(core, id - 1)); id++)
        vec_push(&process.threads, {.id = id,
                                    .tid = tid,
                                    .main = tid == core->pid,
                                    .has_crashed = crash.signal && tid == crash.tid,
                                    .state = STATE_WAIT});
    vec_push(&snapshot->processes, process);
    return true;
}
