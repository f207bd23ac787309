/* procfs has a process's exit status until its parent takes it. From Linux 6.15 a pidfd keeps it.
 */
#include "death.h"
#include "rbsample/base/alloc.h"
#include "rbsample/target/live/procfs.h"
#include "stat_field.h"

#include <sys/ioctl.h>
#include <sys/wait.h>

enum {
    STAT_FLAGS = 9,
    STAT_EXIT_CODE = 52,
    PF_EXITING = 0x4,
    PIDFD_HAS_EXIT = 1 << 3
};

/* The first version of the kernel's struct pidfd_info, which few headers have yet. */
struct pidfd_facts {
    uint64_t mask;
    uint64_t cgroup;
    uint32_t ids[11];
    int32_t exit_code;
};

#define PIDFD_GET_FACTS _IOWR(0xff, 11, struct pidfd_facts)

int proc_fatal_signal(int directory, int pidfd)
{
    SCOPED_FREE char *stat = procfs_read(directory, "stat", NULL);
    struct pidfd_facts facts = {.mask = PIDFD_HAS_EXIT};
    int status = 0;
    /* After an exec, the field may hold the signal that the new program is stopped by. */
    if (procfs_stat_field(stat, STAT_FLAGS) & PF_EXITING)
        status = (int)procfs_stat_field(stat, STAT_EXIT_CODE);
    if (!status && pidfd >= 0 && ioctl(pidfd, PIDFD_GET_FACTS, &facts) == 0 &&
        (facts.mask & PIDFD_HAS_EXIT))
        status = facts.exit_code;
    return WIFSIGNALED(status) ? WTERMSIG(status) : 0;
}
