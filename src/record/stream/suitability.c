/* Each switch, ended thread and loss to GC adds to a debt, which time pays off. */
#include "suitability.h"

/* With more switches than this to note, ticks cost the target less. */
enum {
    SWITCHES_PER_TICK = 30
};
/* At a low rate, that would rule out an ordinary busy server. */
static const nanoseconds DEAREST_SWITCH = 50 * MICROSECOND;
static const nanoseconds SWITCH_CREDIT = 250 * MILLISECOND;

/* A thread's timer misses half an interval on average, so this keeps the loss near 1% at 1,000 Hz.
 */
static const nanoseconds THREAD_PRICE = 50 * MILLISECOND;
static const nanoseconds THREAD_CREDIT = 8 * THREAD_PRICE;
static const nanoseconds LARGEST_THREAD_DEBT = 2 * SECOND;

/* A stack or a label may be lost in one slot of so many. One collection can void a whole drain's at
 * once. */
enum {
    SLOTS_PER_LOSS = 40,
    LOSS_CREDIT = 12
};

static const nanoseconds FIRST_BACK_OFF = SECOND;
static const nanoseconds LONGEST_BACK_OFF = 64 * SECOND;

static nanoseconds add_debt(nanoseconds debt, nanoseconds now, nanoseconds price)
{
    return (debt > now ? debt : now) + price;
}

void suitability_note_switches(struct suitability *self, nanoseconds now, uint64_t count,
                               nanoseconds interval)
{
    nanoseconds price = interval / SWITCHES_PER_TICK;
    /* They came since the last call, so the time since then pays for them. */
    nanoseconds since = self->switches_noted_at ? self->switches_noted_at : now;
    self->switches_noted_at = now;
    self->switch_debt = add_debt(self->switch_debt, since,
                                 count * (price < DEAREST_SWITCH ? price : DEAREST_SWITCH));
    if (self->switch_debt <= now + SWITCH_CREDIT)
        return;
    self->switch_debt = 0;
    suitability_refuse(self, now);
}

void suitability_note_thread_end(struct suitability *self, nanoseconds now)
{
    if (self->thread_debt < now + LARGEST_THREAD_DEBT)
        self->thread_debt = add_debt(self->thread_debt, now, THREAD_PRICE);
    /* Ticks see threads end too, so they go on until the debt is paid, with no need of a trial. */
    if (self->thread_debt > now + THREAD_CREDIT && self->retry_at < self->thread_debt)
        self->retry_at = self->thread_debt;
}

void suitability_note_losses(struct suitability *self, nanoseconds now, uint64_t count,
                             nanoseconds interval)
{
    nanoseconds price = SLOTS_PER_LOSS * interval;
    self->loss_debt = add_debt(self->loss_debt, now, count * price);
    if (self->loss_debt <= now + LOSS_CREDIT * price)
        return;
    self->loss_debt = 0;
    suitability_refuse(self, now);
}

void suitability_refuse(struct suitability *self, nanoseconds now)
{
    if (now < self->retry_at)
        return;
    bool is_soon_after = self->back_off && now < self->retry_at + LONGEST_BACK_OFF / 4;
    nanoseconds wanted = is_soon_after ? 2 * self->back_off : FIRST_BACK_OFF;
    self->back_off = wanted < LONGEST_BACK_OFF ? wanted : LONGEST_BACK_OFF;
    self->retry_at = now + self->back_off;
}

bool suitability_holds(const struct suitability *self, nanoseconds now)
{
    return now >= self->retry_at;
}
