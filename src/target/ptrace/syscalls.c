/* The system calls that a mere stop can fail or cut short. */
#include "syscalls.h"
#include "../live/thread_status.h"
#include "rbsample/arch/arch.h"
#include "rbsample/base/alloc.h"

#include <errno.h>
#include <limits.h>
#include <stddef.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/uio.h>

/*
 * Calls that fail with EINTR after a mere stop (see signal(7)) and have then done nothing, so that
 * making them again is safe. The socket calls do so when the socket has a timeout.
 */
static bool is_safe_to_restart(long call)
{
    switch (call) {
#ifdef SYS_epoll_wait /* newer architectures have only the next two */
    case SYS_epoll_wait:
#endif
    case SYS_epoll_pwait:
    case SYS_epoll_pwait2:
    case SYS_rt_sigtimedwait:
    case SYS_semop:
    case SYS_semtimedop:
    case SYS_io_getevents:
    case SYS_io_uring_enter:
    case SYS_accept:
    case SYS_accept4:
    case SYS_connect:
    case SYS_read:
    case SYS_readv:
    case SYS_recvfrom:
    case SYS_recvmsg:
    case SYS_recvmmsg:
    case SYS_write:
    case SYS_writev:
    case SYS_sendto:
    case SYS_sendmsg:
    case SYS_sendmmsg:
        return true;
    default:
        return false;
    }
}

bool system_call_needs_restart(const struct system_call *call)
{
    return call->result == -EINTR && is_safe_to_restart(call->number);
}

static bool read_argument(pid_t tid, uint64_t address, struct iovec into)
{
    struct iovec remote = {(void *)(uintptr_t)address, into.iov_len};
    return process_vm_readv(tid, &into, 1, &remote, 1, 0) == (ssize_t)into.iov_len;
}

struct thread_memory {
    struct memory memory;
    pid_t tid;
};

static size_t read_ranges(struct memory *memory, const struct memory_range *ranges, size_t count)
{
    pid_t tid = CONTAINER_OF(memory, struct thread_memory, memory)->tid;
    size_t done = 0;
    while (done < count && read_argument(tid, ranges[done].address,
                                         (struct iovec){ranges[done].bytes, ranges[done].size}))
        done++;
    return done;
}

struct system_call system_call_of(pid_t tid, const struct register_set *set)
{
    struct thread_memory thread = {{.read = read_ranges}, tid};
    return arch_host()->read_system_call(set, &thread.memory);
}

static uint64_t vector_size(pid_t tid, uint64_t address, uint64_t count)
{
    struct iovec parts[IOV_MAX];
    uint64_t size = 0;
    if (count > IOV_MAX ||
        !read_argument(tid, address, (struct iovec){parts, count * sizeof *parts}))
        return 0;
    for (size_t i = 0; i < count; i++)
        size += parts[i].iov_len;
    return size;
}

static uint64_t message_size(pid_t tid, uint64_t address)
{
    struct msghdr message;
    if (!read_argument(tid, address, (struct iovec){&message, sizeof message}))
        return 0;
    return vector_size(tid, (uintptr_t)message.msg_iov, message.msg_iovlen);
}

/* How many bytes the call waits to move if its descriptor blocks. Zero if any count will do. */
static uint64_t bytes_awaited(pid_t tid, const struct system_call *call)
{
    const uint64_t *arguments = call->arguments;
    switch (call->number) {
    case SYS_write:
        return arguments[2];
    case SYS_writev:
        return vector_size(tid, arguments[1], arguments[2]);
    case SYS_sendto:
        return arguments[3] & MSG_DONTWAIT ? 0 : arguments[2];
    case SYS_sendmsg:
        return arguments[2] & MSG_DONTWAIT ? 0 : message_size(tid, arguments[1]);
    case SYS_recvfrom:
        return (arguments[3] & (MSG_WAITALL | MSG_DONTWAIT)) == MSG_WAITALL ? arguments[2] : 0;
    case SYS_sendfile:
        return arguments[3];
    default:
        return 0;
    }
}

bool system_call_was_cut_short(pid_t tid, const struct system_call *call)
{
    if (call->result <= 0)
        return call->lacks_first_argument && system_call_needs_restart(call);
    uint64_t moved = (uint64_t)call->result;
    if (call->number == SYS_getrandom)
        return moved < call->arguments[1];
    return moved < bytes_awaited(tid, call) &&
           (call->lacks_first_argument || thread_fd_is_blocking(tid, (int)call->arguments[0]));
}
