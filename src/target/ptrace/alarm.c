/*
 * The tracer's timer and its handler. The timer can ring every 200 µs, so the handler must do no
 * work that grows with the target: the thread would never get out of it.
 */
#include "alarm.h"

#include <errno.h>
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <sys/ptrace.h>
#include <unistd.h>

/* An alarm that rings just before the wait begins is followed by another this soon. */
static const nanoseconds REPEAT = 200 * MICROSECOND;

static _Thread_local sigjmp_buf *volatile way_out_of_seize;

static void ring(int signal)
{
    (void)signal;
    sigjmp_buf *way_out = way_out_of_seize;
    way_out_of_seize = NULL;
    if (way_out)
        siglongjmp(*way_out, 1);
}

/* The kernel restarts this call after any signal, so only a jump from the handler gets out of it.
 */
int alarm_bounded_seize(pid_t tid, long options)
{
    sigjmp_buf way_out;
    if (sigsetjmp(way_out, 0))
        return EINTR;
    way_out_of_seize = &way_out;
    long result = ptrace(PTRACE_SEIZE, tid, NULL, options);
    way_out_of_seize = NULL;
    return result == 0 ? 0 : errno;
}

static void arm(struct alarm *alarm, nanoseconds due)
{
    struct itimerspec times = {.it_interval = clock_timespec(due ? REPEAT : ALARM_PERIOD),
                               .it_value = clock_timespec(due ? due : ALARM_PERIOD)};
    alarm->due = due;
    timer_settime(alarm->timer, due ? TIMER_ABSTIME : 0, &times, NULL);
}

void alarm_start(struct alarm *alarm)
{
    /* With SA_NODEFER, the jump leaves no signal blocked, and so has no mask to restore. */
    struct sigaction action = {.sa_handler = ring, .sa_flags = SA_NODEFER};
    struct sigevent event = {.sigev_notify = SIGEV_THREAD_ID, .sigev_signo = SIGRTMAX};
    sigset_t only;
    sigemptyset(&only);
    sigaddset(&only, SIGRTMAX);
    event._sigev_un._tid = gettid();
    alarm->exists = sigaction(SIGRTMAX, &action, NULL) == 0 &&
                    pthread_sigmask(SIG_UNBLOCK, &only, NULL) == 0 &&
                    timer_create(CLOCK_MONOTONIC, &event, &alarm->timer) == 0;
    if (alarm->exists)
        arm(alarm, 0);
}

void alarm_stop(struct alarm *alarm)
{
    if (alarm->exists)
        timer_delete(alarm->timer);
    alarm->exists = false;
}

void alarm_set(struct alarm *alarm, nanoseconds due)
{
    if (alarm->exists && alarm->due != due)
        arm(alarm, due);
}
