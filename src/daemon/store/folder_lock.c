/* The lock is on the folder itself, so it leaves nothing behind and ends with the process. */
#include "folder_lock.h"
#include "rbsample/base/alloc.h"
#include "rbsample/base/file.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

/* Those above it are made as usual, but the folder itself is private. */
static int open_folder(const char *folder, struct error *error)
{
    SCOPED_FREE char *copy = xstrdup(folder);
    if (!file_make_folders(dirname(copy), error))
        return -1;
    int fd = -1;
    if (mkdir(folder, 0700) == 0 || errno == EEXIST)
        fd = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (fd < 0 || faccessat(fd, ".", W_OK, AT_EACCESS) != 0) {
        error_set(error, "cannot use the folder %s: %s", folder, strerror(errno));
        fd_release(&fd);
    }
    return fd;
}

int folder_lock(const char *folder, nanoseconds patience, struct error *error)
{
    int fd = open_folder(folder, error);
    if (fd < 0) {
        error_remedy(error, "Choose another with --dir.");
        return -1;
    }
    nanoseconds deadline = clock_now() + patience;
    while (flock(fd, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK) {
        if (clock_now() >= deadline) {
            error_set(error, "another daemon is using the folder %s", folder);
            error_remedy(error, "Give each daemon a --dir of its own.");
            fd_release(&fd);
            break;
        }
        clock_sleep_until(clock_now() + 10 * MILLISECOND);
    }
    return fd;
}

bool folder_lock_holds(int lock, const char *folder)
{
    struct stat locked;
    struct stat named;
    return fstat(lock, &locked) == 0 && stat(folder, &named) == 0 &&
           locked.st_dev == named.st_dev && locked.st_ino == named.st_ino;
}
