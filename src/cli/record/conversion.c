/* Making the profile in the background, since that can take minutes. */
#include "record.h"

#include <unistd.h>

static void *convert(void *argument)
{
    struct conversion *conversion = argument;
    conversion->succeeded =
        conversion->step(conversion->files, conversion->request, conversion->error);
    return NULL;
}

void conversion_start(struct conversion *conversion)
{
    conversion->has_thread = pthread_create(&conversion->thread, NULL, convert, conversion) == 0;
    /* A command that has used up its container's threads still gets its profile. */
    if (!conversion->has_thread)
        convert(conversion);
}

bool conversion_wait(struct conversion *conversion, nanoseconds timeout)
{
    struct timespec deadline = clock_timespec(clock_now() + timeout);
    return !conversion->has_thread ||
           pthread_clockjoin_np(conversion->thread, NULL, CLOCK_MONOTONIC, &deadline) == 0;
}

/* A writer cannot be stopped half way, so the process ends around it. */
void conversion_abandon(struct conversion *conversion, int signal)
{
    /* The message could wait for ever, if standard error is a pipe that nobody reads. */
    sigset_t alarm_only;
    sigemptyset(&alarm_only);
    sigaddset(&alarm_only, SIGALRM);
    pthread_sigmask(SIG_UNBLOCK, &alarm_only, NULL);
    alarm(1);
    record_files_abandon(conversion->files, conversion->request);
    signals_stop_self(signal);
    _exit(128 + signal);
}
