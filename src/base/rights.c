/*
 * Following a path one name at a time, inside a root. openat2 can do that, but kernels before 5.6
 * lack it, and systemd's RestrictSUIDSGID takes it away from a service.
 */
#include "rbsample/base/rights.h"
#include "credentials.h"
#include "rbsample/base/alloc.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/magic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

enum {
    LINK_LIMIT = 40, /* as in the kernel */
    DEPTH_LIMIT = 128,
    STEP_LIMIT = 1024,
    ALL_READ = S_IRUSR | S_IRGRP | S_IROTH,
    ALL_SEARCH = S_IXUSR | S_IXGRP | S_IXOTH,
};

struct walk {
    /* From the root down. ".." goes back along these, since a folder may be moved meanwhile. */
    int folders[DEPTH_LIMIT];
    size_t depth;
    char *path;
    char *rest; /* of `path`; NULL after its last name */
    unsigned links;
    bool public_only;
};

static bool fail(int cause)
{
    errno = cause;
    return false;
}

static void climb_to(struct walk *walk, size_t depth)
{
    while (walk->depth > depth)
        fd_release(&walk->folders[--walk->depth]);
}

static void walk_free(struct walk *walk)
{
    climb_to(walk, 0);
    free(walk->path);
}

static bool has_mode(int fd, mode_t bits)
{
    struct stat status;
    return (fstat(fd, &status) == 0 && (status.st_mode & bits) == bits) || fail(EACCES);
}

static bool follow_link(struct walk *walk, const char *target)
{
    if (++walk->links > LINK_LIMIT)
        return fail(ELOOP);
    char *path = walk->rest ? xasprintf("%s/%s", target, walk->rest) : xstrdup(target);
    free(walk->path);
    walk->path = walk->rest = path;
    if (*target == '/')
        climb_to(walk, 1);
    return true;
}

/* Links are read as text, so those of procfs, which jump to an open file, lead nowhere special. */
static bool take_step(struct walk *walk)
{
    const char *name = strsep(&walk->rest, "/");
    int folder = walk->folders[walk->depth - 1];
    if (!*name || strcmp(name, ".") == 0)
        return true;
    if (walk->public_only && !has_mode(folder, ALL_SEARCH))
        return false;
    if (strcmp(name, "..") == 0) {
        climb_to(walk, walk->depth > 1 ? walk->depth - 1 : 1);
        return true;
    }
    char target[PATH_MAX];
    ssize_t length = readlinkat(folder, name, target, sizeof target - 1);
    if (length > 0) {
        target[length] = '\0';
        return follow_link(walk, target);
    }
    if (walk->depth == DEPTH_LIMIT)
        return fail(ENAMETOOLONG);
    int next =
        openat(folder, name, O_PATH | O_NOFOLLOW | O_CLOEXEC | (walk->rest ? O_DIRECTORY : 0));
    if (next >= 0)
        walk->folders[walk->depth++] = next;
    return next >= 0;
}

/* Such files look regular, but reading one may block, or change something. */
static bool is_made_by_kernel(int fd)
{
    static const long kinds[] = {PROC_SUPER_MAGIC,   SYSFS_MAGIC,         DEBUGFS_MAGIC,
                                 TRACEFS_MAGIC,      SECURITYFS_MAGIC,    BPF_FS_MAGIC,
                                 CGROUP_SUPER_MAGIC, CGROUP2_SUPER_MAGIC, NSFS_MAGIC};
    struct statfs system;
    bool found = fstatfs(fd, &system) != 0;
    for (size_t i = 0; i < ARRAY_COUNT(kinds) && !found; i++)
        found = system.f_type == kinds[i];
    return found;
}

/* Opening a device can act on it, so the file is first held by O_PATH and looked at. */
static int open_held(int held, bool public_only)
{
    struct stat status;
    if (held < 0 || fstat(held, &status) != 0)
        return -1;
    if (!S_ISREG(status.st_mode) || is_made_by_kernel(held)) {
        errno = S_ISDIR(status.st_mode) ? EISDIR : EINVAL;
        return -1;
    }
    if (public_only && !has_mode(held, ALL_READ))
        return -1;
    SCOPED_FREE char *link = xasprintf("/proc/self/fd/%d", held);
    return open(link, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
}

static char *from_the_root(const struct rights *rights, const char *path)
{
    if (rights->has_root || *path == '/')
        return xstrdup(path);
    SCOPED_FREE char *here = getcwd(NULL, 0);
    return here ? xasprintf("%s/%s", here, path) : NULL;
}

int rights_open(const struct rights *rights, const char *path)
{
    if (rights->holder == RIGHTS_OF_SELF && !rights->has_root) {
        SCOPED_FD int held = open(path, O_PATH | O_CLOEXEC);
        return open_held(held, false);
    }
    SCOPED(walk_free) struct walk walk = {.path = from_the_root(rights, path), .depth = 1};
    walk.rest = walk.path;
    walk.folders[0] =
        rights->has_root ? fcntl(rights->root, F_DUPFD_CLOEXEC, 0) : open("/", O_PATH | O_CLOEXEC);
    if (!walk.path || walk.folders[0] < 0)
        return -1;

    SCOPED(credentials_restore) struct credentials saved = {0};
    walk.public_only = rights->holder == RIGHTS_OF_USER ? !credentials_assume(&saved, rights)
                                                        : rights->holder == RIGHTS_OF_EVERYONE;
    for (unsigned steps = 0; walk.rest; steps++) {
        if (!(steps < STEP_LIMIT ? take_step(&walk) : fail(ELOOP)))
            return -1;
    }
    return open_held(walk.folders[walk.depth - 1], walk.public_only);
}

void rights_free(struct rights *rights)
{
    if (rights->has_root)
        fd_release(&rights->root);
    vec_free(&rights->groups);
    *rights = (struct rights){0};
}
