/* Finding children, the holders of file locks and the far ends of pipes in procfs. */
#include "others.h"
#include "rbsample/target/live/procfs.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

static void list_task_children(const struct live_waits *waits, pid_t tid, pid_list *children)
{
    SCOPED_FREE char *path = xasprintf("task/%d/children", tid);
    SCOPED_FREE char *text = procfs_read(waits->directory, path, NULL);
    pid_t pid;
    for (char *next = text; next && (pid = (pid_t)strtol(next, &next, 10)) > 0;)
        vec_push(children, pid);
}

static const pid_list *all_children(struct live_waits *waits)
{
    struct listings *listings = &waits->listings;
    pid_list tasks = {0};
    if (!listings->has_children)
        procfs_list_ids(waits->directory, "task", &tasks);
    listings->has_children = true;
    vec_each (tid, &tasks)
        list_task_children(waits, *tid, &listings->children);
    vec_free(&tasks);
    return &listings->children;
}

/* Its id in each pid namespace, from ours inward. */
static pid_list ids_of(pid_t pid)
{
    SCOPED_FREE char *path = xasprintf("/proc/%d/status", pid);
    SCOPED_FREE char *status = procfs_read(AT_FDCWD, path, NULL);
    pid_list ids = {0};
    char *end;
    for (const char *next = procfs_field(status, "NSpid"); next && *next == '\t'; next = end)
        vec_push(&ids, (pid_t)strtol(next + 1, &end, 10));
    return ids;
}

static pid_t inner_pid_of(struct live_waits *waits, pid_t child)
{
    bool is_new;
    struct child_id *known = table_put(&waits->listings.child_ids, &child, &is_new);
    if (!is_new)
        return known->inner_pid;
    if (!waits->namespace_count) {
        pid_list own = ids_of(waits->pid);
        waits->namespace_count = own.count ? own.count : 1;
        vec_free(&own);
    }
    pid_list ids = ids_of(child);
    known->inner_pid =
        ids.count >= waits->namespace_count ? ids.items[waits->namespace_count - 1] : child;
    vec_free(&ids);
    return known->inner_pid;
}

/* Its arguments may hold secrets, so a process goes by the name of its program. */
void others_name(struct live_waits *waits, struct wait *wait)
{
    SCOPED_FREE char *path = xasprintf("/proc/%d/comm", wait->pid);
    SCOPED_FREE char *name = wait->pid > 0 ? procfs_read(AT_FDCWD, path, NULL) : NULL;
    wait->command = name ? waits_keep(waits, name, strcspn(name, "\n")) : NULL;
}

static bool add_children(struct live_waits *waits, const pid_list *children, pid_t inner_pid,
                         wait_list *found)
{
    size_t before = found->count;
    vec_each (pid, children) {
        if (found->count >= WAIT_LIMIT || (inner_pid > 0 && inner_pid_of(waits, *pid) != inner_pid))
            continue;
        SCOPED_FREE char *peer = xasprintf("process %d", *pid);
        vec_push(found, {WAIT_CHILD, -1, strings_keep(&waits->texts, peer), .pid = *pid});
        others_name(waits, vec_last(found));
    }
    return found->count > before;
}

void others_find_children(struct live_waits *waits, const struct task *task, pid_t inner_pid,
                          wait_list *found)
{
    pid_list children = {0};
    if (task)
        list_task_children(waits, task->tid, &children);
    if (inner_pid == WAIT_NEWEST_CHILD && children.count) {
        children.items[0] = *vec_last(&children);
        children.count = 1;
    }
    nanoseconds began =
        add_children(waits, &children, inner_pid, found) ? 0 : waits_begin_slow_work(waits);
    if (began) {
        add_children(waits, all_children(waits), inner_pid, found);
        waits_end_slow_work(waits, began);
    }
    vec_free(&children);
}

/* The kernel shows the direction of a descriptor in the mode of its link. */
static bool is_written(int directory, const char *link)
{
    struct stat status;
    return fstatat(directory, link, &status, AT_SYMLINK_NOFOLLOW) == 0 &&
           (status.st_mode & S_IWUSR);
}

static void list_pipe_ends(struct listings *listings, pid_t child)
{
    static const char prefix[] = "pipe:[";
    char link[64];
    char name[64];
    pid_list fds = {0};
    vec_push(&fds, STDIN_FILENO); /* which a list of ids leaves out */
    (void)snprintf(link, sizeof link, "/proc/%d/fd", child);
    procfs_list_ids(AT_FDCWD, link, &fds);
    for (size_t i = 0; i < fds.count && i < WAIT_LIMIT; i++) {
        (void)snprintf(link, sizeof link, "/proc/%d/fd/%d", child, fds.items[i]);
        ssize_t length = readlink(link, name, sizeof name - 1);
        name[length > 0 ? length : 0] = '\0';
        if (!text_starts_with(name, prefix))
            continue;
        struct pipe_key key = {strtoull(name + strlen(prefix), NULL, 10),
                               is_written(AT_FDCWD, link)};
        struct pipe_end *end = table_put(&listings->pipe_ends, &key, NULL);
        end->child = end->child ? end->child : child;
    }
    vec_free(&fds);
}

void others_find_pipe_end(struct live_waits *waits, uint64_t inode, struct wait *wait)
{
    struct listings *listings = &waits->listings;
    SCOPED_FREE char *link = xasprintf("fd/%d", wait->fd);
    struct pipe_key other = {inode, !is_written(waits->directory, link)};
    const pid_list *children = all_children(waits);
    const struct pipe_end *end;
    while (!(end = table_find(&listings->pipe_ends, &other)) &&
           listings->children_searched < children->count)
        list_pipe_ends(listings, children->items[listings->children_searched++]);
    wait->pid = end ? end->child : 0;
}

struct listed_lock {
    bool is_wanted; /* and not held */
    pid_t pid;      /* -1 for a lock that belongs to an open file, and to no process */
    uint64_t inode;
};

/* "1: FLOCK ADVISORY WRITE 4242 fe:00:1234 0 EOF". A waiter's line has "->" after the number. */
static struct listed_lock parse_lock(const char *line)
{
    line += strcspn(line, " \n");
    line += strspn(line, " ");
    struct listed_lock lock = {.is_wanted = text_starts_with(line, "->")};
    for (int words = lock.is_wanted ? 4 : 3; words > 0; words--) {
        line += strcspn(line, " \n");
        line += strspn(line, " ");
    }
    char *file;
    lock.pid = (pid_t)strtol(line, &file, 10);
    file += strspn(file, " ");
    const char *colon = memrchr(file, ':', strcspn(file, " \n"));
    lock.inode = colon ? strtoull(colon + 1, NULL, 10) : 0;
    return lock;
}

/*
 * A file may have many locks, and a waiter is listed under the one that is in its way. The list has
 * no threads, so it does not tell which is which if two of them wait for different holders.
 */
static pid_t blocker_of(const char *locks, pid_t waiter, uint64_t inode)
{
    pid_t holder = 0;
    pid_t found = 0;
    for (const char *line = locks; *line; line += *line == '\n') {
        struct listed_lock lock = parse_lock(line);
        line += strcspn(line, "\n");
        if (!lock.is_wanted) {
            holder = lock.pid;
        } else if (lock.inode == inode && (lock.pid == waiter || lock.pid < 0)) {
            if (found && found != holder)
                return 0;
            found = holder;
        }
    }
    return found;
}

void others_find_lock_holder(struct live_waits *waits, struct wait *wait)
{
    struct listings *listings = &waits->listings;
    struct statx status;
    SCOPED_FREE char *link = xasprintf("fd/%d", wait->fd);
    /* The wait may be for a file server that no longer answers, so that is not asked. */
    if (statx(waits->directory, link, AT_STATX_DONT_SYNC, STATX_INO, &status) != 0)
        return;
    if (!listings->locks)
        listings->locks = procfs_read(AT_FDCWD, "/proc/locks", NULL);
    pid_t holder = listings->locks ? blocker_of(listings->locks, waits->pid, status.stx_ino) : 0;
    /* A lock from flock keeps the id of whoever took it, even if only an heir still has it. */
    if (holder > 0 && (kill(holder, 0) == 0 || errno == EPERM))
        wait->pid = holder;
}
