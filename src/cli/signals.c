/* Taking signals in turn, at moments of our choosing. */
#include "signals.h"
#include "rbsample/base/alloc.h"

#include <unistd.h>

void signals_hold(struct held_signals *signals)
{
    static const int faults[] = {SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGTRAP, SIGSYS};
    sigfillset(&signals->held);
    for (size_t i = 0; i < ARRAY_COUNT(faults); i++)
        sigdelset(&signals->held, faults[i]);
    /* Under nohup, the terminal's end is not meant to end us. */
    struct sigaction hangup;
    if (sigaction(SIGHUP, NULL, &hangup) == 0 && hangup.sa_handler == SIG_IGN)
        sigdelset(&signals->held, SIGHUP);
    sigprocmask(SIG_BLOCK, &signals->held, &signals->before);

    /* Without this flag, every sample's stop would wake us with a SIGCHLD. */
    struct sigaction child = {.sa_handler = SIG_DFL, .sa_flags = SA_NOCLDSTOP};
    sigaction(SIGCHLD, &child, &signals->child_action);
}

bool signals_wait(const struct held_signals *signals, nanoseconds timeout, siginfo_t *info)
{
    struct timespec limit = clock_timespec(timeout);
    return sigtimedwait(&signals->held, info, &limit) > 0;
}

void signals_stop_self(int signal)
{
    sigset_t only;
    sigemptyset(&only);
    sigaddset(&only, signal);
    (void)raise(signal);
    sigprocmask(SIG_UNBLOCK, &only, NULL);
    sigprocmask(SIG_BLOCK, &only, NULL);
}

void signals_let_end(const struct held_signals *signals, bool allowed)
{
    static const int endings[] = {SIGINT, SIGTERM, SIGHUP, SIGQUIT};
    sigset_t chosen;
    sigemptyset(&chosen);
    for (size_t i = 0; i < ARRAY_COUNT(endings); i++) {
        if (sigismember(&signals->held, endings[i]))
            sigaddset(&chosen, endings[i]);
    }
    sigprocmask(allowed ? SIG_UNBLOCK : SIG_BLOCK, &chosen, NULL);
}

void signals_release(struct held_signals *signals)
{
    for (siginfo_t info; signals_wait(signals, 0, &info);)
        continue;
    sigaction(SIGCHLD, &signals->child_action, NULL);
    sigprocmask(SIG_SETMASK, &signals->before, NULL);
}
