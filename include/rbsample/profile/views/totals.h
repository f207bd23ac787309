/* The view of a profile as totals for each stack. A value is in its measure's unit. */
#pragma once

#include "rbsample/profile/views/timeline.h"

enum profile_measure {
    MEASURE_WALL,
    MEASURE_CPU,
    MEASURE_GVL_WAIT,
    MEASURE_GVL_BLAME, /* others' waiting, charged to the stack that held the GVL */
    MEASURE_GC,
    MEASURE_ALLOCATIONS, /* from here on they are of objects, not of spans */
    MEASURE_ALLOCATED_BYTES,
    MEASURE_RETAINED, /* from here on they need the objects' fates */
    MEASURE_RETAINED_OBJECTS,
    MEASURE_UNEXAMINED,
    MEASURE_RESIDENT, /* growth of the resident size */
    MEASURE_COUNT,
};

/* "wall", "gvl-wait" and so on, in the enum's order and ending in NULL. */
extern const char *const profile_measure_names[MEASURE_COUNT + 1];

enum profile_unit {
    UNIT_TIME,
    UNIT_OBJECTS,
    UNIT_BYTES,
    UNIT_COUNT
};

/* "time", "objects" and "bytes". */
extern const char *const profile_unit_names[UNIT_COUNT];

enum profile_unit profile_measure_unit(enum profile_measure measure);
/* The profile has the measures before this one. */
enum profile_measure profile_measure_end(const struct profile *profile);
bool profile_has_measure(const struct profile *profile, enum profile_measure measure,
                         struct error *error);

/* Each is zero for the other's measures. */
uint64_t profile_span_value(const struct profile_span *span, enum profile_measure measure);
/* The same, scaled so that the thread's spans add up to what `--exact` timed, if it did. */
uint64_t profile_thread_value(const struct profile_thread *thread, const struct profile_span *span,
                              enum profile_measure measure);
/* What it timed of a thread that has no sample to share that among. */
uint64_t profile_unsampled_value(const struct profile_thread *thread, enum profile_measure measure);
uint64_t profile_object_value(const struct profile_object *object, enum profile_measure measure);

/* A thread's values of one measure, in order of time. Starts as `{{.thread = thread}, measure}`. */
struct profile_values {
    struct profile_cursor spans;
    enum profile_measure measure;
    size_t next_object;
    bool has_unsampled; /* has been given */
    stack_id stack;
    uint64_t value;
};

/* Moves `stack` and `value` to the next that is not zero. False at the end. */
bool profile_values_next(struct profile_values *values);

/* What tells rows apart. Fields that are not asked for stay zero. */
enum profile_split {
    SPLIT_STACK = 1,
    SPLIT_THREAD = 2,
    SPLIT_LABEL = 4,
    SPLIT_STATE = 8,
    SPLIT_CLASS = 16,
    SPLIT_QUERY = 32,
    SPLIT_PEER = 64,
};

struct profile_group {
    stack_id stack;
    uint32_t thread; /* an index into `threads` */
    string_id label;
    enum thread_state state;
    string_id klass; /* of allocated objects */
    string_id query;
    string_id peer;
};

struct profile_total {
    struct profile_group group;
    uint64_t values[MEASURE_COUNT];
};

struct profile_totals {
    TABLE(struct profile_total) rows;
    uint64_t sums[MEASURE_COUNT];
};

/* Every measure at once. `splits` is a set of profile_split; with none, there is just one row. */
struct profile_totals profile_totals_of(const struct profile *profile, unsigned splits);
void profile_totals_free(struct profile_totals *totals);

struct profile_cost {
    uint64_t self;
    uint64_t total;
};

struct profile_node {
    struct profile_cost cost;
    stack_id first_callee; /* these two lead only to stacks whose total is not zero */
    stack_id next_sibling;
};

/* The call tree of one measure. Node 0 is the root, which has no frame and no self cost. */
struct profile_tree {
    const struct profile *profile;
    struct profile_node *nodes; /* by stack_id */
};

/* Of one thread, or of all if `thread` is NULL. */
struct profile_tree profile_tree_of(const struct profile *profile, enum profile_measure measure,
                                    const struct profile_thread *thread);
/* Of costs that the caller has chosen: the self cost of each stack, by its id. */
struct profile_tree profile_tree_of_costs(const struct profile *profile, const uint64_t *costs);
void profile_tree_free(struct profile_tree *tree);

/* Starts as `{.tree = tree}`. Meets each stack twice, depth first: on entering it and on leaving.
 */
struct profile_walk {
    const struct profile_tree *tree;
    stack_id stack;
    bool leaving;
};

bool profile_walk_next(struct profile_walk *walk);

/*
 * Adds the tree up by a key for each stack's innermost frame, counting recursion once. A frame
 * whose key is zero gives its self cost to the nearest caller that has one, or else to key zero.
 * `keys` is indexed by stack_id. The result is indexed by key, and the caller frees it.
 */
struct profile_cost *profile_tree_tally(const struct profile_tree *tree, const uint32_t *keys,
                                        size_t key_count);
