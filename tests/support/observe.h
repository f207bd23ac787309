/* Watching a process through the kernel, and asking fixtures/signals.rb what it has received. */
#pragma once

#include "support/harness.h"

/* The letter that `ps` shows: T is stopped by job control, and t by a tracer. */
char process_state(pid_t pid);
bool process_is_traced(pid_t pid);
/* The number of the one that its first thread is in. Zero also means that it is running. */
long process_system_call(pid_t pid);

/* With `--retained`, the target stays seized, and has watchpoints that send it a signal. */
#define TEST_IN_BOTH_MODES(suite, name)  \
    static void name(const char *mode);  \
    Test(suite, name)                    \
    {                                    \
        name("--capture=ptrace");        \
    }                                    \
    Test(suite, name##_with_watchpoints) \
    {                                    \
        name("--retained");              \
    }                                    \
    static void name(const char *mode)

long number_from_environment(const char *name, long fallback);

/* A signal that queues. musl keeps the one that glibc calls SIGRTMIN for itself. */
#define COUNTED_SIGNAL (SIGRTMIN + 1)

/* Starts that fixture, counting that signal. */
struct child *counter_start(void);
/* Queues a few of those, and says how many. */
long counter_signal(pid_t pid);
/* Waits until it has had them all. */
void counter_expect(struct child *counter, long sent);
/* `counter` is that fixture, or a wrapper around it. */
long counter_read(struct child *counter, int signal);

/*
 * Leaves the recorder under SIGSTOP at a moment when it has the counter in a ptrace stop. Says how
 * many signals it sent the counter meanwhile.
 */
long recorder_freeze_in_stop(struct child *recorder, struct child *counter);
/* The id of the thread that traces the process, or zero. */
pid_t process_tracer(pid_t pid);

/* Whether run.rbsample has samples yet. */
bool recording_has_samples(void);
bool recording_is_complete(struct run run);
