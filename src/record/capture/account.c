/* Charging samples with CPU time, and keeping count of what has been charged. */
#include "account.h"

static const nanoseconds YOUTH = 50 * MILLISECOND;

/* A difference from the clock is spread over about this many of the timer's samples. */
enum {
    SPREAD = 16
};

bool capture_is_young(const struct capture *capture, const struct capture_thread *thread)
{
    return thread->found_at > capture->cpu.began &&
           capture->context->now < thread->found_at + YOUTH;
}

bool capture_uses_own_clock(const struct capture *capture, const struct capture_thread *thread)
{
    return thread->task && !capture->cpu.is_clock_aside && !capture_is_young(capture, thread);
}

void capture_charge(struct capture *capture, struct event *event, nanoseconds cpu)
{
    event->cpu = cpu;
    capture->cpu.charged += cpu;
    capture->cpu.balance -= (int64_t)cpu;
}

void capture_hand_over_cpu(struct capture *capture, struct capture_thread *thread)
{
    if (!thread->announced || !capture_uses_own_clock(capture, thread) || thread->shares_task ||
        !thread->task->unspent_cpu)
        return;
    struct event *event = capture_add_event(capture, thread, EVENT_CPU);
    event->cpu = thread->task->unspent_cpu;
    capture->cpu.charged += event->cpu;
    thread->task->unspent_cpu = 0;
}

/*
 * The kernel's clock moves in steps, so each step is spread over the samples after it. A backlog of
 * more than one step is worked off faster.
 */
nanoseconds cpu_share(nanoseconds unspent, nanoseconds wall)
{
    return (unspent < wall ? unspent : wall) +
           (unspent > wall + KERNEL_TICK ? (unspent - wall - KERNEL_TICK) / 4 : 0);
}

/* The timer counts time that a hypervisor took, and misses some of what a switch of tasks takes. */
void capture_charge_period(struct capture *capture, struct event *event, nanoseconds period)
{
    struct cpu_account *account = &capture->cpu;
    int64_t correction = account->error / SPREAD;
    int64_t most = (int64_t)period / 2;
    correction = correction > most ? most : correction < -most ? -most : correction;
    account->error -= correction;
    capture_charge(capture, event, period + (nanoseconds)correction);
}
