/* Working out which of the kernel's ptrace rules stands in the way. */
#include "rbsample/target/live/access.h"
#include "rbsample/base/alloc.h"
#include "rbsample/target/live/procfs.h"
#include "thread_status.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/capability.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <unistd.h>

enum {
    TRACER_READS = 5,
    DEEPEST_TREE = 256
};

static const char container_remedy[] =
    "Give this container the SYS_PTRACE capability: `--cap-add SYS_PTRACE` in Docker, or "
    "`securityContext.capabilities.add: [SYS_PTRACE]` in Kubernetes. Or run rbsample on the host.";

static long long field_number(const char *status, const char *name, int base, long long otherwise)
{
    const char *field = procfs_field(status, name);
    return field ? strtoll(field, NULL, base) : otherwise;
}

/* Each runtime leaves one of these. The files are for a process that sudo has given a new
 * environment. */
bool proc_in_container(void)
{
    static const char *const files[] = {"/.dockerenv", "/run/.containerenv",
                                        "/run/systemd/container", "/var/run/secrets/kubernetes.io"};
    bool found = getenv("KUBERNETES_SERVICE_HOST") || getenv("ECS_CONTAINER_METADATA_URI_V4") ||
                 getenv("container");
    for (size_t i = 0; i < ARRAY_COUNT(files) && !found; i++)
        found = access(files[i], F_OK) == 0;
    return found;
}

bool proc_has_capability(int capability)
{
    SCOPED_FREE char *status = procfs_read(AT_FDCWD, "/proc/self/status", NULL);
    return field_number(status, "CapEff", 16, 0) >> capability & 1;
}

static int yama_scope(void)
{
    SCOPED_FREE char *scope = procfs_read(AT_FDCWD, "/proc/sys/kernel/yama/ptrace_scope", NULL);
    return scope ? (int)strtol(scope, NULL, 10) : -1;
}

bool proc_yama_bars_children(void)
{
    int scope = yama_scope();
    return scope >= 3 || (scope == 2 && !proc_has_capability(CAP_SYS_PTRACE));
}

static bool is_our_descendant(pid_t pid)
{
    struct proc_stat stat = {.parent = pid};
    for (int depth = 0; depth < DEEPEST_TREE && proc_stat_read(stat.parent, &stat); depth++) {
        if (stat.parent == getpid())
            return true;
    }
    return false;
}

/* Another rbsample is a tracer for microseconds at a time, which is no obstacle. */
static pid_t lasting_tracer(pid_t pid)
{
    struct thread_status status;
    for (int reads = 0; reads < TRACER_READS; reads++) {
        clock_sleep_until(reads ? clock_now() + MILLISECOND : 0);
        if (!thread_status_read(pid, &status) || !status.tracer)
            return 0;
    }
    pid_t tracer = status.tracer;
    return thread_status_read(tracer, &status) ? status.pid : tracer;
}

/*
 * Mirrors sigio_perm(), in which no capability counts: the owner of a descriptor signals a process
 * if it is the host's root, or has the real or the saved user id of that process.
 */
static bool may_send_sigio(const char *status)
{
    SCOPED_FREE char *map = procfs_read(AT_FDCWD, "/proc/self/uid_map", NULL);
    char *outside = NULL;
    bool is_hosts_root =
        geteuid() == 0 &&
        (!map || (strtoul(map, &outside, 10) == 0 && strtoul(outside, NULL, 10) == 0));
    const char *field = procfs_field(status, "Uid");
    if (is_hosts_root || !field)
        return true;
    char *next;
    uid_t real = (uid_t)strtoul(field, &next, 10);
    (void)strtoul(next, &next, 10);
    uid_t saved = (uid_t)strtoul(next, NULL, 10);
    return geteuid() == real || geteuid() == saved || getuid() == real || getuid() == saved;
}

void proc_access_read(pid_t pid, struct proc_access *access)
{
    SCOPED_FREE char *path = xasprintf("/proc/%d/status", pid);
    SCOPED_FREE char *theirs = procfs_read(AT_FDCWD, path, NULL);
    uid_t owner = (uid_t)field_number(theirs, "Uid", 10, -1);
    /* The files of a process that is not dumpable belong to root. */
    struct stat file;
    *access = (struct proc_access){
        .privileged = proc_has_capability(CAP_SYS_PTRACE),
        .same_user = owner == geteuid() && field_number(theirs, "Gid", 10, -1) == getegid(),
        .dumpable = stat(path, &file) != 0 || file.st_uid == owner,
        .yama_scope = yama_scope(),
        .may_send_sigio = may_send_sigio(theirs),
        .tracer = lasting_tracer(pid),
        .owner = owner,
    };
}

bool proc_access_is_denied(pid_t pid)
{
    char byte;
    SCOPED_FREE char *path = xasprintf("/proc/%d/mem", pid);
    SCOPED_FD int mem = open(path, O_RDONLY | O_CLOEXEC);
    /* A seccomp filter may forbid the call and not the file. */
    if (mem >= 0 &&
        process_vm_readv(pid, &(struct iovec){&byte, 1}, 1, &(struct iovec){NULL, 1}, 1, 0) >= 0)
        return false;
    return errno == EACCES || errno == EPERM;
}

static const char *obstacle(const struct proc_access *access, bool is_descendant)
{
    if (access->yama_scope >= 3)
        return "kernel.yama.ptrace_scope is 3, which forbids it for everyone";
    if (access->privileged)
        return "a security policy (seccomp, AppArmor or SELinux) or a user namespace forbids it";
    if (!access->same_user)
        return "it belongs to another user or group, and rbsample lacks CAP_SYS_PTRACE";
    if (!access->dumpable)
        return "it is not dumpable, as after changing its user, and rbsample lacks CAP_SYS_PTRACE";
    if (access->yama_scope == 1 && !is_descendant)
        return "kernel.yama.ptrace_scope is 1, which allows only descendants without "
               "CAP_SYS_PTRACE";
    if (access->yama_scope == 2)
        return "kernel.yama.ptrace_scope is 2, which requires CAP_SYS_PTRACE";
    return "it has capabilities that rbsample lacks, or a security policy forbids it";
}

/* What an ordinary user can do other than sudo, as the end of a sentence. */
static const char *way_without_root(const struct proc_access *access, bool is_descendant)
{
    if (access->yama_scope < 2)
        return is_descendant ? "" : ", or start the program with `rbsample record -- COMMAND`";
    if (!access->same_user || !access->dumpable)
        return "";
    return is_descendant ? ", or have root run `sysctl kernel.yama.ptrace_scope=1`"
                         : ", or have root run `sysctl kernel.yama.ptrace_scope=0`";
}

bool proc_access_explain(pid_t pid, struct error *error)
{
    struct proc_access access;
    proc_access_read(pid, &access);
    bool is_descendant = is_our_descendant(pid);
    bool in_container = proc_in_container();
    error_set(error, "no permission to read process %d: %s", pid, obstacle(&access, is_descendant));
    if (access.yama_scope >= 3)
        return error_remedy(error, "Only a reboot with a lower setting lifts that.");
    if (access.privileged)
        return error_remedy(error, "Allow ptrace and process_vm_readv in the policy%s.",
                            in_container ? ", or run rbsample as root on the host" : "");
    if (geteuid() == 0)
        return error_remedy(error, "%s",
                            in_container ? container_remedy
                                         : "Run rbsample where root keeps CAP_SYS_PTRACE. In a "
                                           "systemd unit, add that to CapabilityBoundingSet.");
    return error_remedy(error, "Run rbsample with sudo%s.%s%s",
                        way_without_root(&access, is_descendant), in_container ? " " : "",
                        in_container ? container_remedy : "");
}

bool proc_access_check_kernel(struct error *error)
{
    if (procfs_shows_calls())
        return true;
    error_set(error, "a thread that waits has no native frames, system call or peer, since this "
                     "kernel, like gVisor, has no /proc/PID/syscall");
    return error_remedy(error, "Ruby frames are whole. For the rest, run outside the sandbox.");
}
