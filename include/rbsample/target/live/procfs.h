/* Small helpers for the files under /proc. */
#pragma once

#include "rbsample/base/clock.h"
#include "rbsample/base/memory.h"

#include <signal.h>
#include <sys/types.h>

typedef VEC(pid_t) pid_list;

/* From /proc/PID/stat. */
struct proc_stat {
    pid_t pid;
    pid_t parent;
    char state;
    bool is_thread; /* not the leader of its process */
    bool is_kernel;
    bool is_bare_fork; /* has not called exec since it was forked */
    uint32_t threads;
    uint64_t start_time; /* clock ticks after boot */
    remote_addr stack_start;
};

bool proc_stat_read(pid_t pid, struct proc_stat *stat);
/* Whether the process that `stat` was read from is still there and has not exited. */
bool proc_stat_is_current(const struct proc_stat *stat);
nanoseconds proc_stat_age(const struct proc_stat *stat);

/* A whole file, which the caller frees, or NULL. */
char *procfs_read(int directory, const char *path, size_t *length);
/* The start of an open file, NUL-terminated. Fails if it is empty. */
bool procfs_reread(int fd, char *text, size_t size);
/* What follows "\nName:" in a status file, or NULL. */
const char *procfs_field(const char *status, const char *name);
/* The id that a task of the process has in its own pid namespace. `is_nested` may be NULL. */
pid_t procfs_inner_id(int directory, pid_t tid, bool *is_nested);
/* Appends the entries of a folder that are numbers. */
void procfs_list_ids(int directory, const char *path, pid_list *ids);

/* Whether tasks have a `syscall` file, which says where one is blocked. gVisor's have none. */
bool procfs_shows_calls(void);
/* Whether they have a `schedstat`, with exact CPU time and a count of turns. */
bool procfs_shows_turns(void);

bool procfs_read_maps(int directory, mapping_list *mappings);

/* gVisor's waitid reports any stop as a death by a signal that does not exist. */
static inline bool proc_is_misreported_stop(const siginfo_t *info)
{
    return info->si_code == CLD_KILLED && info->si_status == 0x7f;
}

/* The exit status that a shell would give for what waitid reported. */
static inline int proc_shell_status(const siginfo_t *info)
{
    return info->si_code == CLD_EXITED ? info->si_status : 128 + info->si_status;
}
