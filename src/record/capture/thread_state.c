/* Saying what a thread is doing, from the VM's view, the kernel's and its innermost method. */
#include "thread_state.h"
#include "rbsample/base/alloc.h"
#include "rbsample/base/text.h"

/* The label `depth` frames out from the innermost, or "". */
static const char *label_at(const struct ruby_stack *stack, size_t depth)
{
    for (size_t i = stack->frames.count; i-- > 0;) {
        if (stack->frames.items[i].method && depth-- == 0)
            return stack->frames.items[i].method->label;
    }
    return "";
}

static bool starts_with_any(const char *label, const char *const *prefixes)
{
    while (*prefixes && !text_starts_with(label, *prefixes))
        prefixes++;
    return *prefixes != NULL;
}

bool thread_may_be_in_io(const struct ruby_stack *stack)
{
    static const char *const owners[] = {
        "IO",       "File",   "Dir",    "ARGF",         "BasicSocket", "Socket",
        "IPSocket", "TCP",    "UDP",    "UNIX",         "Addrinfo",    "Kernel",
        "Process",  "Random", "Thread", "OpenSSL::SSL", NULL,
    };
    return stack->uncertain || starts_with_any(label_at(stack, 0), owners);
}

/* The VM says only whether a wait has a timeout, so the method tells a sleep from other waits. */
static enum thread_state kind_of_wait(const struct ruby_thread *thread,
                                      const struct ruby_stack *stack)
{
    static const char *const sleeps[] = {"Kernel#sleep", "Kernel.sleep", NULL};
    static const char *const waits[] = {"Thread", "Monitor", "Ractor", NULL};
    static const char *const selects[] = {"IO", "Kernel#select", "Kernel.select", NULL};
    const char *label = label_at(stack, 0);
    if (starts_with_any(label, sleeps))
        return STATE_SLEEP;
    /* ConditionVariable#wait sleeps through Mutex#sleep. */
    if (strcmp(label, "Thread::Mutex#sleep") == 0)
        return starts_with_any(label_at(stack, 1), waits) ? STATE_WAIT : STATE_SLEEP;
    if (starts_with_any(label, waits))
        return STATE_WAIT;
    if (thread->awaits_io || starts_with_any(label, selects))
        return STATE_IO;
    return thread->status == THREAD_STOPPED ? STATE_SLEEP : STATE_WAIT;
}

/* The order matters: a thread that is back from I/O queues with its blocking region still set. */
enum thread_state thread_state_of(const struct capture_thread *thread, bool in_kernel_running,
                                  const struct ruby_stack *stack)
{
    if (thread->queued)
        return STATE_GVL_WAIT;
    if (thread->ruby.released_gvl && !text_starts_with(label_at(stack, 0), "Ractor"))
        return in_kernel_running ? STATE_NATIVE : STATE_IO;
    if (thread->holds_gvl)
        return STATE_RUNNING;
    if (thread->ruby.locking_mutex)
        return STATE_LOCK;
    /* It is on its way into the queue, or has been handed the GVL since we looked. */
    if (thread->ruby.status == THREAD_RUNNABLE && !thread->ruby.released_gvl)
        return STATE_GVL_WAIT;
    return kind_of_wait(&thread->ruby, stack);
}
