/* Joining the parts: the recorder fills the window, and the saver and the service read it. */
#include "rbsample/daemon/daemon.h"
#include "api/service.h"
#include "rbsample/base/signal_name.h"
#include "rbsample/http/token.h"
#include "rbsample/record/recorder.h"

#include <malloc.h>
#include <stdarg.h>
#include <stdio.h>

static const nanoseconds RETRY_PERIOD = SECOND;
/* A folder that is filled again while `rm -r` is still at work would make that fail. */
static const nanoseconds REPAIR_DELAY = 200 * MILLISECOND;
/* A request that hangs is saved this long after it became slow. */
static const nanoseconds LONGEST_PATIENCE = 2 * SECOND;
/* With no label for this long after the limit of a slow request, there may never be one. */
static const nanoseconds LABEL_PATIENCE = 2 * SECOND;
/* A recording wants a starting Ruby's first milliseconds. On a host, something is always starting.
 */
static const nanoseconds SHORTEST_POLL = 10 * MILLISECOND;

/* Left alone, glibc raises this after each large free, and then keeps such blocks for itself. */
enum {
    MMAP_THRESHOLD = 256 << 10
};

struct daemon {
    const struct daemon_settings *settings;
    struct record_listener listener;
    struct recorder *recorder;
    struct store *store;
    struct saver *saver;
    struct service *service;
    char *token;
    char *token_path; /* NULL unless the token is kept in the folder */

    nanoseconds started;
    bool has_file;
    bool is_damaged; /* the folder, which has been logged */
    bool is_token_missing;
    bool has_abandoned_job;
    bool is_failing; /* to write, which has been logged */
    bool is_idle;    /* it has no process, which has been logged */
    nanoseconds next_file_at;
    uint64_t write_failures;
    uint64_t crashes;
    nanoseconds first_attached_at;
    bool has_missed_labels;       /* which has been logged, and has not been taken back */
    struct profile_stats earlier; /* summed over the files that are closed */
};

__attribute__((format(printf, 2, 3))) static void note(const struct daemon *daemon,
                                                       const char *format, ...)
{
    struct error message = {0};
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(message.cause, sizeof message.cause, format, arguments);
    va_end(arguments);
    daemon->settings->log(DAEMON_NOTE, &message);
}

static void on_attached(struct record_listener *listener, pid_t pid, const char *title,
                        const char *ruby_version)
{
    note(CONTAINER_OF(listener, struct daemon, listener), "sampling process %d (Ruby %s): %.200s",
         pid, ruby_version, title);
}

static void on_detached(struct record_listener *listener, pid_t pid, int signal)
{
    struct daemon *daemon = CONTAINER_OF(listener, struct daemon, listener);
    if (signal)
        note(daemon, "process %d died of %s%s", pid, signal_name(signal).text,
             signal_remark(signal));
    note(daemon, "no longer sampling process %d", pid);
    if (!signal || signal_asks_to_stop(signal))
        return;
    daemon->crashes++;
    saver_note_crash(daemon->saver, pid);
}

static void on_slow(struct record_listener *listener, const struct record_labelled_run *run)
{
    saver_note_slow(CONTAINER_OF(listener, struct daemon, listener)->saver, run);
}

static struct profile_stats stats_so_far(const struct daemon *daemon)
{
    struct profile_stats sum = daemon->earlier;
    if (!daemon->has_file)
        return sum;
    struct profile_stats stats = recorder_status(daemon->recorder).stats;
    sum.ticks += stats.ticks;
    sum.missed_ticks += stats.missed_ticks;
    sum.samples += stats.samples;
    sum.lost_samples += stats.lost_samples;
    sum.paused += stats.paused;
    return sum;
}

/* Follows the end of a recording. */
static bool close_file(struct daemon *daemon, struct error *error)
{
    daemon->earlier = stats_so_far(daemon);
    daemon->has_file = false;
    bool written =
        store_advance(daemon->store, recorder_status(daemon->recorder).written_until, error);
    store_seal(daemon->store);
    return written;
}

static void check_folder(struct daemon *daemon)
{
    if (daemon->is_damaged || store_is_intact(daemon->store))
        return;
    struct error warning;
    error_set(&warning, "%s or its newest file was deleted or moved, so it is made again",
              daemon->settings->folder);
    daemon->settings->log(DAEMON_WARNING, &warning);
    daemon->is_damaged = true;
    if (daemon->next_file_at > clock_now() + REPAIR_DELAY)
        daemon->next_file_at = clock_now() + REPAIR_DELAY;
}

/* A token that cannot be put back is no reason to drop samples, so it is tried at each rotation. */
static void restore_token(struct daemon *daemon, bool is_first_try)
{
    struct error warning;
    daemon->is_token_missing =
        daemon->token_path && !token_restore(daemon->token_path, daemon->token, &warning);
    if (daemon->is_token_missing && is_first_try)
        daemon->settings->log(DAEMON_WARNING, &warning);
}

static bool repair_folder(struct daemon *daemon, struct error *error)
{
    if (daemon->is_damaged && !store_repair(daemon->store, error))
        return false;
    if (daemon->is_damaged || daemon->is_token_missing)
        restore_token(daemon, daemon->is_damaged);
    daemon->is_damaged = false;
    return true;
}

static bool open_file(struct daemon *daemon,
                      bool (*begin)(struct recorder *, const struct recorder_output *,
                                    struct error *),
                      struct error *error)
{
    struct recorder_output output = {store_create(daemon->store, error),
                                     .name = daemon->settings->folder};
    daemon->has_file = output.fd >= 0 && begin(daemon->recorder, &output, error) &&
                       store_publish(daemon->store, recorder_status(daemon->recorder).began, error);
    daemon->next_file_at = clock_now() + daemon->settings->rotate;
    return daemon->has_file;
}

/* Sampling goes on, and another file is tried shortly. */
static void survive_failure(struct daemon *daemon, const struct error *error)
{
    struct error ignored;
    (void)recorder_close_recording(daemon->recorder, &ignored);
    (void)close_file(daemon, &ignored);
    store_stall(daemon->store);
    store_yield_space(daemon->store);
    daemon->next_file_at = clock_now() + RETRY_PERIOD;
    daemon->write_failures++;
    struct error warning = *error;
    error_remedy(&warning, "Samples are dropped while this lasts. %s", error->remedy);
    if (!daemon->is_failing)
        daemon->settings->log(DAEMON_WARNING, &warning);
    daemon->is_failing = true;
}

static bool rotate(struct daemon *daemon, struct error *error)
{
    bool had_file = daemon->has_file;
    if (!recorder_close_recording(daemon->recorder, error) || !close_file(daemon, error))
        return false;
    if (had_file && daemon->is_failing) {
        note(daemon, "writing to %s again", daemon->settings->folder);
        daemon->is_failing = false;
    }
    return repair_folder(daemon, error) && open_file(daemon, recorder_open_recording, error);
}

/* After a failure, a new file proves nothing until it has taken samples. */
static bool is_recording(const struct daemon *daemon, const struct recorder_status *status)
{
    return daemon->has_file && !daemon->is_damaged &&
           (!daemon->is_failing || status->written_until > status->began);
}

static void publish(struct daemon *daemon, const struct recorder_status *status)
{
    struct daemon_figures figures = {
        .started = daemon->started,
        .processes = status->recording,
        .attached = status->attached,
        .refused = status->refused,
        .is_recording = is_recording(daemon, status),
        .write_failures = daemon->write_failures,
        .max_disk = daemon->settings->max_disk,
        .stats = stats_so_far(daemon),
        .crashes = daemon->crashes,
        .requests = daemon->listener.requests,
        .cpu_time = daemon->listener.cpu_time,
        .saves = saver_counts(daemon->saver),
        .window = store_census(daemon->store),
    };
    memcpy(figures.state_time, daemon->listener.state_time, sizeof figures.state_time);
    service_publish(daemon->service, &figures);
}

static void check_labels(struct daemon *daemon, const struct recorder_status *status)
{
    nanoseconds limit = daemon->settings->save_slower_than;
    bool has_any = daemon->listener.requests.has_any;
    if (!daemon->first_attached_at && status->recording)
        daemon->first_attached_at = clock_now();
    bool is_missing = limit && !has_any && daemon->first_attached_at &&
                      clock_now() > daemon->first_attached_at + limit + LABEL_PATIENCE;
    if (is_missing && !daemon->has_missed_labels) {
        struct error warning;
        error_set(&warning, "--save-slower-than cannot fire until a request or a job has a label, "
                            "and none has had one so far");
        error_remedy(&warning, "%s, set Thread.current[:%s] or give --label-rules.",
                     daemon->settings->sampling.no_auto_labels
                         ? "Leave out --no-auto-labels"
                         : "If they do run, in a framework that rbsample does not know",
                     daemon->settings->sampling.label_key);
        daemon->settings->log(DAEMON_WARNING, &warning);
    }
    if (has_any && daemon->has_missed_labels)
        note(daemon, "a label has been seen, so --save-slower-than can fire");
    daemon->has_missed_labels = is_missing;
}

nanoseconds daemon_poll(struct daemon *daemon)
{
    struct recorder *recorder = daemon->recorder;
    struct error error;
    bool written = recorder_poll(recorder, &error);
    check_folder(daemon);
    if (written && (clock_now() >= daemon->next_file_at || store_is_file_full(daemon->store)))
        written = rotate(daemon, &error);
    else if (written && store_is_awaited(daemon->store))
        written = recorder_flush(recorder, &error);
    if (!written || !store_advance(daemon->store, recorder_status(recorder).written_until, &error))
        survive_failure(daemon, &error);

    struct recorder_status status = recorder_status(recorder);
    while (recorder_next_warning(recorder, &error))
        daemon->settings->log(DAEMON_WARNING, &error);
    if (!status.recording && !status.is_settling && !daemon->is_idle)
        note(daemon, "there is no Ruby to sample; the window is still served");
    daemon->is_idle = !status.recording && (daemon->is_idle || !status.is_settling);
    check_labels(daemon, &status);
    saver_poll(daemon->saver);
    publish(daemon, &status);

    nanoseconds interval = recorder_poll_interval(recorder);
    return interval > SHORTEST_POLL ? interval : SHORTEST_POLL;
}

static bool open_service(struct daemon *daemon, struct error *error)
{
    const struct daemon_settings *settings = daemon->settings;
    if (settings->token_file) {
        daemon->token = token_read(settings->token_file, error);
    } else {
        daemon->token_path = xasprintf("%s/token", settings->folder);
        daemon->token = token_read_or_make(daemon->token_path, error);
    }
    if (daemon->token)
        daemon->service = service_start(settings, daemon->token, daemon->store, error);
    return daemon->service;
}

static void announce(const struct daemon *daemon)
{
    const struct daemon_settings *settings = daemon->settings;
    SCOPED_FREE char *address = http_address_text(service_address(daemon->service));
    note(daemon, "listening on http://%s/ with the token in %s", address,
         settings->token_file ? settings->token_file : daemon->token_path);
    struct error warning;
    error_set(&warning, "other machines can reach %s, and nothing sent to them is encrypted",
              address);
    if (!http_address_is_loopback(&settings->address))
        settings->log(DAEMON_WARNING, &warning);
}

/* Our threads start before the recorder's, so that they do not inherit its priority. */
static bool open_parts(struct daemon *daemon, struct error *error)
{
    const struct daemon_settings *settings = daemon->settings;
    if (!recorder_choose_capture(daemon->recorder, error))
        return false;
    const struct error *obstacle = recorder_kernel_obstacle(daemon->recorder);
    if (obstacle)
        note(daemon, "each sample is a short stop, since %s. For kernel capture: %s",
             obstacle->cause, obstacle->remedy);
    if (!settings->pid)
        recorder_search(daemon->recorder, &settings->wanted);
    else if (!recorder_attach(daemon->recorder, settings->pid, error))
        return false;
    daemon->store = store_open(settings->folder, settings->keep, settings->max_disk, error);
    daemon->saver = daemon->store ? saver_new(settings, daemon->store, error) : NULL;
    return daemon->saver && open_service(daemon, error) && open_file(daemon, recorder_start, error);
}

static void stop_service(struct daemon *daemon)
{
    if (daemon->store)
        store_stall(daemon->store);
    if (daemon->service && !service_stop(daemon->service))
        daemon->has_abandoned_job = true;
    daemon->service = NULL;
}

bool daemon_free(struct daemon *daemon)
{
    recorder_free(daemon->recorder);
    stop_service(daemon);
    if ((daemon->saver && !saver_stop(daemon->saver)) || daemon->has_abandoned_job)
        return false;
    if (daemon->store)
        store_free(daemon->store);
    free(daemon->token_path);
    free(daemon->token);
    free(daemon);
    return true;
}

struct daemon *daemon_start(const struct daemon_settings *settings, struct error *error)
{
    mallopt(M_MMAP_THRESHOLD, MMAP_THRESHOLD);
    struct daemon *daemon = xcalloc(1, sizeof *daemon);
    /* A hung request's start must still be in the window when it is saved. */
    nanoseconds patience = (settings->keep - settings->save_slower_than) / 2;
    daemon->settings = settings;
    daemon->started = clock_read(CLOCK_REALTIME);
    daemon->listener = (struct record_listener){
        on_attached, on_detached, on_slow, settings->save_slower_than,
        .patience = patience < LONGEST_PATIENCE ? patience : LONGEST_PATIENCE};
    daemon->recorder = recorder_new(&settings->sampling);
    recorder_listen(daemon->recorder, &daemon->listener);
    if (!open_parts(daemon, error)) {
        daemon_free(daemon);
        return NULL;
    }
    struct recorder_status status = recorder_status(daemon->recorder);
    publish(daemon, &status);
    announce(daemon);
    return daemon;
}

void daemon_stop(struct daemon *daemon)
{
    struct error error;
    if (!recorder_stop(daemon->recorder, &error) || !close_file(daemon, &error))
        daemon->settings->log(DAEMON_WARNING, &error);
    stop_service(daemon);
}

bool daemon_wind_up(struct daemon *daemon)
{
    return saver_wind_up(daemon->saver);
}

void daemon_save(struct daemon *daemon)
{
    saver_save_window(daemon->saver);
}

void daemon_hold(struct daemon *daemon)
{
    recorder_hold(daemon->recorder);
}

void daemon_release(struct daemon *daemon)
{
    recorder_release(daemon->recorder);
}
