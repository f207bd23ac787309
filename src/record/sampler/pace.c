/* Reading our own clocks. */
#include "pace.h"

static const nanoseconds ADAPT_PERIOD = 100 * MILLISECOND;

/* A moment's slowness, as while a large library's symbols are read, is not worth a warning. */
enum {
    SHARED_TURNS_TOLD = 4,
    WORKED_TURNS_TOLD = 2
};

bool pace_is_due(const struct pace *pace)
{
    return clock_now() >= pace->time + ADAPT_PERIOD;
}

enum sampler_slowness pace_adapt(struct pace *pace, struct schedule *schedule,
                                 const struct kernel_program *kernel, struct cpu_use use)
{
    struct pace before = *pace;
    pace->time = clock_now();
    pace->tick_thread = clock_read(CLOCK_THREAD_CPUTIME_ID);
    pace->own = clock_read(CLOCK_PROCESS_CPUTIME_ID) + (kernel ? kernel_program_spent(kernel) : 0);
    if (!before.time)
        return NOT_SLOWED;
    use.own = pace->own - before.own;
    use.elapsed = pace->time - before.time;
    uint64_t stride = schedule->stride;
    schedule_adapt(schedule, pace->tick_thread - before.tick_thread, use.elapsed);
    bool is_overworked = schedule->stride > stride;
    if (use.cpus > 0)
        schedule_share(schedule, &use);
    /* With one CPU between us, whatever lowers the rate comes down to sharing it. */
    bool has_one_cpu = use.cpus > 0 && use.cpus <= 1;
    bool is_shared = schedule->least_stride > 1 || (has_one_cpu && schedule->stride > 1);
    pace->shared_turns = is_shared ? pace->shared_turns + 1 : 0;
    bool stays_overworked = pace->worked_turns > 0 && schedule->stride > 1;
    pace->worked_turns = is_overworked || stays_overworked ? pace->worked_turns + 1 : 0;
    return pace->worked_turns > WORKED_TURNS_TOLD && !has_one_cpu ? SLOWED_BY_WORK
           : pace->shared_turns > SHARED_TURNS_TOLD               ? SLOWED_BY_SHARING
                                                                  : NOT_SLOWED;
}
