/*
 * Telling a thread that waits for work from one that waits in the middle of it. Only one stack is
 * judged, so a pool's thread is idle between requests and not during them. In doubt, it is not
 * idle.
 */
#pragma once

#include "rbsample/profile/model.h"

/* Whether Ruby code is the application's own, and not a gem's, Ruby's or a launcher's like
 * bin/rails. */
bool code_is_application(const char *path);

/* What a stack's frames have shown so far. Zeroed for the empty stack. */
struct idle_evidence {
    bool is_at_work; /* inside a server's handling of a request, a job or a test */
    bool is_in_loop; /* inside a server's own loop, with none of the application further in */
    bool is_in_task; /* of Rake's, which is work unless it runs such a loop */
    bool has_application;
    uint8_t methods; /* of the application, up to a few; blocks and top-level code do not count */
    uint8_t wait;    /* what the innermost call waits for */
};

/* What one method tells. It is the same wherever the method is, so it may be kept. */
typedef uint8_t idle_clue;

/* `path` is "" for anything but Ruby code. */
idle_clue idle_clue_of(enum func_kind kind, const char *name, const char *path);
/* Takes a stack's frames one by one, from the outermost. */
void idle_evidence_add(struct idle_evidence *evidence, idle_clue clue);
/* Takes a sample's label. */
void idle_evidence_add_label(struct idle_evidence *evidence, const char *label);
/* For a sample with no query. One that has a query is never idle. */
bool idle_evidence_holds(struct idle_evidence evidence, enum thread_state state, bool is_main);
