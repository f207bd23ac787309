/* Comparing the CPU time of two sets of runs, and deciding whether the new one is slower. */
#pragma once

#include "rbsample/profile/profile.h"

/* Runs that have the same value for this key in their metadata were recorded as a pair. */
#define DIFF_PAIR_KEY "pair"

enum diff_side {
    SIDE_BASE,
    SIDE_NEW,
    SIDE_COUNT,
};

enum diff_verdict {
    VERDICT_PASS,
    VERDICT_INCONCLUSIVE,
    VERDICT_REGRESSION,
};

enum diff_format {
    DIFF_TEXT,
    DIFF_MARKDOWN,
    DIFF_JSON,
    DIFF_FLAMEGRAPH,
    DIFF_FORMAT_COUNT,
};

/* "text", "markdown" and so on, in the enum's order and ending in NULL. */
extern const char *const diff_format_names[DIFF_FORMAT_COUNT + 1];

struct diff;

struct diff *diff_new(void);
void diff_free(struct diff *diff);
DEFINE_SCOPED(struct diff, diff_free)

/* Adds one run. Nothing of the profile is kept. Fails, adding nothing, if it has no CPU time. */
bool diff_add(struct diff *diff, enum diff_side side, const struct profile *profile);
/* Call it once, when each side has a run. A `threshold` of 0.1 allows 10% more time. */
enum diff_verdict diff_judge(struct diff *diff, double threshold);

struct diff_options {
    enum diff_format format;
    bool colour;
    uint64_t max_memory; /* as in profile_filter */
    uint64_t max_output; /* as in report_options */
};

/* Writes a judged comparison. `fd` and `name` are as for report_write. */
bool diff_write(const struct diff *diff, const struct diff_options *options, int fd,
                const char *name, struct error *error);
