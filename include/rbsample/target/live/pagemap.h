/* Which of a process's pages are in memory. */
#pragma once

#include "rbsample/base/memory.h"

#include <sys/types.h>

/* A descriptor that the caller closes, or -1. */
int pagemap_open(pid_t pid);

enum page_presence {
    PAGE_UNKNOWN, /* the process has gone */
    PAGE_ABSENT,
    PAGE_PRIVATE, /* anonymous memory, resident or swapped out */
    PAGE_OF_FILE,
};

enum page_presence pagemap_look_up(int pagemap, remote_addr address);
