/*
 * Recording a tree of processes. A thread of the recorder's own takes the samples; the caller's
 * thread finds processes, unwinds and writes, in recorder_poll. Use it from one thread.
 *
 *     new, attach or watch_child or search, start, poll again and again, stop, free
 */
#pragma once

#include "rbsample/host/search.h"
#include "rbsample/record/listener.h"
#include "rbsample/record/options.h"

#include <sys/types.h>

struct recorder;

struct recorder_output {
    int fd; /* the caller's */
    const char *name;
    const char *const *meta; /* "key=value", ending in NULL; or NULL */
};

struct recorder_status {
    struct profile_stats stats; /* of this recording */
    nanoseconds began;          /* Unix times: its start, */
    nanoseconds written_until;  /* and how far its file goes */
    size_t attached;            /* Ruby processes, so far */
    size_t refused;             /* Ruby processes that could not be read, so far */
    size_t recording;           /* Ruby processes, now */
    bool has_root;              /* the process that was named has not exited */
    bool is_settling;           /* a process has only just started, forked or called exec */
};

struct recorder *recorder_new(const struct record_options *options);
void recorder_free(struct recorder *recorder);

/* Loads the eBPF program where it is wanted. Fails only if the options cannot do without it. */
bool recorder_choose_capture(struct recorder *recorder, struct error *error);
/* Why that gave way to ptrace, or NULL if it did not. */
const struct error *recorder_kernel_obstacle(const struct recorder *recorder);

/* Fails unless this process, or one under it, is a Ruby that can be read. */
bool recorder_attach(struct recorder *recorder, pid_t pid, struct error *error);
/* Watches a child of ours, and our other descendants but `helper`, for Ruby to start in them. */
void recorder_watch_child(struct recorder *recorder, pid_t child, pid_t helper);
/* Takes in the wanted Rubies, now and as they start. There need be none. */
void recorder_search(struct recorder *recorder, const struct process_filter *wanted);
/* Before the start. The listener must outlive the recorder. */
void recorder_listen(struct recorder *recorder, struct record_listener *listener);

bool recorder_start(struct recorder *recorder, const struct recorder_output *output,
                    struct error *error);
/* Fails if the recording cannot be written. What was written before stays readable. */
bool recorder_poll(struct recorder *recorder, struct error *error);
/* Writes out all that has been sampled, which a poll does only now and then. */
bool recorder_flush(struct recorder *recorder, struct error *error);
/* Stores "key=value", unless the recording is over. */
void recorder_add_meta(struct recorder *recorder, const char *pair);
/* How soon to poll again. */
nanoseconds recorder_poll_interval(const struct recorder *recorder);
/*
 * Completes the recording and goes on in another, with no gap. Each can be read alone. It is the
 * two calls below. After recorder_close_recording, even if it failed, polls drop their samples and
 * the descriptor is not used again; recorder_open_recording then leaves no gap unless a poll came
 * between.
 */
bool recorder_rotate(struct recorder *recorder, const struct recorder_output *output,
                     struct error *error);
bool recorder_close_recording(struct recorder *recorder, struct error *error);
bool recorder_open_recording(struct recorder *recorder, const struct recorder_output *output,
                             struct error *error);
/* Lets go of every process and completes the recording. */
bool recorder_stop(struct recorder *recorder, struct error *error);

/* Between these, no thread of the target is seized, so this process can safely be stopped. */
void recorder_hold(struct recorder *recorder);
void recorder_release(struct recorder *recorder);

struct recorder_status recorder_status(const struct recorder *recorder);
/* Takes the oldest warning, if there is one. */
bool recorder_next_warning(struct recorder *recorder, struct error *warning);
/* For the caller that has reaped the child, if it died of one. */
void recorder_note_child_signal(struct recorder *recorder, int signal);
/* The child's status as a shell gives it, if it ended during a stop; otherwise -1. */
int recorder_child_status(struct recorder *recorder);
