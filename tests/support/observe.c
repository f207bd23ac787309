/* Watching a process, a signal counter and a growing recording. */
#include "support/observe.h"

#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

static const char *status_field(pid_t pid, const char *name)
{
    const char *field = strstr(test_file_read(test_format("/proc/%d/status", pid)), name);
    if (!field)
        test_fail("process %d has no %s", pid, name);
    return field + strlen(name);
}

long process_system_call(pid_t pid)
{
    return strtol(test_file_read(test_format("/proc/%d/syscall", pid)), NULL, 10);
}

char process_state(pid_t pid)
{
    return *status_field(pid, "\nState:\t");
}

static pid_t stated_tracer(pid_t pid)
{
    return (pid_t)strtol(status_field(pid, "\nTracerPid:\t"), NULL, 10);
}

/* In the midst of an attach or a detach, the kernel states the parent, which is this test. */
pid_t process_tracer(pid_t pid)
{
    pid_t tracer = stated_tracer(pid);
    return tracer == gettid() || tracer == getpid() ? 0 : tracer;
}

bool process_is_traced(pid_t pid)
{
    return stated_tracer(pid) != 0;
}

long number_from_environment(const char *name, long fallback)
{
    const char *text = getenv(name);
    return text ? strtol(text, NULL, 10) : fallback;
}

struct child *counter_start(void)
{
    return test_ruby_start("system",
                           ARGS(FIXTURE("signals.rb"), test_format("%d", COUNTED_SIGNAL)));
}

long counter_signal(pid_t pid)
{
    long sent = 0;
    for (int i = 0; i < 4; i++)
        sent += sigqueue(pid, COUNTED_SIGNAL, (union sigval){0}) == 0;
    return sent;
}

void counter_expect(struct child *counter, long sent)
{
    for (nanoseconds start = clock_now();
         counter_read(counter, COUNTED_SIGNAL) < sent && test_keep_waiting(start);)
        continue;
    cr_assert_eq(counter_read(counter, COUNTED_SIGNAL), sent);
}

static bool freeze_once_seized(struct child *recorder, struct child *counter, long *sent)
{
    pid_t tracer = 0;
    kill(recorder->pid, SIGCONT);
    for (int reads = 0; !tracer && reads < 100; reads++)
        tracer = process_tracer(counter->pid);
    if (!tracer)
        return false;
    /* The watchdog may continue it before the stop has been seen. */
    WAIT_UNTIL(kill(recorder->pid, SIGSTOP) == 0 && process_state(tracer) == 'T');
    /* A thread that is seized but not stopped will stop for these. */
    *sent += counter_signal(counter->pid);
    WAIT_UNTIL(!process_is_traced(counter->pid) || process_state(tracer) != 'T' ||
               process_state(counter->pid) == 't');
    return process_state(counter->pid) == 't' && process_state(tracer) == 'T';
}

long recorder_freeze_in_stop(struct child *recorder, struct child *counter)
{
    long sent = 0;
    WAIT_UNTIL(freeze_once_seized(recorder, counter, &sent));
    return sent;
}

long counter_read(struct child *counter, int signal)
{
    child_send(counter, test_format("%d", signal));
    return strtol(child_wait_line(counter, "count"), NULL, 10);
}

bool recording_has_samples(void)
{
    return *command_run(ARGS(RBSAMPLE, "report", "run.rbsample", "-f", "collapsed")).out != '\0';
}

bool recording_is_complete(struct run run)
{
    return json_is_true(
        json_at(run_table(run, "wall", "process", NO_OPTIONS), "recording/complete"));
}
