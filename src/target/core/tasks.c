/* A task for each of the dump's threads, at the same index. */
#include "tasks.h"
#include "rbsample/base/alloc.h"

struct core_tasks {
    struct tasks shown;
    const struct core_dump *dump;
    struct memory *memory;
    struct task *all;
};

static struct core_tasks *core_of(struct tasks *shown)
{
    return CONTAINER_OF(shown, struct core_tasks, shown);
}

static struct task *find_task(struct tasks *shown, pid_t inner_tid)
{
    struct core_tasks *tasks = core_of(shown);
    for (size_t at = 0; at < tasks->dump->threads.count; at++) {
        if (tasks->all[at].tid == inner_tid)
            return &tasks->all[at];
    }
    return NULL;
}

static void poll_tasks(struct tasks *shown, nanoseconds now)
{
    (void)shown;
    (void)now;
}

static uint64_t count_turns(struct tasks *shown, struct task *task)
{
    (void)shown;
    (void)task;
    return 0;
}

static enum task_state inspect(struct tasks *shown, struct task *task, struct registers *registers)
{
    struct core_tasks *tasks = core_of(shown);
    const struct core_thread *thread = &tasks->dump->threads.items[task - tasks->all];
    *registers = thread->registers;
    struct system_call call = tasks->dump->arch->read_system_call(&thread->set, tasks->memory);
    return call.number >= 0 && !thread->has_faulted ? TASK_BLOCKED : TASK_RUNNING;
}

static void free_tasks(struct tasks *shown)
{
    free(core_of(shown)->all);
    free(core_of(shown));
}

struct tasks *core_tasks_new(const struct core_dump *dump, struct memory *memory)
{
    static const struct tasks_methods methods = {find_task, poll_tasks, count_turns, inspect,
                                                 free_tasks};
    struct core_tasks *tasks = xcalloc(1, sizeof *tasks);
    *tasks = (struct core_tasks){
        {.methods = &methods}, dump, memory, xcalloc(dump->threads.count, sizeof *tasks->all)};
    for (size_t at = 0; at < dump->threads.count; at++)
        tasks->all[at] = (struct task){.tid = dump->threads.items[at].tid, .has_clock = true};
    return &tasks->shown;
}
