/* Joining the parts: discovery finds targets, the sampler captures them, and tracks are written. */
#include "rbsample/record/recorder.h"
#include "assemble/activity.h"
#include "assemble/tracks.h"
#include "rbsample/base/alloc.h"
#include "rbsample/base/text.h"
#include "rbsample/record/discovery/discovery.h"
#include "rbsample/target/live/process.h"
#include "rbsample/target/ptrace/watchpoint.h"
#include "sampler/sampler.h"

#include <sys/resource.h>

/* Half of what a SIGKILL may cost. */
static const nanoseconds FLUSH_PERIOD = 500 * MILLISECOND;
static const nanoseconds SHORTEST_POLL = 10 * MILLISECOND;
static const nanoseconds LONGEST_POLL = 50 * MILLISECOND;
/* For a listener, which runs for months, titles and counters are read less often. */
static const nanoseconds SPARING_OBSERVE_PERIOD = 250 * MILLISECOND;
/* Only setting the clock, or suspending the machine, moves Unix time this far from our own. */
static const nanoseconds CLOCK_STEP = SECOND;

/* On a machine that is overloaded, as in an incident, new workers must still be found in time. */
enum {
    POLLING_NICENESS = -15
};

struct recorder {
    struct record_options options;
    struct discovery *discovery;
    struct kernel_program *kernel; /* NULL unless it is used */
    struct error no_kernel;        /* why not, if it was tried */
    struct sampler *sampler;
    struct tracks *tracks;
    struct profile_writer *writer;    /* owned by `tracks` */
    struct record_listener *listener; /* these two may be NULL */
    struct activity *activity;
    bool has_dropped; /* samples, since the last recording ended */
    pid_t child;
    int child_signal;
    bool warned_of_rate;
    bool warned_of_sigstop;
    uint64_t descriptor_limit; /* before it was raised, or zero */
    int niceness;              /* of the polling thread, before it started */
    target_list fresh;
    struct batch batch;
    struct profile_stats stats;
    nanoseconds origin; /* monotonic */
    nanoseconds epoch;  /* the same moment, as a Unix time */
    nanoseconds began;  /* these count from then: the start of this recording, */
    nanoseconds ended;  /* the end of its last tick */
    nanoseconds flushed;
    nanoseconds written;
    nanoseconds observe_at;
};

struct recorder *recorder_new(const struct record_options *options)
{
    struct recorder *recorder = xcalloc(1, sizeof *recorder);
    recorder->options = *options;
    recorder->discovery = discovery_new(&recorder->options);
    return recorder;
}

bool recorder_choose_capture(struct recorder *recorder, struct error *error)
{
    const struct record_options *options = &recorder->options;
    bool is_needed = options->capture == CAPTURE_KERNEL || options->exact;
    if (options->exact && !watchpoint_check_processor("--exact", error))
        return error_remedy(error, "Without it, the waits for the GVL and GC are sampled.");
    if (!is_needed && (options->capture == CAPTURE_PTRACE || options->nonblocking))
        return true;
    struct error *why = &recorder->no_kernel;
    recorder->kernel = kernel_program_load(why);
    if (recorder->kernel || !is_needed)
        return true;
    error_set(error, "%s cannot be had, since %s", options->exact ? "--exact" : "--capture kernel",
              why->cause);
    return error_remedy(error, "%s%s", why->remedy,
                        options->exact ? "" : " --capture ptrace works without.");
}

const struct error *recorder_kernel_obstacle(const struct recorder *recorder)
{
    return *recorder->no_kernel.cause ? &recorder->no_kernel : NULL;
}

static enum capture_method capture_of(const struct recorder *recorder)
{
    return recorder->kernel                ? CAPTURE_KERNEL
           : recorder->options.nonblocking ? CAPTURE_NONBLOCKING
                                           : CAPTURE_PTRACE;
}

void recorder_free(struct recorder *recorder)
{
    if (recorder->sampler)
        sampler_free(recorder->sampler);
    kernel_program_free(recorder->kernel);
    if (recorder->tracks)
        tracks_free(recorder->tracks);
    if (recorder->activity)
        activity_free(recorder->activity);
    discovery_free(recorder->discovery);
    /* The next command that is launched must not inherit ours. */
    if (recorder->descriptor_limit)
        live_set_descriptor_limit(recorder->descriptor_limit);
    batch_free(&recorder->batch);
    vec_free(&recorder->fresh);
    free(recorder);
}

bool recorder_attach(struct recorder *recorder, pid_t pid, struct error *error)
{
    recorder->descriptor_limit = live_set_descriptor_limit(UINT64_MAX);
    return discovery_attach(recorder->discovery, pid, &recorder->fresh, error);
}

void recorder_watch_child(struct recorder *recorder, pid_t child, pid_t helper)
{
    recorder->descriptor_limit = live_set_descriptor_limit(UINT64_MAX);
    recorder->child = child;
    discovery_ignore(recorder->discovery, helper);
    discovery_watch_child(recorder->discovery, child);
}

void recorder_search(struct recorder *recorder, const struct process_filter *wanted)
{
    recorder->descriptor_limit = live_set_descriptor_limit(UINT64_MAX);
    discovery_search(recorder->discovery, wanted);
    discovery_poll(recorder->discovery, &recorder->fresh);
}

void recorder_listen(struct recorder *recorder, struct record_listener *listener)
{
    recorder->listener = listener;
    recorder->activity = activity_new(listener, SECOND / recorder->options.rate);
}

void recorder_add_meta(struct recorder *recorder, const char *pair)
{
    if (!recorder->tracks)
        return;
    size_t length = strcspn(pair, "=");
    const char *rest = pair + length + (pair[length] != '\0');
    SCOPED_FREE char *key = text_clean_name(pair, length);
    SCOPED_FREE char *value = text_clean_name(rest, strlen(rest));
    profile_writer_meta(recorder->writer, key, value);
}

static bool begin_recording(struct recorder *recorder, const struct recorder_output *output,
                            struct error *error)
{
    const struct record_options *options = &recorder->options;
    struct profile_header header = {
        .start = recorder->epoch + recorder->ended,
        .interval = SECOND / options->rate,
        .rate = options->rate,
        .mode = options->mode,
        .native = options->native,
        .memory = options->memory,
        .capture = capture_of(recorder),
        .exact = options->exact,
    };
    struct profile_writer *writer = profile_writer_new(output->fd, output->name, &header, error);
    if (!writer)
        return false;
    recorder->writer = writer;
    recorder->tracks = tracks_new(writer, options->mode, recorder->epoch);
    if (options->no_auto_labels)
        profile_writer_meta(writer, META_AUTO_LABELS, "off");
    for (const char *const *pair = output->meta; pair && *pair; pair++)
        recorder_add_meta(recorder, *pair);
    recorder->began = recorder->flushed = recorder->written = recorder->ended;
    recorder->stats = (struct profile_stats){0};
    return true;
}

static void hand_over_targets(struct recorder *recorder)
{
    struct record_listener *listener = recorder->listener;
    vec_each (each, &recorder->fresh) {
        struct target *target = *each;
        if (listener)
            listener->attached(listener, target->process->pid, target->first_title,
                               ruby_vm_info(target->vm)->version);
        target->sources = recorder->options.sources;
        sampler_add(recorder->sampler, target);
    }
    recorder->fresh.count = 0;
}

bool recorder_start(struct recorder *recorder, const struct recorder_output *output,
                    struct error *error)
{
    recorder->origin = clock_now();
    recorder->epoch = clock_read(CLOCK_REALTIME);
    if (!begin_recording(recorder, output, error))
        return false;
    recorder->sampler = sampler_start(&recorder->options, recorder->kernel, recorder->origin,
                                      recorder->child, error);
    if (!recorder->sampler)
        return false;
    discovery_ignore(recorder->discovery, watchdog_pid(sampler_watchdog(recorder->sampler)));
    hand_over_targets(recorder);
    recorder->niceness = getpriority(PRIO_PROCESS, 0);
    /* Whoever ran us under `nice` meant it. */
    if (recorder->niceness == 0)
        setpriority(PRIO_PROCESS, 0, POLLING_NICENESS);
    return true;
}

static void pass_on_warning(struct recorder *recorder, const struct batch *batch,
                            const struct event *event)
{
    struct error warning = batch_warning(batch, event);
    discovery_warn(recorder->discovery, &warning);
}

static void warn_of_undone_stop(struct recorder *recorder)
{
    if (recorder->warned_of_sigstop || !watchdog_has_continued(sampler_watchdog(recorder->sampler)))
        return;
    struct error warning;
    error_set(&warning, "rbsample had SIGSTOP while the target waited for it, and was continued");
    error_remedy(&warning, "To pause it, use Ctrl-Z or SIGTSTP, which let go of the target first.");
    discovery_warn(recorder->discovery, &warning);
    recorder->warned_of_sigstop = true;
}

static void warn_of_lowered_rate(struct recorder *recorder)
{
    enum sampler_slowness slowness = sampler_slowness(recorder->sampler);
    if (slowness == NOT_SLOWED || recorder->warned_of_rate)
        return;
    struct error warning;
    if (slowness == SLOWED_BY_WORK) {
        error_set(&warning,
                  "there is too much to sample at %u Hz, so the rate is lowered for every "
                  "process alike",
                  recorder->options.rate);
        error_remedy(&warning, "Use a lower --rate, --native none or --no-children.");
    } else {
        error_set(&warning,
                  "rbsample shares its CPU time with the target, so the rate is lowered from %u Hz "
                  "to leave the target nine tenths of it",
                  recorder->options.rate);
        error_remedy(&warning,
                     "Give rbsample a core or a quota of its own, or use a lower --rate.");
    }
    discovery_warn(recorder->discovery, &warning);
    recorder->warned_of_rate = true;
}

static void retire(struct recorder *recorder, const struct event *event)
{
    if (recorder->listener)
        recorder->listener->detached(recorder->listener, event->target->process->pid,
                                     event->signal);
    discovery_retire(recorder->discovery, event->target, event->kind == EVENT_TARGET_FORBIDDEN);
}

static void drain(struct recorder *recorder, enum sampler_next next)
{
    struct batch *batch = &recorder->batch;
    recorder->ended = sampler_take(recorder->sampler, batch, next);
    vec_each (event, &batch->events) {
        /* Before Linux 6.15, only whoever has reaped a process knows how it ended. */
        if (event->kind == EVENT_TARGET_GONE && !event->signal &&
            event->target->process->pid == recorder->child)
            event->signal = recorder->child_signal;
        if (recorder->tracks)
            tracks_add(recorder->tracks, batch, event);
        if (recorder->activity)
            activity_add(recorder->activity, batch, event, recorder->epoch);
        if (event->kind == EVENT_WARNING)
            pass_on_warning(recorder, batch, event);
        if (event->kind == EVENT_TARGET_GONE || event->kind == EVENT_TARGET_FORBIDDEN)
            retire(recorder, event);
    }
    batch_clear(batch);
    if (recorder->activity)
        activity_advance(recorder->activity, recorder->ended);
    recorder->has_dropped = !recorder->tracks;
    if (!recorder->tracks)
        return;
    recorder->stats = batch->stats;
    recorder->stats.duration = recorder->ended - recorder->began;
    tracks_count(recorder->tracks, &recorder->stats);
}

static void observe_targets(struct recorder *recorder, nanoseconds now, bool is_last)
{
    struct target *target;
    for (size_t cursor = 0; (target = discovery_next_target(recorder->discovery, &cursor));)
        tracks_observe(recorder->tracks, target, now, is_last);
}

static bool flush(struct recorder *recorder, bool is_last, struct error *error)
{
    recorder->flushed = clock_now() - recorder->origin;
    if (!tracks_flush(recorder->tracks, recorder->ended, &recorder->stats, is_last, error))
        return false;
    recorder->written = recorder->ended;
    return true;
}

bool recorder_flush(struct recorder *recorder, struct error *error)
{
    return !recorder->tracks || flush(recorder, false, error);
}

bool recorder_poll(struct recorder *recorder, struct error *error)
{
    bool is_full = recorder->tracks && profile_writer_is_full(recorder->writer);
    drain(recorder, is_full ? NEXT_HAS_NEW_NAMES : NEXT_GOES_ON);
    if (is_full)
        tracks_forget(recorder->tracks);
    warn_of_lowered_rate(recorder);
    warn_of_undone_stop(recorder);
    discovery_poll(recorder->discovery, &recorder->fresh);
    hand_over_targets(recorder);
    if (!recorder->tracks)
        return true;
    nanoseconds now = clock_now() - recorder->origin;
    if (now >= recorder->observe_at) {
        observe_targets(recorder, now, false);
        recorder->observe_at = recorder->listener ? now + SPARING_OBSERVE_PERIOD : 0;
    }
    return now < recorder->flushed + FLUSH_PERIOD || flush(recorder, false, error);
}

nanoseconds recorder_poll_interval(const struct recorder *recorder)
{
    /* Each millisecond that a starting Ruby goes unnoticed is missing from its profile. */
    if (discovery_counts(recorder->discovery).is_settling)
        return 2 * MILLISECOND;
    nanoseconds ticks = 4 * SECOND / recorder->options.rate;
    return ticks < SHORTEST_POLL ? SHORTEST_POLL : ticks > LONGEST_POLL ? LONGEST_POLL : ticks;
}

bool recorder_close_recording(struct recorder *recorder, struct error *error)
{
    if (!recorder->tracks)
        return true;
    drain(recorder, NEXT_RESTARTS);
    observe_targets(recorder, recorder->ended, true);
    bool written = flush(recorder, true, error);
    tracks_free(recorder->tracks);
    recorder->tracks = NULL;
    recorder->writer = NULL;
    return written;
}

bool recorder_open_recording(struct recorder *recorder, const struct recorder_output *output,
                             struct error *error)
{
    /* What was dropped included the announcements of the threads. */
    if (recorder->has_dropped)
        drain(recorder, NEXT_RESTARTS);
    struct target *target;
    for (size_t cursor = 0; (target = discovery_next_target(recorder->discovery, &cursor));)
        target_renew_title(target);
    nanoseconds epoch = clock_read(CLOCK_REALTIME) - (clock_now() - recorder->origin);
    if (epoch > recorder->epoch + CLOCK_STEP || epoch + CLOCK_STEP < recorder->epoch)
        recorder->epoch = epoch;
    return begin_recording(recorder, output, error);
}

bool recorder_rotate(struct recorder *recorder, const struct recorder_output *output,
                     struct error *error)
{
    return recorder_close_recording(recorder, error) &&
           recorder_open_recording(recorder, output, error);
}

bool recorder_stop(struct recorder *recorder, struct error *error)
{
    if (!recorder->sampler)
        return true;
    sampler_stop(recorder->sampler);
    sampler_end_those_gone(recorder->sampler);
    setpriority(PRIO_PROCESS, 0, recorder->niceness);
    return recorder_close_recording(recorder, error);
}

void recorder_hold(struct recorder *recorder)
{
    if (recorder->sampler)
        sampler_hold(recorder->sampler);
}

void recorder_release(struct recorder *recorder)
{
    struct error warning;
    if (recorder->sampler && !sampler_release(recorder->sampler, &warning))
        discovery_warn(recorder->discovery, &warning);
}

struct recorder_status recorder_status(const struct recorder *recorder)
{
    struct discovery_counts counts = discovery_counts(recorder->discovery);
    return (struct recorder_status){
        .stats = recorder->stats,
        .began = recorder->epoch + recorder->began,
        .written_until = recorder->epoch + recorder->written,
        .attached = counts.attached,
        .refused = counts.refused,
        .recording = counts.targets,
        .has_root = counts.has_root,
        .is_settling = counts.is_settling,
    };
}

bool recorder_next_warning(struct recorder *recorder, struct error *warning)
{
    return discovery_next_warning(recorder->discovery, warning);
}

void recorder_note_child_signal(struct recorder *recorder, int signal)
{
    recorder->child_signal = signal;
}

int recorder_child_status(struct recorder *recorder)
{
    return recorder->sampler ? sampler_child_status(recorder->sampler) : -1;
}
