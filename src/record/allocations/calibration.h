/*
 * Correcting the weights of sampled objects by Ruby's own count. The samples alone decide who made
 * what share of a stretch's objects; the count only takes the sampling error out of their sum.
 */
#pragma once

#include "rbsample/record/capture/threads.h"
#include "rbsample/ruby/heap.h"

struct stretch {
    uint32_t slot_size; /* zero where Ruby counts all sizes together */
    uint64_t first_count;
    uint64_t last_count;
    uint64_t end_count; /* zero until the stretch has enough samples */
    bool ends_with_turn;
    uint64_t left_over; /* by the stretch before */
    uint64_t longest_gap;
    uint64_t estimate;
    uint32_t pages;
};

/* A zeroed one is empty. */
struct calibration {
    struct stretch pools[RUBY_POOL_LIMIT];
    size_t count;
    bool is_mixed;      /* Ruby has several pools, and one count for them all */
    uint64_t gap;       /* the objects that now go by between windows */
    remote_addr holder; /* of the GVL */
    nanoseconds turn_start;
};

struct calibrated_sample {
    size_t pool;
    uint64_t objects;
    bool is_first_of_page;
};

/* Takes a new reading, which ends each stretch that has had enough samples. */
void calibration_update(struct calibration *calibration, const struct ruby_world *world,
                        nanoseconds now, const struct ruby_allocated *allocated);
/* Call it before the sample's own event is added: the stretch before it may need correcting. */
void calibration_add(struct calibration *calibration, struct capture *capture,
                     struct calibrated_sample sample);
/* Corrects what is left, by the last reading. The next reading starts afresh. */
void calibration_finish(struct calibration *calibration, struct capture *capture);
