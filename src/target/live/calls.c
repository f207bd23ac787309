/* Reading the arguments of a blocking system call, and saying what its descriptors are. */
#include "calls.h"
#include "others.h"
#include "rbsample/target/live/procfs.h"
#include "sockets.h"

#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <stdio.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    MOST_TEXTS = 4096,
    MOST_SELECTED = 1 << 16
};

static void forget_listings(struct listings *listings)
{
    vec_free(&listings->children);
    table_free(&listings->child_ids);
    table_free(&listings->pipe_ends);
    free(listings->locks);
    vec_each (text, &listings->socket_tables)
        free(*text);
    vec_free(&listings->socket_tables);
    table_free(&listings->sockets);
    *listings = (struct listings){0};
}

static struct live_waits *begin_call(struct waits *shown)
{
    struct live_waits *waits = CONTAINER_OF(shown, struct live_waits, shown);
    if (waits->effort == WAIT_SPARING)
        forget_listings(&waits->listings);
    if (strings_count(&waits->texts) > MOST_TEXTS) {
        strings_free(&waits->texts);
        waits->texts = (struct strings){0};
        table_clear(&waits->known);
    }
    return waits;
}

static bool describe_pipe(struct live_waits *waits, uint64_t inode, struct wait *wait)
{
    wait->kind = WAIT_PIPE;
    nanoseconds began = waits_begin_slow_work(waits);
    if (began) {
        others_find_pipe_end(waits, inode, wait);
        waits_end_slow_work(waits, began);
    }
    return began != 0;
}

/* `wait` has the kernel's name for it, such as "socket:[4242]". */
static void describe_by_inode(struct live_waits *waits, struct wait *wait)
{
    uint64_t inode = strtoull(strchr(wait->peer, '[') + 1, NULL, 10);
    const struct known_inode *known = table_find(&waits->known, &inode);
    if (known && known->wait.fd == wait->fd) {
        *wait = known->wait;
    } else if (*wait->peer == 'p' ? describe_pipe(waits, inode, wait)
                                  : socket_describe(waits, inode, wait)) {
        others_name(waits, wait);
        wait->seen_at = clock_now();
        table_put(&waits->known, &inode, NULL)->wait = *wait;
    }
}

/* Gives NULL for one that is closed, or is only a way to wake the thread, as Ruby's own are. */
static struct wait *add_descriptor(struct live_waits *waits, int fd, wait_list *found)
{
    char link[32];
    char name[PATH_MAX];
    (void)snprintf(link, sizeof link, "fd/%d", fd);
    ssize_t length = fd < 0 || found->count >= WAIT_LIMIT
                         ? 0
                         : readlinkat(waits->directory, link, name, sizeof name);
    if (length <= 0)
        return NULL;
    struct wait wait = {*name == '/' ? WAIT_FILE : WAIT_OTHER, fd,
                        .peer = waits_keep(waits, name, (size_t)length)};
    if (text_ends_with(wait.peer, ":[eventfd]") || text_ends_with(wait.peer, ":[timerfd]"))
        return NULL;
    if (text_starts_with(wait.peer, "socket:[") || text_starts_with(wait.peer, "pipe:["))
        describe_by_inode(waits, &wait);
    vec_push(found, wait);
    return vec_last(found);
}

/* Listing the members holds up the process's own calls on the set, for a time that grows with it.
 */
static void add_epoll(struct live_waits *waits, int fd, wait_list *found)
{
    nanoseconds began = waits_begin_slow_work(waits);
    if (began) {
        SCOPED_FREE char *path = xasprintf("fdinfo/%d", fd);
        SCOPED_FREE char *info = procfs_read(waits->directory, path, NULL);
        waits->last_epoll = fd;
        waits->last_epoll_members.count = 0;
        for (const char *next = info; (next = procfs_field(next, "tfd"));)
            vec_push(&waits->last_epoll_members, (int)strtol(next, NULL, 10));
    }
    size_t limit = waits->effort == WAIT_THOROUGH ? WAIT_LIMIT : WAIT_SPARING_LIMIT;
    for (size_t i = 0;
         waits->last_epoll == fd && i < waits->last_epoll_members.count && found->count < limit;
         i++)
        add_descriptor(waits, waits->last_epoll_members.items[i], found);
    if (began)
        waits_end_slow_work(waits, began);
}

/* Says whether there is room for more. Waiting for an epoll set is waiting for its members. */
static bool add_polled(struct live_waits *waits, int fd, wait_list *found)
{
    const struct wait *added = add_descriptor(waits, fd, found);
    if (added && text_ends_with(added->peer, ":[eventpoll]")) {
        found->count--;
        add_epoll(waits, fd, found);
    }
    return found->count < (waits->effort == WAIT_THOROUGH ? WAIT_LIMIT : WAIT_SPARING_LIMIT);
}

/* For descriptors that were listed from memory which the thread may have used again since. */
static void forget_history(wait_list *found)
{
    vec_each (wait, found)
        wait->seen_at = 0;
}

static void add_poll(struct live_waits *waits, const uint64_t *arguments, struct memory *copy,
                     wait_list *found)
{
    struct pollfd polled[WAIT_LIMIT];
    size_t count = arguments[1] < WAIT_LIMIT ? arguments[1] : WAIT_LIMIT;
    bool is_copied = memory_read(copy, arguments[0], polled, count * sizeof *polled);
    bool goes_on =
        is_copied || memory_read(waits->memory, arguments[0], polled, count * sizeof *polled);
    for (size_t i = 0; goes_on && i < count; i++)
        goes_on = add_polled(waits, polled[i].fd, found);
    if (!is_copied)
        forget_history(found);
}

static void add_select(struct live_waits *waits, const uint64_t *arguments, wait_list *found)
{
    uint8_t sets[3][MOST_SELECTED / CHAR_BIT];
    uint32_t count =
        (uint32_t)arguments[0] < MOST_SELECTED ? (uint32_t)arguments[0] : MOST_SELECTED;
    size_t size = (count + CHAR_BIT - 1) / CHAR_BIT;
    for (size_t set = 0; set < ARRAY_COUNT(sets); set++) {
        if (!arguments[1 + set] || !memory_read(waits->memory, arguments[1 + set], sets[set], size))
            memset(sets[set], 0, size);
    }
    for (uint32_t fd = 0; fd < count; fd++) {
        size_t byte = fd / CHAR_BIT;
        if (((sets[0][byte] | sets[1][byte] | sets[2][byte]) >> fd % CHAR_BIT & 1) &&
            !add_polled(waits, (int)fd, found))
            return;
    }
}

/* A Unix socket has no peer until the server has room for it, so the call's address is used. */
static void add_connect(struct live_waits *waits, const uint64_t *arguments, wait_list *found)
{
    struct sockaddr_storage address = {0};
    size_t size = (uint32_t)arguments[2];
    if (size > sizeof address || !memory_read(waits->memory, arguments[1], &address, size))
        return;
    const char *peer = socket_address_text(waits, &address, size);
    if (peer)
        vec_push(found, {address.ss_family == AF_UNIX ? WAIT_UNIX : WAIT_TCP, (int)arguments[0],
                         .peer = peer});
}

static void add_lock(struct live_waits *waits, int fd, wait_list *found)
{
    struct wait *wait = add_descriptor(waits, fd, found);
    if (!wait)
        return;
    wait->kind = WAIT_LOCK;
    /* Listing the locks holds up every process that wants one. */
    if (waits->effort == WAIT_THOROUGH)
        others_find_lock_holder(waits, wait);
    others_name(waits, wait);
}

static void add_path(struct live_waits *waits, remote_addr address, wait_list *found)
{
    char path[PATH_MAX];
    if (memory_read_text(waits->memory, address, path, sizeof path) && *path)
        vec_push(found, {WAIT_FILE, -1, .peer = waits_keep(waits, path, strlen(path))});
}

/* The file has the call's number, six arguments, the stack pointer and the pc. */
static struct system_call read_call(const struct live_waits *waits, pid_t tid, uint64_t sp)
{
    enum {
        ARGUMENTS = 6
    };
    char text[256];
    (void)snprintf(text, sizeof text, "task/%d/syscall", tid);
    SCOPED_FD int fd = openat(waits->directory, text, O_RDONLY | O_CLOEXEC);
    struct system_call call = {.number = -1};
    if (fd < 0 || !procfs_reread(fd, text, sizeof text))
        return call;
    char *next;
    long number = strtol(text, &next, 10);
    for (size_t i = 0; i < ARGUMENTS; i++) {
        uint64_t argument = strtoull(next, &next, 16);
        if (i < ARRAY_COUNT(call.arguments))
            call.arguments[i] = argument;
    }
    call.number = strtoull(next, NULL, 16) == sp ? number : -1;
    return call;
}

static bool of_call(struct waits *shown, const struct task *task, const struct system_call *call,
                    struct memory *copy, wait_list *found)
{
    struct live_waits *waits = begin_call(shown);
    const uint64_t *arguments = call->arguments;
    int first = (int)arguments[0];
    switch (call->number) {
    case SYS_read:
    case SYS_readv:
    case SYS_pread64:
    case SYS_write:
    case SYS_writev:
    case SYS_pwrite64:
    case SYS_recvfrom:
    case SYS_recvmsg:
    case SYS_sendto:
    case SYS_sendmsg:
    case SYS_sendfile:
    case SYS_splice:
    case SYS_copy_file_range:
    case SYS_accept:
    case SYS_accept4:
    case SYS_fsync:
    case SYS_fdatasync:
    case SYS_getdents64:
        add_descriptor(waits, first, found);
        break;
    case SYS_connect:
        add_connect(waits, arguments, found);
        break;
#ifdef SYS_poll /* Newer processors have only the newer form of each of these calls. */
    case SYS_poll:
#endif
    case SYS_ppoll:
        add_poll(waits, arguments, copy, found);
        break;
#ifdef SYS_select
    case SYS_select:
#endif
    case SYS_pselect6:
        add_select(waits, arguments, found);
        forget_history(found);
        break;
#ifdef SYS_epoll_wait
    case SYS_epoll_wait:
#endif
    case SYS_epoll_pwait:
    case SYS_epoll_pwait2:
        add_epoll(waits, first, found);
        break;
    case SYS_fcntl:
    case SYS_flock:
        add_lock(waits, first, found);
        break;
    case SYS_openat:
    case SYS_newfstatat:
    case SYS_statx:
        add_path(waits, arguments[1], found);
        break;
    case SYS_wait4:
        others_find_children(waits, task, first, found);
        break;
    case SYS_waitid:
        others_find_children(waits, task, first == P_PID ? (pid_t)arguments[1] : 0, found);
        break;
    default:
        return false;
    }
    return true;
}

static void of_task(struct waits *shown, const struct task *task, uint64_t sp, wait_list *found)
{
    struct live_waits *waits = CONTAINER_OF(shown, struct live_waits, shown);
    struct system_call call = read_call(waits, task->tid, sp);
    of_call(shown, task, &call, waits->memory, found);
}

static void of_descriptor(struct waits *shown, int fd, wait_list *found)
{
    add_polled(begin_call(shown), fd, found);
}

static void of_children(struct waits *shown, const struct task *task, pid_t inner_pid,
                        wait_list *found)
{
    others_find_children(begin_call(shown), task, inner_pid, found);
}

static bool blocked_for(struct waits *shown, const struct task *task, nanoseconds *time)
{
    struct live_waits *waits = begin_call(shown);
    return task_blocked_time(&waits->clocks, waits->directory, task->tid, time);
}

static void free_waits(struct waits *shown)
{
    struct live_waits *waits = CONTAINER_OF(shown, struct live_waits, shown);
    strings_free(&waits->texts);
    table_free(&waits->known);
    forget_listings(&waits->listings);
    table_free(&waits->clocks.rows);
    vec_free(&waits->last_epoll_members);
    free(waits);
}

struct waits *live_waits_new(struct process *process, int directory, int pidfd,
                             enum wait_effort effort)
{
    struct live_waits *waits = xcalloc(1, sizeof *waits);
    *waits = (struct live_waits){
        .shown = {of_task, of_call, of_descriptor, of_children, blocked_for, .free = free_waits},
        .memory = &process->memory,
        .pid = process->pid,
        .directory = directory,
        .effort = effort,
        .pidfd = pidfd,
        .last_epoll = -1,
    };
    return &waits->shown;
}
