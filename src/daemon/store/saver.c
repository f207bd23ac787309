/* Deciding when to save, and saving on a worker's thread. */
#include "saver.h"
#include "rbsample/profile/views/deaths.h"
#include "rbsample/profile/window/excerpt.h"
#include "rbsample/profile/window/names.h"
#include "worker.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

/* What made a request slow has often started before it. */
static const nanoseconds LEAD_IN = 5 * SECOND;
static const nanoseconds LEAD_OUT = SECOND;

/* On a disk that has stalled, saves must not pile up. */
enum {
    MOST_UNFINISHED = 32
};

enum trigger {
    TRIGGER_MANUAL,
    TRIGGER_SLOW,
    TRIGGER_CRASH
};

struct save {
    struct job job;
    struct saver *saver;
    struct profile_filter filter;
    enum trigger trigger;
    nanoseconds named_for; /* the time in its name */
    char *label;           /* these two are a slow request's */
    struct record_labelled_run run;
    struct strings last_stacks; /* of a crash */
    char *path;                 /* once it is saved */
    struct error error;
};

struct saver {
    const struct daemon_settings *settings;
    struct store *store;
    struct worker *worker;
    struct saver_counts counts;
    VEC(struct save *) slow; /* waiting for their lead-out to pass */
    nanoseconds next_slow_at;
    nanoseconds next_crash_at;
    struct record_labelled_run hung; /* the last that was saved before it was over */
    size_t unfinished;
    bool is_saving_window;
    bool is_window_wanted;
};

struct saver *saver_new(const struct daemon_settings *settings, struct store *store,
                        struct error *error)
{
    struct worker *worker = worker_new(error);
    if (!worker)
        return NULL;
    struct saver *saver = xcalloc(1, sizeof *saver);
    *saver = (struct saver){.settings = settings, .store = store, .worker = worker};
    return saver;
}

/* It is made in memory first, since room must be made for it before it reaches the disk. */
static bool write_within_limit(struct save *save, const struct profile *profile,
                               const struct output_file *file)
{
    SCOPED_FREE char *pid = xasprintf("%d", save->run.pid);
    SCOPED_FREE char *length =
        xasprintf("%.0f", (double)(save->run.end - save->run.start) / (double)MILLISECOND);
    const char *meta[] = {"slow_label", save->label, "slow_pid", pid, "slow_ms", length, NULL};
    SCOPED_FD int draft = memfd_create("slow", MFD_CLOEXEC);
    if (!excerpt_write(profile, save->label ? meta : NULL, draft, file->path, &save->error))
        return false;
    off_t size = lseek(draft, 0, SEEK_CUR);
    return store_admit_slow(save->saver->store, file->path, (uint64_t)size, &save->error) &&
           store_copy_draft(draft, file, &save->error);
}

static void run_save(struct job *job)
{
    static const char *const kinds[] = {
        [TRIGGER_MANUAL] = NAME_MANUAL, [TRIGGER_SLOW] = NAME_SLOW, [TRIGGER_CRASH] = NAME_CRASH};
    struct save *save = CONTAINER_OF(job, struct save, job);
    struct store *store = save->saver->store;
    bool is_outside;
    SCOPED(profile_free_scoped)
    struct profile *profile = store_load(store, &save->filter, &is_outside, &save->error);
    if (profile && save->trigger == TRIGGER_CRASH && profile->processes.count)
        profile_last_stacks(profile, vec_last(&profile->processes), &save->last_stacks);
    SCOPED(output_file_close) struct output_file file = {0};
    if (!profile ||
        !store_open_saved(store, kinds[save->trigger], save->named_for, &file, &save->error))
        return;
    if (!(save->trigger == TRIGGER_MANUAL
              ? excerpt_write(profile, NULL, file.fd, file.path, &save->error)
              : write_within_limit(save, profile, &file)))
        return;
    if (fsync(file.fd) != 0)
        error_set(&save->error, "cannot write %s: %s", file.path, strerror(errno));
    else if (output_file_commit(&file, &save->error))
        save->path = xstrdup(file.path);
}

static char *subject_of(const struct save *save)
{
    if (save->trigger == TRIGGER_MANUAL)
        return xstrdup("the window");
    if (save->trigger == TRIGGER_CRASH)
        return xasprintf("the window of process %d", save->filter.pid);
    return xasprintf("`%.200s` in process %d (%s%.2f s)", save->label, save->run.pid,
                     save->run.is_over ? "" : "still running after ",
                     (double)(save->run.end - save->run.start) / (double)SECOND);
}

static void finish_save(struct job *job)
{
    struct save *save = CONTAINER_OF(job, struct save, job);
    struct saver *saver = save->saver;
    SCOPED_FREE char *subject = subject_of(save);
    struct error message;
    for (string_id line = 1; line < strings_count(&save->last_stacks); line++) {
        error_set(&message, "last in process %d: %s", save->filter.pid,
                  strings_text(&save->last_stacks, line));
        saver->settings->log(DAEMON_NOTE, &message);
    }
    if (save->path) {
        error_set(&message, "saved %s to %s", subject, save->path);
        saver->counts.manual_saves += save->trigger == TRIGGER_MANUAL;
        saver->counts.slow_saves += save->trigger == TRIGGER_SLOW && !save->run.was_told;
        saver->counts.crash_saves += save->trigger == TRIGGER_CRASH;
    } else {
        error_set(&message, "cannot save %s: %s", subject, save->error.cause);
        error_remedy(&message, "%s", save->error.remedy);
        saver->counts.failures++;
    }
    saver->settings->log(save->path ? DAEMON_NOTE : DAEMON_WARNING, &message);
    if (save->trigger == TRIGGER_MANUAL)
        saver->is_saving_window = false;
    saver->unfinished--;
    strings_free(&save->last_stacks);
    free(save->label);
    free(save->path);
    free(save);
}

static void abandon_save(struct job *job)
{
    struct error message;
    error_set(&message, "a save was given up, and has left no file");
    error_remedy(&message, "The window's own files still hold its samples.");
    CONTAINER_OF(job, struct save, job)->saver->settings->log(DAEMON_WARNING, &message);
}

static struct save *save_new(struct saver *saver, nanoseconds from, nanoseconds to)
{
    struct save *save = xcalloc(1, sizeof *save);
    *save = (struct save){
        .job = {run_save, finish_save, abandon_save},
        .saver = saver,
        .named_for = to,
        .filter = {
            .from = from, .to = to, .absolute = true, .max_memory = saver->settings->max_memory}};
    error_set(&save->error, "the daemon is stopping");
    saver->unfinished++;
    return save;
}

void saver_save_window(struct saver *saver)
{
    saver->is_window_wanted = true;
}

/* A request that was saved while it hung is saved whole in that file's place, if all of it is kept.
 */
void saver_note_slow(struct saver *saver, const struct record_labelled_run *run)
{
    nanoseconds now = clock_now();
    bool completes = run->was_told && run->pid == saver->hung.pid &&
                     run->start == saver->hung.start &&
                     run->end + LEAD_OUT - run->start < saver->settings->keep;
    saver->counts.slow_requests += !run->was_told;
    if ((!completes && (run->was_told || now < saver->next_slow_at)) ||
        saver->unfinished >= MOST_UNFINISHED)
        return;
    struct save *save = save_new(saver, run->start - LEAD_IN, run->end + LEAD_OUT);
    save->trigger = TRIGGER_SLOW;
    save->run = *run;
    save->run.label = save->label = xstrdup(run->label);
    if (completes)
        save->named_for = saver->hung.end + LEAD_OUT;
    else
        saver->next_slow_at = now + saver->settings->save_interval;
    if (completes || !run->is_over)
        saver->hung = completes ? (struct record_labelled_run){0} : save->run;
    vec_push(&saver->slow, save);
}

void saver_note_crash(struct saver *saver, pid_t pid)
{
    nanoseconds now = clock_now();
    if (now < saver->next_crash_at || saver->unfinished >= MOST_UNFINISHED)
        return;
    saver->next_crash_at = now + saver->settings->save_interval;
    struct save *save = save_new(saver, 0, clock_read(CLOCK_REALTIME));
    save->trigger = TRIGGER_CRASH;
    save->filter.pid = pid;
    vec_push(&saver->slow, save);
}

static void start_saves(struct saver *saver, bool is_last_chance)
{
    nanoseconds now = clock_read(CLOCK_REALTIME);
    size_t kept = 0;
    vec_each (save, &saver->slow) {
        if (is_last_chance || now >= (*save)->filter.to)
            worker_submit(saver->worker, &(*save)->job);
        else
            saver->slow.items[kept++] = *save;
    }
    saver->slow.count = kept;
    /* Any number of signals during one save make one more. */
    if (saver->is_window_wanted && (is_last_chance || !saver->is_saving_window)) {
        saver->is_window_wanted = false;
        saver->is_saving_window = true;
        worker_submit(saver->worker, &save_new(saver, 0, now)->job);
    }
}

void saver_poll(struct saver *saver)
{
    worker_collect(saver->worker);
    start_saves(saver, false);
}

bool saver_wind_up(struct saver *saver)
{
    worker_collect(saver->worker);
    start_saves(saver, true);
    return saver->unfinished == 0;
}

bool saver_stop(struct saver *saver)
{
    start_saves(saver, true);
    if (!worker_stop(saver->worker))
        return false;
    vec_free(&saver->slow);
    free(saver);
    return true;
}

struct saver_counts saver_counts(const struct saver *saver)
{
    return saver->counts;
}
