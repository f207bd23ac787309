/* How far a sum of sampled memory can be trusted. */
#pragma once

#include "rbsample/profile/views/ranking.h"

struct profile_estimate {
    uint64_t value;
    uint64_t low; /* these two bound an interval of about 95% */
    uint64_t high;
    uint64_t samples;
    bool is_sound; /* enough samples are behind it to name it */
};

/* A ranking by self cost, with an estimate for each of its rows. */
struct profile_estimates {
    struct profile_ranking ranking;
    struct profile_estimate *rows;
    struct profile_estimate total;
};

/* Whether the measure is of memory that was kept, which rests on few samples. */
bool profile_measure_is_estimated(enum profile_measure measure);
struct profile_estimates profile_estimates_of(const struct profile *profile,
                                              enum profile_measure measure, enum profile_key key);
void profile_estimates_free(struct profile_estimates *estimates);

/* The resident size at the end less that at the start, summed over the processes. */
int64_t profile_resident_growth(const struct profile *profile);
