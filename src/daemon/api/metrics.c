/* The list of metrics. No label comes from a target, so their number is fixed. */
#include "metrics.h"
#include "rbsample/base/text.h"

#include <fcntl.h>
#include <string.h>
#include <unistd.h>

struct metric {
    const char *name; /* a counter's ends in _total */
    double value;
    const char *help;
};

static double in_seconds(nanoseconds time)
{
    return (double)time / (double)SECOND;
}

static double own_resident_bytes(void)
{
    SCOPED_FD int fd = open("/proc/self/statm", O_RDONLY | O_CLOEXEC);
    SCOPED_FREE char *text = fd < 0 ? NULL : file_read_all(fd, 4096, NULL);
    return text ? strtod(text + strcspn(text, " "), NULL) * (double)sysconf(_SC_PAGESIZE) : 0;
}

static void write_heading(struct evbuffer *out, const char *name, const char *help)
{
    evbuffer_add_printf(out, "# HELP %s %s\n# TYPE %s %s\n", name, help, name,
                        text_ends_with(name, "_total") ? "counter" : "gauge");
}

static void write_by_state(struct evbuffer *out, const char *name, const char *help,
                           const nanoseconds times[STATE_COUNT])
{
    write_heading(out, name, help);
    for (enum thread_state state = 0; state < STATE_COUNT; state++)
        evbuffer_add_printf(out, "%s{state=\"%s\"} %.15g\n", name, thread_state_name(state),
                            in_seconds(times[state]));
}

static void write_labelled(struct evbuffer *out, const struct daemon_figures *figures)
{
    write_heading(out, "rbsample_build_info", "The version of rbsample.");
    evbuffer_add_printf(out, "rbsample_build_info{version=\"" RBSAMPLE_VERSION "\"} 1\n");

    const char *name = "rbsample_saves_total";
    write_heading(out, name, "Files saved, by what asked for them.");
    evbuffer_add_printf(out, "%s{trigger=\"manual\"} %.0f\n%s{trigger=\"slow\"} %.0f\n", name,
                        (double)figures->saves.manual_saves, name,
                        (double)figures->saves.slow_saves);
    evbuffer_add_printf(out, "%s{trigger=\"crash\"} %.0f\n", name,
                        (double)figures->saves.crash_saves);

    write_by_state(out, "rbsample_thread_seconds_total",
                   "Time that Ruby threads spent in each state.", figures->state_time);
    write_by_state(out, "rbsample_request_seconds_total",
                   "Time that labelled requests and jobs spent in each state.",
                   figures->requests.state_time);
}

void metrics_write(struct evbuffer *out, const struct daemon_figures *figures,
                   uint64_t unauthorized)
{
    const struct profile_stats *stats = &figures->stats;
    const struct metric metrics[] = {
        {"rbsample_recording", figures->is_recording, "1 unless the window cannot be written."},
        {"rbsample_processes", (double)figures->processes, "Ruby processes being sampled."},
        {"rbsample_processes_attached_total", (double)figures->attached,
         "Ruby processes that were attached to."},
        {"rbsample_processes_refused_total", (double)figures->refused,
         "Ruby processes that could not be read."},
        {"rbsample_ticks_total", (double)stats->ticks, "Ticks that were taken."},
        {"rbsample_missed_ticks_total", (double)stats->missed_ticks,
         "Ticks that were due and not taken."},
        {"rbsample_samples_total", (double)stats->samples, "Thread stacks that were read."},
        {"rbsample_lost_samples_total", (double)stats->lost_samples,
         "Thread stacks that could not be read."},
        {"rbsample_paused_seconds_total", in_seconds(stats->paused),
         "Time for which Ruby threads were stopped."},
        {"rbsample_thread_cpu_seconds_total", in_seconds(figures->cpu_time),
         "CPU time of Ruby threads."},
        {"rbsample_requests_in_progress", (double)figures->requests.under_way,
         "Labelled requests and jobs that are under way."},
        {"rbsample_oldest_request_seconds", in_seconds(figures->requests.oldest),
         "How long the oldest of those has been seen for."},
        {"rbsample_crashes_total", (double)figures->crashes,
         "Ruby processes that died of a signal other than SIGTERM, SIGINT or SIGHUP."},
        {"rbsample_slow_requests_total", (double)figures->saves.slow_requests,
         "Labelled requests and jobs over --save-slower-than, saved or not."},
        {"rbsample_save_failures_total", (double)figures->saves.failures, "Saves that failed."},
        {"rbsample_write_failures_total", (double)figures->write_failures,
         "Attempts to write the window that failed."},
        {"rbsample_window_seconds",
         figures->window.to > figures->window.from
             ? in_seconds(figures->window.to - figures->window.from)
             : 0,
         "How far back the window reaches."},
        {"rbsample_disk_bytes", (double)figures->window.bytes,
         "Disk space that counts towards --max-disk."},
        {"rbsample_disk_limit_bytes", (double)figures->max_disk, "The value of --max-disk."},
        {"rbsample_unauthorized_requests_total", (double)unauthorized,
         "Requests with no token or a wrong one."},
        {"process_cpu_seconds_total", in_seconds(clock_read(CLOCK_PROCESS_CPUTIME_ID)),
         "CPU time of the daemon."},
        {"process_resident_memory_bytes", own_resident_bytes(), "Resident memory of the daemon."},
        {"process_start_time_seconds", in_seconds(figures->started),
         "When the daemon started, in Unix seconds."},
    };
    for (size_t i = 0; i < ARRAY_COUNT(metrics); i++) {
        write_heading(out, metrics[i].name, metrics[i].help);
        evbuffer_add_printf(out, "%s %.15g\n", metrics[i].name, metrics[i].value);
    }
    write_labelled(out, figures);
}
