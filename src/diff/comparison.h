/* What the parts of a comparison share. Times are CPU times in milliseconds. */
#pragma once

#include "rbsample/diff/diff.h"
#include "rbsample/report/output/page.h"
#include "statistics.h"

#include <math.h>

/* A row of `methods`. Zero stands for whatever starts a thread. */
typedef uint32_t method_id;

/*
 * A Ruby method of the application or of a gem, with its blocks. It is known by its name alone, so
 * it matches whatever became of its line, its folder or its gem's version. Times are means over a
 * side's runs, and include all that it calls.
 */
struct diff_method {
    string_id name;
    enum func_origin origin;
    string_id path;
    line_number line;
    unsigned place_priority; /* a place with a higher one replaces those two */
    double time[SIDE_COUNT];
    double gc[SIDE_COUNT];
    double unshared[SIDE_COUNT]; /* beneath a call that only this side makes */
    double lost_calls;           /* in calls of its own that only the base makes */
    uint32_t callee_count;
    const struct diff_call *through; /* the call that most of its added time is in, or NULL */
};

struct diff_edge {
    method_id caller;
    string_id callee; /* a method; or the C method, standard library or GC that a stack ends in */
};

struct diff_call {
    struct diff_edge edge;
    method_id method; /* the callee, if it is one */
    bool seen[SIDE_COUNT];
    double time[SIDE_COUNT]; /* under recursion, only the caller's innermost call counts */
};

/* A node of the one call tree that all runs share. A caller comes before its callees. */
struct diff_node {
    struct diff_step {
        uint32_t caller;
        string_id name;
    } step;
    enum func_origin origin;
    method_id method;
    string_id path; /* in the new code, if that has it */
    line_number line;
    double self[SIDE_COUNT]; /* summed over the runs */
};

struct diff_cost {
    uint32_t node;
    double self;
};

struct diff_run {
    string_id pair;
    double total;
    VEC(struct diff_cost) costs;
};

typedef VEC(struct diff_run) diff_run_list;

enum diff_finding {
    FINDING_REGRESSION,
    FINDING_UNSETTLED,
    FINDING_WITHIN, /* the threshold is ruled out */
    FINDING_SMALL,  /* it is not, but too little time is at stake */
    FINDING_MOVED,  /* the added time is its caller's doing, or is GC that ran elsewhere before */
};

struct diff_row {
    method_id method; /* zero for the total */
    double time[SIDE_COUNT];
    enum diff_finding finding;
    double growth; /* the time added: this and its bounds are the test's, where there is one */
    double least;
    double most;
    struct mean_difference difference; /* of the logarithm of the time */
    bool relative;     /* measured against the rest of each run, and not by the clock alone */
    double p_value;    /* of a slowdown, after Holm's correction */
    double score;      /* how likely it is to be the cause; orders rows of one finding */
    bool is_inherited; /* most of its added time is in callees that score higher */
};

struct diff {
    struct strings strings;
    TABLE(struct diff_node) nodes; /* row 0 is the root */
    TABLE(struct diff_method) methods;
    TABLE(struct diff_call) calls;
    diff_run_list runs[SIDE_COUNT];
    double interval; /* the longest between samples */

    double threshold;
    bool tested; /* each side has two runs or more */
    bool paired;
    struct diff_row total;
    VEC(struct diff_row) rows; /* the most convincing regression first */
    enum diff_verdict verdict;
    size_t runs_needed; /* on each side, to settle an inconclusive verdict; zero if none will do */
};

enum {
    DIFF_CONFIDENCE_PERCENT = 90,
    DIFF_RUN_LIMIT = 1000,
};

/* "pass" and so on. */
const char *diff_verdict_name(enum diff_verdict verdict);
/* Sorts the runs by pair, and says whether each has its partner. */
bool diff_pair_runs(struct diff *diff);
/* Fills `methods` and `calls`, and makes a row, with its times, for each method worth testing. */
void diff_find_rows(struct diff *diff);

static inline const char *diff_text(const struct diff *diff, string_id id)
{
    return strings_text(&diff->strings, id);
}

static inline const char *diff_row_name(const struct diff *diff, const struct diff_row *row)
{
    return diff_text(diff, diff->methods.items[row->method].name);
}

static inline nanoseconds diff_nanoseconds(double milliseconds)
{
    return (nanoseconds)fmin(milliseconds * (double)MILLISECOND, 0x1p63);
}

static inline struct phrase diff_phrase_of_time(double milliseconds)
{
    return phrase_of_time(diff_nanoseconds(milliseconds));
}

/* What the flame graph is drawn from. The caller frees it. */
struct profile *diff_mean_profile(const struct diff *diff, uint64_t max_memory,
                                  struct error *error);
void diff_write_flamegraph(struct report_sink *sink, const struct diff *diff,
                           const struct profile *mean, const char *name);
void diff_write_page(struct report_sink *sink, const struct diff *diff, bool markdown, bool colour);
void diff_write_json(struct report_sink *sink, const struct diff *diff);
