/*
 * Keeping the folder within its limits. Nothing reaches the disk before room has been made for it.
 * The window makes way for the files of slow requests, which may take half of the disk limit.
 */
#include "store.h"
#include "file_list.h"
#include "folder_lock.h"
#include "rbsample/profile/window/names.h"

#include <errno.h>
#include <inttypes.h>
#include <pthread.h>
#include <string.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

enum {
    FIXED_COST = 3 * DISK_BLOCK, /* two folders and the token */
    FILES_IN_LIMIT = 8,          /* at least: one may take no more than this share */
    NEARLY_FULL = 1 << 20,
    FEWEST_FILES = 6, /* that are kept on a full file system */
    FILE_MODE = 0640,
};

static const nanoseconds LONGEST_WAIT = 3 * SECOND;
/* A daemon that has just been killed may not have let go yet. */
static const nanoseconds LOCK_PATIENCE = SECOND;

struct store {
    char *folder;
    char *saved_folder;
    nanoseconds keep;
    uint64_t max_disk;
    int directory; /* which holds the lock on the folder */
    int spool;     /* a file in memory, where the recorder's bytes wait for room */
    struct output_file output;
    uint64_t output_size;
    bool is_cut; /* bytes of the output were lost, so nothing may follow them */

    pthread_mutex_t lock; /* of what follows */
    pthread_cond_t advanced;
    struct file_list recordings;
    struct file_list slow;
    bool is_growing; /* the last of `recordings` */
    bool is_stalled;
    size_t waiters;
};

static uint64_t disk_used(const struct store *store)
{
    return FIXED_COST + store->recordings.bytes + store->slow.bytes;
}

static void prune(struct store *store)
{
    struct file_list *recordings = &store->recordings;
    uint64_t allowed = store->max_disk - store->max_disk / FILES_IN_LIMIT;
    nanoseconds now = clock_read(CLOCK_REALTIME);
    while (store->slow.bytes > store->max_disk / 2)
        file_list_delete_oldest(&store->slow);
    while (recordings->files.count > (size_t)store->is_growing &&
           (disk_used(store) > allowed || recordings->files.items->end + store->keep < now))
        file_list_delete_oldest(recordings);
    while (store->slow.files.count > 1 && disk_used(store) > store->max_disk)
        file_list_delete_oldest(&store->slow);
}

static uint64_t growing_bytes(const struct store *store)
{
    return store->is_growing ? vec_last(&store->recordings.files)->bytes : 0;
}

/* In a shared folder, someone else could have put a link there. */
static bool owns_saved_folder(const struct store *store)
{
    struct stat status;
    return lstat(store->saved_folder, &status) == 0 && S_ISDIR(status.st_mode) &&
           status.st_uid == geteuid();
}

static void scan_saved(struct store *store)
{
    file_list_free(&store->slow);
    if (!owns_saved_folder(store))
        return;
    file_list_scan(&store->slow, store->saved_folder, NAME_SLOW);
    file_list_scan(&store->slow, store->saved_folder, NAME_CRASH);
    file_list_sort(&store->slow);
}

struct store *store_open(const char *folder, nanoseconds keep, uint64_t max_disk,
                         struct error *error)
{
    size_t length = strlen(folder);
    while (length > 1 && folder[length - 1] == '/')
        length--;
    struct store *store = xcalloc(1, sizeof *store);
    *store = (struct store){.keep = keep, .max_disk = max_disk, .spool = -1};
    store->folder = xstrndup(folder, length);
    store->saved_folder = xasprintf("%s/saved", store->folder);
    pthread_mutex_init(&store->lock, NULL);
    pthread_cond_init(&store->advanced, NULL);
    store->directory = folder_lock(store->folder, LOCK_PATIENCE, error);
    if (store->directory < 0) {
        store_free(store);
        return NULL;
    }
    file_list_scan(&store->recordings, store->folder, NAME_WINDOW);
    scan_saved(store);
    return store;
}

void store_free(struct store *store)
{
    output_file_close(&store->output);
    fd_release(&store->spool);
    fd_release(&store->directory);
    file_list_free(&store->recordings);
    file_list_free(&store->slow);
    pthread_cond_destroy(&store->advanced);
    pthread_mutex_destroy(&store->lock);
    free(store->saved_folder);
    free(store->folder);
    free(store);
}

bool store_is_intact(struct store *store)
{
    pthread_mutex_lock(&store->lock);
    bool has_newest = !store->recordings.files.count ||
                      access(vec_last(&store->recordings.files)->path, F_OK) == 0;
    pthread_mutex_unlock(&store->lock);
    return has_newest && folder_lock_holds(store->directory, store->folder);
}

bool store_repair(struct store *store, struct error *error)
{
    bool is_new = !folder_lock_holds(store->directory, store->folder);
    if (is_new) {
        int directory = folder_lock(store->folder, 0, error);
        if (directory < 0)
            return false;
        fd_release(&store->directory);
        store->directory = directory;
    }
    pthread_mutex_lock(&store->lock);
    file_list_free(&store->recordings);
    file_list_scan(&store->recordings, store->folder, NAME_WINDOW);
    if (is_new)
        scan_saved(store);
    pthread_mutex_unlock(&store->lock);
    return true;
}

/* The usual remedy speaks of -o. */
static bool blame_folder(struct error *error)
{
    return error_remedy(error, "Check that the folder given with --dir exists and has room.");
}

static bool open_output(struct output_file *file, const char *path, struct error *error)
{
    if (!output_file_open(file, path, false, error))
        return blame_folder(error);
    /* A file that was put there under this name must not pass its owner or mode on. */
    (void)!fchown(file->fd, geteuid(), (gid_t)-1);
    fchmod(file->fd, FILE_MODE);
    return true;
}

int store_create(struct store *store, struct error *error)
{
    SCOPED_FREE char *path = name_make(store->folder, NAME_WINDOW, clock_read(CLOCK_REALTIME));
    if (!open_output(&store->output, path, error))
        return -1;
    flock(store->output.fd, LOCK_EX | LOCK_NB);
    store->output_size = 0;
    store->is_cut = false;
    store->spool = memfd_create("spool", MFD_CLOEXEC);
    if (store->spool < 0)
        error_set(error, "cannot make a file in memory: %s", strerror(errno));
    return store->spool;
}

/* Deletes what must go before the output can be this large, unless that would not be enough. */
static bool make_room(struct store *store, uint64_t size, struct error *error)
{
    uint64_t cost = file_disk_cost(size);
    pthread_mutex_lock(&store->lock);
    bool fits = FIXED_COST + store->slow.bytes + cost <= store->max_disk;
    /* A file that is not published has just a header, for which pruning always leaves room. */
    if (fits && store->is_growing) {
        store->recordings.bytes += cost - growing_bytes(store);
        vec_last(&store->recordings.files)->bytes = cost;
    }
    prune(store);
    pthread_mutex_unlock(&store->lock);
    if (fits)
        return true;
    error_set(error,
              "the latest samples take %" PRIu64 " bytes, which is too many for the disk limit",
              size - store->output_size);
    return error_remedy(error, "Raise --max-disk, or lower --rate.");
}

static bool write_spool(struct store *store, struct error *error)
{
    off_t size = store->is_cut ? 0 : lseek(store->spool, 0, SEEK_CUR);
    if (size == 0)
        return true;
    store->is_cut = true;
    if (!make_room(store, store->output_size + (uint64_t)size, error))
        return false;
    if (!store_copy_draft(store->spool, &store->output, error))
        return blame_folder(error);
    store->output_size += (uint64_t)size;
    store->is_cut = false;
    /* The next bytes overwrite these, so the spool stays as small as the largest burst. */
    lseek(store->spool, 0, SEEK_SET);
    return true;
}

bool store_publish(struct store *store, nanoseconds start, struct error *error)
{
    /* Only now is the start known. At a low rate, two files can have the same. */
    for (nanoseconds named = start; named == start || access(store->output.path, F_OK) == 0;
         named += MILLISECOND) {
        free(store->output.path);
        store->output.path = name_make(store->folder, NAME_WINDOW, named);
    }
    if (!write_spool(store, error))
        return false;
    if (!output_file_commit(&store->output, error))
        return blame_folder(error);
    pthread_mutex_lock(&store->lock);
    file_list_add(&store->recordings,
                  (struct listed_file){xstrdup(store->output.path), start, start,
                                       file_disk_cost(store->output_size)});
    store->is_growing = true;
    store->is_stalled = false;
    pthread_mutex_unlock(&store->lock);
    return true;
}

bool store_advance(struct store *store, nanoseconds written_until, struct error *error)
{
    bool written = !store->is_growing || write_spool(store, error);
    pthread_mutex_lock(&store->lock);
    if (store->is_growing && !store->is_cut)
        vec_last(&store->recordings.files)->end = written_until;
    prune(store);
    pthread_cond_broadcast(&store->advanced);
    pthread_mutex_unlock(&store->lock);
    return written;
}

void store_seal(struct store *store)
{
    output_file_close(&store->output);
    fd_release(&store->spool);
    pthread_mutex_lock(&store->lock);
    store->is_growing = false;
    pthread_mutex_unlock(&store->lock);
}

bool store_is_file_full(struct store *store)
{
    pthread_mutex_lock(&store->lock);
    bool full = growing_bytes(store) >= store->max_disk / FILES_IN_LIMIT;
    pthread_mutex_unlock(&store->lock);
    return full;
}

bool store_is_awaited(struct store *store)
{
    pthread_mutex_lock(&store->lock);
    bool awaited = store->waiters > 0;
    pthread_mutex_unlock(&store->lock);
    return awaited;
}

void store_stall(struct store *store)
{
    pthread_mutex_lock(&store->lock);
    store->is_stalled = true;
    pthread_cond_broadcast(&store->advanced);
    pthread_mutex_unlock(&store->lock);
}

void store_yield_space(struct store *store)
{
    struct statvfs disk;
    if (fstatvfs(store->directory, &disk) != 0 || disk.f_bavail * disk.f_frsize > NEARLY_FULL)
        return;
    pthread_mutex_lock(&store->lock);
    if (store->recordings.files.count > FEWEST_FILES)
        file_list_delete_oldest(&store->recordings);
    pthread_mutex_unlock(&store->lock);
}

static nanoseconds written_until(const struct store *store)
{
    return store->recordings.files.count ? vec_last(&store->recordings.files)->end : 0;
}

struct store_census store_census(struct store *store)
{
    pthread_mutex_lock(&store->lock);
    struct store_census census = {
        .from = store->recordings.files.count ? store->recordings.files.items->start : 0,
        .to = written_until(store),
        .files = store->recordings.files.count,
        .bytes = disk_used(store),
    };
    pthread_mutex_unlock(&store->lock);
    return census;
}

struct profile *store_load(struct store *store, const struct profile_filter *filter,
                           bool *is_outside, struct error *error)
{
    SCOPED(path_list_free) path_list paths = {0};
    struct timespec deadline = clock_timespec(clock_now() + LONGEST_WAIT);
    pthread_mutex_lock(&store->lock);
    store->waiters++;
    while (written_until(store) < filter->to && !store->is_stalled &&
           pthread_cond_clockwait(&store->advanced, &store->lock, CLOCK_MONOTONIC, &deadline) == 0)
        continue;
    store->waiters--;
    vec_each (file, &store->recordings.files) {
        if (file->start < filter->to && file->end > filter->from)
            vec_push(&paths, xstrdup(file->path));
    }
    pthread_mutex_unlock(&store->lock);

    struct profile *profile = paths.count ? profile_window_load(&paths, filter, error) : NULL;
    /* Even the newest of them may have been deleted since it was listed. */
    *is_outside = !profile && (!paths.count || access(*vec_last(&paths), F_OK) != 0);
    if (!*is_outside)
        return profile;
    struct store_census census = store_census(store);
    error_set(error, "nothing is kept of that time");
    if (census.files)
        error_remedy(error,
                     "The window runs from %s to %s, which is %" PRIu64 " to %" PRIu64
                     " in Unix seconds.",
                     moment_text(census.from).text, moment_text(census.to).text,
                     census.from / SECOND, census.to / SECOND);
    return NULL;
}

bool store_open_saved(struct store *store, const char *kind, nanoseconds time,
                      struct output_file *file, struct error *error)
{
    if (mkdir(store->saved_folder, 0750) != 0 && errno != EEXIST) {
        error_set(error, "cannot make %s: %s", store->saved_folder, strerror(errno));
        return blame_folder(error);
    }
    if (!owns_saved_folder(store)) {
        error_set(error, "%s is not a folder of this user's", store->saved_folder);
        return error_remedy(error, "Move it away.");
    }
    SCOPED_FREE char *path = name_make(store->saved_folder, kind, time);
    return open_output(file, path, error);
}

bool store_admit_slow(struct store *store, const char *path, uint64_t size, struct error *error)
{
    uint64_t cost = file_disk_cost(size);
    pthread_mutex_lock(&store->lock);
    bool fits =
        cost <= store->max_disk / 2 && FIXED_COST + growing_bytes(store) + cost <= store->max_disk;
    if (fits) {
        file_list_forget(&store->slow, path);
        file_list_add(&store->slow, (struct listed_file){.path = xstrdup(path), .bytes = cost});
        prune(store);
    }
    pthread_mutex_unlock(&store->lock);
    if (fits)
        return true;
    error_set(error, "its %" PRIu64 " bytes are too many for the disk limit", size);
    return error_remedy(error, "Raise --max-disk.");
}

bool store_copy_draft(int draft, const struct output_file *file, struct error *error)
{
    off_t size = lseek(draft, 0, SEEK_CUR);
    for (off_t copied = 0; copied < size;) {
        if (sendfile(file->fd, draft, &copied, (size_t)(size - copied)) <= 0)
            return error_set(error, "cannot write %s: %s", file->path, strerror(errno));
    }
    return true;
}
