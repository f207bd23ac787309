/*
 * Breakpoints as perf events. Debug registers that are set through ptrace outlive their tracer, and
 * perf's own `sigtrap` can leave a fatal SIGTRAP pending, so neither is used.
 */
#include "rbsample/target/ptrace/watchpoint.h"
#include "rbsample/base/alloc.h"
#include "rbsample/target/live/access.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/hw_breakpoint.h>
#include <linux/perf_event.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <unistd.h>

/* The kernel wants a valid address even for a watchpoint that is off. Nothing is ever mapped here.
 */
enum {
    NOWHERE = 8
};

/* To change its aim, the kernel wants every other attribute as it has it now. */
static struct perf_event_attr attributes(struct watchpoint_aim aim, uint64_t period)
{
    return (struct perf_event_attr){
        .type = PERF_TYPE_BREAKPOINT,
        .size = sizeof(struct perf_event_attr),
        .bp_type = aim.kind == WATCH_EXECUTE ? HW_BREAKPOINT_X : HW_BREAKPOINT_W,
        .bp_addr = aim.address ? aim.address : NOWHERE,
        .bp_len = aim.kind == WATCH_EXECUTE ? arch_host()->breakpoint_size : HW_BREAKPOINT_LEN_8,
        .sample_period = period,
        .disabled = !aim.address,
        .exclude_kernel = 1,
        .exclude_hv = 1,
        .remove_on_exec = 1,
    };
}

size_t watchpoint_count(void)
{
    return arch_host()->watchpoint_count;
}

/* The signal is chosen before it is switched on: the default, SIGIO, would end the target. */
bool watchpoint_route_signal(int fd, pid_t tid)
{
    struct f_owner_ex owner = {F_OWNER_TID, tid};
    return fcntl(fd, F_SETSIG, SIGURG) == 0 && fcntl(fd, F_SETOWN_EX, &owner) == 0 &&
           fcntl(fd, F_SETFL, O_ASYNC) == 0;
}

bool watchpoint_open(struct watchpoint *watchpoint, pid_t tid)
{
    *watchpoint = (struct watchpoint){.period = 1};
    struct perf_event_attr wanted = attributes(watchpoint->aim, watchpoint->period);
    watchpoint->fd = (int)syscall(SYS_perf_event_open, &wanted, tid, -1, -1, PERF_FLAG_FD_CLOEXEC);
    if (watchpoint->fd < 0)
        return false;
    if (watchpoint_route_signal(watchpoint->fd, tid))
        return true;
    int cause = errno;
    watchpoint_close(watchpoint);
    errno = cause;
    return false;
}

void watchpoint_close(struct watchpoint *watchpoint)
{
    fd_release(&watchpoint->fd);
}

bool watchpoint_set_aim(struct watchpoint *watchpoint, struct watchpoint_aim aim)
{
    if (aim.address == watchpoint->aim.address &&
        (!aim.address || aim.kind == watchpoint->aim.kind))
        return true;
    struct perf_event_attr wanted = attributes(aim, watchpoint->period);
    bool aimed = ioctl(watchpoint->fd, PERF_EVENT_IOC_MODIFY_ATTRIBUTES, &wanted) == 0;
    /* A change that fails leaves it off. */
    watchpoint->aim = aimed ? aim : (struct watchpoint_aim){0};
    return aimed;
}

bool watchpoint_set_period(struct watchpoint *watchpoint, uint64_t period)
{
    if (period == 1 && watchpoint->period == 1)
        return true;
    if (ioctl(watchpoint->fd, PERF_EVENT_IOC_PERIOD, &period) != 0)
        return false;
    watchpoint->period = period;
    return true;
}

bool watchpoint_check_processor(const char *user, struct error *error)
{
    if (watchpoint_count() > 0)
        return true;
    return error_set(error,
                     "%s needs hardware watchpoints, which rbsample does not use on %s, where they "
                     "could hang the target",
                     user, arch_host()->name);
}

bool watchpoint_probe(struct watchpoint *watchpoint, struct error *error)
{
    if (!watchpoint_check_processor("sampling allocations", error))
        return error_remedy(error, "`rbsample heap --owners --growth 1m` finds a leak without.");
    return watchpoint_open(watchpoint, gettid()) || watchpoint_explain(errno, error);
}

bool watchpoint_check_access(pid_t pid, struct error *error)
{
    struct proc_access access;
    proc_access_read(pid, &access);
    if (access.may_send_sigio)
        return true;
    error_set(error,
              "allocations are sampled with watchpoints that signal the target, and the kernel "
              "drops those signals since process %d belongs to another user (uid %u)",
              pid, access.owner);
    return error_remedy(error, "Run rbsample as that user, or as root on the host. No capability "
                               "makes up for it. `rbsample heap` works without.");
}

bool watchpoint_explain(int cause, struct error *error)
{
    error_set(error,
              "allocations are sampled with hardware watchpoints, and the kernel refused "
              "perf_event_open: %s",
              strerror(cause));
    switch (cause) {
    case EACCES:
    case EPERM:
        return error_remedy(
            error,
            "Run as root, or set kernel.perf_event_paranoid to 2 or less. Above 2, "
            "Debian's and Ubuntu's kernels want CAP_SYS_ADMIN, and others take "
            "CAP_PERFMON.%s",
            proc_in_container() ? " Give this container that capability, or run on the host." : "");
    case ENOSPC:
        return error_remedy(error, "Something else is using the thread's debug registers. End "
                                   "that debugger or profiler first.");
    case EMFILE:
    case ENFILE:
        return error_remedy(error,
                            "Each thread takes up to seven descriptors. Raise `ulimit -Hn`.");
    default:
        return error_remedy(error, "This needs Linux 5.13 or later, and no sandbox that hides the "
                                   "call. `rbsample heap` works without it.");
    }
}
