/* Noticing new processes under one that we watch, through procfs and without tracing anything. */
#pragma once

#include "rbsample/target/live/procfs.h"

typedef VEC(struct proc_stat) proc_stat_list;

struct process_tree *process_tree_new(void);
void process_tree_free(struct process_tree *tree);

/* Adds a member, or renews what is known of one after an exec. */
void process_tree_add(struct process_tree *tree, const struct proc_stat *member);
/* Spares the first poll a scan of every process, when none older than this one can be a member. */
void process_tree_begin_at(struct process_tree *tree, pid_t pid);
/* Has the next poll scan every process, for a new member that may have children already. */
void process_tree_rescan(struct process_tree *tree);
/* Drops a member that has exited, once its last children have had time to be found. */
void process_tree_forget(struct process_tree *tree, pid_t pid);

/* Appends the new members, parents first. One system call when the host has started nothing. */
void process_tree_poll(struct process_tree *tree, proc_stat_list *found);
