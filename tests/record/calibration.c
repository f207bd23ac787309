/* Correcting sampled objects by Ruby's count. */
#include "../../src/record/allocations/calibration.h"
#include "support/support.h"

enum {
    PAGE_WEIGHT = 1000
};

/* What is reported for a recording in which Ruby counted `made` objects. */
static double corrected(uint64_t pages, uint64_t made, uint64_t gap)
{
    struct batch batch = {0};
    struct tick_context context = {.batch = &batch};
    struct capture capture = {.context = &context, .target = &(struct target){0}};
    struct calibration calibration = {.gap = gap};
    struct ruby_allocated allocated = {.pool_count = 1};
    calibration_update(&calibration, &capture.world, 0, &allocated);
    for (uint64_t i = 0; i < pages; i++)
        calibration_add(&calibration, &capture, (struct calibrated_sample){0, PAGE_WEIGHT, true});
    allocated.by_pool[0] = made;
    calibration_update(&calibration, &capture.world, 0, &allocated);
    calibration_finish(&calibration, &capture);
    cr_assert_eq(batch.events.count, 1);
    double factor = (double)batch.events.items->correction.factor / CORRECTION_UNIT;
    vec_free(&batch.events);
    return factor * (double)(pages * PAGE_WEIGHT);
}

Test(calibration, gives_a_last_lone_page_all_that_chance_may_have_left_it)
{
    cr_expect_eq(corrected(1, 9000, 0), 9000);
}

Test(calibration, gives_no_stack_what_was_made_out_of_sight)
{
    cr_expect_lt(corrected(1, 1000000, 0), 20000);
    cr_expect_lt(corrected(8, 1000000, 0), 40000);
}

Test(calibration, keeps_what_was_made_between_windows)
{
    cr_expect_eq(corrected(8, 400000, 500000), 400000);
}
