/*
 * Finding the tasks that have run.
 *
 * Reading one task's schedstat is exact but costs a system call. The process's CPU clock is the
 * sum of them all and costs one. So with many tasks, or idle ones, only those that ran lately are
 * read at each poll, and the rest only while the clock shows time that nobody has accounted for.
 *
 * gVisor has only `stat`, which gives a task's state and its CPU time in clock ticks. A short turn
 * leaves no trace there, so every task is taken to have run.
 */
#include "tasks.h"
#include "rbsample/base/alloc.h"
#include "rbsample/base/text.h"
#include "rbsample/target/live/procfs.h"
#include "thread_status.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/resource.h>

enum {
    FEW_TASKS = 8,
    SPARE_DESCRIPTORS = 128
};
static const nanoseconds LATELY = 100 * MILLISECOND;

struct live_task {
    struct task shown;
    int schedstat_fd;
    int syscall_fd;
    int stat_fd;
    uint64_t schedstat[3];
    nanoseconds last_ran;
};

struct live_tasks {
    struct tasks shown;
    int directory;
    VEC(struct live_task *) all;
    bool nested; /* it is in a pid namespace below ours */
    bool watching;
    bool shows_calls;
    bool shows_turns;
    bool has_process_clock;
    clockid_t process_clock;
    nanoseconds accounted; /* how much of the process's clock the tasks explain */
    int descriptor_limit;
};

/* Reads a file of the task's, keeping it open unless descriptors are running out. */
static bool read_file(const struct live_tasks *tasks, const struct live_task *task,
                      const char *name, int *fd, char *text, size_t size)
{
    if (*fd < 0) {
        (void)snprintf(text, size, "task/%d/%s", task->shown.tid, name);
        *fd = openat(tasks->directory, text, O_RDONLY | O_CLOEXEC);
    }
    bool read = *fd >= 0 && procfs_reread(*fd, text, size);
    if (*fd >= tasks->descriptor_limit - SPARE_DESCRIPTORS)
        fd_release(fd);
    return read;
}

/* Gives the letter of its state, or zero. */
static char read_stat(const struct live_tasks *tasks, struct live_task *task, nanoseconds *cpu)
{
    char text[512];
    if (!read_file(tasks, task, "stat", &task->stat_fd, text, sizeof text))
        return '\0';
    *cpu = thread_stat_cpu_time(text);
    const char *name_end = strrchr(text, ')');
    if (!name_end || !name_end[1])
        return '\0';
    return name_end[2];
}

static bool read_schedstat(const struct live_tasks *tasks, struct live_task *task,
                           uint64_t fields[3])
{
    char text[96];
    if (!tasks->shows_turns) {
        fields[1] = fields[2] = 0;
        return read_stat(tasks, task, &fields[0]) != '\0';
    }
    if (!read_file(tasks, task, "schedstat", &task->schedstat_fd, text, sizeof text))
        return false;
    char *next = text;
    for (size_t i = 0; i < 3; i++)
        fields[i] = strtoull(next, &next, 10);
    return true;
}

static void poll_task(struct live_tasks *tasks, struct live_task *task, nanoseconds now)
{
    uint64_t fields[3];
    if (task->shown.gone)
        return;
    if (!task->shown.has_clock || !read_schedstat(tasks, task, fields)) {
        task->shown.gone = task->shown.has_clock;
        task->shown.has_run = true;
        tasks->shown.last_ran = now;
        return;
    }
    if (tasks->shows_turns && memcmp(fields, task->schedstat, sizeof fields) == 0)
        return;
    nanoseconds used = fields[0] > task->schedstat[0] ? fields[0] - task->schedstat[0] : 0;
    memcpy(task->schedstat, fields, sizeof fields);
    tasks->accounted += used;
    task->shown.unspent_cpu += used;
    task->shown.has_run = true;
    tasks->shown.last_ran = task->last_ran = now;
}

static struct live_task *find(const struct live_tasks *tasks, pid_t inner_tid)
{
    vec_each (task, &tasks->all) {
        if (!(*task)->shown.gone && (*task)->shown.inner_tid == inner_tid)
            return *task;
    }
    return NULL;
}

static void free_task(struct live_task *task)
{
    fd_release(&task->schedstat_fd);
    fd_release(&task->syscall_fd);
    fd_release(&task->stat_fd);
    free(task);
}

static void add_task(struct live_tasks *tasks, pid_t tid)
{
    struct live_task *task = xcalloc(1, sizeof *task);
    task->shown.tid = tid;
    task->shown.inner_tid = tasks->nested ? procfs_inner_id(tasks->directory, tid, NULL) : tid;
    task->schedstat_fd = task->syscall_fd = task->stat_fd = -1;
    task->shown.listed_at = clock_now();
    task->shown.has_run = true;
    task->shown.has_clock = read_schedstat(tasks, task, task->schedstat);
    /* All the time of a task that was born while we watch is yet to be spent. */
    if (tasks->watching) {
        task->shown.unspent_cpu = task->schedstat[0];
        tasks->accounted += task->schedstat[0];
    }
    vec_push(&tasks->all, task);
}

static int compare_ids(const void *left, const void *right)
{
    return *(const pid_t *)left - *(const pid_t *)right;
}

/* Adds the tasks that are new, and drops those that have exited and have no user. */
static void relist(struct live_tasks *tasks)
{
    pid_list listed = {0};
    procfs_list_ids(tasks->directory, "task", &listed);
    if (!listed.items)
        return;
    qsort(listed.items, listed.count, sizeof(pid_t), compare_ids);
    SCOPED_FREE bool *known = xcalloc(listed.count, sizeof *known);
    size_t kept = 0;
    vec_each (each, &tasks->all) {
        struct live_task *task = *each;
        pid_t *found =
            bsearch(&task->shown.tid, listed.items, listed.count, sizeof(pid_t), compare_ids);
        if (found && !task->shown.gone)
            known[found - listed.items] = true;
        if ((found && !task->shown.gone) || task->shown.users)
            tasks->all.items[kept++] = task;
        else
            free_task(task);
    }
    tasks->all.count = kept;
    for (size_t i = 0; i < listed.count; i++) {
        if (!known[i])
            add_task(tasks, listed.items[i]);
    }
    vec_free(&listed);
}

static struct live_tasks *live_of(struct tasks *shown)
{
    return CONTAINER_OF(shown, struct live_tasks, shown);
}

static void free_tasks(struct tasks *shown)
{
    struct live_tasks *tasks = live_of(shown);
    vec_each (task, &tasks->all)
        free_task(*task);
    vec_free(&tasks->all);
    free(tasks);
}

static struct task *find_task(struct tasks *shown, pid_t inner_tid)
{
    struct live_tasks *tasks = live_of(shown);
    struct live_task *task = find(tasks, inner_tid);
    /* An unused task is not polled, so its id may have passed to another since. */
    if (task && !task->shown.users)
        poll_task(tasks, task, clock_now());
    if (!task || task->shown.gone) {
        relist(tasks);
        task = find(tasks, inner_tid);
    }
    return task ? &task->shown : NULL;
}

static void poll_tasks(struct tasks *shown, nanoseconds now)
{
    struct live_tasks *tasks = live_of(shown);
    /* The clock is read first, so that whatever it counts is in the files when we read them. */
    bool saves_calls = tasks->all.count > FEW_TASKS || now >= tasks->shown.last_ran + LATELY;
    nanoseconds total =
        saves_calls && tasks->has_process_clock ? clock_read(tasks->process_clock) : 0;
    vec_each (task, &tasks->all) {
        if (total ? now - (*task)->last_ran < LATELY || !(*task)->shown.has_clock
                  : (*task)->shown.users > 0)
            poll_task(tasks, *task, now);
    }
    for (size_t i = 0; i < tasks->all.count && tasks->accounted < total; i++) {
        if (now - tasks->all.items[i]->last_ran >= LATELY)
            poll_task(tasks, tasks->all.items[i], now);
    }
    /* What is left belongs to tasks that are new, or have exited. */
    if (tasks->accounted < total) {
        relist(tasks);
        tasks->accounted = total;
        tasks->shown.last_ran = now;
    }
}

static uint64_t count_turns(struct tasks *shown, struct task *asked)
{
    struct live_tasks *tasks = live_of(shown);
    struct live_task *task = CONTAINER_OF(asked, struct live_task, shown);
    poll_task(tasks, task, clock_now());
    return task->schedstat[2];
}

static enum task_state inspect_stat(const struct live_tasks *tasks, struct live_task *task,
                                    struct registers *registers)
{
    nanoseconds cpu;
    char state = read_stat(tasks, task, &cpu);
    registers->known = 0;
    return state == 'R' ? TASK_RUNNING : state ? TASK_BLOCKED : TASK_UNKNOWN;
}

static enum task_state inspect(struct tasks *shown, struct task *asked, struct registers *registers)
{
    struct live_tasks *tasks = live_of(shown);
    struct live_task *task = CONTAINER_OF(asked, struct live_task, shown);
    char text[256];
    if (task->shown.gone)
        return TASK_UNKNOWN;
    if (!tasks->shows_calls)
        return inspect_stat(tasks, task, registers);
    if (!read_file(tasks, task, "syscall", &task->syscall_fd, text, sizeof text))
        return TASK_UNKNOWN;
    if (text[0] == 'r')
        return TASK_RUNNING;
    /* Otherwise the line ends with sp and pc. */
    char *pc = strrchr(text, ' ');
    char *sp = pc ? memrchr(text, ' ', (size_t)(pc - text)) : NULL;
    if (!sp)
        return TASK_UNKNOWN;
    registers->values[REGISTER_SP] = strtoull(sp, NULL, 16);
    registers->values[REGISTER_PC] = strtoull(pc, NULL, 16);
    registers->known = register_bit(REGISTER_SP) | register_bit(REGISTER_PC);
    return TASK_BLOCKED;
}

static nanoseconds process_cpu(struct tasks *shown)
{
    const struct live_tasks *tasks = live_of(shown);
    return tasks->has_process_clock ? clock_read(tasks->process_clock) : 0;
}

static void list_unused(struct tasks *shown, task_list *unused)
{
    struct live_tasks *tasks = live_of(shown);
    relist(tasks);
    vec_each (each, &tasks->all) {
        struct live_task *task = *each;
        if (!task->shown.users)
            poll_task(tasks, task, clock_now());
        if (!task->shown.users && !task->shown.gone)
            vec_push(unused, &task->shown);
    }
}

static char *read_name(struct tasks *shown, struct task *task)
{
    SCOPED_FREE char *path = xasprintf("task/%d/comm", task->tid);
    SCOPED_FREE char *name = procfs_read(live_of(shown)->directory, path, NULL);
    return name ? text_clean_name(name, strcspn(name, "\n")) : NULL;
}

static uint64_t count_waits(struct tasks *shown, struct task *task)
{
    SCOPED_FREE char *path = xasprintf("task/%d/status", task->tid);
    SCOPED_FREE char *status = procfs_read(live_of(shown)->directory, path, NULL);
    const char *count = procfs_field(status, "voluntary_ctxt_switches");
    /* With no count, it may have blocked at any time, so no two answers are the same. */
    return count ? strtoull(count, NULL, 10) : clock_now();
}

struct tasks *live_tasks_new(pid_t pid, int directory)
{
    static const struct tasks_methods methods = {find_task, poll_tasks, count_turns, inspect,
                                                 free_tasks};
    static const struct running_methods running = {process_cpu, list_unused, read_name,
                                                   count_waits};
    struct live_tasks *tasks = xcalloc(1, sizeof *tasks);
    struct rlimit limit;
    tasks->shown.methods = &methods;
    tasks->shown.running = &running;
    tasks->directory = directory;
    tasks->shows_calls = procfs_shows_calls();
    tasks->shows_turns = procfs_shows_turns();
    tasks->has_process_clock = clock_getcpuclockid(pid, &tasks->process_clock) == 0;
    bool limited = getrlimit(RLIMIT_NOFILE, &limit) == 0 && limit.rlim_cur < INT32_MAX;
    tasks->descriptor_limit = limited ? (int)limit.rlim_cur : INT32_MAX;
    procfs_inner_id(directory, pid, &tasks->nested);
    relist(tasks);
    tasks->watching = true;
    return &tasks->shown;
}
