/* Holding signals. While they are held, none has any effect but through signals_wait. */
#pragma once

#include "rbsample/base/clock.h"

#include <signal.h>
#include <stdbool.h>

struct held_signals {
    sigset_t held;
    sigset_t before;
    struct sigaction child_action;
};

void signals_hold(struct held_signals *signals);
/* False if none came in time. */
bool signals_wait(const struct held_signals *signals, nanoseconds timeout, siginfo_t *info);
/* Stops this process as the signal would have, and returns when it is continued. */
void signals_stop_self(int signal);
/* Lets INT, TERM, HUP and QUIT end us or holds them again, around a wait that may never end. */
void signals_let_end(const struct held_signals *signals, bool allowed);
/* Drops those that are pending. */
void signals_release(struct held_signals *signals);
