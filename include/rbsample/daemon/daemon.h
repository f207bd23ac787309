/*
 * Recording without end into a window of files, and serving it. Use it from one thread, which does
 * the writing; requests and saves are dealt with on threads of the daemon's own.
 */
#pragma once

#include "rbsample/host/search.h"
#include "rbsample/http/address.h"
#include "rbsample/record/options.h"

#define DAEMON_SMALLEST_DISK ((uint64_t)64 << 10)

enum daemon_level {
    DAEMON_NOTE,
    DAEMON_WARNING
};

/* What they point to must outlive the daemon. */
struct daemon_settings {
    struct record_options sampling;
    pid_t pid; /* zero to look for what is `wanted` */
    struct process_filter wanted;

    const char *folder;
    nanoseconds rotate;
    nanoseconds keep;
    uint64_t max_disk;
    nanoseconds save_slower_than; /* zero for never */
    nanoseconds save_interval;    /* the least time between two such saves */

    uint64_t max_memory; /* for the samples of one reply or save; zero for the default */
    uint64_t max_output; /* for one reply; zero for the default */

    struct http_address address;
    const char *token_file; /* NULL for one in the folder */
    /* Called on the caller's thread. The message may hold any bytes. */
    void (*log)(enum daemon_level level, const struct error *message);
};

struct daemon *daemon_start(const struct daemon_settings *settings, struct error *error);
/* Lets go of every process, completes the window and stops serving. Only the next two may follow.
 */
void daemon_stop(struct daemon *daemon);
/* Gives whether every save that was asked for is done. Call it until they are, or give them up. */
bool daemon_wind_up(struct daemon *daemon);
/* False if a thread is still at a job that was given up: the process must then end with _exit. */
bool daemon_free(struct daemon *daemon);

/* Gives how soon to call it again. Trouble is logged, and outlasted. */
nanoseconds daemon_poll(struct daemon *daemon);
/* Starts saving the whole window to a file that is never deleted. */
void daemon_save(struct daemon *daemon);
/* Between these, no thread of a target is seized, so this process can safely be stopped. */
void daemon_hold(struct daemon *daemon);
void daemon_release(struct daemon *daemon);
