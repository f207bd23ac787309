/*
 * The scheduler notes when each task last ran, as `se.exec_start`. Its clock leaves out interrupts
 * and stolen time, so each CPU has its own, and no call reads it. But the same note of a task that
 * is running on that CPU, as we then make ours, says what time it is.
 */
#include "blocked_time.h"
#include "rbsample/base/alloc.h"
#include "rbsample/target/live/procfs.h"
#include "stat_field.h"

#include <fcntl.h>
#include <sched.h>

enum {
    STAT_PROCESSOR = 39
};

static nanoseconds last_ran(int directory, const char *path)
{
    SCOPED_FREE char *text = procfs_read(directory, path, NULL);
    const char *line = text ? strstr(text, "\nse.exec_start") : NULL;
    const char *value = line ? strchr(line, ':') : NULL;
    return value ? (nanoseconds)(strtod(value + 1, NULL) * (double)MILLISECOND) : 0;
}

static long last_cpu(int directory, pid_t tid)
{
    SCOPED_FREE char *path = xasprintf("task/%d/stat", tid);
    SCOPED_FREE char *text = procfs_read(directory, path, NULL);
    return text ? (long)procfs_stat_field(text, STAT_PROCESSOR) : -1;
}

/* What to add to the monotonic clock. The two drift apart too slowly to matter in one snapshot. */
static bool measure_offset(size_t cpu, nanoseconds *offset)
{
    cpu_set_t before;
    cpu_set_t only;
    CPU_ZERO(&only);
    CPU_SET(cpu, &only);
    if (sched_getaffinity(0, sizeof before, &before) != 0 ||
        sched_setaffinity(0, sizeof only, &only) != 0)
        return false;
    (void)clock_read(CLOCK_THREAD_CPUTIME_ID); /* which brings our note up to date */
    nanoseconds there = last_ran(AT_FDCWD, "/proc/thread-self/sched");
    *offset = there - clock_now();
    (void)sched_setaffinity(0, sizeof before, &before);
    return there != 0;
}

bool task_blocked_time(struct cpu_clocks *clocks, int directory, pid_t tid, nanoseconds *time)
{
    SCOPED_FREE char *path = xasprintf("task/%d/sched", tid);
    nanoseconds since = last_ran(directory, path);
    long cpu = last_cpu(directory, tid);
    if (!since || cpu < 0 || cpu >= CPU_SETSIZE)
        return false;
    bool added;
    struct cpu_clock *clock = table_put(&clocks->rows, &cpu, &added);
    if (added)
        clock->is_known = measure_offset((size_t)cpu, &clock->offset);
    nanoseconds now = clock_now() + clock->offset;
    *time = now > since ? now - since : 0;
    return clock->is_known;
}
