/* Reading source files that a recording names. It may name anything: a key, a device, a FIFO. */
#include "rbsample/report/output/source.h"
#include "rbsample/base/file.h"
#include "rbsample/base/strings.h"
#include "rbsample/base/text.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    SOURCE_LIMIT = 16 << 20,
    FIRST_LINE_LIMIT = 256,
    /* A target can name files without end. */
    READ_LIMIT = 256 << 20,
    NAMING_LIMIT = 1 << 18,
};

struct naming {
    int pid;
    string_id path;
};

struct kept_file {
    string_id path;
    char *text;
    dev_t device;
    ino_t inode;
    bool is_denied;
    bool is_ambiguous; /* two processes have different files there */
};

struct sources {
    struct rights rights;
    char *root;

    struct path_listener listener; /* zeroed for files on disk */
    struct strings paths;
    TABLE(struct naming) namings;
    TABLE(struct kept_file) kept;
    size_t bytes_read;

    size_t withheld_count;
    struct error first_withheld;
};

static bool has_ruby_name(const char *path)
{
    static const char *const endings[] = {".rb",  ".rake", ".ru",   ".gemspec",  ".rbw",    ".thor",
                                          ".erb", ".haml", ".slim", ".jbuilder", ".builder"};
    static const char *const names[] = {"Rakefile", "Gemfile", "Guardfile", "Capfile"};
    for (size_t i = 0; i < ARRAY_COUNT(endings); i++) {
        if (text_ends_with(path, endings[i]))
            return true;
    }
    for (size_t i = 0; i < ARRAY_COUNT(names); i++) {
        if (strcmp(text_base_name(path), names[i]) == 0)
            return true;
    }
    return false;
}

static bool has_ruby_shebang(int fd)
{

    char line[FIRST_LINE_LIMIT] = "";
    if (pread(fd, line, sizeof line - 1, 0) < 0)
        return false;
    line[strcspn(line, "\n")] = '\0';
    const char *start = text_starts_with(line, "\xef\xbb\xbf") ? line + 3 : line;
    return text_starts_with(start, "#!") && strstr(start, "ruby");
}

/* The name is taken from the open file, so a link called `app.rb` cannot pass another file off. */
static bool is_ruby(int fd)
{
    SCOPED_FREE char *link = xasprintf("/proc/self/fd/%d", fd);
    char real[PATH_MAX] = "";
    if (readlink(link, real, sizeof real - 1) < 0)
        return false;
    return has_ruby_name(real) || has_ruby_shebang(fd);
}

/* The user has named the folder, so all that is in it may be read, but no link out of it is ours.
 */
static int open_under(const struct sources *sources, const char *path)
{
    SCOPED(rights_free)
    struct rights inside = {.holder = RIGHTS_OF_SELF,
                            .has_root = true,
                            .root = open(sources->root, O_PATH | O_CLOEXEC)};
    for (const char *tail = path; tail; tail = strchr(tail + 1, '/')) {
        if (text_starts_with(tail, "../") || strstr(tail, "/../"))
            continue;
        SCOPED_FREE char *candidate = xasprintf("%s/%s", sources->root, tail);
        int fd = rights_open(&sources->rights, candidate);
        if (fd < 0 && errno == EACCES)
            fd = rights_open(&inside, tail);
        if (fd >= 0)
            return fd;
    }
    return -1;
}

/* `fd` is -1 for a file that is not a regular one. */
static char *read_ruby(struct sources *sources, int fd, const char *path, struct error *error)
{
    size_t length = 0;
    bool ruby = fd >= 0 && is_ruby(fd);
    size_t limit = sources->bytes_read < READ_LIMIT ? SOURCE_LIMIT : 0;
    SCOPED_FREE char *bytes = ruby ? file_read_all(fd, limit, &length) : NULL;
    sources->bytes_read += ruby && !bytes ? limit : length;
    if (ruby && !bytes) {
        error_set(error, "cannot read %s: %s", path, strerror(errno));
        return NULL;
    }
    /* Ruby allows any bytes after __END__, and stops reading code at a NUL. */
    const char *data = bytes ? strstr(bytes, "\n__END__") : NULL;
    if (!bytes || (strlen(bytes) < length && !data)) {
        error_set(error, "%s is not Ruby source, so it is not shown", path);
        return NULL;
    }
    return text_clean_source(bytes, strlen(bytes));
}

static void count_withheld(struct sources *sources, const struct error *reason)
{
    if (sources->withheld_count++ == 0)
        sources->first_withheld = *reason;
}

static char *read_from_disk(struct sources *sources, const char *path, struct error *error)
{
    SCOPED_FD int fd = sources->root && *path ? open_under(sources, path) : -1;
    if (fd < 0)
        fd = rights_open(&sources->rights, path);
    if (fd >= 0 || errno == EINVAL)
        return read_ruby(sources, fd, path, error);
    int cause = errno;
    /* Many paths, such as "(eval)", name no file. In a private folder they are denied too. */
    if (cause == EACCES && sources->rights.holder != RIGHTS_OF_SELF && access(path, F_OK) == 0) {
        error_set(error,
                  "%s is withheld: it takes privileges to read, and a recording can name any file",
                  path);
        error_remedy(error, "If it is the program's code, name its folder with --source-root.");
        count_withheld(sources, error);
        return NULL;
    }
    error_set(error, "cannot read %s: %s", path, strerror(cause));
    error_remedy(error, "If the code is elsewhere, name its folder with --source-root.");
    return NULL;
}

static void keep_file(struct path_listener *listener, struct address_space *process,
                      const char *path)
{
    struct sources *sources = sources_of_listener(listener);
    if (sources->namings.count == NAMING_LIMIT)
        return;
    struct naming naming = {process->pid, strings_intern(&sources->paths, path, NULL)};
    bool is_new;
    (void)table_put(&sources->namings, &naming, &is_new);
    if (!is_new)
        return;
    struct kept_file *kept = table_put(&sources->kept, &naming.path, NULL);
    SCOPED_FD int fd = address_space_open(process, path);
    kept->is_denied |= fd < 0 && errno == EACCES && has_ruby_name(path);
    struct stat status;
    if (fd < 0 || fstat(fd, &status) != 0 ||
        (status.st_dev == kept->device && status.st_ino == kept->inode))
        return;
    struct error ignored;
    SCOPED_FREE char *text = read_ruby(sources, fd, path, &ignored);
    if (text && kept->text) {
        kept->is_ambiguous |= strcmp(text, kept->text) != 0;
    } else if (text) {
        kept->text = xstrdup(text);
        kept->device = status.st_dev;
        kept->inode = status.st_ino;
    }
}

static char *read_kept(struct sources *sources, const char *path, struct error *error)
{
    string_id id = strings_intern(&sources->paths, path, NULL);
    const struct kept_file *kept = table_find(&sources->kept, &id);
    if (kept && kept->text && !kept->is_ambiguous)
        return xstrdup(kept->text);
    if (!kept || !(kept->is_ambiguous || kept->is_denied)) {
        error_set(error, "%s was not read while it was recorded", path);
        return NULL;
    }
    error_set(error, "%s is withheld: %s", path,
              kept->is_ambiguous
                  ? "the processes have different files of that name"
                  : "it could not be read with the rights of the process that named it");
    error_remedy(error, "If it is the program's code, run `rbsample report` on the recording with "
                        "--source-root and its folder.");
    count_withheld(sources, error);
    return NULL;
}

char *sources_read(struct sources *sources, const char *path, struct error *error)
{
    return sources->listener.named ? read_kept(sources, path, error)
                                   : read_from_disk(sources, path, error);
}

bool sources_withheld(const struct sources *sources, struct error *warning)
{
    *warning = sources->first_withheld;
    if (sources->withheld_count > 1) {
        error_set(warning, "%s (%zu files in all)", sources->first_withheld.cause,
                  sources->withheld_count);
        error_remedy(warning, "%s", sources->first_withheld.remedy);
    }
    return sources->withheld_count > 0;
}

struct sources *sources_on_disk(struct rights rights, const char *root)
{
    struct sources *sources = xcalloc(1, sizeof *sources);
    sources->rights = rights;
    sources->root = root ? xstrdup(root) : NULL;
    return sources;
}

struct sources *sources_of_targets(void)
{
    struct sources *sources = xcalloc(1, sizeof *sources);
    sources->listener.named = keep_file;
    return sources;
}

struct path_listener *sources_listener(struct sources *sources)
{
    return &sources->listener;
}

struct sources *sources_of_listener(struct path_listener *listener)
{
    return listener ? CONTAINER_OF(listener, struct sources, listener) : NULL;
}

void sources_free(struct sources *sources)
{
    vec_each (kept, &sources->kept)
        free(kept->text);
    table_free(&sources->kept);
    table_free(&sources->namings);
    strings_free(&sources->paths);
    rights_free(&sources->rights);
    free(sources->root);
    free(sources);
}
