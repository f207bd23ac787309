/*
 * When to take samples. Time is cut into slots of one interval, and each tick falls at a random
 * moment in its slot, so that it cannot lock onto a periodic program. A sample weighs whole slots:
 * weighing it by the gap since the last tick would favour whatever runs late in a slot.
 */
#pragma once

#include "rbsample/base/clock.h"
#include "rbsample/base/random.h"

struct schedule {
    nanoseconds origin;
    nanoseconds interval;
    uint64_t stride;       /* slots to a tick; above 1 when the rate has been lowered */
    uint64_t least_stride; /* that leaves the targets their share of the CPUs */
    nanoseconds excess;    /* CPU time that we have lately taken beyond our own share */
    uint64_t slot;         /* the first that no tick has covered */
    struct random random;
    nanoseconds due;
    uint64_t due_end; /* the end of the slots that `due` was drawn from */
};

/* The time that one tick stands for, from the schedule's origin. */
struct tick {
    nanoseconds begin;
    nanoseconds end;
    uint64_t missed; /* slots since the last tick that had none of their own */
};

void schedule_init(struct schedule *schedule, nanoseconds origin, nanoseconds interval,
                   uint64_t seed);
/* Picks the time of the next tick, which may have passed already. */
nanoseconds schedule_next(struct schedule *schedule, nanoseconds now);
/* Accounts for the tick that is being taken. */
struct tick schedule_take(struct schedule *schedule, nanoseconds now);
/* The same when the kernel has sampled by itself: this covers the slots that have ended by now. */
struct tick schedule_pass(struct schedule *schedule, nanoseconds now);
/* Lowers or restores the rate, given that sampling used `busy` of the last `elapsed`. */
void schedule_adapt(struct schedule *schedule, nanoseconds busy, nanoseconds elapsed);

/* The CPU time of a stretch. */
struct cpu_use {
    nanoseconds own; /* of all our threads, and of the copies that the kernel makes for us */
    nanoseconds targets;
    nanoseconds elapsed;
    double cpus; /* that we and the targets have between us */
};

/* Lowers the rate while what we use is taken from the targets, and restores it after. */
void schedule_share(struct schedule *schedule, const struct cpu_use *use);
