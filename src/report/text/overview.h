/* What the parts of a text or Markdown report share. */
#pragma once

#include "rbsample/profile/views/subset.h"
#include "rbsample/profile/views/timeline.h"
#include "rbsample/report/output/page.h"

/* A cost is worth a table of its own from this share of the running time. */
#define NOTABLE_PERCENT 2.0

enum {
    LONG_TABLE = 30,
    MAIN_TABLE = 15,
    SUMMARY_TABLE = 10,
    SHORT_TABLE = 5,
};

struct overview {
    struct page page;
    size_t limit; /* the user's, or zero */
    uint64_t sums[MEASURE_COUNT];
    nanoseconds duration;
    nanoseconds busy; /* the wall time in which threads were not waiting for anything but a CPU */
};

struct overview overview_of(struct page page, size_t limit);
/* How many of `count` rows to show. `rows` gives way to the user's limit. */
size_t overview_rows(const struct overview *overview, size_t rows, size_t count);
/*
 * The profile without its idle spans. If that would leave no request and next to no time, then the
 * idle threads are the only answer, and nothing is left out.
 */
struct profile_subset overview_at_work(const struct profile *profile);
bool overview_mostly_waited(const struct overview *overview);
/* Whether there is enough CPU time for a table. */
bool overview_did_work(const struct overview *overview);
bool overview_is_notable(const struct overview *overview, enum profile_measure measure);
