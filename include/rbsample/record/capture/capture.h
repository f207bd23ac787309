/* Taking one tick's samples of one process. */
#pragma once

#include "rbsample/record/capture/threads.h"

/* It keeps both pointers. */
struct capture *capture_new(struct tick_context *context, struct target *target);
/* For a context with an eBPF program. If this fails, running threads are read as they move. */
bool capture_use_kernel(struct capture *capture, struct error *error);
void capture_free(struct capture *capture);

enum capture_result {
    CAPTURE_SAMPLED,
    CAPTURE_LOST, /* the VM could not be read this time */
    /* After these two there is nothing more to sample. */
    CAPTURE_GONE,
    CAPTURE_FORBIDDEN,
};

enum capture_result capture_tick(struct capture *capture);
/* These two are the parts of a tick that sample no thread. */
enum capture_result capture_read_world(struct capture *capture);
void capture_read_gvls(struct capture *capture);
/* Adds the target's last events. */
void capture_end(struct capture *capture, enum capture_result why);
/* Hands over the CPU time that is left, and starts afresh, as for a new recording. */
void capture_restart(struct capture *capture);
