/* Reading a thread's status, stat and fdinfo files. */
#include "thread_status.h"
#include "rbsample/base/alloc.h"
#include "rbsample/target/live/procfs.h"

#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

/* Enough for the fields that are read, which come first in each file. */
enum {
    TEXT_SIZE = 1024
};

/* `text` holds the file's path, and then its start. */
static bool read_in_place(char text[TEXT_SIZE])
{
    SCOPED_FD int fd = open(text, O_RDONLY | O_CLOEXEC);
    return fd >= 0 && procfs_reread(fd, text, TEXT_SIZE);
}

bool thread_status_read(pid_t tid, struct thread_status *status)
{
    char text[TEXT_SIZE];
    (void)snprintf(text, sizeof text, "/proc/%d/status", tid);
    if (!read_in_place(text))
        return false;
    const char *pid = procfs_field(text, "Tgid");
    const char *state = procfs_field(text, "State");
    const char *tracer = procfs_field(text, "TracerPid");
    if (!pid || !state || !tracer)
        return false;
    *status = (struct thread_status){(pid_t)strtol(pid, NULL, 10), state[1],
                                     (pid_t)strtol(tracer, NULL, 10)};
    return true;
}

nanoseconds thread_stat_cpu_time(const char *stat)
{
    enum {
        FIELDS_FROM_NAME_TO_UTIME = 12
    };
    char *next = strrchr(stat, ')');
    for (int field = 0; next && field < FIELDS_FROM_NAME_TO_UTIME; field++)
        next = strchr(next + 1, ' ');
    if (!next)
        return 0;
    uint64_t ticks = strtoull(next, &next, 10);
    ticks += strtoull(next, NULL, 10);
    return ticks * (SECOND / (nanoseconds)sysconf(_SC_CLK_TCK));
}

nanoseconds thread_cpu_time(pid_t pid, pid_t tid)
{
    char text[TEXT_SIZE];
    (void)snprintf(text, sizeof text, "/proc/%d/task/%d/stat", pid, tid);
    return read_in_place(text) ? thread_stat_cpu_time(text) : 0;
}

bool thread_fd_is_blocking(pid_t tid, int fd)
{
    char text[TEXT_SIZE];
    (void)snprintf(text, sizeof text, "/proc/%d/fdinfo/%d", tid, fd);
    const char *flags = read_in_place(text) ? procfs_field(text, "flags") : NULL;
    return flags && !(strtol(flags, NULL, 8) & O_NONBLOCK);
}
