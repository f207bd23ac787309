/* Keeping a track for each process and thread, and joining a waiting thread's samples into runs. */
#include "tracks.h"
#include "intern.h"
#include "rbsample/base/alloc.h"

/* A young process is about to be given its title, and may not live long. */
static const nanoseconds YOUTH = 300 * MILLISECOND;
static const nanoseconds OBSERVE_PERIOD = 100 * MILLISECOND;
/* A thread whose samples were lost for longer has a gap. */
static const nanoseconds LONGEST_BRIDGE = 20 * MILLISECOND;

struct thread_track {
    uint32_t serial;
    thread_id id;
    nanoseconds written_until;
    struct profile_span last; /* its last sample; times are not kept */
    bool lasts;
    stack_id below_gc; /* the last stack, less its GC frames */
    struct profile_span last_on_cpu;
};

struct process_track {
    target_serial target;
    process_id id;
    nanoseconds start;
    nanoseconds observe_at;
    char *title;
    VEC(struct thread_track) threads; /* by serial */
    struct stack_interner stacks;
};

struct tracks {
    struct profile_writer *writer;
    enum record_mode mode;
    nanoseconds epoch;
    VEC(struct process_track) processes;
    struct composer composer;
};

struct tracks *tracks_new(struct profile_writer *writer, enum record_mode mode, nanoseconds epoch)
{
    struct tracks *tracks = xcalloc(1, sizeof *tracks);
    *tracks = (struct tracks){.writer = writer, .mode = mode, .epoch = epoch};
    return tracks;
}

static void free_process(struct process_track *process)
{
    free(process->title);
    vec_free(&process->threads);
    stack_interner_free(&process->stacks);
}

void tracks_free(struct tracks *tracks)
{
    vec_each (process, &tracks->processes)
        free_process(process);
    vec_free(&tracks->processes);
    composer_free(&tracks->composer);
    profile_writer_free(tracks->writer);
    free(tracks);
}

static struct process_track *find_process(struct tracks *tracks, const struct target *target)
{
    vec_each (process, &tracks->processes) {
        if (process->target == target->serial)
            return process;
    }
    return NULL;
}

static void observe(struct tracks *tracks, struct process_track *process, struct target *target,
                    nanoseconds now)
{
    char *title = process_title(target->process);
    if (!title)
        return;
    if (!process->title || strcmp(title, process->title) != 0)
        profile_writer_process_title(tracks->writer, process->id, title);
    free(process->title);
    process->title = title;
    if (now < process->observe_at)
        return;
    process->observe_at = now + OBSERVE_PERIOD;

    /* These use only the parts of the VM that never change, so they are safe on this thread. */
    nanoseconds time = tracks->epoch + now;
    uint64_t value = process_resident(target->process);
    struct ruby_gc gc;
    struct ruby_allocated allocated;
    if (value)
        profile_writer_counter(tracks->writer, process->id, COUNTER_RESIDENT, time, value);
    if (ruby_gc_allocated(target->vm, &allocated) && ruby_gc_read(target->vm, &gc) &&
        !process_is_gone(target->process)) {
        profile_writer_counter(tracks->writer, process->id, COUNTER_ALLOCATED, time,
                               allocated.total);
        profile_writer_counter(tracks->writer, process->id, COUNTER_GC_RUNS, time, gc.count);
    }
    /* With no native stacks, nothing else would notice that a JIT has started. */
    if (!elf_space_has_generated(target->space) &&
        (now - process->start < YOUTH || now / OBSERVE_PERIOD % 16 == 0))
        elf_space_refresh(target->space);
    target->has_jit = elf_space_has_generated(target->space);
}

void tracks_observe(struct tracks *tracks, struct target *target, nanoseconds now, bool is_last)
{
    struct process_track *process = find_process(tracks, target);
    if (!process)
        return;
    if (is_last)
        process->observe_at = 0;
    if (now >= process->observe_at || now - process->start < YOUTH)
        observe(tracks, process, target, now);
}

static struct process_track *add_process(struct tracks *tracks, const struct event *event)
{
    const struct target *target = event->target;
    process_id id = profile_writer_process(tracks->writer, target->process->pid, target->identity,
                                           ruby_vm_info(target->vm)->version,
                                           tracks->epoch + event->tick.begin);
    vec_push(
        &tracks->processes,
        (struct process_track){.target = target->serial, .id = id, .start = event->tick.begin});
    struct process_track *process = vec_last(&tracks->processes);
    process->stacks = (struct stack_interner){.writer = tracks->writer};
    process->title = xstrdup(target->first_title);
    profile_writer_process_title(tracks->writer, id, process->title);
    return process;
}

/* Where the thread with this serial is, or belongs. */
static size_t thread_place(const struct process_track *process, uint32_t serial)
{
    size_t low = 0;
    for (size_t high = process->threads.count; low < high;) {
        size_t middle = (low + high) / 2;
        if (process->threads.items[middle].serial < serial)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static void write_span(struct tracks *tracks, struct thread_track *thread, struct profile_span span,
                       nanoseconds end)
{
    /* A wait may have been written out already as far as this, before the kernel told of its end.
     */
    end = end > thread->written_until ? end : thread->written_until;
    span.start = tracks->epoch + thread->written_until;
    span.wall = end - thread->written_until;
    thread->written_until = end;
    profile_writer_span(tracks->writer, thread->id, &span);
}

/* Writes a waiting thread's run so far. */
static void catch_up(struct tracks *tracks, struct thread_track *thread, nanoseconds end)
{
    if (!thread->lasts || end <= thread->written_until)
        return;
    if (tracks->mode == MODE_WALL)
        write_span(tracks, thread, thread->last, end);
    thread->written_until = end;
}

static struct profile_span make_span(struct tracks *tracks, struct process_track *process,
                                     struct thread_track *thread, const struct batch *batch,
                                     const struct event *event)
{
    const struct sample *sample = &event->sample;
    struct composer *composer = &tracks->composer;
    if (!sample->repeats_stack) {
        compose_stack(composer, batch, event);
        thread->below_gc = stack_intern(&process->stacks, event->target, composer->frames.items,
                                        composer->frames.count);
    }
    bool in_gc = sample->state == STATE_GC;
    struct profile_span span = {
        .cpu = event->cpu,
        .stack = thread->below_gc,
        .label = profile_writer_string(tracks->writer, batch_text(batch, event->text)),
        .query = profile_writer_string(tracks->writer, batch_text(batch, sample->query)),
        .request = sample->request,
        .query_call = sample->query_call,
        .peer = profile_writer_string(tracks->writer, batch_text(batch, sample->peer)),
        .peer_kind = sample->peer_kind,
        .state = sample->state,
        .gc = !in_gc             ? GC_NONE
              : sample->gc.minor ? GC_MINOR
                                 : GC_MAJOR,
        .gc_run = in_gc ? (uint32_t)sample->gc.count : 0,
        .waiters = sample->waiters,
    };
    composer->frames.count = 0;
    compose_gc(composer, sample);
    vec_each (frame, &composer->frames)
        span.stack = stack_intern_frame(&process->stacks, event->target, span.stack, frame);
    return span;
}

/* A span of no length carries the label, which a reader gives to the request's earlier spans. */
static void name_ended_request(struct tracks *tracks, struct thread_track *thread,
                               const struct batch *batch, const struct event *event)
{
    if (!event->sample.ended_as.count || !thread->last.request ||
        thread->last.request != event->sample.ended_request)
        return;
    catch_up(tracks, thread, event->tick.begin);
    thread->last.label =
        profile_writer_string(tracks->writer, batch_text(batch, event->sample.ended_as));
    if (thread->last_on_cpu.request == thread->last.request)
        thread->last_on_cpu.label = thread->last.label;
    struct profile_span span = thread->last;
    span.cpu = span.waiters = 0;
    write_span(tracks, thread, span, thread->written_until);
}

static void add_sample(struct tracks *tracks, struct process_track *process,
                       struct thread_track *thread, const struct batch *batch,
                       const struct event *event)
{
    const struct sample *sample = &event->sample;
    name_ended_request(tracks, thread, batch, event);
    if (tracks->mode == MODE_CPU && !sample->on_cpu) {
        thread->lasts = true;
        /* Its stack is wanted only as a last resort, for CPU time that no sample catches. */
        if (!thread->last.stack)
            thread->last = make_span(tracks, process, thread, batch, event);
        return;
    }
    struct profile_span span = make_span(tracks, process, thread, batch, event);
    if (thread->lasts && sample->lasts && span.stack == thread->last.stack &&
        span.state == thread->last.state && span.label == thread->last.label &&
        span.waiters == thread->last.waiters && span.request == thread->last.request &&
        span.query_call == thread->last.query_call && span.peer == thread->last.peer)
        return;
    catch_up(tracks, thread, event->tick.begin);
    bool has_waits =
        tracks->mode == MODE_WALL && sample->subject == SUBJECT_RUBY && !event->fiber_of;
    if (event->tick.begin > thread->written_until + (has_waits ? LONGEST_BRIDGE : 0))
        thread->written_until = event->tick.begin;
    thread->last = span;
    thread->lasts = sample->lasts;
    if (sample->on_cpu)
        thread->last_on_cpu = span;
    if (!sample->lasts)
        write_span(tracks, thread, span, event->tick.end);
}

static void restate(struct tracks *tracks, struct thread_track *thread, const struct event *event)
{
    catch_up(tracks, thread, event->tick.begin);
    if (event->sample.state == STATE_GVL_WAIT)
        thread->last.peer = thread->last.peer_kind = 0;
    thread->last.state = event->sample.state;
    thread->last.waiters = event->sample.waiters;
}

static void add_cpu(struct tracks *tracks, struct thread_track *thread, const struct event *event)
{
    struct profile_span span = thread->last_on_cpu.stack ? thread->last_on_cpu : thread->last;
    span.cpu = event->cpu;
    span.waiters = 0;
    /* That request may be long over, and this is no part of its timeline. */
    span.request = span.request == thread->last.request ? span.request : 0;
    catch_up(tracks, thread, event->tick.begin);
    write_span(tracks, thread, span, thread->written_until);
}

static void add_allocation(struct tracks *tracks, struct process_track *process,
                           const struct thread_track *thread, const struct batch *batch,
                           const struct event *event)
{
    struct composer *composer = &tracks->composer;
    compose_stack(composer, batch, event);
    struct profile_allocation allocation = {
        .time = tracks->epoch + event->tick.begin,
        .stack = stack_intern(&process->stacks, event->target, composer->frames.items,
                              composer->frames.count),
        .label = profile_writer_string(tracks->writer, batch_text(batch, event->text)),
        .klass = profile_writer_string(tracks->writer, batch_text(batch, event->class_name)),
        .slot_size = (uint32_t)event->fate.size,
        .objects = event->fate.objects,
        .source = event->source,
    };
    profile_writer_allocation(tracks->writer, thread->id, &allocation, event->fate.serial);
}

static void add_thread_event(struct tracks *tracks, struct process_track *process,
                             const struct batch *batch, const struct event *event)
{
    nanoseconds time = tracks->epoch + event->tick.begin;
    size_t place = thread_place(process, event->thread);
    size_t after = process->threads.count - place;
    if (event->kind == EVENT_THREAD_START)
        (void)vec_extend(&process->threads, 1);
    else if (!after || process->threads.items[place].serial != event->thread)
        return;

    struct thread_track *thread = &process->threads.items[place];
    if (event->kind == EVENT_THREAD_START) {
        memmove(thread + 1, thread, after * sizeof *thread);
        *thread =
            (struct thread_track){.serial = event->thread, .written_until = event->tick.begin};
        thread->id = event->fiber_of
                         ? profile_writer_fiber(tracks->writer, process->id, event->thread,
                                                event->fiber_of, time)
                         : profile_writer_thread(tracks->writer, process->id, event->thread,
                                                 event->tid, event->is_main, time);
    } else if (event->kind == EVENT_THREAD_NAME) {
        profile_writer_thread_name(tracks->writer, thread->id, time,
                                   batch_text(batch, event->text));
    } else if (event->kind == EVENT_SAMPLE) {
        add_sample(tracks, process, thread, batch, event);
    } else if (event->kind == EVENT_STATE) {
        restate(tracks, thread, event);
    } else if (event->kind == EVENT_INTERVAL) {
        struct profile_interval interval = event->interval;
        interval.start += tracks->epoch;
        profile_writer_interval(tracks->writer, thread->id, &interval);
    } else if (event->kind == EVENT_LOST || event->kind == EVENT_FIBER_END) {
        catch_up(tracks, thread, event->tick.begin);
        thread->lasts = false;
    } else if (event->kind == EVENT_ALLOCATION) {
        add_allocation(tracks, process, thread, batch, event);
    } else if (event->kind == EVENT_CPU) {
        add_cpu(tracks, thread, event);
    } else {
        catch_up(tracks, thread, event->tick.begin);
        nanoseconds written = tracks->epoch + thread->written_until;
        profile_writer_thread_end(tracks->writer, thread->id, written > time ? written : time);
        memmove(thread, thread + 1, (after - 1) * sizeof *thread);
        process->threads.count--;
    }
}

void tracks_add(struct tracks *tracks, const struct batch *batch, const struct event *event)
{
    if (event->kind == EVENT_WARNING)
        return;
    struct process_track *process = find_process(tracks, event->target);
    if (!process && event->kind == EVENT_THREAD_START)
        process = add_process(tracks, event);
    if (!process)
        return;
    if (event->kind == EVENT_TARGET_GONE || event->kind == EVENT_TARGET_FORBIDDEN) {
        profile_writer_process_end(tracks->writer, process->id, tracks->epoch + event->tick.begin,
                                   event->signal);
        free_process(process);
        *process = tracks->processes.items[--tracks->processes.count];
    } else if (event->kind == EVENT_CORRECTION) {
        profile_writer_correction(tracks->writer, process->id, &event->correction);
    } else if (event->kind == EVENT_FATE) {
        profile_writer_fate(tracks->writer, &event->fate, batch_text(batch, event->class_name));
    } else if (event->thread) {
        add_thread_event(tracks, process, batch, event);
    }
}

void tracks_forget(struct tracks *tracks)
{
    vec_each (process, &tracks->processes)
        stack_interner_free(&process->stacks);
    profile_writer_forget(tracks->writer);
}

void tracks_count(const struct tracks *tracks, struct profile_stats *stats)
{
    stats->failed_unwinds = tracks->composer.failed_unwinds;
    stats->failed_weaves = tracks->composer.failed_weaves;
}

bool tracks_flush(struct tracks *tracks, nanoseconds end, const struct profile_stats *stats,
                  bool is_last, struct error *error)
{
    vec_each (process, &tracks->processes) {
        vec_each (thread, &process->threads)
            catch_up(tracks, thread, end);
    }
    profile_writer_stats(tracks->writer, stats);
    return is_last ? profile_writer_finish(tracks->writer, error)
                   : profile_writer_flush(tracks->writer, error);
}
