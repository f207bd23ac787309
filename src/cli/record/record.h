/* The parts of the `record` command. */
#pragma once

#include "../cli.h"
#include "../signals.h"
#include "rbsample/base/file.h"
#include "rbsample/host/child.h"
#include "rbsample/record/recorder.h"

#include <pthread.h>

enum {
    EXIT_WRAPPER_FAILED = 125
};

struct record_request {
    struct record_options options;
    pid_t pid;
    char *const *command;               /* NULL when attaching */
    const char *output;                 /* NULL for the default name */
    const struct report_format *format; /* NULL when only the recording is wanted */
    const char *const *meta;
    nanoseconds duration;
    uint64_t max_memory;
    uint64_t max_output;
    bool is_one_of_many; /* so a signal to end must fail it, or the next run would start */
    bool quiet;
    bool source;
    bool as_root;
};

/* Files (files.c). Nothing is replaced until it is committed. A zeroed set is empty. */

struct record_files {
    struct output_file recording;
    struct output_file profile;
    bool has_default_name;
    bool profile_is_stream; /* a pipe or a device */
    bool profile_is_done;   /* it was written, or that failed */
    bool profile_is_whole;
    struct profile *loaded;
};

bool record_files_open(struct record_files *files, const struct record_request *request,
                       struct error *error);
/* The default names hold the pid, which a command has only once it has started. */
void record_files_name_after(struct record_files *files, const struct record_request *request,
                             pid_t pid);

/* The steps from the recording to the profile. To load, write or summarise may be slow. */
typedef bool record_step(struct record_files *files, const struct record_request *request,
                         struct error *error);
record_step record_files_load;
record_step record_files_reopen;
record_step record_files_write;
record_step record_files_commit;
record_step record_files_summarise;
/* Before the process ends during a slow step: removes half a profile, and says what is left. */
void record_files_abandon(struct record_files *files, const struct record_request *request);
void record_files_close(struct record_files *files);
/* Under sudo, gives what the descriptor is open on to the user who called it. */
void record_give_to_user(const struct record_request *request, int fd);

/* A slow step on a thread of its own, while the caller answers signals (conversion.c). */

struct conversion {
    struct record_files *files;
    const struct record_request *request;
    record_step *step;
    struct error *error;
    bool succeeded;
    bool has_thread;
    pthread_t thread;
};

/* The first four members are set by the caller. */
void conversion_start(struct conversion *conversion);
/* True once it has ended. */
bool conversion_wait(struct conversion *conversion, nanoseconds timeout);
/* Gives it up, and ends this process by the signal. */
void conversion_abandon(struct conversion *conversion, int signal) __attribute__((noreturn));

/* The loop (loop.c). Gives the exit status. `recording` gets the file's name, or NULL. */
int record_run(const struct record_request *request, char **recording);

/* The progress line (progress.c). */

struct progress {
    bool enabled;
    bool shares_terminal; /* with a command, whose output it must not disturb */
    bool visible;
    unsigned reserved_row;
    nanoseconds next_draw;
};

void progress_show(struct progress *progress, const struct recorder_status *status);
void progress_hide(struct progress *progress);
