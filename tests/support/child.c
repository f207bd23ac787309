/* Children whose output goes to files, so that no pipe can fill and block them. */
#include "support/child.h"
#include "rbsample/base/file.h"
#include "rbsample/base/text.h"

#include <errno.h>
#include <fcntl.h>
#include <glob.h>
#include <signal.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

/* Ubuntu sets this for everyone. No rbsample, gdb or valgrind of a test's may reach that server. */
__attribute__((constructor)) static void forget_debuginfod_servers(void)
{
    unsetenv("DEBUGINFOD_URLS");
}

static size_t args_count(const char *const *args)
{
    size_t count = 0;
    while (args[count])
        count++;
    return count;
}

const char *const *args_join(const char *const *first, const char *const *second)
{
    size_t head = args_count(first);
    size_t tail = args_count(second);
    const char **joined = test_keep(xcalloc(head + tail + 1, sizeof *joined));
    memcpy(joined, first, head * sizeof *joined);
    memcpy(joined + head, second, tail * sizeof *joined);
    return joined;
}

static int spawn(struct child *child, const char *const *args, int input)
{
    posix_spawn_file_actions_t files;
    posix_spawn_file_actions_init(&files);
    posix_spawn_file_actions_adddup2(&files, input, STDIN_FILENO);
    posix_spawn_file_actions_addopen(&files, STDOUT_FILENO, child->out_path, O_WRONLY | O_APPEND,
                                     0);
    posix_spawn_file_actions_addopen(&files, STDERR_FILENO, child->err_path, O_WRONLY | O_APPEND,
                                     0);
    posix_spawn_file_actions_addclosefrom_np(&files, STDERR_FILENO + 1);
    posix_spawn_file_actions_addchdir_np(&files, test_folder());

    /* Whatever started the suite may have ignored or blocked signals, as nohup does. */
    sigset_t signals;
    posix_spawnattr_t attributes;
    posix_spawnattr_init(&attributes);
    sigemptyset(&signals);
    posix_spawnattr_setsigmask(&attributes, &signals);
    sigfillset(&signals);
    posix_spawnattr_setsigdefault(&attributes, &signals);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP | POSIX_SPAWN_SETSIGMASK |
                                              POSIX_SPAWN_SETSIGDEF);

    int failure =
        posix_spawnp(&child->pid, args[0], &files, &attributes, (char *const *)args, environ);
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&files);
    return failure;
}

/* Only x86-64 has the features that need watchpoints. tests/guest checks the refusal. */
static void skip_for_want_of_watchpoints(const char *const *args)
{
    for (; strcmp(HOST_CPU, "x86_64") != 0 && *args; args++) {
        for (const char *const *option = ARGS("--allocations", "--retained", "--exact"); *option;
             option++)
            if (strcmp(*args, *option) == 0)
                test_skip(test_format("%s needs x86-64", *option));
    }
}

struct child *child_start(const char *const *args)
{
    skip_for_want_of_watchpoints(args);
    struct child *child = test_keep(xcalloc(1, sizeof *child));
    child->command = args[0];
    for (size_t i = 1; args[i]; i++)
        child->command = test_format("%s %s", child->command, args[i]);
    child->out_path = test_file_write(test_format(".%p.out", (void *)child), "");
    child->err_path = test_file_write(test_format(".%p.err", (void *)child), "");

    int ends[2];
    if (pipe2(ends, O_CLOEXEC) != 0)
        test_fail("cannot make a pipe: %s", strerror(errno));
    int failure = spawn(child, args, ends[0]);
    close(ends[0]);
    if (failure)
        test_fail("cannot run %s: %s", child->command, strerror(failure));
    test_adopt(child->pid);
    child->input = ends[1];
    child->status = -1;
    child->pid_text = test_format("%d", child->pid);
    return child;
}

__attribute__((noreturn)) static void fail_with_output(const struct child *child, const char *why)
{
    test_fail("%s: %s\nstderr: %.3500s\nstdout: %.1500s", why, child->command,
              test_file_read(child->err_path), test_file_read(child->out_path));
}

/* This does not reap, so that the id stays the child's for as long as the janitor has it. */
static bool has_ended(const struct child *child, int *status)
{
    *status = child->status;
    if (child->status >= 0)
        return true;
    siginfo_t info = {0};
    if (waitid(P_PID, (id_t)child->pid, &info, WEXITED | WNOHANG | WNOWAIT) != 0)
        test_fail("cannot wait for %s: %s", child->command, strerror(errno));
    *status = info.si_code == CLD_EXITED ? info.si_status : 128 + info.si_status;
    return info.si_pid != 0;
}

bool child_is_alive(const struct child *child)
{
    int status;
    return !has_ended(child, &status);
}

static const char *next_line(struct child *child, const char *prefix)
{
    char *output = test_file_read(child->out_path);
    for (char *end; (end = strchr(output + child->consumed, '\n'));) {
        const char *line = output + child->consumed;
        *end = '\0';
        child->consumed = (size_t)(end + 1 - output);
        if (text_starts_with(line, prefix))
            return line + strlen(prefix) + (line[strlen(prefix)] == ' ');
    }
    return NULL;
}

const char *child_wait_line(struct child *child, const char *prefix)
{
    for (nanoseconds start = clock_now();;) {
        bool alive = child_is_alive(child);
        const char *rest = next_line(child, prefix);
        if (rest)
            return rest;
        if (!alive || !test_keep_waiting(start))
            fail_with_output(child, test_format("never printed \"%s\"", prefix));
    }
}

/* Each thread's count of turns on a CPU, or NULL if one of them is not asleep. */
static const char *turns_if_blocked(pid_t pid)
{
    glob_t found;
    if (glob(test_format("/proc/%d/task/*/status", pid), 0, NULL, &found) != 0)
        return NULL;
    const char *turns = "";
    for (size_t i = 0; turns && i < found.gl_pathc; i++) {
        SCOPED_FD int fd = open(found.gl_pathv[i], O_RDONLY | O_CLOEXEC);
        SCOPED_FREE char *status = fd < 0 ? NULL : file_read_all(fd, 1 << 20, NULL);
        const char *counts = status ? strstr(status, "\nvoluntary_ctxt_switches") : NULL;
        turns = counts && strstr(status, "\nState:\tS") ? test_format("%s%s", turns, counts) : NULL;
    }
    globfree(&found);
    return turns;
}

/* Threads are read one by one, so it takes two readings that agree. */
static bool is_blocked(pid_t pid)
{
    const char *first = turns_if_blocked(pid);
    const char *second = first ? turns_if_blocked(pid) : NULL;
    return second && strcmp(first, second) == 0;
}

void child_wait_blocked(struct child *child)
{
    for (nanoseconds start = clock_now(); !is_blocked(child->pid);) {
        if (!child_is_alive(child) || !test_keep_waiting(start))
            fail_with_output(child, "never stood still");
    }
}

void child_send(struct child *child, const char *line)
{
    const char *text = test_format("%s\n", line);
    if (!child_is_alive(child) || !file_write_all(child->input, text, strlen(text)))
        fail_with_output(child, "takes no more input");
}

/* A group that still has members keeps its id, and stays for the janitor. */
static void reap(struct child *child, int status)
{
    if (child->status < 0 && waitpid(child->pid, NULL, 0) > 0 && kill(-child->pid, 0) != 0)
        test_disown(child->pid);
    child->status = status;
}

struct outcome child_finish(struct child *child)
{
    struct outcome outcome;
    fd_release(&child->input);
    for (nanoseconds start = clock_now(); !has_ended(child, &outcome.status);) {
        if (!test_keep_waiting(start))
            fail_with_output(child, "never ended");
    }
    reap(child, outcome.status);
    outcome.out = test_file_read(child->out_path);
    outcome.err = test_file_read(child->err_path);
    if (strstr(outcome.err, "Sanitizer") || strstr(outcome.err, ": runtime error: "))
        fail_with_output(child, "a sanitizer complained");
    return outcome;
}

struct outcome child_succeed(struct child *child)
{
    struct outcome outcome = child_finish(child);
    if (outcome.status != 0)
        fail_with_output(child, test_format("status %d", outcome.status));
    return outcome;
}

struct outcome command_run(const char *const *args)
{
    return child_finish(child_start(args));
}

const char *command_output(const char *const *args)
{
    return child_succeed(child_start(args)).out;
}
