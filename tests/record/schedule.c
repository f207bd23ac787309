/* The times and weights of ticks, on a simulated clock. */
#include "rbsample/record/schedule.h"
#include "../../src/record/sampler/pace.h"
#include "support/support.h"

static const nanoseconds ORIGIN = 77 * SECOND;

static struct schedule start(void)
{
    struct schedule schedule;
    schedule_init(&schedule, ORIGIN, MILLISECOND, 1);
    return schedule;
}

Test(schedule, weighs_every_phase_of_an_interval_alike)
{
    enum {
        PHASES = 4,
        TICKS = 40000
    };
    struct schedule schedule = start();
    double weights[PHASES] = {0};
    nanoseconds now = ORIGIN;
    uint64_t missed = 0;
    for (int i = 0; i < TICKS; i++) {
        nanoseconds due = schedule_next(&schedule, now);
        now = (due > now ? due : now) + 20 * MICROSECOND;
        struct tick tick = schedule_take(&schedule, now);
        weights[now % MILLISECOND * PHASES / MILLISECOND] += (double)(tick.end - tick.begin);
        missed += tick.missed;
    }
    cr_expect_eq(missed, 0);
    for (int phase = 0; phase < PHASES; phase++)
        cr_expect_float_eq(100 * weights[phase] / (double)(TICKS * MILLISECOND), 100.0 / PHASES, 1);
}

Test(schedule, counts_late_ticks_and_keeps_their_time)
{
    struct schedule schedule = start();
    unsigned seed = 5;
    nanoseconds now = ORIGIN;
    nanoseconds covered = 0;
    uint64_t slots = 0;
    for (int i = 0; i < 5000; i++) {
        nanoseconds due = schedule_next(&schedule, now);
        now = (due > now ? due : now) + (nanoseconds)(rand_r(&seed) % 3000) * MICROSECOND;
        struct tick tick = schedule_take(&schedule, now);
        cr_assert(tick.begin == covered && tick.end > tick.begin);
        covered = tick.end;
        slots += 1 + tick.missed;
    }
    cr_expect_eq(slots * MILLISECOND, covered);
    cr_expect_float_eq((double)covered, (double)(now - ORIGIN), 2.0 * MILLISECOND);
}

Test(schedule, does_not_let_one_sample_speak_for_a_long_absence)
{
    struct schedule schedule = start();
    schedule_next(&schedule, ORIGIN);
    struct tick tick = schedule_take(&schedule, ORIGIN + 10 * SECOND);
    cr_expect_eq(tick.missed, 10000);
    cr_expect_lt(tick.end - tick.begin, SECOND / 2);
}

Test(schedule, lowers_the_rate_under_load_and_restores_it)
{
    struct schedule schedule = start();
    for (int i = 0; i < 20; i++) {
        nanoseconds busy = 3 * SECOND / schedule.stride; /* a tick takes three intervals */
        schedule_adapt(&schedule, busy < SECOND ? busy : SECOND, SECOND);
    }
    cr_expect(schedule.stride >= 5 && schedule.stride <= 8, "stride %lu", schedule.stride);
    for (int i = 0; i < 20; i++)
        schedule_adapt(&schedule, SECOND / 20 / schedule.stride, SECOND);
    cr_expect_eq(schedule.stride, 1);
}

/* What is told after ten seconds in which the tick thread had this much CPU time. */
static enum sampler_slowness told_after(struct pace *pace, struct schedule *schedule,
                                        nanoseconds busy)
{
    pace->time = clock_now() - 10 * SECOND;
    pace->tick_thread = clock_read(CLOCK_THREAD_CPUTIME_ID) - busy;
    return pace_adapt(pace, schedule, NULL, (struct cpu_use){0});
}

Test(schedule, tells_of_lasting_overwork_and_not_of_one_stall)
{
    struct schedule schedule = start();
    struct pace pace = {0};
    for (int turn = 0; turn < 8; turn++)
        cr_expect_eq(told_after(&pace, &schedule, turn % 4 ? 0 : 9 * SECOND), NOT_SLOWED);
    told_after(&pace, &schedule, 9 * SECOND);
    told_after(&pace, &schedule, 4 * SECOND);
    cr_expect_eq(told_after(&pace, &schedule, 4 * SECOND), SLOWED_BY_WORK);
}

/* A tick costs `cost`, and the targets take what is left of `demand` CPUs. Gives their share. */
static double share_after(struct schedule *schedule, double cpus, double demand, double cost,
                          int turns)
{
    const nanoseconds period = 100 * MILLISECOND;
    double targets = 0;
    for (int i = 0; i < turns; i++) {
        double own = cost / (double)schedule->stride;
        own = own < cpus ? own : cpus;
        targets = demand < cpus - own ? demand : cpus - own;
        struct cpu_use use = {(nanoseconds)(own * (double)period),
                              (nanoseconds)(targets * (double)period), period, cpus};
        schedule_adapt(schedule, use.own / 2, period);
        schedule_share(schedule, &use);
    }
    return targets / cpus;
}

Test(schedule, soon_leaves_a_busy_target_nine_tenths_of_a_shared_core_or_quota)
{
    for (int quarters = 1; quarters <= 4; quarters++) {
        struct schedule schedule = start();
        double cpus = quarters / 4.0;
        share_after(&schedule, cpus, 1, 0.77, 6);
        for (int i = 0; i < 50; i++)
            cr_assert_gt(share_after(&schedule, cpus, 1, 0.77, 1), 0.9, "of %g CPUs", cpus);
        cr_expect_lt(share_after(&schedule, cpus, 1, 0.77, 1), 0.975, "the rate is needlessly low");

        share_after(&schedule, cpus, 0, 0.002, 40);
        cr_expect_eq(schedule.stride, 1);
    }
}

Test(schedule, keeps_the_rate_while_there_is_a_core_to_spare)
{
    struct schedule schedule = start();
    share_after(&schedule, 2, 1, 0.3, 50);
    cr_expect_eq(schedule.stride, 1);
}

Test(schedule, passes_whole_slots_with_no_gap_when_the_kernel_samples)
{
    struct schedule schedule = start();
    struct tick first = schedule_pass(&schedule, ORIGIN + 10500 * MICROSECOND);
    schedule.stride = 4;
    struct tick second = schedule_pass(&schedule, ORIGIN + 23 * MILLISECOND);
    cr_expect(first.begin == 0 && first.end == 10 * MILLISECOND && first.missed == 0);
    cr_expect(second.begin == first.end && second.end == 20 * MILLISECOND && second.missed == 8);
}
