/* Reading CPU affinities and cgroups' quotas. */
#include "rbsample/host/cpus.h"
#include "rbsample/base/alloc.h"
#include "rbsample/target/live/procfs.h"

#include <fcntl.h>
#include <sched.h>
#include <stdlib.h>
#include <unistd.h>

/* Where one version of cgroups keeps a quota, and the period that it is for. */
struct hierarchy {
    const char *line; /* what comes before the path in /proc/PID/cgroup */
    const char *mount;
    const char *quota;
    const char *period; /* NULL if it follows the quota in that file */
};

static const struct hierarchy hierarchies[] = {
    {"0::", "/sys/fs/cgroup", "cpu.max", NULL},
    {":cpu,cpuacct:", "/sys/fs/cgroup/cpu", "cpu.cfs_quota_us", "cpu.cfs_period_us"},
    {":cpu:", "/sys/fs/cgroup/cpu", "cpu.cfs_quota_us", "cpu.cfs_period_us"},
};

/* With a slash at its end. The caller frees it. */
static char *cgroup_of(pid_t pid, const struct hierarchy *hierarchy)
{
    SCOPED_FREE char *path = xasprintf("/proc/%d/cgroup", pid);
    SCOPED_FREE char *lines = procfs_read(AT_FDCWD, path, NULL);
    const char *found = lines ? strstr(lines, hierarchy->line) : NULL;
    if (!found)
        return NULL;
    found += strlen(hierarchy->line);
    int length = (int)strcspn(found, "\n");
    return xasprintf("%.*s%s", length, found, length > 1 ? "/" : "");
}

static char *read_setting(const struct hierarchy *hierarchy, const char *cgroup, const char *name)
{
    SCOPED_FREE char *path = xasprintf("%s%s%s", hierarchy->mount, cgroup, name);
    return procfs_read(AT_FDCWD, path, NULL);
}

/* Zero or less for none. */
static double quota_of(const struct hierarchy *hierarchy, const char *cgroup)
{
    SCOPED_FREE char *quota = read_setting(hierarchy, cgroup, hierarchy->quota);
    SCOPED_FREE char *own =
        hierarchy->period ? read_setting(hierarchy, cgroup, hierarchy->period) : NULL;
    char *rest = NULL;
    double allowed = quota ? strtod(quota, &rest) : 0;
    double period = quota && allowed > 0 ? strtod(own ? own : rest, NULL) : 0;
    return period > 0 ? allowed / period : 0;
}

static double within_quotas(const struct hierarchy *hierarchy, pid_t pid, double cpus)
{
    SCOPED_FREE char *ours = cgroup_of(getpid(), hierarchy);
    SCOPED_FREE char *theirs = cgroup_of(pid, hierarchy);
    for (size_t i = 0; ours && theirs && ours[i] && ours[i] == theirs[i]; i++) {
        SCOPED_FREE char *common = ours[i] == '/' ? xstrndup(ours, i + 1) : NULL;
        double quota = common ? quota_of(hierarchy, common) : 0;
        cpus = quota > 0 && quota < cpus ? quota : cpus;
    }
    return cpus;
}

double host_shared_cpus(pid_t pid)
{
    cpu_set_t ours;
    cpu_set_t theirs;
    double cpus = (double)sysconf(_SC_NPROCESSORS_ONLN);
    if (sched_getaffinity(0, sizeof ours, &ours) == 0 &&
        sched_getaffinity(pid, sizeof theirs, &theirs) == 0) {
        CPU_OR(&ours, &ours, &theirs);
        cpus = CPU_COUNT(&ours);
    }
    for (size_t i = 0; i < ARRAY_COUNT(hierarchies); i++)
        cpus = within_quotas(&hierarchies[i], pid, cpus);
    return cpus;
}
