/* The kernel's threads in one process: which have run, for how long, and where they are blocked. */
#pragma once

#include "rbsample/arch/registers.h"
#include "rbsample/base/clock.h"
#include "rbsample/base/vec.h"

#include <sys/types.h>

/* A task stays in place for as long as it has users. */
struct task {
    pid_t tid;       /* in our pid namespace */
    pid_t inner_tid; /* in its own */
    uint32_t users;
    bool has_run;   /* set by a poll, and cleared by the caller */
    bool has_clock; /* if not, `has_run` is always set */
    bool gone;
    bool has_run_ruby; /* set by the caller */
    nanoseconds listed_at;
    nanoseconds unspent_cpu; /* grows with each poll; the caller takes from it */
};

typedef VEC(struct task *) task_list;

enum task_state {
    TASK_RUNNING,
    TASK_BLOCKED,
    TASK_UNKNOWN
};

/* A back end embeds this, and finds itself with CONTAINER_OF. */
struct tasks {
    const struct tasks_methods *methods;
    const struct running_methods *running; /* NULL where nothing runs */
    nanoseconds last_ran;                  /* when a poll last found that any task had run */
};

/* Each is described at the function below that calls it. */
struct tasks_methods {
    struct task *(*find)(struct tasks *tasks, pid_t inner_tid);
    void (*poll)(struct tasks *tasks, nanoseconds now);
    uint64_t (*turns)(struct tasks *tasks, struct task *task);
    enum task_state (*inspect)(struct tasks *tasks, struct task *task, struct registers *registers);
    void (*free)(struct tasks *tasks);
};

struct running_methods {
    nanoseconds (*process_cpu)(struct tasks *tasks);
    void (*list_unused)(struct tasks *tasks, task_list *unused);
    char *(*name)(struct tasks *tasks, struct task *task);
    uint64_t (*waits)(struct tasks *tasks, struct task *task);
};

/* Starts using the task that has this id in its own pid namespace. NULL when there is none. */
static inline struct task *tasks_acquire(struct tasks *tasks, pid_t inner_tid)
{
    struct task *task = inner_tid > 0 ? tasks->methods->find(tasks, inner_tid) : NULL;
    if (task)
        task->users++;
    return task;
}

static inline void tasks_release(struct task *task)
{
    task->users--;
}

/* Brings the tasks in use up to date, at a cost that grows with those that have run. */
static inline void tasks_poll(struct tasks *tasks, nanoseconds now)
{
    tasks->methods->poll(tasks, now);
}

/* How many times the task has been given a CPU, as of now. */
static inline uint64_t task_turns(struct tasks *tasks, struct task *task)
{
    return tasks->methods->turns(tasks, task);
}

/* Disturbs nothing. `registers` are set for a blocked task. A stopped one counts as blocked. */
static inline enum task_state task_inspect(struct tasks *tasks, struct task *task,
                                           struct registers *registers)
{
    return tasks->methods->inspect(tasks, task, registers);
}

/* The CPU time of all the tasks, with those that have exited. Zero if it is not known. */
static inline nanoseconds tasks_process_cpu(struct tasks *tasks)
{
    return tasks->running ? tasks->running->process_cpu(tasks) : 0;
}

/* Appends those that have no user, up to date. They last until tasks are next polled or found. */
static inline void tasks_list_unused(struct tasks *tasks, task_list *unused)
{
    tasks->running->list_unused(tasks, unused);
}

/* Clean text that the caller frees, or NULL. */
static inline char *task_name(struct tasks *tasks, struct task *task)
{
    return tasks->running->name(tasks, task);
}

/* How many times the task has blocked, as of now. */
static inline uint64_t task_waits(struct tasks *tasks, struct task *task)
{
    return tasks->running->waits(tasks, task);
}

static inline void tasks_free(struct tasks *tasks)
{
    tasks->methods->free(tasks);
}
