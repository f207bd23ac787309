/* Forking a companion. Other threads may hold malloc's locks, so the new process allocates nothing.
 */
#include "rbsample/base/companion.h"
#include "rbsample/base/alloc.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

static size_t command_line_length(void)
{
    char part[4096];
    size_t length = 0;
    SCOPED_FD int fd = open("/proc/self/cmdline", O_RDONLY | O_CLOEXEC);
    for (ssize_t got; (got = read(fd, part, sizeof part)) > 0;)
        length += (size_t)got;
    return length;
}

/* Under our name, `pkill rbsample` would signal the companion too. */
static void change_name(const char *name)
{
    size_t length = command_line_length();
    memset(program_invocation_name, 0, length);
    if (length > strlen(name))
        memcpy(program_invocation_name, name, strlen(name) + 1);
    prctl(PR_SET_NAME, name);
}

bool companion_fork(struct companion *companion, const char *name)
{
    int ends[2] = {-1, -1};
    pid_t pid = socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) == 0 ? fork() : -1;
    if (pid == 0) {
        close(ends[0]);
        dup2(ends[1], STDIN_FILENO);
        close(STDOUT_FILENO);
        closefrom(STDERR_FILENO + 1);
        change_name(name);
        *companion = (struct companion){.socket = STDIN_FILENO};
        return true;
    }
    fd_release(&ends[1]);
    if (pid < 0)
        fd_release(&ends[0]);
    *companion = (struct companion){pid < 0 ? 0 : pid, ends[0]};
    return pid > 0;
}

void companion_stop(struct companion *companion)
{
    if (!companion->pid)
        return;
    /* Only a child that has not been reaped is sure to still own its pid. */
    if (waitpid(companion->pid, NULL, WNOHANG) == 0) {
        kill(companion->pid, SIGKILL);
        waitpid(companion->pid, NULL, 0);
    }
    fd_release(&companion->socket);
    companion->pid = 0;
}
