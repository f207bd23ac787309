/* Refusals of ptrace, back-off after a call is cut short, and patience with slow stops. */
#include "stop_policy.h"

enum {
    REFUSALS_BEFORE_FALLBACK = 3,
    /* Each wait adds this many times its length to the debt, so waits get a quarter of the time. */
    WAIT_PRICE = 4
};
static const nanoseconds RETRY_PERIOD = SECOND;
static const nanoseconds SLOW_STOP = MILLISECOND;
static const nanoseconds WAIT_CREDIT = 500 * MILLISECOND;
static const nanoseconds FIRST_BACK_OFF = SECOND;
static const nanoseconds LONGEST_BACK_OFF = 64 * SECOND;

static bool is_exempt(struct stop_policy *policy, remote_addr thread, struct task *task,
                      nanoseconds now)
{
    struct stop_exemption *exemption = table_find(&policy->exemptions, &thread);
    if (!exemption)
        return false;
    if (now < exemption->back_off_until ||
        (exemption->starved_tid == task->tid &&
         policy->driver->turns(policy->driver, task) < exemption->starved_until_turn))
        return true;
    exemption->starved_tid = 0;
    return false;
}

/* Brief refusals come from an exec, or from another rbsample that is taking a sample. */
static void note_refusal(struct stop_policy *policy, nanoseconds now)
{
    if (policy->refusals++ == 0)
        policy->refused_since = now;
    if (policy->refusals < REFUSALS_BEFORE_FALLBACK ||
        now - policy->refused_since < policy->refusal_patience)
        return;
    if (!policy->retry_at)
        policy->driver->announce(policy->driver, NOTICE_REFUSED);
    policy->retry_at = now + RETRY_PERIOD;
}

/*
 * A thread must get a CPU in order to stop, and on an overloaded machine waiting for that would
 * take the ticks of every other thread. So once the credit for waiting is spent, one that does not
 * stop promptly is read as it is, which is exact, since it is not moving.
 */
bool stop_policy_pause(struct stop_policy *policy, remote_addr thread, struct task *task,
                       enum task_state state, struct ptrace_stop *stop)
{
    struct stop_driver *driver = policy->driver;
    nanoseconds asked = driver->now();
    /* Stopping a blocked thread can fail the call that it is in. */
    if (state != TASK_RUNNING || asked < policy->retry_at || is_exempt(policy, thread, task, asked))
        return false;

    nanoseconds *debt = policy->wait_debt;
    bool patient = *debt < asked + WAIT_CREDIT;
    uint64_t turns = patient ? 0 : driver->turns(driver, task);
    enum pause_result pause = driver->pause(driver, task, patient, stop);
    nanoseconds answered = pause == PAUSE_DONE ? stop->since : driver->now();
    if (patient && answered > asked + SLOW_STOP)
        *debt = (*debt > asked ? *debt : asked) + WAIT_PRICE * (answered - asked);

    if (pause == PAUSE_REFUSED)
        note_refusal(policy, asked);
    /* Its next turn goes on the stop that is pending. Asking in the one after would starve it. */
    if (pause == PAUSE_MISSED && turns) {
        struct stop_exemption *exemption = table_put(&policy->exemptions, &thread, NULL);
        exemption->starved_tid = task->tid;
        exemption->starved_until_turn = turns + 2;
    }
    return pause == PAUSE_DONE;
}

/* A short count cannot be undone, but a thread that has had one need not have many. */
static void back_off(struct stop_policy *policy, remote_addr thread)
{
    nanoseconds now = policy->driver->now();
    struct stop_exemption *exemption = table_put(&policy->exemptions, &thread, NULL);
    bool is_soon_after =
        exemption->back_off && now < exemption->back_off_until + LONGEST_BACK_OFF / 4;
    nanoseconds wanted = is_soon_after ? exemption->back_off * 2 : FIRST_BACK_OFF;
    exemption->back_off = wanted < LONGEST_BACK_OFF ? wanted : LONGEST_BACK_OFF;
    exemption->back_off_until = now + exemption->back_off;
    if (!policy->has_cut_a_call)
        policy->driver->announce(policy->driver, NOTICE_CALL_CUT);
    policy->has_cut_a_call = true;
}

void stop_policy_note_stop(struct stop_policy *policy, remote_addr thread,
                           const struct ptrace_stop *stop)
{
    if (policy->retry_at)
        policy->driver->announce(policy->driver, NOTICE_ALLOWED_AGAIN);
    policy->refusals = 0;
    policy->retry_at = 0;
    if (stop->cut_call)
        back_off(policy, thread);
}

void stop_policy_forget(struct stop_policy *policy, remote_addr thread)
{
    table_remove(&policy->exemptions, &thread);
}

void stop_policy_free(struct stop_policy *policy)
{
    table_free(&policy->exemptions);
}
