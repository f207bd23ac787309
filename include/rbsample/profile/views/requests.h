/* The view of a profile as runs of a label: each request, job or test, and how long it took. */
#pragma once

#include "rbsample/profile/views/totals.h"

struct profile_run {
    uint32_t thread; /* an index into `threads` */
    uint32_t number;
    string_id label;
    bool is_whole; /* neither end of the profile cuts it */
    nanoseconds start;
    nanoseconds duration;
};

/* Durations are those of the whole runs if there are any, except for the maximum. */
struct label_summary {
    string_id label;
    size_t count;
    nanoseconds total;
    nanoseconds p50;
    nanoseconds p99;
    nanoseconds max;
    nanoseconds states[STATE_COUNT];
};

struct profile_requests {
    const struct profile *profile;
    VEC(struct profile_run) runs;       /* by the thread that they began on, then by start */
    TABLE(struct label_summary) labels; /* largest total first */
    nanoseconds total;
};

struct profile_requests profile_requests_of(const struct profile *profile);
void profile_requests_free(struct profile_requests *requests);

/* The runs, slowest first. The caller frees the list. */
struct profile_run *profile_requests_by_duration(const struct profile_requests *requests);

struct numbered_run {
    struct run_key {
        uint32_t process;
        uint32_t number;
        string_id label;
    } key;
    size_t index;
};

/* Starts as `{.profile = profile}`. Meets each labelled span that takes time. */
struct run_walk {
    const struct profile *profile;
    struct profile_cursor spans;
    uint32_t thread;
    size_t run;       /* that the span belongs to, as an index into `runs` */
    size_t run_count; /* so far */
    /* The thread's latest runs, since one may give way to an inner label and come back. */
    struct recent_run {
        size_t index;
        uint32_t number;
        string_id label;
        nanoseconds end;
    } recent[8];
    /* A fiber's request runs on its thread, and waits on a track of its own. */
    bool has_fibers;
    TABLE(struct numbered_run) numbered;
};

bool run_walk_next(struct run_walk *walk);
/* For a walk that is given up before its end. */
void run_walk_abandon(struct run_walk *walk);

/* One thing on which slow runs spent more than typical ones. Its times are means, with callees. */
struct slow_cause {
    string_id name; /* in `names` */
    func_id func;   /* zero unless it is a method */
    uint32_t depth;
    nanoseconds slow;
    nanoseconds typical;
};

struct slow_causes {
    size_t slow_count; /* zero if the runs are too few, or too much alike */
    size_t typical_count;
    nanoseconds threshold; /* from which a run is slow */
    nanoseconds slow;      /* the mean durations */
    nanoseconds typical;
    VEC(struct slow_cause) causes; /* the one that tells most first */
    struct strings names;
};

/* Each run is slow or typical by the measure of its own label. */
struct slow_causes slow_causes_of(const struct profile_requests *requests);
void slow_causes_free(struct slow_causes *causes);

/* A query that single runs of a label made again and again, from one line of the application. */
struct repeated_query {
    struct repeat_key {
        string_id label;
        string_id query;
        frame_id line;
    } key;
    uint32_t most; /* in one run; only calls that a sample caught are counted */
    size_t runs;   /* in which it was seen to repeat */
    nanoseconds total;
};

typedef VEC(struct repeated_query) repeated_query_list;

/* Largest total first. The caller frees the list. */
repeated_query_list repeated_queries_of(const struct profile *profile);
