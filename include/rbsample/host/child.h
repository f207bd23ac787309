/* Running a command as our child, as a transparent wrapper would. */
#pragma once

#include "rbsample/base/error.h"
#include "rbsample/base/rights.h"

#include <signal.h>
#include <sys/types.h>

/* The user who called sudo. */
struct host_user {
    uid_t uid;
    gid_t gid;
    const char *name;
};

struct host_launch {
    char *const *command;
    const struct host_user *user; /* NULL to stay who we are */
    sigset_t blocked;             /* the signal mask that we were started with */
    bool ignore_sigchld;          /* as we were started */
};

enum host_child_event {
    CHILD_RUNNING,
    CHILD_STOPPED,
    CHILD_KILLED,
    CHILD_EXITED
};

/* False unless we are root by way of sudo. */
bool host_sudo_user(struct host_user *user);
/* Our own less any capability; under sudo, the caller's; and for root itself, everyone's. */
struct rights host_rights_without_privilege(void);

/* On failure `status` is 127 if the command was not found, 126 if it cannot be run, or 125. */
bool host_child_launch(const struct host_launch *launch, pid_t *child, int *status,
                       struct error *error);

/* Makes us the parent of our descendants' orphans, so that a daemon stays in the tree. */
void host_child_adopt_orphans(void);

/*
 * Reaps every child that has ended, and says what became of this one. `detail` is the signal that
 * stopped it, or its status as a shell gives it. Call it from the thread that launched the child.
 */
enum host_child_event host_child_poll(pid_t child, int *detail);
