/* What the parts of a snapshot share while a process is read. */
#pragma once

#include "rbsample/inspect/snapshot/snapshot.h"
#include "rbsample/record/assemble/compose.h"
#include "rbsample/record/capture/capture.h"
#include "rbsample/record/capture/peers.h"

typedef VEC(struct ruby_fiber_identity) identity_list;

/* What was read of a thread or a fiber, and is of use only until all have their ids. */
struct snapshot_links {
    uint32_t id;
    bool lacks_values;    /* GC overtook them, so it is worth another try */
    address_list running; /* the ecs that a thread's stack is made of */
    identity_list pool_holders;
    struct ruby_fiber fiber; /* these two are a fiber's */
    struct fiber_wait wait;
};

struct fiber_id_row {
    struct ruby_fiber_identity identity;
    uint32_t id;
};

/* One process in the reading. */
struct snapshot_reading {
    struct snapshot *snapshot;
    const struct snapshot_request *request;
    struct snapshot_process *process;
    struct capture *capture;
    struct peers *peers;
    struct composer composer;
    ruby_value main_object; /* Ruby's top-level self, or zero */
    TABLE(struct snapshot_links) links;
    TABLE(struct fiber_id_row) fiber_ids;
};

/* model.c */

/* NULL for none, and for "". */
const char *snapshot_keep(struct snapshot *snapshot, const char *text);
/* Replaces the thread's waits with copies of these. */
void snapshot_set_waits(struct snapshot *snapshot, struct snapshot_thread *thread,
                        const wait_list *waits);
void snapshot_thread_free(struct snapshot_thread *thread);
void snapshot_process_free(struct snapshot_process *process);
/* Sets each `is_idle`, once all else is known. */
void snapshot_find_idle(struct snapshot_process *process);

/* frames.c: gives the thread the state, the labels and the frames of a sample in the batch. */
void snapshot_set_sample(struct snapshot_reading *reading, struct snapshot_thread *thread,
                         const struct event *event);

/* values.c. These two use the capture's buffers for stacks. */

void snapshot_find_main_object(struct snapshot_reading *reading);
/* For the stack that has just been named, whose frames the thread has. */
void snapshot_read_values(struct snapshot_reading *reading, struct snapshot_thread *thread,
                          bool is_running);

/* fibers.c */

/* Once the threads have been read. */
void snapshot_read_fibers(struct snapshot_reading *reading);
/* Whether a second look finds it waiting as it was. */
bool snapshot_fiber_still_waits(struct snapshot_reading *reading, uint32_t id);

/* deadlocks.c: sets who waits for whom, and finds the cycles. */
void snapshot_find_deadlocks(struct snapshot_reading *reading);

/* crash.c */

/* Says what a core's process died of, and in which thread. */
void snapshot_mark_crash(struct snapshot_reading *reading);
/* Adds what a core's notes alone tell, if it is cut too short for its Ruby to be read. */
bool snapshot_salvage_core(struct snapshot *snapshot, const struct snapshot_request *request);
