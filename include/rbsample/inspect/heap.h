/* What is on one process's heap: by class, and by what keeps it alive. */
#pragma once

#include "rbsample/base/strings.h"
#include "rbsample/record/options.h"

#include <stdio.h>
#include <sys/types.h>

/* In a report of growth these are gains, and may be negative. */
struct heap_amount {
    int64_t objects;
    int64_t bytes;
};

struct heap_row {
    const char *name;
    struct heap_amount amount;
};

/* The most bytes first. */
typedef VEC(struct heap_row) heap_row_list;

struct heap_owner {
    const char *path;
    const char *class_name;
    uint64_t instances;        /* how many objects have this path */
    struct heap_amount amount; /* all that they alone keep alive, themselves too */
    const char *shared_with;   /* the path of another that holds them, or NULL */
    heap_row_list holds;
};

struct heap_report {
    pid_t pid;
    const char *title;
    const char *ruby_version;
    heap_row_list rows; /* of growth: only objects that were reached */
    struct heap_amount total;
    uint64_t free_slots;
    uint64_t gc_runs;
    nanoseconds paused;
    bool is_exact; /* nothing was allocated or collected while it was read */

    /* The rest comes from the object graph, if that was read. */
    bool has_graph;
    nanoseconds interval; /* between the readings, or zero */
    VEC(struct heap_owner) owners;
    struct heap_amount reached;
    struct heap_amount unreached; /* never a gain */
    /* Of those, the ones that have outlived several collections, and so may well be alive. */
    struct heap_amount unreached_old;
    heap_row_list unreached_old_rows;
    heap_row_list opaque; /* C types whose references are unknown; never a gain, and no bytes */

    VEC(struct error) warnings;
    struct strings strings;
};

enum heap_stage {
    HEAP_COPYING,
    HEAP_FINDING_OWNERS,
    HEAP_WAITING,
    HEAP_DUMPING
};

/* Is told of each stage as it starts, and never while the target is paused. The caller embeds it.
 */
struct heap_listener {
    void (*began)(struct heap_listener *listener, enum heap_stage stage);
};

/* Is asked before each reading of the graph how much memory that may take. The caller embeds it. */
struct heap_budget {
    uint64_t (*bytes)(struct heap_budget *budget);
};

struct heap_request {
    pid_t pid;
    const char *core; /* in place of the pid */
    const char *root; /* of the core's files, or NULL */
    struct record_options options;
    size_t most_owners; /* zero for none */
    nanoseconds growth; /* zero for one reading */
    FILE *dump;         /* may be NULL. The last reading is written to it. */
    bool dumps_strings;
    struct heap_budget *budget;
    struct heap_listener *listener; /* may be NULL */
};

/*
 * Stops only threads that are running Ruby code, and none if the process is idle. The report must
 * be freed, and may have warnings, even on failure. An error `is_limit` if memory was too short.
 */
bool heap_inspect(const struct heap_request *request, struct heap_report *report,
                  struct error *error);
void heap_report_free(struct heap_report *report);
