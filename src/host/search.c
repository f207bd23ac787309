/*
 * Looking for Rubies through procfs alone. A process can call exec or change its title at any time,
 * but seldom does once it has settled, so each is looked at less often as it gets older.
 */
#include "rbsample/host/search.h"
#include "rbsample/base/alloc.h"
#include "rbsample/base/file.h"
#include "rbsample/base/table.h"
#include "rbsample/base/text.h"
#include "rbsample/target/live/procfs.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

static const nanoseconds SEARCH_PERIOD = 200 * MILLISECOND;
static const nanoseconds LONGEST_RECHECK = 5 * SECOND;
/* Reading a map holds up its process's mmap calls, so that ends this long after an exec. */
static const nanoseconds LOADING = 30 * SECOND;
/* File times are coarse, and a start time is known only to a clock tick. */
static const nanoseconds PIDFILE_SLACK = 2 * SECOND;

struct candidate {
    pid_t pid;
    uint64_t start_time;
    remote_addr stack_start; /* which an exec changes */
    nanoseconds exec_at;
    nanoseconds examine_at;
    bool map_was_read;
    bool given;
};

typedef TABLE(struct candidate) candidate_table;

struct process_search {
    struct process_filter wanted;
    nanoseconds search_at;
    candidate_table candidates;
    struct proc_stat named; /* by the pidfile, last time */
    struct error trouble;
};

struct process_search *process_search_new(const struct process_filter *wanted)
{
    struct process_search *search = xcalloc(1, sizeof *search);
    search->wanted = *wanted;
    return search;
}

void process_search_free(struct process_search *search)
{
    table_free(&search->candidates);
    free(search);
}

static char *read_of(pid_t pid, const char *name, size_t *length)
{
    char path[48];
    (void)snprintf(path, sizeof path, "/proc/%d/%s", pid, name);
    return procfs_read(AT_FDCWD, path, length);
}

static bool title_matches(pid_t pid, const regex_t *pattern)
{
    size_t length;
    SCOPED_FREE char *title = read_of(pid, "cmdline", &length);
    if (!title)
        return false;
    for (size_t i = 0; i < length; i++) {
        if (title[i] == '\0')
            title[i] = ' ';
    }
    while (length > 0 && title[length - 1] == ' ')
        title[--length] = '\0';
    return regexec(pattern, title, 0, NULL, 0) == 0;
}

/* All there is to go by when the map is closed to us. It only earns the user a warning. */
static bool is_named_like_ruby(pid_t pid)
{
    static const char *const names[] = {"ruby", "bundle", "rails", "puma", "sidekiq", "unicorn"};
    SCOPED_FREE char *name = read_of(pid, "comm", NULL);
    for (size_t i = 0; name && i < ARRAY_COUNT(names); i++) {
        if (text_starts_with(name, names[i]))
            return true;
    }
    return false;
}

/* A program that has Ruby linked in under another name still loads lib/ruby/.../encdb.so. */
bool process_seems_ruby(pid_t pid)
{
    SCOPED_FREE char *folder = xasprintf("/proc/%d", pid);
    SCOPED_FD int directory = open(folder, O_PATH | O_DIRECTORY | O_CLOEXEC);
    SCOPED(mapping_list_free) mapping_list mappings = {0};
    if (!procfs_read_maps(directory, &mappings))
        return is_named_like_ruby(pid);
    vec_each (mapping, &mappings) {
        const char *name = text_base_name(mapping->path);
        if (mapping->executable &&
            (text_starts_with(name, "ruby") || text_starts_with(name, "libruby") ||
             strcmp(name, "encdb.so") == 0))
            return true;
    }
    return false;
}

static void examine(const struct process_search *search, struct candidate *candidate,
                    nanoseconds now, proc_stat_list *found)
{
    struct proc_stat stat;
    if (!proc_stat_read(candidate->pid, &stat))
        return;
    if (!candidate->examine_at || stat.start_time != candidate->start_time) {
        nanoseconds age = proc_stat_age(&stat);
        *candidate = (struct candidate){stat.pid, stat.start_time, stat.stack_start,
                                        .exec_at = age < now ? now - age : 0};
    } else if (stat.stack_start != candidate->stack_start) {
        candidate->stack_start = stat.stack_start;
        candidate->exec_at = now;
        candidate->map_was_read = false;
    }
    nanoseconds delay = (now - candidate->exec_at) / 4;
    candidate->examine_at = now + (delay < LONGEST_RECHECK ? delay : LONGEST_RECHECK);

    if (candidate->given || stat.is_kernel || stat.pid == getpid() ||
        (candidate->map_was_read && now - candidate->exec_at > LOADING) ||
        (search->wanted.pattern && !title_matches(stat.pid, search->wanted.pattern)))
        return;
    candidate->map_was_read = true;
    candidate->given = process_seems_ruby(stat.pid);
    if (candidate->given)
        vec_push(found, stat);
}

static void search_host(struct process_search *search, nanoseconds now, proc_stat_list *found)
{
    pid_list pids = {0};
    candidate_table present = {0};
    procfs_list_ids(AT_FDCWD, "/proc", &pids);
    vec_each (pid, &pids) {
        const struct candidate *known = table_find(&search->candidates, pid);
        struct candidate *candidate = table_put(&present, pid, NULL);
        if (known)
            *candidate = *known;
        if (now >= candidate->examine_at)
            examine(search, candidate, now, found);
    }
    vec_free(&pids);
    table_free(&search->candidates);
    search->candidates = present;
}

static bool read_pidfile(const char *path, struct proc_stat *named, struct error *error)
{
    SCOPED_FD int fd = file_open_regular(AT_FDCWD, path);
    struct stat file;
    size_t length;
    SCOPED_FREE char *bytes =
        fd >= 0 && fstat(fd, &file) == 0 ? file_read_all(fd, 4096, &length) : NULL;
    if (!bytes)
        return error_set(error, "cannot read %s: %s", path,
                         errno == EINVAL ? "it is not a regular file" : strerror(errno));
    SCOPED_FREE char *text = text_clean_source(bytes, length);
    char *end;
    long pid = strtol(text, &end, 10);
    if (pid <= 0 || pid > INT_MAX || (*end && !strchr(" \t\n", *end)))
        return error_set(error, "%s does not start with a pid", path);
    if (!proc_stat_read((pid_t)pid, named) || named->is_thread || !proc_stat_is_current(named))
        return error_set(error, "%s names process %ld, which is not running", path, pid);

    nanoseconds written = (nanoseconds)file.st_mtim.tv_sec * SECOND;
    if (clock_read(CLOCK_REALTIME) - proc_stat_age(named) > written + PIDFILE_SLACK)
        return error_set(error, "%s is older than process %ld, so it is left over from another",
                         path, pid);
    return true;
}

static bool follow_pidfile(struct process_search *search, proc_stat_list *found,
                           struct error *trouble)
{
    struct proc_stat named = {0};
    if (read_pidfile(search->wanted.pidfile, &named, trouble)) {
        if (named.pid != search->named.pid || named.start_time != search->named.start_time)
            vec_push(found, named);
        search->named = named;
        search->trouble.cause[0] = '\0';
        return true;
    }
    error_remedy(trouble, "It is read again until it names a running process.");
    bool is_old_news = strcmp(trouble->cause, search->trouble.cause) == 0;
    search->trouble = *trouble;
    return is_old_news;
}

bool process_search_poll(struct process_search *search, proc_stat_list *found,
                         struct error *trouble)
{
    nanoseconds now = clock_now();
    if (now < search->search_at)
        return true;
    search->search_at = now + SEARCH_PERIOD;
    if (search->wanted.pidfile)
        return follow_pidfile(search, found, trouble);
    search_host(search, now, found);
    return true;
}
