/* Reading the files under /proc. */
#include "rbsample/target/live/procfs.h"
#include "rbsample/base/alloc.h"
#include "rbsample/base/file.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

enum {
    LARGEST_FILE = 64 << 20
};

/* Fields of the stat file, numbered as in proc(5). */
enum {
    STAT_PARENT = 4,
    STAT_FLAGS = 9,
    STAT_THREADS = 20,
    STAT_START_TIME = 22,
    STAT_STACK_START = 28,
    STAT_EXIT_SIGNAL = 38,
};
enum {
    PF_FORKNOEXEC = 0x40,
    PF_KTHREAD = 0x200000
};

char *procfs_read(int directory, const char *path, size_t *length)
{
    SCOPED_FD int fd = openat(directory, path, O_RDONLY | O_CLOEXEC);
    return fd < 0 ? NULL : file_read_all(fd, LARGEST_FILE, length);
}

bool procfs_reread(int fd, char *text, size_t size)
{
    ssize_t length = pread(fd, text, size - 1, 0);
    text[length > 0 ? length : 0] = '\0';
    return length > 0;
}

const char *procfs_field(const char *status, const char *name)
{
    char heading[32];
    int length = snprintf(heading, sizeof heading, "\n%s:", name);
    const char *found = status ? strstr(status, heading) : NULL;
    return found ? found + length : NULL;
}

void procfs_list_ids(int directory, const char *path, pid_list *ids)
{
    int fd = openat(directory, path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    DIR *folder = fd < 0 ? NULL : fdopendir(fd);
    if (!folder) {
        fd_release(&fd);
        return;
    }
    for (struct dirent *entry; (entry = readdir(folder));) {
        pid_t id = (pid_t)strtol(entry->d_name, NULL, 10);
        if (id > 0)
            vec_push(ids, id);
    }
    closedir(folder);
}

bool procfs_shows_calls(void)
{
    return access("/proc/self/syscall", F_OK) == 0;
}

bool procfs_shows_turns(void)
{
    return access("/proc/self/schedstat", F_OK) == 0;
}

bool proc_stat_read(pid_t pid, struct proc_stat *stat)
{
    char text[1024];
    (void)snprintf(text, sizeof text, "/proc/%d/stat", pid);
    SCOPED_FD int fd = open(text, O_RDONLY | O_CLOEXEC);
    if (fd < 0 || !procfs_reread(fd, text, sizeof text))
        return false;

    /* The name, in parentheses, may hold anything. */
    char *name_end = strrchr(text, ')');
    if (!name_end || strlen(name_end) < 4)
        return false;
    uint64_t fields[STAT_EXIT_SIGNAL + 1];
    char *next = name_end + 3;
    for (size_t field = STAT_PARENT; field < ARRAY_COUNT(fields); field++)
        fields[field] = strtoull(next, &next, 10);

    *stat = (struct proc_stat){
        .pid = pid,
        .parent = (pid_t)fields[STAT_PARENT],
        .state = name_end[2],
        .is_thread = fields[STAT_EXIT_SIGNAL] == UINT64_MAX,
        .is_kernel = fields[STAT_FLAGS] & PF_KTHREAD,
        .is_bare_fork = fields[STAT_FLAGS] & PF_FORKNOEXEC,
        .threads = (uint32_t)fields[STAT_THREADS],
        .start_time = fields[STAT_START_TIME],
        .stack_start = fields[STAT_STACK_START],
    };
    return true;
}

bool proc_stat_is_current(const struct proc_stat *stat)
{
    struct proc_stat now;
    if (!proc_stat_read(stat->pid, &now) || now.start_time != stat->start_time)
        return false;
    /* A leader that has exited is a zombie for as long as its other threads run. */
    return (now.state != 'Z' && now.state != 'X') || now.threads > 1;
}

nanoseconds proc_stat_age(const struct proc_stat *stat)
{
    nanoseconds born = stat->start_time * (SECOND / (nanoseconds)sysconf(_SC_CLK_TCK));
    nanoseconds now = clock_read(CLOCK_BOOTTIME);
    return now > born ? now - born : 0;
}

/* It is the last of the ids on the NSpid line. */
pid_t procfs_inner_id(int directory, pid_t tid, bool *is_nested)
{
    SCOPED_FREE char *path = xasprintf("task/%d/status", tid);
    SCOPED_FREE char *status = procfs_read(directory, path, NULL);
    size_t depth = 0;
    for (const char *ids = procfs_field(status, "NSpid"); ids && *ids == '\t'; depth++) {
        char *end;
        tid = (pid_t)strtol(ids + 1, &end, 10);
        ids = end;
    }
    if (is_nested)
        *is_nested = depth > 1;
    return tid;
}
