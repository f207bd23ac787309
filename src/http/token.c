/* Reading the token, and making one that outlasts a restart. */
#include "rbsample/http/token.h"
#include "rbsample/base/file.h"
#include "rbsample/base/text.h"
#include "rbsample/http/http.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    LONGEST_TOKEN = 4096
};

static char *parse(int fd, const char *path, struct error *error)
{
    size_t length;
    SCOPED_FREE char *bytes = fd < 0 ? NULL : file_read_all(fd, LONGEST_TOKEN, &length);
    if (!bytes) {
        error_set(error, "cannot read the token in %s: %s", path, strerror(errno));
        error_remedy(error, "Without --token-file, a token is made in the folder.");
        return NULL;
    }
    static const char spaces[] = " \t\r\n";
    const char *start = bytes + (text_starts_with(bytes, "\xEF\xBB\xBF") ? 3 : 0);
    start += strspn(start, spaces);
    const char *end = start;
    while (*end > ' ' && *end <= '~')
        end++;
    if (end > start && end + strspn(end, spaces) == bytes + length)
        return xstrndup(start, (size_t)(end - start));
    error_set(error, "%s does not hold a token, which is one word of ASCII", path);
    error_remedy(error, "`openssl rand -hex 16` prints a good one.");
    return NULL;
}

char *token_read(const char *path, struct error *error)
{
    /* A pipe is welcome, as from `--token-file <(...)`, but its writer is not waited for. */
    SCOPED_FD int fd = open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY | O_NONBLOCK);
    if (fd >= 0)
        fcntl(fd, F_SETFL, 0);
    return parse(fd, path, error);
}

static bool write_new(const char *path, const char *token, struct error *error)
{
    SCOPED_FREE char *line = xasprintf("%s\n", token);
    SCOPED_FD int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (fd >= 0 && file_write_all(fd, line, strlen(line)) && fsync(fd) == 0)
        return true;
    error_set(error, "cannot write %s: %s", path, strerror(errno));
    if (fd >= 0)
        unlink(path);
    return false;
}

static char *make(const char *path, struct error *error)
{
    SCOPED_FREE char *token = http_token_new(error);
    return token && write_new(path, token, error) ? xstrdup(token) : NULL;
}

bool token_restore(const char *path, const char *token, struct error *error)
{
    SCOPED_FD int fd = file_reopen_regular(open(path, O_PATH | O_NOFOLLOW | O_CLOEXEC));
    if (fd < 0)
        return write_new(path, token, error);
    SCOPED_FREE char *found = parse(fd, path, error);
    if (found && strcmp(found, token) == 0)
        return true;
    error_set(error, "%s no longer holds the token of this daemon", path);
    return error_remedy(error, "Delete it to have that written again.");
}

char *token_read_or_make(const char *path, struct error *error)
{
    SCOPED_FD int fd = file_reopen_regular(open(path, O_PATH | O_NOFOLLOW | O_CLOEXEC));
    if (fd < 0 && errno == ENOENT)
        return make(path, error);
    struct stat status;
    if (fd < 0 || fstat(fd, &status) != 0 || status.st_uid != geteuid() || (status.st_mode & 077)) {
        error_set(error, "%s is not a file that this user alone can read", path);
        error_remedy(error, "Delete it to have a new token made, or name it with --token-file.");
        return NULL;
    }
    /* A crash came between making it and filling it. */
    if (status.st_size == 0 && unlink(path) == 0)
        return make(path, error);
    return parse(fd, path, error);
}
