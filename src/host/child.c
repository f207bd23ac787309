/* Launching a command and waiting for it. */
#include "rbsample/host/child.h"
#include "accounts.h"
#include "rbsample/base/alloc.h"
#include "rbsample/base/file.h"
#include "rbsample/target/live/procfs.h"

#include <errno.h>
#include <fcntl.h>
#include <grp.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    STATUS_FAILED = 125,
    STATUS_CANNOT_RUN = 126,
    STATUS_NOT_FOUND = 127
};

/* What the child sends back when it does not get as far as the command. */
struct launch_failure {
    int cause;
    int changing_user;
};

static bool read_id(const char *variable, uint32_t *id)
{
    const char *text = getenv(variable);
    char *end = NULL;
    unsigned long value = text && *text ? strtoul(text, &end, 10) : 0;
    *id = (uint32_t)value;
    return end && !*end && value < UINT32_MAX;
}

bool host_sudo_user(struct host_user *user)
{
    user->name = getenv("SUDO_USER");
    return geteuid() == 0 && read_id("SUDO_UID", &user->uid) && read_id("SUDO_GID", &user->gid) &&
           user->uid != 0;
}

struct rights host_rights_without_privilege(void)
{
    struct host_user user;
    if (!rights_are_privileged())
        return (struct rights){.holder = RIGHTS_OF_SELF};
    if (geteuid() != 0)
        user = (struct host_user){.uid = geteuid(), .gid = getegid()};
    else if (!host_sudo_user(&user))
        return (struct rights){.holder = RIGHTS_OF_EVERYONE};
    return (struct rights){.holder = RIGHTS_OF_USER,
                           .uid = user.uid,
                           .gid = user.gid,
                           .groups = account_groups(&user)};
}

/* sudo has pointed these at root, whose home the user cannot read. */
static void restore_environment(const struct host_user *user)
{
    SCOPED_FREE char *home = account_home(user);
    if (home)
        setenv("HOME", home, 1);
    if (user->name) {
        setenv("USER", user->name, 1);
        setenv("LOGNAME", user->name, 1);
    }
}

static bool become(const struct host_user *user)
{
    group_list groups = account_groups(user);
    restore_environment(user);
    bool changed = setgroups(groups.count, groups.items) == 0 && setgid(user->gid) == 0 &&
                   setuid(user->uid) == 0;
    vec_free(&groups);
    return changed;
}

static _Noreturn void run_command(const struct host_launch *launch, int report)
{
    struct launch_failure failure = {.changing_user = launch->user && !become(launch->user)};
    if (!failure.changing_user) {
        (void)signal(SIGCHLD, launch->ignore_sigchld ? SIG_IGN : SIG_DFL);
        sigprocmask(SIG_SETMASK, &launch->blocked, NULL);
        execvp(launch->command[0], launch->command);
    }
    failure.cause = errno;
    file_write_all(report, &failure, sizeof failure);
    _exit(STATUS_FAILED);
}

bool host_child_launch(const struct host_launch *launch, pid_t *child, int *status,
                       struct error *error)
{
    const char *name = launch->command[0];
    int ends[2] = {-1, -1};
    *status = STATUS_FAILED;
    *child = pipe2(ends, O_CLOEXEC) == 0 ? fork() : -1;
    if (*child == 0)
        run_command(launch, ends[1]);
    SCOPED_FD int report = ends[0];
    fd_release(&ends[1]);
    if (*child < 0)
        return error_set(error, "cannot start %s: %s", name, strerror(errno));

    /* A successful exec closes the pipe with nothing in it. */
    struct launch_failure failure;
    if (TEMP_FAILURE_RETRY(read(report, &failure, sizeof failure)) != sizeof failure)
        return true;
    waitpid(*child, NULL, 0);
    if (failure.changing_user) {
        error_set(error, "cannot become the user who called sudo: %s", strerror(failure.cause));
        return error_remedy(error, "Pass --as-root to run the command as root.");
    }
    *status = failure.cause == ENOENT ? STATUS_NOT_FOUND : STATUS_CANNOT_RUN;
    error_set(error, "cannot run %s: %s", name,
              failure.cause == ENOENT ? "command not found" : strerror(failure.cause));
    if (failure.cause == ENOENT)
        return error_remedy(error, "Check its spelling and PATH, which sudo replaces.");
    return error_remedy(error, "Make it executable, or put `ruby` before a script's name.");
}

void host_child_adopt_orphans(void)
{
    prctl(PR_SET_CHILD_SUBREAPER, 1);
}

enum host_child_event host_child_poll(pid_t child, int *detail)
{
    enum host_child_event event = CHILD_RUNNING;
    for (;;) {
        /* Peeks first, since a stop that our own tracer is in the middle of is reported here too.
         */
        siginfo_t info = {0};
        if (waitid(P_ALL, 0, &info, WEXITED | WSTOPPED | WNOHANG | WNOWAIT | __WNOTHREAD) != 0)
            return event;
        if (!info.si_pid || info.si_code == CLD_TRAPPED)
            return event;
        bool stopped = info.si_code == CLD_STOPPED || proc_is_misreported_stop(&info);
        siginfo_t taken = {0};
        waitid(P_PID, (id_t)info.si_pid, &taken,
               (stopped ? WSTOPPED : WEXITED) | WNOHANG | __WNOTHREAD);
        if (!taken.si_pid)
            return event;
        if (taken.si_pid == child && taken.si_code != CLD_TRAPPED) {
            event = stopped                       ? CHILD_STOPPED
                    : taken.si_code == CLD_EXITED ? CHILD_EXITED
                                                  : CHILD_KILLED;
            *detail = proc_is_misreported_stop(&taken) ? SIGSTOP
                      : stopped                        ? taken.si_status
                                                       : proc_shell_status(&taken);
        }
    }
}
