/* Keeping track of the rights and the root with which a process's files are opened. */
#include "files.h"
#include "rbsample/base/alloc.h"
#include "rbsample/target/live/procfs.h"

#include <fcntl.h>
#include <limits.h>
#include <linux/capability.h>
#include <sys/stat.h>
#include <unistd.h>

/* The lines Uid and Gid hold the real, effective, saved and file-system ids. */
enum {
    ID_FILE_SYSTEM = 3,
    ID_COUNT
};

static group_list read_ids(const char *status, const char *name)
{
    group_list ids = {0};
    const char *next = procfs_field(status, name);
    while (next && *(next += strspn(next, " \t")) >= '0' && *next <= '9') {
        char *end;
        vec_push(&ids, (gid_t)strtoul(next, &end, 10));
        next = end;
    }
    return ids;
}

static unsigned long long read_capabilities(const char *status, const char *name)
{
    const char *field = procfs_field(status, name);
    return field ? strtoull(field, NULL, 16) : 0;
}

static bool is_in_our_user_namespace(int directory)
{
    struct stat theirs;
    struct stat ours;
    /* A kernel that is built without user namespaces has no such name for anyone. */
    if (stat("/proc/self/ns/user", &ours) != 0)
        return true;
    return fstatat(directory, "ns/user", &theirs, 0) == 0 && theirs.st_ino == ours.st_ino;
}

static bool read_user(int directory, struct process_files *files)
{
    SCOPED_FREE char *status = procfs_read(directory, "status", NULL);
    group_list uids = read_ids(status, "Uid");
    group_list gids = read_ids(status, "Gid");
    bool found = uids.count == ID_COUNT && gids.count == ID_COUNT;
    if (found) {
        struct rights *rights = &files->rights;
        rights->holder = RIGHTS_OF_USER;
        rights->uid = uids.items[ID_FILE_SYSTEM];
        rights->gid = gids.items[ID_FILE_SYSTEM];
        rights->groups = read_ids(status, "Groups");
        /* Anyone can have every capability in a user namespace of their own. */
        rights->reads_all = rights_capabilities_read_all(read_capabilities(status, "CapEff")) &&
                            is_in_our_user_namespace(directory);
        files->may_change_user = read_capabilities(status, "CapPrm") >> CAP_SETUID & 1;
        vec_each (uid, &uids)
            files->may_change_user |= *uid != rights->uid;
    }
    vec_free(&uids);
    vec_free(&gids);
    return found;
}

/* With no final slash, so the root is "". */
static char *read_folder(int directory, const char *link)
{
    char name[PATH_MAX];
    ssize_t length = readlinkat(directory, link, name, sizeof name);
    return xstrndup(name, length > 1 ? (size_t)length : 0);
}

void proc_files_refresh(struct process_files *files, const struct process *process, int directory)
{
    SCOPED(proc_files_close)
    struct process_files fresh = {
        .rights = {.has_root = true, .root = openat(directory, "root", O_PATH | O_CLOEXEC)},
        .mounts = openat(directory, "ns/mnt", O_RDONLY | O_CLOEXEC),
        .root_name = read_folder(directory, "root"),
        .working_folder = read_folder(directory, "cwd"),
    };
    /* After an exec, procfs describes another program, which may be set-user-ID. */
    if (fresh.rights.root >= 0 && read_user(directory, &fresh) && !process_is_gone(process)) {
        struct process_files stale = *files;
        *files = fresh;
        fresh = stale;
    } else if (files->may_change_user) {
        /* It may have given up its rights since they were read. */
        files->rights.holder = RIGHTS_OF_EVERYONE;
    }
}

void proc_files_close(struct process_files *files)
{
    rights_free(&files->rights);
    fd_release(&files->mounts);
    free(files->root_name);
    free(files->working_folder);
}
