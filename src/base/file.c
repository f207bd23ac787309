/* Careful opening, whole reads and writes, and outputs that are renamed into place. */
#include "rbsample/base/file.h"
#include "rbsample/base/alloc.h"
#include "rbsample/base/text.h"
#include "rbsample/base/vec.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/limits.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

int file_reopen_regular(int path_fd)
{
    SCOPED_FD int held = path_fd;
    struct stat status;
    if (held < 0 || fstat(held, &status) != 0)
        return -1;
    if (!S_ISREG(status.st_mode)) {
        errno = S_ISDIR(status.st_mode) ? EISDIR : EINVAL;
        return -1;
    }
    SCOPED_FREE char *link = xasprintf("/proc/self/fd/%d", held);
    return open(link, O_RDONLY | O_CLOEXEC);
}

int file_open_regular(int directory, const char *path)
{
    return file_reopen_regular(openat(directory, path, O_PATH | O_CLOEXEC));
}

char *file_read_all(int fd, size_t limit, size_t *length)
{
    VEC(char) text = {0};
    for (;;) {
        vec_reserve(&text, text.count + 4096);
        ssize_t got = read(fd, text.items + text.count, text.capacity - text.count - 1);
        if (got < 0 && errno == EINTR)
            continue;
        if (got == 0)
            break;
        if (got < 0 || text.count + (size_t)got > limit) {
            int cause = got < 0 ? errno : EFBIG;
            vec_free(&text);
            errno = cause;
            return NULL;
        }
        text.count += (size_t)got;
    }
    text.items[text.count] = '\0';
    if (length)
        *length = text.count;
    return text.items;
}

bool file_write_all(int fd, const void *bytes, size_t size)
{
    const char *next = bytes;
    while (size > 0) {
        ssize_t written = write(fd, next, size);
        if (written < 0 && errno != EINTR)
            return false;
        if (written > 0) {
            next += written;
            size -= (size_t)written;
        }
    }
    return true;
}

bool file_make_folders(const char *path, struct error *error)
{
    SCOPED_FREE char *part = xasprintf("%s/", path);
    for (char *slash = strchr(part + 1, '/'); slash; slash = strchr(slash + 1, '/')) {
        *slash = '\0';
        struct stat status;
        if (mkdir(part, 0777) != 0 &&
            (errno != EEXIST || stat(part, &status) != 0 || !S_ISDIR(status.st_mode)))
            return error_set(error, "cannot make the folder %s: %s", part, strerror(errno));
        *slash = '/';
    }
    return true;
}

static bool cannot_write(const char *path, int cause, struct error *error)
{
    error_set(error, "cannot write %s: %s", path, strerror(cause));
    if (cause == ENOENT)
        return error_remedy(error, "Create its folder, or choose another place with -o.");
    return error_remedy(error, "Choose another place with -o.");
}

static char *temporary_name(const char *path)
{
    uint64_t salt = (uint64_t)getpid();
    while (getrandom(&salt, sizeof salt, 0) < 0 && errno == EINTR)
        continue;
    int folder = (int)(text_base_name(path) - path);
    return xasprintf("%.*s.rbsample-%016llx.tmp", folder, path, (unsigned long long)salt);
}

/* In a folder that is shared, as /tmp is, anyone could lay a file in wait to be given the output.
 */
static bool may_be_planted(const struct stat *old, const char *folder)
{
    struct stat place;
    return old->st_uid != geteuid() &&
           (stat(folder, &place) != 0 ||
            (old->st_uid != place.st_uid && (place.st_mode & (S_IWGRP | S_IWOTH))));
}

/* The mode's bits for the group are an ACL's mask, so without the ACL they could give too much. */
static bool copy_acl(int fd, const char *path)
{
    static const char name[] = "system.posix_acl_access";
    SCOPED_FREE char *acl = xcalloc(XATTR_SIZE_MAX, 1);
    ssize_t size = lgetxattr(path, name, acl, XATTR_SIZE_MAX);
    if (size > 0)
        return fsetxattr(fd, name, acl, (size_t)size, 0) == 0;
    (void)fremovexattr(fd, name); /* one that the folder handed down */
    return true;
}

/* Only root may give a file away. Where that is refused, nobody gains access by it. */
static void copy_access(int fd, const char *path, const struct stat *old)
{
    mode_t mode = old->st_mode & ACCESSPERMS;
    if (fchown(fd, (uid_t)-1, old->st_gid) != 0 || !copy_acl(fd, path))
        mode &= S_IRWXU | (mode & S_IRWXO) << 3 | S_IRWXO;
    (void)!fchmod(fd, mode);
    (void)!fchown(fd, old->st_uid, (gid_t)-1);
}

static void create_beside(struct output_file *file, const char *path)
{
    SCOPED_FREE char *prefix = xstrndup(path, (size_t)(text_base_name(path) - path));
    SCOPED_FREE char *folder = xasprintf("%s.", prefix);
    struct stat old;
    bool copies = lstat(path, &old) == 0 && S_ISREG(old.st_mode) && !may_be_planted(&old, folder);
    /* A link or a stranger's file can make the output more private, but never less. */
    mode_t mode = DEFFILEMODE;
    struct stat followed;
    if (copies)
        mode = S_IRUSR | S_IWUSR;
    else if (stat(path, &followed) == 0 && S_ISREG(followed.st_mode))
        mode &= followed.st_mode | S_IRWXU;

    file->temporary = temporary_name(path);
    file->fd = open(folder, O_RDWR | O_TMPFILE | O_CLOEXEC, mode);
    file->unnamed = file->fd >= 0;
    if (!file->unnamed)
        file->fd = open(file->temporary, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, mode);
    if (file->fd >= 0 && copies)
        copy_access(file->fd, path, &old);
}

bool output_file_open(struct output_file *file, const char *path, bool chosen, struct error *error)
{
    *file = (struct output_file){.fd = -1};
    struct stat status;
    bool exists = (chosen ? stat(path, &status) : lstat(path, &status)) == 0;
    if (!exists && (errno != ENOENT || !*path))
        return cannot_write(path, errno, error);
    if (exists && S_ISDIR(status.st_mode))
        return cannot_write(path, EISDIR, error);

    /* /dev/stdout may lead to a regular file, but renaming over it would replace the link. */
    bool stream = exists && (!S_ISREG(status.st_mode) || text_starts_with(path, "/dev/std") ||
                             text_starts_with(path, "/dev/fd/"));
    if (chosen && stream) {
        file->fd = open(path, O_WRONLY | O_APPEND | O_CLOEXEC | O_NOCTTY);
    } else {
        if (exists && S_ISREG(status.st_mode) && faccessat(AT_FDCWD, path, W_OK, AT_EACCESS) != 0)
            return cannot_write(path, errno, error);
        create_beside(file, path);
    }
    if (file->fd < 0) {
        cannot_write(path, errno, error);
        free(file->temporary);
        file->temporary = NULL;
        return false;
    }
    file->path = xstrdup(path);
    return true;
}

bool output_file_commit(struct output_file *file, struct error *error)
{
    if (file->unnamed) {
        SCOPED_FREE char *link = xasprintf("/proc/self/fd/%d", file->fd);
        if (linkat(AT_FDCWD, link, AT_FDCWD, file->temporary, AT_SYMLINK_FOLLOW) != 0)
            return cannot_write(file->path, errno, error);
        file->unnamed = false;
    }
    if (file->temporary && rename(file->temporary, file->path) != 0)
        return cannot_write(file->path, errno, error);
    free(file->temporary);
    file->temporary = NULL;
    return true;
}

void output_file_close(struct output_file *file)
{
    if (!file->path)
        return;
    if (file->temporary && !file->unnamed)
        unlink(file->temporary);
    fd_release(&file->fd);
    free(file->temporary);
    free(file->path);
    *file = (struct output_file){.fd = -1};
}
