/* A profile's tables and timelines, through the writer. Hidden frames were never loaded. */
#include "rbsample/profile/window/excerpt.h"
#include "rbsample/profile/format/writer.h"
#include "rbsample/profile/views/timeline.h"

struct excerpt {
    const struct profile *profile;
    struct profile_writer *writer;
    stack_id *stacks; /* the writer's ids, by the profile's */
};

static nanoseconds within(const struct profile *profile, nanoseconds time)
{
    return time < profile->start ? profile->start : time > profile->end ? profile->end : time;
}

static func_id write_func(const struct excerpt *excerpt, const struct profile_func *func)
{
    const struct profile *profile = excerpt->profile;
    const struct profile_library *library = &profile->libraries.items[func->library];
    struct profile_func_description description = {
        .kind = func->kind,
        .name = profile_text(profile, func->label),
        .path = profile_text(profile, func->path),
        .line = func->line,
        .address = func->address,
        .size = func->size,
    };
    if (library->path)
        description.library = profile_writer_library(
            excerpt->writer, profile_text(profile, library->path),
            profile_text(profile, library->build_id), profile_text(profile, library->arch));
    return profile_writer_func(excerpt->writer, &description);
}

static void write_stacks(const struct excerpt *excerpt)
{
    const struct profile *profile = excerpt->profile;
    SCOPED_FREE frame_id *frames = xcalloc(profile->frames.count, sizeof *frames);
    for (frame_id id = 1; id < profile->frames.count; id++) {
        const struct profile_frame *frame = &profile->frames.items[id];
        func_id func = write_func(excerpt, &profile->funcs.items[frame->func]);
        frames[id] = profile_writer_frame(excerpt->writer, func, frame->line, false);
    }
    for (stack_id id = 1; id < profile->stacks.count; id++) {
        const struct profile_stack *stack = &profile->stacks.items[id];
        excerpt->stacks[id] = profile_writer_stack(excerpt->writer, excerpt->stacks[stack->caller],
                                                   frames[stack->frame]);
    }
}

static process_id write_process(const struct excerpt *excerpt,
                                const struct profile_process *process)
{
    const struct profile *profile = excerpt->profile;
    process_id id = profile_writer_process(excerpt->writer, process->pid, process->identity,
                                           profile_text(profile, process->ruby_version),
                                           within(profile, process->start));
    profile_writer_process_title(excerpt->writer, id, profile_text(profile, process->title));
    for (enum profile_counter counter = 0; counter < COUNTER_COUNT; counter++) {
        vec_each (reading, &process->counters[counter])
            profile_writer_counter(excerpt->writer, id, counter, reading->time, reading->value);
    }
    if (process->end && process->end <= profile->end)
        profile_writer_process_end(excerpt->writer, id, process->end, process->signal);
    return id;
}

static void write_thread(const struct excerpt *excerpt, process_id process, uint32_t serial,
                         const struct profile_thread *thread)
{
    const struct profile *profile = excerpt->profile;
    struct profile_writer *writer = excerpt->writer;
    thread_id id = thread->fiber_of
                       ? profile_writer_fiber(writer, process, serial, thread->fiber_of,
                                              within(profile, thread->start))
                       : profile_writer_thread(writer, process, serial, thread->tid, thread->main,
                                               within(profile, thread->start));
    vec_each (naming, &thread->namings)
        profile_writer_thread_name(writer, id, within(profile, naming->time),
                                   profile_text(profile, naming->name));
    for (struct profile_cursor cursor = {.thread = thread}; profile_cursor_next(&cursor);) {
        struct profile_span span = cursor.span;
        span.stack = excerpt->stacks[span.stack];
        span.label = profile_writer_string(writer, profile_text(profile, span.label));
        span.query = profile_writer_string(writer, profile_text(profile, span.query));
        span.peer = profile_writer_string(writer, profile_text(profile, span.peer));
        span.is_idle = false;
        profile_writer_span(writer, id, &span);
    }
    if (thread->end && thread->end <= profile->end)
        profile_writer_thread_end(writer, id, thread->end);
}

static void write_timelines(const struct excerpt *excerpt)
{
    const struct profile *profile = excerpt->profile;
    SCOPED_FREE process_id *processes = xcalloc(profile->processes.count + 1, sizeof *processes);
    for (size_t i = 0; i < profile->processes.count; i++)
        processes[i] = write_process(excerpt, &profile->processes.items[i]);

    /* A daemon that restarts numbers threads afresh, so one process can have a serial twice. */
    struct numbering {
        uint32_t process;
        uint32_t serial;
    };
    TABLE(struct numbering) taken = {0};
    uint32_t spare = 0;
    vec_each (thread, &profile->threads)
        spare = thread->serial > spare ? thread->serial : spare;
    vec_each (thread, &profile->threads) {
        struct numbering numbering = {thread->process, thread->serial};
        bool is_free;
        table_put(&taken, &numbering, &is_free);
        write_thread(excerpt, processes[thread->process], is_free ? thread->serial : ++spare,
                     thread);
    }
    table_free(&taken);
}

/* The counts are those of whole files, of which only a part may have been loaded. */
static struct profile_stats share_of_stats(const struct profile *profile)
{
    struct profile_stats stats = profile->stats;
    nanoseconds duration = profile->end - profile->start;
    double share = duration < stats.duration ? (double)duration / (double)stats.duration : 1;
    uint64_t *counts[] = {
        &stats.paused,         &stats.ticks,         &stats.missed_ticks,   &stats.samples,
        &stats.lost_samples,   &stats.stops,         &stats.cut_stacks,     &stats.uncertain_stacks,
        &stats.failed_unwinds, &stats.failed_weaves, &stats.without_native, &stats.overflows,
        &stats.unread_labels};
    for (size_t i = 0; i < ARRAY_COUNT(counts); i++)
        *counts[i] = (uint64_t)((double)*counts[i] * share);
    stats.duration = duration;
    return stats;
}

bool excerpt_write(const struct profile *profile, const char *const *meta, int fd, const char *name,
                   struct error *error)
{
    struct profile_header header = profile->header;
    header.start = profile->start;
    header.exact = false;
    struct profile_writer *writer = profile_writer_new(fd, name, &header, error);
    if (!writer)
        return false;
    for (; meta && *meta; meta += 2)
        profile_writer_meta(writer, meta[0], meta[1]);
    SCOPED_FREE stack_id *stacks = xcalloc(profile->stacks.count, sizeof *stacks);
    struct excerpt excerpt = {profile, writer, stacks};
    write_stacks(&excerpt);
    write_timelines(&excerpt);
    struct profile_stats stats = share_of_stats(profile);
    profile_writer_stats(writer, &stats);
    bool written = profile_writer_finish(writer, error);
    profile_writer_free(writer);
    return written;
}
