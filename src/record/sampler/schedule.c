/* The times and weights of ticks. */
#include "rbsample/record/schedule.h"

#include <stdbool.h>

/* If we were away for longer, as under SIGSTOP, one sample cannot speak for the time. */
static const nanoseconds LONGEST_SAMPLE = 250 * MILLISECOND;

/* Of CPUs that the targets could fill. Switching between us and them takes a little more. */
static const double OWN_SHARE = 0.06;
static const double FULL = 0.85;
/* Attaching takes about this much, and is no reason to slow down. */
static const nanoseconds EXCESS_ALLOWED = 20 * MILLISECOND;
enum {
    LARGEST_STEP = 16
};

void schedule_init(struct schedule *schedule, nanoseconds origin, nanoseconds interval,
                   uint64_t seed)
{
    *schedule = (struct schedule){
        .origin = origin, .interval = interval, .stride = 1, .least_stride = 1, .random = {seed}};
}

static uint64_t slot_at(const struct schedule *schedule, nanoseconds time)
{
    return (time - schedule->origin) / schedule->interval;
}

nanoseconds schedule_next(struct schedule *schedule, nanoseconds now)
{
    uint64_t current = slot_at(schedule, now);
    uint64_t first = current >= schedule->slot + schedule->stride ? current : schedule->slot;
    schedule->due_end = first + schedule->stride;
    schedule->due = schedule->origin + first * schedule->interval +
                    random_below(&schedule->random, schedule->stride * schedule->interval);
    return schedule->due;
}

struct tick schedule_take(struct schedule *schedule, nanoseconds now)
{
    /* Waking a little late may cross into the next slot, which still gets its own tick. */
    uint64_t end = schedule->due_end;
    if (now > schedule->due + schedule->interval && slot_at(schedule, now) >= end)
        end = slot_at(schedule, now) + 1;
    uint64_t slots = end - schedule->slot;
    uint64_t most = LONGEST_SAMPLE / schedule->interval + 2 * schedule->stride;
    schedule->slot = end;
    return (struct tick){
        .begin = (end - (slots < most ? slots : most)) * schedule->interval,
        .end = end * schedule->interval,
        .missed = slots - 1,
    };
}

struct tick schedule_pass(struct schedule *schedule, nanoseconds now)
{
    uint64_t begin = schedule->slot;
    uint64_t strides = slot_at(schedule, now) / schedule->stride;
    if (strides * schedule->stride > begin)
        schedule->slot = strides * schedule->stride;
    uint64_t slots = schedule->slot - begin;
    return (struct tick){begin * schedule->interval, schedule->slot * schedule->interval,
                         slots - slots / schedule->stride};
}

/* A sampler that takes most of a core competes with what it measures, and distorts it. */
void schedule_adapt(struct schedule *schedule, nanoseconds busy, nanoseconds elapsed)
{
    uint64_t stride = schedule->stride;
    if (busy * 10 > elapsed * 6 && stride * schedule->interval < SECOND)
        schedule->stride += 1 + stride / 2;
    else if (stride > 1 && busy * stride * 2 < elapsed * (stride - 1 - stride / 4))
        schedule->stride -= 1 + stride / 4;
}

void schedule_share(struct schedule *schedule, const struct cpu_use *use)
{
    double own = (double)use->own;
    double capacity = use->cpus * (double)use->elapsed;
    double allowed = OWN_SHARE * capacity;
    /* On a single CPU that others want too, the two of us can never fill it. */
    bool competes = own + (double)use->targets >= FULL * capacity ||
                    (use->cpus <= 1 && own > 3 * allowed && (double)use->targets > allowed);
    bool has_room =
        own + (double)use->targets < (use->cpus > 1 ? FULL - 0.15 : 2 * OWN_SHARE) * capacity;
    uint64_t least = schedule->least_stride;
    uint64_t lower = least - 1 - least / 4;
    schedule->excess =
        competes && own > allowed ? schedule->excess + (nanoseconds)(own - allowed) : 0;
    if ((double)schedule->excess > (double)EXCESS_ALLOWED * (use->cpus < 1 ? use->cpus : 1) &&
        schedule->stride * schedule->interval < SECOND) {
        double step = own < LARGEST_STEP * allowed ? own / allowed : LARGEST_STEP;
        schedule->least_stride = (uint64_t)((double)schedule->stride * step) + 1;
        schedule->excess = 0;
    } else if (least > 1 && (has_room || own * (double)least < 0.9 * allowed * (double)lower)) {
        schedule->least_stride = lower;
    }
    if (schedule->stride < schedule->least_stride)
        schedule->stride = schedule->least_stride;
}
