/* The flight recorder: copying the window, or the part around a slow request or a crash, to a file.
 */
#pragma once

#include "rbsample/daemon/daemon.h"
#include "rbsample/record/listener.h"
#include "store.h"

struct saver_counts {
    uint64_t slow_requests;
    uint64_t slow_saves;
    uint64_t crash_saves;
    uint64_t manual_saves;
    uint64_t failures;
};

struct saver *saver_new(const struct daemon_settings *settings, struct store *store,
                        struct error *error);
/* Starts every save that was asked for, due or not. Gives whether all are done. */
bool saver_wind_up(struct saver *saver);
/* Gives up the saves that are left, and frees the saver. False as for worker_stop. */
bool saver_stop(struct saver *saver);

void saver_save_window(struct saver *saver);
/* Saves the time around it once that has passed, unless another was saved too lately. */
void saver_note_slow(struct saver *saver, const struct record_labelled_run *run);
/* The same for that process's part of the window, whose last stacks are then logged. */
void saver_note_crash(struct saver *saver, pid_t pid);
/* Starts the saves that are due, and logs those that are done. */
void saver_poll(struct saver *saver);
struct saver_counts saver_counts(const struct saver *saver);
