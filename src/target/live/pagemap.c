/* /proc/PID/pagemap, which has one word for each page. */
#include "rbsample/target/live/pagemap.h"
#include "rbsample/base/alloc.h"

#include <fcntl.h>
#include <unistd.h>

enum {
    FILE_BIT = 61,
    SWAPPED_BIT = 62,
    PRESENT_BIT = 63
};

int pagemap_open(pid_t pid)
{
    SCOPED_FREE char *path = xasprintf("/proc/%d/pagemap", pid);
    return open(path, O_RDONLY | O_CLOEXEC);
}

enum page_presence pagemap_look_up(int pagemap, remote_addr address)
{
    uint64_t entry;
    uint64_t page = address / (uint64_t)getpagesize();
    if (pread(pagemap, &entry, sizeof entry, (off_t)(page * sizeof entry)) != sizeof entry)
        return PAGE_UNKNOWN;
    if (!(entry >> PRESENT_BIT & 1) && !(entry >> SWAPPED_BIT & 1))
        return PAGE_ABSENT;
    return entry >> FILE_BIT & 1 ? PAGE_OF_FILE : PAGE_PRIVATE;
}
