/* Reading the limits on memory, from both versions of cgroups. */
#include "rbsample/host/headroom.h"
#include "rbsample/base/alloc.h"
#include "rbsample/base/text.h"
#include "rbsample/target/live/procfs.h"

#include <fcntl.h>
#include <stdio.h>

struct hierarchy {
    const char *controller; /* as /proc/self/cgroup has it, between its colons */
    const char *mount;
    const char *limits[2];
    const char *usage;
    const char *reclaimable; /* a line of memory.stat */
};

static const struct hierarchy hierarchies[] = {
    {"::", "sys/fs/cgroup", {"memory.max", "memory.high"}, "memory.current", "\ninactive_file "},
    {":memory:",
     "sys/fs/cgroup/memory",
     {"memory.limit_in_bytes"},
     "memory.usage_in_bytes",
     "\ntotal_inactive_file "},
};

static char *read_file(const char *folder, const char *name)
{
    size_t length;
    SCOPED_FREE char *path = xasprintf("%s/%s", folder, name);
    return procfs_read(AT_FDCWD, path, &length);
}

/* The number that follows `key` in a file. Anything else, such as "max", gives `otherwise`. */
static uint64_t read_number(const char *folder, const char *name, const char *key,
                            uint64_t otherwise)
{
    SCOPED_FREE char *text = name ? read_file(folder, name) : NULL;
    const char *found = text ? strstr(text, key) : NULL;
    char *end;
    uint64_t number = found ? strtoull(found + strlen(key), &end, 10) : 0;
    return found && end != found + strlen(key) ? number : otherwise;
}

static uint64_t less(uint64_t from, uint64_t taken)
{
    return from > taken ? from - taken : 0;
}

static void lower_by_cgroup(struct headroom *room, const char *root, const struct hierarchy *kind,
                            const char *cgroup)
{
    SCOPED_FREE char *folder = xasprintf("%s/%s%s", root, kind->mount, cgroup);
    uint64_t used = less(read_number(folder, kind->usage, "", 0),
                         read_number(folder, "memory.stat", kind->reclaimable, 0));
    for (size_t i = 0; i < ARRAY_COUNT(kind->limits); i++) {
        uint64_t limit = read_number(folder, kind->limits[i], "", UINT64_MAX);
        if (limit == UINT64_MAX || less(limit, used) >= room->bytes)
            continue;
        SCOPED_FREE char *name = text_clean_name(cgroup, strlen(cgroup));
        room->bytes = less(limit, used);
        (void)snprintf(room->holder, sizeof room->holder, "the cgroup %s", *name ? name : "/");
    }
}

struct headroom headroom_find(const char *root)
{
    uint64_t kilobytes = read_number(root, "proc/meminfo", "\nMemAvailable:", UINT64_MAX);
    struct headroom room = {kilobytes < UINT64_MAX / 1024 ? kilobytes * 1024 : UINT64_MAX,
                            "this machine"};
    SCOPED_FREE char *memberships = read_file(root, "proc/self/cgroup");
    for (size_t i = 0; memberships && i < ARRAY_COUNT(hierarchies); i++) {
        const char *line = strstr(memberships, hierarchies[i].controller);
        const char *start = line ? line + strlen(hierarchies[i].controller) : "";
        SCOPED_FREE char *cgroup = xstrndup(start, strcspn(start, "\n"));
        /* In a container only the top may be there, and it is the container's own. */
        for (char *slash = cgroup; line && slash;) {
            lower_by_cgroup(&room, root, &hierarchies[i], strcmp(cgroup, "/") == 0 ? "" : cgroup);
            if ((slash = strrchr(cgroup, '/')))
                *slash = '\0';
        }
    }
    return room;
}
