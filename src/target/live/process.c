/* A live process behind the interface of a process. */
#include "rbsample/target/live/process.h"
#include "calls.h"
#include "death.h"
#include "files.h"
#include "rbsample/base/alloc.h"
#include "rbsample/base/text.h"
#include "rbsample/target/live/access.h"
#include "rbsample/target/live/procfs.h"
#include "tasks.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

enum {
    RANGES_PER_CALL = 64,
    AUXV_SIZE = 512
};

struct live_process {
    struct process process;
    int directory; /* /proc/PID, which goes stale rather than follow a reused pid */
    int mem;
    int pidfd; /* or -1 */
    bool lacks_vm_readv;
    /* In gVisor, `mem` follows an exec. The auxiliary vector, with its random addresses, tells. */
    int auxv_fd; /* or -1 */
    char auxv[AUXV_SIZE];
    struct process_files files;
};

static struct live_process *live_of(const struct process *process)
{
    return CONTAINER_OF(process, struct live_process, process);
}

/* `mem` is tied to one address space. It reads nothing once that is gone, and fails before. */
static bool is_gone(const struct process *process)
{
    const struct live_process *live = live_of(process);
    char byte;
    if (live->auxv_fd < 0)
        return pread(live->mem, &byte, 1, 0) == 0;
    char auxv[AUXV_SIZE] = {0};
    return pread(live->auxv_fd, auxv, sizeof auxv, 0) <= 0 ||
           memcmp(auxv, live->auxv, sizeof auxv) != 0;
}

static struct iovec remote_iovec(remote_addr address, size_t size)
{
    /* NOLINTNEXTLINE(performance-no-int-to-ptr): the kernel takes the address as a pointer. */
    return (struct iovec){(void *)(uintptr_t)address, size};
}

static size_t read_through_mem(const struct process *process, const struct memory_range *ranges,
                               size_t count)
{
    size_t done = 0;
    while (done < count && pread(live_of(process)->mem, ranges[done].bytes, ranges[done].size,
                                 (off_t)ranges[done].address) == (ssize_t)ranges[done].size)
        done++;
    return done;
}

static size_t read_some(const struct process *process, const struct memory_range *ranges,
                        size_t count)
{
    struct iovec local[RANGES_PER_CALL];
    struct iovec remote[RANGES_PER_CALL];
    if (count == 0 || live_of(process)->lacks_vm_readv)
        return read_through_mem(process, ranges, count);
    for (size_t i = 0; i < count; i++) {
        local[i] = (struct iovec){ranges[i].bytes, ranges[i].size};
        remote[i] = remote_iovec(ranges[i].address, ranges[i].size);
    }
    ssize_t got = process_vm_readv(process->pid, local, count, remote, count, 0);
    /* The call goes by the leader, which may have exited before its threads. */
    if (got < 0)
        return errno == ESRCH ? read_through_mem(process, ranges, count) : 0;
    size_t done = 0;
    for (size_t left = (size_t)got; done < count && ranges[done].size <= left; done++)
        left -= ranges[done].size;
    return done;
}

static size_t read_ranges(struct memory *memory, const struct memory_range *ranges, size_t count)
{
    const struct process *process = CONTAINER_OF(memory, struct process, memory);
    memory->reads++;
    size_t done = 0;
    while (done < count) {
        size_t asked = count - done < RANGES_PER_CALL ? count - done : RANGES_PER_CALL;
        size_t got = read_some(process, ranges + done, asked);
        done += got;
        if (got < asked)
            break;
    }
    return done;
}

static bool list_mappings(struct address_space *space, mapping_list *mappings)
{
    const struct process *process = CONTAINER_OF(space, struct process, space);
    /* After an exec, the file describes another program. */
    return procfs_read_maps(live_of(process)->directory, mappings) && !is_gone(process);
}

static int open_mapped(struct address_space *space, const struct mapping *mapping)
{
    const struct process *process = CONTAINER_OF(space, struct process, space);
    /* The process has had this file open already, so our rights give it nothing new. */
    SCOPED_FREE char *path = xasprintf("/proc/self/fd/%d/map_files/%" PRIx64 "-%" PRIx64,
                                       live_of(process)->directory, mapping->start, mapping->end);
    return rights_open(&(struct rights){.holder = RIGHTS_OF_SELF}, path);
}

static const struct process_files *current_files(struct address_space *space)
{
    struct live_process *live = CONTAINER_OF(space, struct live_process, process.space);
    proc_files_refresh(&live->files, &live->process, live->directory);
    return &live->files;
}

static bool explain_failure(pid_t pid, int cause, struct error *error)
{
    struct proc_stat stat;
    if (!proc_stat_read(pid, &stat)) {
        /* procfs mounted with hidepid hides other users' processes. */
        if (kill(pid, 0) != 0 && errno == EPERM)
            return proc_access_explain(pid, error);
        error_set(error, "there is no process %d", pid);
        return error_remedy(error, "Find the pid with `pgrep -a ruby`. For a process in a "
                                   "container, use the pid that it has where rbsample runs.");
    }
    if (stat.is_kernel)
        return error_set(error, "process %d is a kernel thread, not Ruby", pid);
    if (!proc_stat_is_current(&stat))
        return error_set(error, "process %d has exited", pid);
    if (cause == EACCES || cause == EPERM)
        return proc_access_explain(pid, error);
    return error_set(error, "cannot open the memory of process %d: %s", pid, strerror(cause));
}

static void close_process(struct process *process)
{
    struct live_process *live = live_of(process);
    fd_release(&live->directory);
    fd_release(&live->mem);
    fd_release(&live->pidfd);
    fd_release(&live->auxv_fd);
    proc_files_close(&live->files);
    free(live);
}

/* The errno of reading one byte with process_vm_readv, or zero. */
static int try_vm_readv(pid_t pid, remote_addr address)
{
    char byte;
    struct iovec local = {&byte, 1};
    struct iovec remote = remote_iovec(address, 1);
    return process_vm_readv(pid, &local, 1, &remote, 1, 0) < 0 ? errno : 0;
}

static enum process_liveness read_liveness(const struct process *process, remote_addr probe)
{
    bool refused = try_vm_readv(process->pid, probe) == EPERM;
    if (is_gone(process))
        return PROCESS_GONE;
    return refused ? PROCESS_FORBIDDEN : PROCESS_ALIVE;
}

static char *read_title(const struct process *process)
{
    char title[512];
    SCOPED_FD int fd = openat(live_of(process)->directory, "cmdline", O_RDONLY | O_CLOEXEC);
    ssize_t got = fd < 0 ? -1 : read(fd, title, sizeof title);
    if (got <= 0 || is_gone(process))
        return NULL;
    size_t length = (size_t)got;
    for (size_t i = 0; i < length; i++) {
        if (title[i] == '\0' || title[i] == '\n')
            title[i] = ' ';
    }
    /* Process.setproctitle pads what is left of the old arguments. */
    while (length > 0 && title[length - 1] == ' ')
        length--;
    return length ? text_clean_name(title, length) : NULL;
}

static uint64_t read_resident(const struct process *process)
{
    char text[128];
    SCOPED_FD int fd = openat(live_of(process)->directory, "statm", O_RDONLY | O_CLOEXEC);
    if (fd < 0 || !procfs_reread(fd, text, sizeof text))
        return 0;
    uint64_t pages = strtoull(text + strcspn(text, " "), NULL, 10);
    return pages * (uint64_t)sysconf(_SC_PAGESIZE);
}

static struct tasks *open_tasks(const struct process *process)
{
    return live_tasks_new(process->pid, live_of(process)->directory);
}

static struct waits *open_waits(struct process *process, enum wait_effort effort)
{
    return live_waits_new(process, live_of(process)->directory, live_of(process)->pidfd, effort);
}

static int fatal_signal(const struct process *process)
{
    return proc_fatal_signal(live_of(process)->directory, live_of(process)->pidfd);
}

static void allow_for_sandbox(struct live_process *live)
{
    live->lacks_vm_readv = try_vm_readv(live->process.pid, 0) == ENOSYS;
    live->auxv_fd =
        procfs_shows_calls() ? -1 : openat(live->directory, "auxv", O_RDONLY | O_CLOEXEC);
    if (live->auxv_fd >= 0 && pread(live->auxv_fd, live->auxv, sizeof live->auxv, 0) < 0)
        fd_release(&live->auxv_fd);
}

struct process *live_process_open(pid_t pid, struct error *error)
{
    static const struct process_methods methods = {is_gone,       read_liveness, read_title,
                                                   read_resident, open_tasks,    open_waits,
                                                   fatal_signal,  close_process};
    struct live_process *live = xcalloc(1, sizeof *live);
    struct process *process = &live->process;
    char path[32];
    (void)snprintf(path, sizeof path, "/proc/%d", pid);
    *process = (struct process){
        .methods = &methods,
        .pid = pid,
        .memory = {.read = read_ranges},
        .space = {&process->memory, pid, list_mappings, open_mapped, current_files},
    };
    live->files = (struct process_files){.rights = {.has_root = true, .root = -1}, .mounts = -1};
    live->directory = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);
    live->pidfd = (int)syscall(SYS_pidfd_open, pid, 0);
    live->mem = openat(live->directory, "mem", O_RDONLY | O_CLOEXEC);
    int cause = live->mem < 0 ? errno : 0;
    allow_for_sandbox(live);
    if (!cause) {
        enum process_liveness liveness = read_liveness(process, 0);
        cause = liveness == PROCESS_GONE ? ESRCH : liveness == PROCESS_FORBIDDEN ? EPERM : 0;
    }
    if (!cause) {
        current_files(&process->space);
        return process;
    }
    explain_failure(pid, cause, error);
    close_process(process);
    return NULL;
}

uint64_t live_set_descriptor_limit(uint64_t wanted)
{
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) != 0)
        return 0;
    uint64_t old = limit.rlim_cur;
    limit.rlim_cur = wanted < limit.rlim_max ? wanted : limit.rlim_max;
    (void)setrlimit(RLIMIT_NOFILE, &limit);
    return old;
}
