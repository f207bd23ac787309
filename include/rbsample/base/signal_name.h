/* The names of signals, and what dying of one means. */
#pragma once

#include <stdbool.h>

struct signal_name {
    char text[24];
};

/* "SIGSEGV", or "signal 40" for one that has no name. */
struct signal_name signal_name(int signal);
/* Whether it is how people and supervisors end a program on purpose, as SIGTERM is. */
bool signal_asks_to_stop(int signal);
/* What else to know of a Ruby that died of it, as a clause that starts with a comma; or "". */
const char *signal_remark(int signal);
