/* When a thread is stopped for a sample, against a fake kernel and a fake clock. */
#include "../../src/record/sources/stop_policy.h"
#include "support/support.h"

enum {
    THREAD = 0x1000,
    OTHER_THREAD = 0x2000
};

static struct {
    struct stop_driver driver;
    nanoseconds now;
    enum pause_result answer;
    nanoseconds delay; /* that a thread needs in order to stop */
    uint64_t turns;
    int pauses;
    bool was_patient;
    int notices[NOTICE_CALL_CUT + 1];
} fake;

static nanoseconds wait_debt;
static struct stop_policy policy;
static struct task task = {.tid = 7};

static enum pause_result fake_pause(struct stop_driver *driver, struct task *paused, bool patient,
                                    struct ptrace_stop *stop)
{
    (void)driver;
    fake.pauses++;
    fake.was_patient = patient;
    if (fake.delay && !patient)
        return PAUSE_MISSED;
    fake.now += fake.delay;
    *stop = (struct ptrace_stop){.tid = paused->tid, .since = fake.now};
    return fake.answer;
}

static uint64_t fake_turns(struct stop_driver *driver, struct task *counted)
{
    (void)driver;
    (void)counted;
    return fake.turns;
}

static void fake_announce(struct stop_driver *driver, enum stop_notice notice)
{
    (void)driver;
    fake.notices[notice]++;
}

static nanoseconds fake_now(void)
{
    return fake.now;
}

static void set_up(void)
{
    fake.driver = (struct stop_driver){fake_pause, fake_turns, fake_announce, fake_now};
    fake.now = 1000 * SECOND;
    fake.turns = 100;
    policy = (struct stop_policy){
        .driver = &fake.driver, .wait_debt = &wait_debt, .refusal_patience = 200 * MILLISECOND};
}

static void tear_down(void)
{
    stop_policy_free(&policy);
}

TestSuite(stop_policy, .init = set_up, .fini = tear_down);

/* One tick's try at a running thread, a millisecond after the last. Says whether it stopped. */
static bool sample(remote_addr thread, bool cuts_a_call)
{
    struct ptrace_stop stop;
    fake.now += MILLISECOND;
    if (!stop_policy_pause(&policy, thread, &task, TASK_RUNNING, &stop))
        return false;
    stop.cut_call = cuts_a_call;
    stop_policy_note_stop(&policy, thread, &stop);
    return true;
}

/* How long it is until the thread is next stopped, in whole seconds. */
static uint64_t seconds_until_stopped(bool cuts_a_call)
{
    nanoseconds start = fake.now;
    while (!sample(THREAD, cuts_a_call))
        continue;
    return (fake.now - start) / SECOND;
}

Test(stop_policy, stops_only_a_thread_that_was_seen_running)
{
    struct ptrace_stop stop;
    cr_expect_not(stop_policy_pause(&policy, THREAD, &task, TASK_BLOCKED, &stop));
    cr_expect_not(stop_policy_pause(&policy, THREAD, NULL, TASK_UNKNOWN, &stop));
    cr_expect_eq(fake.pauses, 0);
    cr_expect(sample(THREAD, false));
}

Test(stop_policy, backs_off_twice_as_long_after_each_cut_call)
{
    static const uint64_t seconds[] = {0, 1, 2, 4, 8, 16, 32, 64, 64};
    for (size_t i = 0; i < ARRAY_COUNT(seconds); i++)
        cr_expect_eq(seconds_until_stopped(true), seconds[i], "cut %zu", i);
    cr_expect_eq(fake.notices[NOTICE_CALL_CUT], 1);
}

Test(stop_policy, forgives_cut_calls_after_a_quiet_time)
{
    for (int cuts = 0; cuts < 4; cuts++)
        seconds_until_stopped(true);
    fake.now += 60 * SECOND;
    cr_assert(sample(THREAD, true));
    cr_expect_eq(seconds_until_stopped(false), 1);
}

Test(stop_policy, backs_off_from_one_thread_alone_and_only_while_it_lives)
{
    cr_assert(sample(THREAD, true));
    cr_expect_not(sample(THREAD, false));
    cr_expect(sample(OTHER_THREAD, false));
    stop_policy_forget(&policy, THREAD);
    cr_expect(sample(THREAD, false));
}

Test(stop_policy, says_nothing_of_brief_refusals)
{
    for (int tick = 0; tick < 2000; tick++) {
        fake.answer = tick % 100 ? PAUSE_REFUSED : PAUSE_DONE;
        sample(THREAD, false);
    }
    cr_expect_eq(fake.pauses, 2000);
    cr_expect_eq(fake.notices[NOTICE_REFUSED] + fake.notices[NOTICE_ALLOWED_AGAIN], 0);
}

Test(stop_policy, tries_once_a_second_while_refused_and_tells_of_both_changes)
{
    fake.answer = PAUSE_REFUSED;
    while (!fake.notices[NOTICE_REFUSED])
        cr_assert(!sample(THREAD, false) && fake.pauses < 1000);
    fake.pauses = 0;
    for (int tick = 0; tick < 5000; tick++)
        sample(THREAD, false);
    cr_expect_eq(fake.pauses, 5);

    fake.answer = PAUSE_DONE;
    cr_expect_leq(seconds_until_stopped(false), 1);
    cr_expect(sample(THREAD, false));
    cr_expect_eq(fake.notices[NOTICE_REFUSED], 1);
    cr_expect_eq(fake.notices[NOTICE_ALLOWED_AGAIN], 1);
}

Test(stop_policy, stays_patient_with_stops_that_come_soon)
{
    fake.delay = 900 * MICROSECOND;
    for (int tick = 0; tick < 10000; tick++)
        cr_assert(sample(THREAD, false) && fake.was_patient);
}

Test(stop_policy, spends_a_quarter_of_its_time_on_slow_stops)
{
    fake.delay = 20 * MILLISECOND;
    nanoseconds start = fake.now;
    nanoseconds waited = 0;
    while (fake.now < start + 100 * SECOND) {
        fake.turns++;
        waited += sample(THREAD, false) ? fake.delay : 0;
    }
    cr_expect_eq(waited / SECOND, 25);
}

Test(stop_policy, leaves_a_starved_thread_a_turn_of_its_own)
{
    wait_debt = fake.now + 1000 * SECOND;
    fake.delay = 20 * MILLISECOND;
    for (int turn = 0; turn < 2; turn++, fake.turns++) {
        cr_expect_not(sample(THREAD, false));
        cr_expect_eq(fake.pauses, 1);
    }
    fake.delay = 0;
    cr_expect(sample(THREAD, false));
    cr_expect_not(fake.was_patient);
}
