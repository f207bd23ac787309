/* When a process leaves the kernel's stream of samples for ticks, on a simulated clock. */
#include "../../src/record/stream/suitability.h"
#include "support/support.h"

static const nanoseconds START = 100 * SECOND;

/* Gives how long it took for the stream to be left, or zero if it was not within ten seconds. */
static nanoseconds switch_until_refused(struct suitability *self, nanoseconds from, unsigned rate)
{
    for (nanoseconds now = from; now < from + 10 * SECOND; now += SECOND / rate) {
        suitability_note_switches(self, now, 1, MILLISECOND);
        if (!suitability_holds(self, now))
            return now - from;
    }
    return 0;
}

Test(suitability, bears_a_busy_server_but_not_a_storm)
{
    struct suitability self = {0};
    cr_expect_eq(switch_until_refused(&self, START, 12000), 0);
    nanoseconds borne = switch_until_refused(&self, START + 10 * SECOND, 200000);
    cr_expect(borne > 0 && borne < 50 * MILLISECOND);
}

Test(suitability, bears_a_lost_label_in_a_hundred_but_not_one_in_ten)
{
    struct suitability self = {0};
    nanoseconds now = START;
    for (; now < START + 10 * SECOND; now += SECOND) {
        suitability_note_losses(&self, now, 10, MILLISECOND);
        cr_expect(suitability_holds(&self, now));
    }
    for (int drain = 0; drain < 20; drain++, now += 10 * MILLISECOND)
        suitability_note_losses(&self, now, 1, MILLISECOND);
    cr_expect_not(suitability_holds(&self, now));
}

Test(suitability, is_tried_again_ever_more_seldom)
{
    struct suitability self = {0};
    nanoseconds now = START;
    for (nanoseconds wait = SECOND; wait <= 8 * SECOND; wait *= 2) {
        suitability_refuse(&self, now);
        cr_expect_not(suitability_holds(&self, now + wait - 1));
        now += wait;
        cr_expect(suitability_holds(&self, now));
    }
    suitability_refuse(&self, now + 60 * SECOND);
    cr_expect(suitability_holds(&self, now + 61 * SECOND));
}

Test(suitability, is_lost_for_as_long_as_threads_keep_ending)
{
    struct suitability self = {0};
    nanoseconds now = START;
    for (int i = 0; i < 100; i++, now += 100 * MILLISECOND) {
        suitability_note_thread_end(&self, now);
        cr_assert(suitability_holds(&self, now));
    }
    for (int i = 0; i < 5000; i++, now += MILLISECOND) {
        suitability_note_thread_end(&self, now);
        cr_assert(i < 10 || !suitability_holds(&self, now));
    }
    cr_expect(suitability_holds(&self, now + 3 * SECOND));
}
