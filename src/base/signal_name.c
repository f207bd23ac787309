/* Naming a signal as `kill -l` does. */
#include "rbsample/base/signal_name.h"

#include <signal.h>
#include <stdio.h>
#include <string.h>

struct signal_name signal_name(int signal)
{
    struct signal_name name;
    const char *short_name = sigabbrev_np(signal);
    if (short_name)
        (void)snprintf(name.text, sizeof name.text, "SIG%s", short_name);
    else
        (void)snprintf(name.text, sizeof name.text, "signal %d", signal);
    return name;
}

bool signal_asks_to_stop(int signal)
{
    return signal == SIGTERM || signal == SIGINT || signal == SIGHUP;
}

const char *signal_remark(int signal)
{
    if (signal == SIGABRT)
        return ", which up to Ruby 3.2 is also how a SIGSEGV ends";
    return signal == SIGKILL ? ", as a timeout or the OOM killer sends" : "";
}
