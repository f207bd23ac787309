/* The tick thread. It holds the lock for the whole of each tick, and does no output. */
#include "sampler.h"
#include "../allocations/allocations.h"
#include "../stream/stream.h"
#include "pace.h"
#include "rbsample/base/alloc.h"
#include "rbsample/host/cpus.h"
#include "rbsample/record/capture/capture.h"
#include "rbsample/record/capture/fibers.h"
#include "rbsample/target/kernel/traps.h"

#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <unistd.h>

/* If the other thread falls this far behind, as on a stalled disk, ticks are missed. */
enum {
    LARGEST_BATCH = 32 << 20
};
/* A program that keeps making code with `eval` has no end of names. */
enum {
    MOST_NAMES = 4096
};
static const nanoseconds LONGEST_SLEEP = 50 * MILLISECOND;
static const nanoseconds LOCK_PATIENCE = 25 * MILLISECOND;
static const nanoseconds LAST_TRAP_PATIENCE = 10 * MILLISECOND;
static const nanoseconds REFUSAL_PATIENCE = 200 * MILLISECOND;

/* One target, as the tick thread has it. */
struct sampled {
    struct capture *capture;
    struct allocations *allocations; /* NULL unless they are sampled */
    struct stream *stream;           /* NULL unless the kernel copies its stacks */
    double shared_cpus;
    nanoseconds cpu; /* its clock, when the rate was last adapted */
};

typedef VEC(struct sampled) sampled_list;

struct sampler {
    struct watchdog *watchdog; /* NULL when nothing is ever stopped */
    struct trap_handler trap_handler;
    pthread_t thread;
    pid_t child;
    bool is_running;
    bool is_held;
    atomic_bool stopping;
    atomic_bool lock_wanted;
    atomic_int child_status;
    _Atomic enum sampler_slowness slowness;

    pthread_mutex_t
        lock; /* of what follows, along with the trap handler's, which is taken second */
    struct schedule schedule;
    struct pace pace;
    bool needs_ticks;
    bool has_had_target;
    uint64_t overflows; /* that have been counted */
    sampled_list targets;
    sampled_list ended; /* for the other thread to free, since closing their files takes a while */
    struct batch batch;
    struct tick_context context;
};

static void lock_from_outside(struct sampler *sampler)
{
    sampler->lock_wanted = true;
    pthread_mutex_lock(&sampler->lock);
    pthread_mutex_lock(&sampler->trap_handler.lock);
    sampler->lock_wanted = false;
}

static void unlock(struct sampler *sampler)
{
    pthread_mutex_unlock(&sampler->trap_handler.lock);
    pthread_mutex_unlock(&sampler->lock);
}

/* The other thread may lose its CPU while it has the lock, and no tracee must wait for that. */
static bool try_lock(struct sampler *sampler)
{
    struct timespec deadline = clock_timespec(clock_now() + LOCK_PATIENCE);
    if (pthread_mutex_clocklock(&sampler->lock, CLOCK_MONOTONIC, &deadline) != 0)
        return false;
    pthread_mutex_lock(&sampler->trap_handler.lock);
    return true;
}

static void publish(struct sampler *sampler)
{
    int status = tracer_child_status(sampler->context.tracer);
    if (status >= 0)
        sampler->child_status = status;
}

static void free_all(sampled_list *targets)
{
    vec_each (target, targets) {
        allocations_free(target->allocations);
        stream_free(target->stream);
        capture_free(target->capture);
    }
    vec_free(targets);
}

/* Gives false, having added the target's last events, when there is nothing more to sample. */
static bool sample_target(struct sampled *target, const struct record_options *options)
{
    const struct batch *batch = target->capture->context->batch;
    size_t events = batch->events.count;
    enum capture_result result =
        target->stream ? stream_tick(target->stream) : capture_tick(target->capture);
    if (result == CAPTURE_SAMPLED && target->capture->fibers)
        fiber_watch_tick(target->capture->fibers, batch->events.count > events);
    if (result == CAPTURE_SAMPLED && options->memory != MEMORY_NONE) {
        if (!target->allocations)
            target->allocations = allocations_new(target->capture);
        allocations_tick(target->allocations);
    }
    if (result == CAPTURE_SAMPLED || result == CAPTURE_LOST)
        return true;
    if (target->allocations)
        allocations_let_go(target->allocations);
    capture_end(target->capture, result);
    return false;
}

static void count_tick(struct sampler *sampler, bool has_rested)
{
    struct tick_context *context = &sampler->context;
    struct profile_stats *stats = &sampler->batch.stats;
    struct schedule *schedule = &sampler->schedule;
    context->now = clock_now();
    context->slot = schedule->interval * schedule->stride;
    context->tick = (has_rested ? schedule_pass : schedule_take)(schedule, context->now);
    stats->missed_ticks += context->tick.missed;
    stats->ticks += has_rested ? (context->tick.end - context->tick.begin) / context->slot : 1;
    if (!context->kernel)
        return;
    uint64_t overflows = kernel_program_overflows(context->kernel);
    stats->overflows += overflows - sampler->overflows;
    sampler->overflows = overflows;
}

/* Following objects through a collection takes a stop. */
static bool may_have_traps(const struct tick_context *context)
{
    return context->kernel && context->options->memory == MEMORY_ALLOCATIONS;
}

static void take_hits(struct sampler *sampler, nanoseconds held, bool may_name)
{
    kernel_program_drain(sampler->context.kernel);
    vec_each (target, &sampler->targets) {
        if (target->allocations)
            allocations_take_hits(target->allocations, held, may_name);
    }
}

/* A tick may be under way, and waiting for a thread to answer. Its sample must then be left alone.
 */
static void handle_trap(struct trap_handler *handler, nanoseconds sample_time)
{
    struct sampler *sampler = CONTAINER_OF(handler, struct sampler, trap_handler);
    if (batch_size(&sampler->batch) >= LARGEST_BATCH)
        return;
    bool is_between_ticks = pthread_mutex_trylock(&sampler->lock) == 0;
    take_hits(sampler, sample_time, is_between_ticks);
    if (is_between_ticks)
        pthread_mutex_unlock(&sampler->lock);
}

static void take_tick(struct sampler *sampler, bool has_rested)
{
    struct tick_context *context = &sampler->context;
    if (may_have_traps(context))
        take_hits(sampler, 0, true);
    count_tick(sampler, has_rested);
    context->target_count = sampler->targets.count;
    size_t kept = 0;
    vec_each (target, &sampler->targets) {
        if (sample_target(target, context->options))
            sampler->targets.items[kept++] = *target;
        else
            vec_push(&sampler->ended, *target);
    }
    sampler->targets.count = kept;
    /* A thread may still be seized when its target has ended, and a rest would not answer it. */
    sampler->needs_ticks = kept == 0 || tracer_has_tracees(context->tracer);
    vec_each (target, &sampler->targets)
        sampler->needs_ticks |= !target->stream || stream_needs_ticks(target->stream);
}

/* Only ticks keep watchpoints within their budget. The next one sets them again. */
static void remove_watchpoints(struct sampler *sampler)
{
    vec_each (target, &sampler->targets) {
        if (target->allocations)
            allocations_let_go(target->allocations);
    }
}

static void adapt_rate(struct sampler *sampler)
{
    if (!pace_is_due(&sampler->pace))
        return;
    struct cpu_use use = {0};
    vec_each (target, &sampler->targets) {
        nanoseconds clock = target->capture->cpu.clock;
        use.targets += target->cpu ? clock - target->cpu : 0;
        use.cpus = target->shared_cpus > use.cpus ? target->shared_cpus : use.cpus;
        target->cpu = clock;
    }
    enum sampler_slowness slowness =
        pace_adapt(&sampler->pace, &sampler->schedule, sampler->context.kernel, use);
    if (sampler->slowness == NOT_SLOWED)
        sampler->slowness = slowness;
}

/* `trap` may be NULL. Gives when to come back, or zero. */
static nanoseconds serve_allocations(struct sampler *sampler, const struct ptrace_stop *trap)
{
    struct tick_context *context = &sampler->context;
    nanoseconds soonest = 0;
    if (!try_lock(sampler)) {
        if (trap)
            tracer_resume(context->tracer, trap);
        return 0;
    }
    context->now = clock_now();
    bool has_room = batch_size(&sampler->batch) < LARGEST_BATCH;
    vec_each (target, &sampler->targets) {
        struct allocations *allocations = target->allocations;
        if (!allocations)
            continue;
        if (trap && has_room && allocations_take_trap(allocations, trap))
            trap = NULL;
        nanoseconds due = allocations_poll(allocations);
        soonest = due && (!soonest || due < soonest) ? due : soonest;
    }
    if (trap)
        tracer_resume(context->tracer, trap);
    unlock(sampler);
    return soonest;
}

/* Wakes now and then, so that a low rate does not delay the end. */
static void sleep_until(struct sampler *sampler, nanoseconds due)
{
    bool has_watches = sampler->context.options->memory != MEMORY_NONE;
    nanoseconds wanted = has_watches ? serve_allocations(sampler, NULL) : 0;
    do {
        nanoseconds until = clock_now() + LONGEST_SLEEP;
        until = wanted && wanted < until ? wanted : until;
        struct ptrace_stop trap;
        bool trapped = tracer_wait_until(sampler->context.tracer, due < until ? due : until, &trap);
        if (has_watches)
            wanted = serve_allocations(sampler, trapped ? &trap : NULL);
        publish(sampler);
    } while (!sampler->stopping && clock_now() < due);
}

/* While the kernel samples every target by itself, we are needed only now and then. */
static void rest(struct sampler *sampler)
{
    nanoseconds due = stream_next_tick(&sampler->context);
    nanoseconds latest = sampler->context.now + LONGEST_SLEEP;
    due = due < latest ? due : latest;
    for (bool is_poll = true; is_poll;) {
        nanoseconds poll = sampler->context.aimers ? serve_allocations(sampler, NULL) : 0;
        is_poll = poll && poll < due;
        kernel_program_wait(sampler->context.kernel, is_poll ? poll : due);
        is_poll &= clock_now() >= poll;
    }
}

/*
 * The target stands still for as long as we do, so being preempted in a stop is what costs it most.
 * The lowest real-time priority prevents that, where it is allowed and we are not under `nice`.
 */
static void raise_priority(void)
{
    prctl(PR_SET_TIMERSLACK, 1);
    if (getpriority(PRIO_PROCESS, 0) <= 0)
        pthread_setschedparam(pthread_self(), SCHED_FIFO,
                              &(struct sched_param){.sched_priority = 1});
}

static void *run(void *argument)
{
    struct sampler *sampler = argument;
    sampler->context.tracer = tracer_new(sampler->child, sampler->watchdog);
    raise_priority();
    if (may_have_traps(&sampler->context))
        sampler->context.aimers =
            kernel_aimers_start(sampler->context.kernel, &sampler->trap_handler);
    sampler->pace = (struct pace){0};
    for (bool is_last = false; !is_last;) {
        bool rests = !sampler->needs_ticks;
        if (rests)
            rest(sampler);
        else
            sleep_until(sampler, schedule_next(&sampler->schedule, clock_now()));
        /* A mutex is not fair, and ticks that follow each other at once would keep it for ever. */
        while (sampler->lock_wanted)
            sleep_until(sampler, clock_now() + 20 * MICROSECOND);
        /* What the kernel has sampled meanwhile is still to be named. */
        is_last = sampler->stopping;
        if ((is_last && !rests) || !try_lock(sampler))
            continue;
        bool skipped = batch_size(&sampler->batch) >= LARGEST_BATCH;
        if (skipped)
            remove_watchpoints(sampler);
        else
            take_tick(sampler, rests);
        adapt_rate(sampler);
        publish(sampler);
        unlock(sampler);
        if (skipped)
            sleep_until(sampler, clock_now() + sampler->schedule.interval);
    }
    kernel_aimers_stop(sampler->context.aimers);
    sampler->context.aimers = NULL;
    /* Whoever ends this thread is waiting for it, and so is not using the targets. */
    remove_watchpoints(sampler);
    vec_each (target, &sampler->targets) {
        if (target->stream)
            stream_hold(target->stream);
    }
    /* A watchpoint's last signal may still be on its way, and would reach the target untraced. */
    if (sampler->context.options->memory != MEMORY_NONE) {
        tracer_sleep_until(sampler->context.tracer, clock_now() + LAST_TRAP_PATIENCE);
        publish(sampler);
    }
    sampler->needs_ticks = true;
    tracer_free(sampler->context.tracer);
    return NULL;
}

/* It starts with every signal blocked, so that none can stop or end it in a stop. */
static bool start_thread(struct sampler *sampler, struct error *error)
{
    sigset_t all;
    sigset_t before;
    sigfillset(&all);
    sampler->stopping = false;
    pthread_sigmask(SIG_SETMASK, &all, &before);
    int failure = pthread_create(&sampler->thread, NULL, run, sampler);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    sampler->is_running = !failure;
    return !failure || error_set(error, "cannot start the sampling thread: %s", strerror(failure));
}

struct sampler *sampler_start(const struct record_options *options, struct kernel_program *kernel,
                              nanoseconds origin, pid_t child, struct error *error)
{
    struct sampler *sampler = xcalloc(1, sizeof *sampler);
    sampler->trap_handler.handle = handle_trap;
    sampler->child = child;
    sampler->child_status = -1;
    sampler->context.options = options;
    sampler->context.labeller = labeller_new(options);
    sampler->needs_ticks = true;
    sampler->context.kernel = kernel;
    sampler->context.origin = origin;
    sampler->context.batch = &sampler->batch;
    schedule_init(&sampler->schedule, origin, SECOND / options->rate, origin ^ (uint64_t)getpid());
    pthread_mutex_init(&sampler->lock, NULL);
    pthread_mutex_init(&sampler->trap_handler.lock, NULL);
    sampler->context.refusal_patience = REFUSAL_PATIENCE;
    bool stops = options->memory != MEMORY_NONE || (!kernel && !options->nonblocking);
    if ((!stops || (sampler->watchdog = watchdog_start(PROGRESS_BY_HEARTBEAT, error))) &&
        start_thread(sampler, error))
        return sampler;
    sampler_free(sampler);
    return NULL;
}

void sampler_stop(struct sampler *sampler)
{
    sampler->stopping = true;
    if (sampler->context.kernel)
        kernel_program_interrupt(sampler->context.kernel);
    if (sampler->is_running)
        pthread_join(sampler->thread, NULL);
    sampler->is_running = sampler->is_held = false;
}

void sampler_end_those_gone(struct sampler *sampler)
{
    size_t kept = 0;
    vec_each (target, &sampler->targets) {
        if (process_is_gone(target->capture->target->process)) {
            capture_end(target->capture, CAPTURE_GONE);
            vec_push(&sampler->ended, *target);
        } else {
            sampler->targets.items[kept++] = *target;
        }
    }
    sampler->targets.count = kept;
}

void sampler_free(struct sampler *sampler)
{
    sampler_stop(sampler);
    watchdog_stop(sampler->watchdog);
    pthread_mutex_destroy(&sampler->lock);
    pthread_mutex_destroy(&sampler->trap_handler.lock);
    free_all(&sampler->targets);
    free_all(&sampler->ended);
    tick_context_free(&sampler->context);
    batch_free(&sampler->batch);
    free(sampler);
}

static struct stream *use_kernel(struct capture *capture)
{
    struct error warning;
    if (capture_use_kernel(capture, &warning))
        return stream_new(capture);
    error_set(&warning, "%s, so it is sampled as with --nonblocking", warning.cause);
    error_remedy(&warning, "Use --capture ptrace.");
    tick_warn(capture->context, capture->target, &warning);
    return NULL;
}

void sampler_add(struct sampler *sampler, struct target *target)
{
    struct kernel_program *kernel = sampler->context.kernel;
    struct sampled added = {.capture = capture_new(&sampler->context, target),
                            .shared_cpus = host_shared_cpus(target->process->pid)};
    lock_from_outside(sampler);
    added.stream = kernel ? use_kernel(added.capture) : NULL;
    vec_push(&sampler->targets, added);
    sampler->has_had_target = true;
    unlock(sampler);
    if (kernel)
        kernel_program_interrupt(kernel);
}

/* Forgets the names read so far if there are many. Those handed out last until the next call. */
static void shed_names(struct target *target)
{
    if (target->spent_vm)
        ruby_vm_free(target->spent_vm);
    target->spent_vm = NULL;
    if (ruby_vm_name_count(target->vm) <= MOST_NAMES)
        return;
    target->spent_vm = target->vm;
    target->vm = ruby_vm_renew(target->vm);
}

static void restart_labels(struct tick_context *context)
{
    for (struct error complaint; labeller_next_complaint(context->labeller, &complaint);)
        tick_warn(context, NULL, &complaint);
    labeller_restart(context->labeller);
}

nanoseconds sampler_take(struct sampler *sampler, struct batch *batch, enum sampler_next next)
{
    lock_from_outside(sampler);
    vec_each (target, &sampler->targets) {
        if (next == NEXT_RESTARTS && target->allocations)
            allocations_finish(target->allocations);
        if (next == NEXT_RESTARTS && target->stream)
            stream_restart(target->stream);
        if (next == NEXT_RESTARTS)
            capture_restart(target->capture);
        if (next != NEXT_GOES_ON)
            shed_names(target->capture->target);
    }
    if (next == NEXT_RESTARTS && sampler->has_had_target)
        restart_labels(&sampler->context);
    struct batch full = sampler->batch;
    sampler->batch = *batch;
    sampler->batch.stats = next == NEXT_RESTARTS ? (struct profile_stats){0} : full.stats;
    *batch = full;
    nanoseconds end = sampler->context.tick.end;
    sampled_list ended = sampler->ended;
    sampler->ended = (sampled_list){0};
    unlock(sampler);
    free_all(&ended);
    return end;
}

/* Ending the thread is the one way to let go of a blocked tracee without waking it. */
void sampler_hold(struct sampler *sampler)
{
    bool was_running = sampler->is_running;
    sampler_stop(sampler);
    sampler->is_held = was_running;
}

bool sampler_release(struct sampler *sampler, struct error *error)
{
    bool was_held = sampler->is_held;
    sampler->is_held = false;
    return !was_held || start_thread(sampler, error);
}

enum sampler_slowness sampler_slowness(struct sampler *sampler)
{
    return sampler->slowness;
}

const struct watchdog *sampler_watchdog(const struct sampler *sampler)
{
    return sampler->watchdog;
}

int sampler_child_status(struct sampler *sampler)
{
    return sampler->child_status;
}
