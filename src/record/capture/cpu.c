/*
 * CPU time goes only to samples that caught a thread on a CPU, and waits for the next such one:
 * charging it to the stack that a thread has since blocked in would blame `sleep` for the work.
 *
 * A thread's own clock says how much is due. But a short-lived thread is gone before its clock has
 * been read, so young threads draw on one account: what the process's clock has, and no other
 * explains.
 */
#include "cpu.h"
#include "foreign.h"

static const nanoseconds AUDIT_PERIOD = 50 * MILLISECOND;

/* In ticks. */
enum {
    SMOOTHING = 16
};

/* Sets the balance to what the process has used, less what is charged and what is yet to be. */
static void read_balance(struct capture *capture)
{
    struct cpu_account *account = &capture->cpu;
    nanoseconds clock = tasks_process_cpu(capture->tasks);
    if (!account->began) {
        account->began = capture->context->now;
        account->charged = clock;
    }
    account->audited_at = capture->context->now;
    if (!clock)
        return;
    account->clock = clock;
    account->balance = (int64_t)(clock - account->charged - foreign_unspent(capture));
    vec_each (row, &capture->threads) {
        if (capture_uses_own_clock(capture, row->thread))
            account->balance -= (int64_t)row->thread->task->unspent_cpu;
    }
}

void capture_hand_over_rest(struct capture *capture)
{
    int64_t balance = capture->cpu.balance;
    if (balance > (int64_t)KERNEL_TICK)
        foreign_add_unsampled(capture, (nanoseconds)balance);
}

/*
 * Whatever makes a tick late, such as the end of a thread, also decides where the next one falls.
 * So each sample of a young thread stands for a tick of the usual length, and never for more: what
 * the threads use as they start and end is not their methods'. It stands for less while the samples
 * are ahead of the clock, as when those threads wait for CPUs.
 */
static nanoseconds young_share(const struct capture *capture)
{
    int64_t length = (int64_t)capture->cpu.usual_tick;
    int64_t share = length + capture->cpu.balance / SMOOTHING;
    return (nanoseconds)(share > length ? length : share < 0 ? 0 : share);
}

static void note_tick_length(struct cpu_account *account, struct tick tick)
{
    nanoseconds length = tick.end - tick.begin;
    nanoseconds usual = account->usual_tick ? account->usual_tick : length;
    account->usual_tick = usual - usual / SMOOTHING + length / SMOOTHING;
}

static void charge_thread(struct capture *capture, struct capture_thread *thread)
{
    struct task *task = thread->task;
    const struct tick_context *context = capture->context;
    struct event *sample =
        thread->sample_event ? &context->batch->events.items[thread->sample_event - 1] : NULL;
    struct tick span = sample ? sample->tick : context->tick;
    nanoseconds wall = span.end - span.begin;
    if (task && capture_is_young(capture, thread))
        task->unspent_cpu = 0;
    if (!sample || !thread->was_on_cpu) {
        if (task && task->unspent_cpu > KERNEL_TICK + 16 * wall)
            capture_hand_over_cpu(capture, thread);
    } else if (capture_is_young(capture, thread) && capture->cpu.clock) {
        capture_charge(capture, sample, young_share(capture));
    } else if (task && task->has_clock) {
        sample->cpu = cpu_share(task->unspent_cpu, wall);
        task->unspent_cpu -= sample->cpu;
        capture->cpu.charged += sample->cpu;
    } else {
        capture_charge(capture, sample, wall);
    }
}

void capture_charge_tick(struct capture *capture)
{
    struct cpu_account *account = &capture->cpu;
    bool is_due = capture->context->now >= account->audited_at + AUDIT_PERIOD;
    bool has_young = false;
    note_tick_length(account, capture->context->tick);
    vec_each (row, &capture->threads)
        has_young |= row->thread->sample_event && capture_is_young(capture, row->thread);
    if (has_young || is_due)
        read_balance(capture);
    vec_each (row, &capture->threads)
        charge_thread(capture, row->thread);

    nanoseconds slack = KERNEL_TICK + capture->context->slot;
    if (account->balance > (int64_t)KERNEL_TICK / 2 && is_due && foreign_search(capture))
        read_balance(capture);
    if (account->balance > 4 * (int64_t)slack)
        capture_hand_over_rest(capture);
}

void capture_set_clock_aside(struct capture *capture, bool is_aside)
{
    capture->cpu.is_clock_aside = is_aside;
    /* Whatever they have counted so far is in the balance. */
    if (!is_aside)
        tasks_poll(capture->tasks, capture->context->now);
    vec_each (row, &capture->threads) {
        if (row->thread->task)
            row->thread->task->unspent_cpu = 0;
    }
    foreign_reset_clocks(capture);
    read_balance(capture);
}

bool capture_balance_periods(struct capture *capture)
{
    struct cpu_account *account = &capture->cpu;
    if (capture->context->now < account->audited_at + AUDIT_PERIOD / 2)
        return true;
    read_balance(capture);
    /* The clock and the samples each lag behind the truth, so a small difference means nothing. */
    int64_t slack = (int64_t)(KERNEL_TICK / 2 + capture->context->slot);
    int64_t balance = account->balance;
    account->error = balance > slack ? balance - slack : balance < -slack ? balance + slack : 0;
    /* Each thread may have used most of a period since its last sample. */
    if (account->error < 8 * slack + (int64_t)(capture->threads.count * capture->context->slot))
        return true;
    capture_hand_over_rest(capture);
    account->error = 0;
    return false;
}
