/* The processes that are being watched, and attaching to those that turn out to be Ruby. */
#pragma once

#include "rbsample/base/alloc.h"
#include "rbsample/host/search.h"
#include "rbsample/record/options.h"
#include "rbsample/record/target.h"

struct discovery_counts {
    size_t attached; /* so far */
    size_t refused;  /* so far */
    size_t targets;  /* now */
    bool has_root;
    bool is_settling;
};

struct discovery *discovery_new(const struct record_options *options);
/* Frees its targets too. */
void discovery_free(struct discovery *discovery);
DEFINE_SCOPED(struct discovery, discovery_free)

/* Waits a moment for a Ruby that is starting. Fails unless it, or one under it, is attached. */
bool discovery_attach(struct discovery *discovery, pid_t pid, target_list *fresh,
                      struct error *error);
/* The same for that process alone. It keeps ownership of the target. NULL on failure. */
struct target *discovery_attach_one(struct discovery *discovery, pid_t pid, struct error *error);
/*
 * The same for the process in a core file, whose files are under `root` if that is not NULL. Sample
 * it with `nonblocking`, and do not poll. There may be warnings even on failure.
 */
struct target *discovery_attach_core(struct discovery *discovery, const char *path,
                                     const char *root, struct error *error);
void discovery_watch_child(struct discovery *discovery, pid_t child);
/* For a process of our own: it is not tried, though its children are. */
void discovery_ignore(struct discovery *discovery, pid_t pid);
/* From now on, each poll also takes in what this search finds. */
void discovery_search(struct discovery *discovery, const struct process_filter *wanted);

/* Looks for new processes and tries those that are due. Appends to `fresh`, and keeps ownership. */
void discovery_poll(struct discovery *discovery, target_list *fresh);
/* Frees a target that has ended. Its process is still watched, since it may have called exec. */
void discovery_retire(struct discovery *discovery, struct target *target, bool forbidden);

/* Walks the targets, from a cursor of zero, and then gives NULL. Each lasts until it is retired. */
struct target *discovery_next_target(const struct discovery *discovery, size_t *cursor);

struct discovery_counts discovery_counts(const struct discovery *discovery);

void discovery_warn(struct discovery *discovery, const struct error *warning);
bool discovery_next_warning(struct discovery *discovery, struct error *warning);
/* Why debug files are not fetched, though DEBUGINFOD_URLS is set. Its cause may be empty. */
struct error discovery_debuginfod_warning(struct discovery *discovery);
