/* The other processes that one may be waiting for. */
#pragma once

#include "waits.h"

/* As `of_children` in target/waits.h. */
void others_find_children(struct live_waits *waits, const struct task *task, pid_t inner_pid,
                          wait_list *found);
/* These set the wait's `pid`, if they can. A pipe's other end is looked for among the children. */
void others_find_pipe_end(struct live_waits *waits, uint64_t inode, struct wait *wait);
void others_find_lock_holder(struct live_waits *waits, struct wait *wait);
/* Sets `command` from `pid`. */
void others_name(struct live_waits *waits, struct wait *wait);
