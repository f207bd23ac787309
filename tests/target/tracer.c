/* Stops that are too rare to meet by chance in a recording, brought about on purpose. */
#include "rbsample/target/ptrace/tracer.h"
#include "support/observe.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <sys/epoll.h>
#include <sys/socket.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <unistd.h>

static int await_release(void *gate)
{
    char byte;
    return (int)read(*(int *)gate, &byte, 1);
}

/* A process that waits for its child as after vfork, until `release` is closed. It then idles. */
static pid_t start_vfork_parent(int *release)
{
    int ends[2];
    cr_assert_eq(pipe(ends), 0);
    pid_t pid = fork();
    if (pid == 0) {
        _Alignas(16) char stack[64 << 10];
        close(ends[1]);
        clone(await_release, stack + sizeof stack, CLONE_VFORK | SIGCHLD, &ends[0]);
        for (;;)
            pause();
    }
    cr_assert_gt(pid, 0);
    test_adopt(pid);
    close(ends[0]);
    *release = ends[1];
    WAIT_UNTIL(*test_file_read(test_format("/proc/%d/task/%d/children", pid, pid)) &&
               process_state(pid) == 'D');
    return pid;
}

static struct tracer *give_up_on(pid_t pid)
{
    struct tracer *tracer = tracer_new(pid, NULL);
    struct ptrace_stop stop;
    cr_assert_eq(tracer_pause(tracer, pid, true, &stop), PAUSE_MISSED);
    cr_assert(process_is_traced(pid));
    return tracer;
}

static bool has_let_go(struct tracer *tracer, pid_t pid)
{
    tracer_sleep_until(tracer, clock_now() + MILLISECOND);
    return tracer_child_status(tracer) >= 0 || !process_is_traced(pid);
}

Test(tracer, gives_up_on_a_vfork_parent_and_frees_it_later)
{
    int release;
    pid_t pid = start_vfork_parent(&release);
    struct tracer *tracer = give_up_on(pid);
    close(release);
    WAIT_UNTIL(has_let_go(tracer, pid));
    WAIT_UNTIL(process_state(pid) == 'S');
    tracer_free(tracer);
}

Test(tracer, keeps_the_status_of_a_child_that_dies_while_seized)
{
    int release;
    pid_t pid = start_vfork_parent(&release);
    struct tracer *tracer = give_up_on(pid);
    kill(pid, SIGKILL);
    WAIT_UNTIL(has_let_go(tracer, pid));
    cr_expect_eq(tracer_child_status(tracer), 128 + SIGKILL);
    tracer_free(tracer);
    close(release);
}

/* Runs `body` in a new process, whose exit status is what it returns. */
static pid_t start_process(int (*body)(int), int argument)
{
    pid_t pid = fork();
    if (pid == 0)
        _exit(body(argument));
    cr_assert_gt(pid, 0);
    test_adopt(pid);
    return pid;
}

static int wait_status(pid_t pid)
{
    int status = 0;
    WAIT_UNTIL(waitpid(pid, &status, WNOHANG) == pid);
    test_disown(pid);
    return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}

struct stopped_call {
    pid_t pid;
    int peer; /* the other end of its socket */
    bool was_cut;
};

/* A stop that comes too late has disturbed the call all the same, so that process is given up. */
static bool try_stopping(int (*call)(int), struct stopped_call *stopped)
{
    int ends[2];
    cr_assert_eq(socketpair(AF_UNIX, SOCK_STREAM, 0, ends), 0);
    cr_assert_eq(setsockopt(ends[0], SOL_SOCKET, SO_SNDBUF, &(int){65536}, sizeof(int)), 0);
    pid_t pid = start_process(call, ends[0]);
    WAIT_UNTIL(process_state(pid) == 'S');
    struct tracer *tracer = tracer_new(0, NULL);
    struct ptrace_stop stop;
    bool is_done = tracer_pause(tracer, pid, true, &stop) == PAUSE_DONE;
    if (is_done) {
        *stopped = (struct stopped_call){pid, ends[1], stop.cut_call};
        tracer_resume(tracer, &stop);
    }
    tracer_free(tracer);
    if (!is_done) {
        kill(pid, SIGKILL);
        wait_status(pid);
    }
    return is_done;
}

/* A sample never stops a blocked thread, except in the race that this stands for. */
static struct stopped_call stop_while_blocked(int (*call)(int))
{
    struct stopped_call stopped = {0};
    WAIT_UNTIL(try_stopping(call, &stopped));
    return stopped;
}

static int wait_in_epoll(int socket)
{
    struct epoll_event event = {.events = EPOLLIN};
    int set = epoll_create1(0);
    epoll_ctl(set, EPOLL_CTL_ADD, socket, &event);
    return epoll_wait(set, &event, 1, -1) == 1 ? 0 : errno;
}

static int wait_in_timed_recv(int socket)
{
    char byte;
    setsockopt(socket, SOL_SOCKET, SO_RCVTIMEO, &(struct timeval){.tv_sec = 1000},
               sizeof(struct timeval));
    return recv(socket, &byte, 1, 0) == 1 ? 0 : errno;
}

/* Where that cannot be done, the stop must own up to it. */
Test(tracer, restarts_a_wait_that_its_stop_has_failed)
{
    bool restarts = strcmp(HOST_CPU, "x86_64") == 0;
    int (*const waits[])(int) = {wait_in_epoll, wait_in_timed_recv};
    for (size_t i = 0; i < ARRAY_COUNT(waits); i++) {
        struct stopped_call call = stop_while_blocked(waits[i]);
        cr_expect_eq(call.was_cut, !restarts);
        cr_assert_eq(write(call.peer, "x", 1), 1);
        cr_expect_eq(wait_status(call.pid), restarts ? 0 : EINTR, "wait %zu", i);
    }
}

static char much[1 << 20];

static int write_much(int fd)
{
    return write(fd, much, sizeof much) < (ssize_t)sizeof much;
}

static int writev_much(int fd)
{
    struct iovec parts[] = {{much, 3}, {much, sizeof much - 3}};
    return writev(fd, parts, ARRAY_COUNT(parts)) < (ssize_t)sizeof much;
}

static int sendmsg_much(int fd)
{
    struct msghdr message = {.msg_iov = &(struct iovec){much, sizeof much}, .msg_iovlen = 1};
    return sendmsg(fd, &message, 0) < (ssize_t)sizeof much;
}

Test(tracer, notices_a_write_that_its_stop_has_cut_short)
{
    int (*const writes[])(int) = {write_much, writev_much, sendmsg_much};
    for (size_t i = 0; i < ARRAY_COUNT(writes); i++) {
        struct stopped_call call = stop_while_blocked(writes[i]);
        cr_expect(call.was_cut, "write %zu", i);
        cr_expect_eq(wait_status(call.pid), 1, "write %zu was whole", i);
    }
}

static int die_in_a_signals_stop(int pid)
{
    struct tracer *tracer = tracer_new(0, NULL);
    struct ptrace_stop stop = {0};
    siginfo_t stopped;
    while (tracer_keep(tracer, pid) == PAUSE_MISSED)
        continue;
    sigqueue(pid, COUNTED_SIGNAL, (union sigval){0});
    /* The tracer's alarm interrupts this. */
    TEMP_FAILURE_RETRY(waitid(P_PID, (id_t)pid, &stopped, WSTOPPED | WNOWAIT | __WALL));
    tracer_pause(tracer, pid, true, &stop);
    return stop.signal;
}

Test(tracer, loses_no_signal_by_dying_in_that_signals_stop)
{
    struct child *counter = counter_start();
    cr_assert_eq(wait_status(start_process(die_in_a_signals_stop, counter->pid)), COUNTED_SIGNAL);
    counter_expect(counter, 1);
}

/* As `heap` does with the threads of several Ractors. */
Test(tracer, holds_two_threads_at_once)
{
    pid_t pids[] = {counter_start()->pid, counter_start()->pid};
    struct tracer *tracer = tracer_new(0, NULL);
    struct ptrace_stop stop;
    for (size_t i = 0; i < ARRAY_COUNT(pids); i++)
        WAIT_UNTIL(tracer_pause(tracer, pids[i], true, &stop) == PAUSE_DONE ||
                   (has_let_go(tracer, pids[i]), false));
    cr_expect_eq(process_state(pids[0]), 't');
    cr_expect_eq(process_state(pids[1]), 't');
    tracer_free(tracer);
}

static _Noreturn void *tell_id_and_idle(void *socket)
{
    pid_t tid = gettid();
    send(*(int *)socket, &tid, sizeof tid, 0);
    for (;;)
        pause();
}

static int exec_when_told(int socket)
{
    char byte;
    pthread_t other;
    pthread_create(&other, NULL, tell_id_and_idle, &socket);
    recv(socket, &byte, 1, 0);
    return execlp("true", "true", NULL);
}

Test(tracer, does_not_deadlock_with_an_exec_that_waits_for_it)
{
    int ends[2];
    pid_t other;
    cr_assert_eq(socketpair(AF_UNIX, SOCK_STREAM, 0, ends), 0);
    pid_t pid = start_process(exec_when_told, ends[0]);
    cr_assert_eq(recv(ends[1], &other, sizeof other, 0), (ssize_t)sizeof other);
    struct tracer *tracer = tracer_new(0, NULL);
    WAIT_UNTIL(tracer_keep(tracer, other) == PAUSE_DONE);
    cr_assert_eq(write(ends[1], "x", 1), 1);
    WAIT_UNTIL(process_state(other) == 'Z');
    cr_expect_eq(tracer_keep(tracer, pid), PAUSE_MISSED);
    tracer_free(tracer);
    cr_expect_eq(wait_status(pid), 0);
}

static void stop_under_a_watchdog(pid_t pid)
{
    struct error error;
    struct ptrace_stop stop;
    dup2(open("/dev/null", O_WRONLY), STDERR_FILENO);
    struct tracer *tracer = tracer_new(0, watchdog_start(PROGRESS_BY_HEARTBEAT, &error));
    while (tracer_pause(tracer, pid, true, &stop) != PAUSE_DONE)
        tracer_sleep_until(tracer, clock_now() + MILLISECOND);
}

static int spin_in_a_stop(int pid)
{
    stop_under_a_watchdog(pid);
    for (nanoseconds end = clock_now() + 30 * SECOND; clock_now() < end;)
        continue;
    return 0;
}

static int block_in_a_stop(int pid)
{
    stop_under_a_watchdog(pid);
    clock_sleep_until(clock_now() + 30 * SECOND);
    return 0;
}

Test(tracer, is_killed_when_it_spins_or_blocks_in_a_stop)
{
    struct child *counter = counter_start();
    cr_expect_eq(wait_status(start_process(spin_in_a_stop, counter->pid)), 128 + SIGKILL);
    cr_expect_eq(wait_status(start_process(block_in_a_stop, counter->pid)), 128 + SIGKILL);
    counter_expect(counter, counter_signal(counter->pid));
}
