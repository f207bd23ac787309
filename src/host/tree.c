/*
 * Finding descendants. /proc/loadavg ends with the last pid that was given out, so each poll looks
 * only at the pids since the one before. Tracing forks instead would strip setuid from them.
 */
#include "rbsample/host/tree.h"
#include "rbsample/base/alloc.h"
#include "rbsample/target/live/procfs.h"

#include <fcntl.h>
#include <unistd.h>

enum {
    WIDEST_RANGE = 1024,
    POLLS_AFTER_EXIT = 3
};

struct member {
    struct proc_stat stat;
    uint32_t polls_left; /* zero while it lives */
};

struct process_tree {
    int loadavg;
    pid_t last_pid;
    pid_list unborn; /* given out, but not yet in /proc at the last poll */
    VEC(struct member) members;
};

struct process_tree *process_tree_new(void)
{
    struct process_tree *tree = xcalloc(1, sizeof *tree);
    tree->loadavg = open("/proc/loadavg", O_RDONLY | O_CLOEXEC);
    return tree;
}

void process_tree_free(struct process_tree *tree)
{
    fd_release(&tree->loadavg);
    vec_free(&tree->unborn);
    vec_free(&tree->members);
    free(tree);
}

static struct member *find(const struct process_tree *tree, pid_t pid)
{
    vec_each (member, &tree->members) {
        if (member->stat.pid == pid)
            return member;
    }
    return NULL;
}

void process_tree_add(struct process_tree *tree, const struct proc_stat *member)
{
    struct member *known = find(tree, member->pid);
    *(known ? known : vec_extend(&tree->members, 1)) = (struct member){.stat = *member};
}

void process_tree_begin_at(struct process_tree *tree, pid_t pid)
{
    tree->last_pid = pid;
}

void process_tree_rescan(struct process_tree *tree)
{
    tree->last_pid = 0;
}

void process_tree_forget(struct process_tree *tree, pid_t pid)
{
    struct member *member = find(tree, pid);
    if (member)
        member->polls_left = POLLS_AFTER_EXIT;
}

static bool is_new_member(const struct process_tree *tree, const struct proc_stat *stat)
{
    const struct member *known = find(tree, stat->pid);
    if (stat->is_thread || stat->is_kernel || stat->pid == getpid() ||
        (known && known->stat.start_time == stat->start_time))
        return false;
    bool twin = false;
    vec_each (member, &tree->members) {
        if (member->stat.pid == stat->parent)
            return true;
        /* A daemon's parents are gone before we look, but it keeps their randomised stack. */
        twin |= stat->is_bare_fork && stat->stack_start &&
                stat->stack_start == member->stat.stack_start &&
                stat->start_time >= member->stat.start_time;
    }
    /* A twin whose parent is a twin too is no orphan: it is a member's sibling or cousin. */
    struct proc_stat parent;
    return twin &&
           !(proc_stat_read(stat->parent, &parent) && parent.stack_start == stat->stack_start);
}

static pid_t read_last_pid(const struct process_tree *tree)
{
    char text[128];
    const char *last = procfs_reread(tree->loadavg, text, sizeof text) ? strrchr(text, ' ') : NULL;
    return last ? (pid_t)strtol(last, NULL, 10) : 0;
}

static void drop_exited(struct process_tree *tree)
{
    size_t kept = 0;
    vec_each (member, &tree->members) {
        if (!member->polls_left || --member->polls_left)
            tree->members.items[kept++] = *member;
    }
    tree->members.count = kept;
}

static void look_at(pid_t pid, proc_stat_list *seen, pid_list *missing)
{
    struct proc_stat stat;
    if (proc_stat_read(pid, &stat))
        vec_push(seen, stat);
    else if (missing)
        vec_push(missing, pid);
}

static void look_at_new_pids(struct process_tree *tree, proc_stat_list *seen)
{
    vec_each (pid, &tree->unborn)
        look_at(*pid, seen, NULL);
    tree->unborn.count = 0;

    pid_t last = read_last_pid(tree);
    if (tree->last_pid && last >= tree->last_pid && last - tree->last_pid <= WIDEST_RANGE) {
        for (pid_t pid = tree->last_pid + 1; pid <= last; pid++)
            look_at(pid, seen, &tree->unborn);
    } else {
        pid_list all = {0};
        procfs_list_ids(AT_FDCWD, "/proc", &all);
        vec_each (pid, &all)
            look_at(*pid, seen, NULL);
        vec_free(&all);
    }
    tree->last_pid = last;
}

void process_tree_poll(struct process_tree *tree, proc_stat_list *found)
{
    proc_stat_list seen = {0};
    look_at_new_pids(tree, &seen);
    /* Pids wrap around, so a child may be listed before its parent. */
    for (size_t before = SIZE_MAX; before != found->count;) {
        before = found->count;
        vec_each (stat, &seen) {
            if (is_new_member(tree, stat)) {
                process_tree_add(tree, stat);
                vec_push(found, *stat);
            }
        }
    }
    vec_free(&seen);
    drop_exited(tree);
}
