/* Comparing the estimate for each size of slot with Ruby's count, a stretch at a time. */
#include "calibration.h"

/* In sampled pages. Where one count covers pages of all sizes, a few would be no fair mix. */
enum {
    USUAL_STRETCH = 8,
    MIXED_STRETCH = 64
};
static const uint64_t USUAL_FACTOR = 4;
/* A stretch of fewer pages is further out by chance alone, so it gets the room that these would. */
static const uint64_t STEADY_PAGES = 4;
/* That a recording can hold. */
static const uint64_t LARGEST_FACTOR = UINT32_MAX / CORRECTION_UNIT;
static const nanoseconds LONG_TURN = 20 * MILLISECOND;

/*
 * That a stretch's samples may stand for. Objects beyond that are carried to the next stretch, and
 * then dropped: they were made where no watchpoint saw, so no stack should get them.
 */
static uint64_t most_objects(const struct stretch *stretch)
{
    uint64_t most = USUAL_FACTOR * stretch->estimate;
    if (stretch->pages > 0 && stretch->pages < STEADY_PAGES)
        most = most * STEADY_PAGES / stretch->pages;
    /* What is made between two windows is unseen by design, and may be all of a program's end. */
    most += stretch->longest_gap;
    uint64_t limit = LARGEST_FACTOR * stretch->estimate;
    return most < limit ? most : limit;
}

static void correct(struct stretch *stretch, uint64_t end_count, struct capture *capture)
{
    uint64_t counted = end_count - stretch->first_count;
    uint64_t most = most_objects(stretch);
    uint64_t taken = counted + stretch->left_over < most ? counted + stretch->left_over : most;
    if (stretch->estimate > 0)
        capture_add_event(capture, NULL, EVENT_CORRECTION)->correction =
            (struct profile_correction){
                stretch->slot_size,
                (uint32_t)((double)taken / (double)stretch->estimate * CORRECTION_UNIT)};
    stretch->left_over = counted > taken ? counted - taken : 0;
    stretch->first_count = end_count;
    stretch->estimate = stretch->end_count = stretch->longest_gap = stretch->pages = 0;
}

/* A stretch that ends with a thread's turn keeps its sampling error out of the next thread's. */
static bool has_long_turn_ended(struct calibration *calibration, const struct ruby_world *world,
                                nanoseconds now)
{
    remote_addr before = calibration->holder;
    nanoseconds length = now - calibration->turn_start;
    calibration->holder = world->ractors.count == 1 ? world->ractors.items->gvl_holder : 0;
    if (calibration->holder == before)
        return false;
    calibration->turn_start = now;
    return before && length > LONG_TURN;
}

void calibration_update(struct calibration *calibration, const struct ruby_world *world,
                        nanoseconds now, const struct ruby_allocated *allocated)
{
    bool turn_ended = has_long_turn_ended(calibration, world, now);
    uint32_t enough = calibration->is_mixed ? MIXED_STRETCH : turn_ended ? 1 : USUAL_STRETCH;
    for (size_t i = 0; i < allocated->pool_count; i++) {
        struct stretch *stretch = &calibration->pools[i];
        if (!calibration->count)
            *stretch = (struct stretch){
                .slot_size = allocated->pool_count > 1 ? ruby_pool_slot_size(i) : 0,
                .first_count = allocated->by_pool[i],
            };
        stretch->last_count = allocated->by_pool[i];
        if (stretch->longest_gap < calibration->gap)
            stretch->longest_gap = calibration->gap;
        /* What a turn made after its last sample is still its own. */
        if (stretch->pages >= enough &&
            (!stretch->end_count || (turn_ended && !stretch->ends_with_turn))) {
            stretch->end_count = stretch->last_count;
            stretch->ends_with_turn = turn_ended;
        }
    }
    calibration->count = allocated->pool_count;
}

void calibration_add(struct calibration *calibration, struct capture *capture,
                     struct calibrated_sample sample)
{
    struct stretch *stretch = &calibration->pools[calibration->count > 1 ? sample.pool : 0];
    if (stretch->end_count && sample.is_first_of_page)
        correct(stretch, stretch->end_count, capture);
    stretch->estimate += sample.objects;
    stretch->pages += sample.is_first_of_page;
}

void calibration_finish(struct calibration *calibration, struct capture *capture)
{
    for (size_t i = 0; i < calibration->count; i++)
        correct(&calibration->pools[i], calibration->pools[i].last_count, capture);
    calibration->count = 0;
}
