/* Each thread's last sample, in a line. */
#include "rbsample/profile/views/deaths.h"
#include "rbsample/base/text.h"
#include "rbsample/profile/views/timeline.h"

enum {
    MOST_THREADS = 6,
    INNERMOST_FRAMES = 6
};

int profile_fatal_signal(const struct profile *profile, const struct profile_process *process)
{
    bool has_ended = process->end && process->end >= profile->start && process->end <= profile->end;
    return has_ended ? process->signal : 0;
}

static struct profile_span last_sample(const struct profile_thread *thread)
{
    struct profile_span last = {0};
    for (struct profile_cursor cursor = {.thread = thread}; profile_cursor_next(&cursor);)
        last = cursor.span.wall ? cursor.span : last;
    return last;
}

static char *with_frame(const struct profile *profile, const char *line, const char *link,
                        stack_id stack)
{
    const struct profile_func *func = profile_stack_func(profile, stack);
    const char *name = profile_text(profile, func->label);
    line_number number = profile_stack_frame(profile, stack)->line;
    if (!func->path || !number)
        return xasprintf("%s%s%s", line, link, name);
    return xasprintf("%s%s%s (%s:%d)", line, link, name,
                     text_base_name(profile_text(profile, func->path)), number);
}

/* The innermost frames, and the application's innermost if it is not among them. */
static void add_line(const struct profile *profile, const struct profile_thread *thread,
                     const struct profile_span *span, struct strings *lines)
{
    SCOPED_FREE char *line = xasprintf("%s (%s%s%s)", profile_text(profile, thread->name),
                                       thread_state_name(span->state), span->label ? ", " : "",
                                       profile_text(profile, span->label));
    bool has_application = false;
    size_t depth = 0;
    for (stack_id stack = span->stack; stack && (depth < INNERMOST_FRAMES || !has_application);
         stack = profile->stacks.items[stack].caller) {
        const struct profile_func *func = profile_stack_func(profile, stack);
        /* How a thread waits, in native code, is not what ended the process. */
        if (func->kind == FUNC_NOTE ||
            (func->kind == FUNC_NATIVE && !thread_state_is_busy(span->state)))
            continue;
        has_application |= func->origin == ORIGIN_APPLICATION;
        if (depth++ >= INNERMOST_FRAMES && !has_application)
            continue;
        SCOPED_FREE char *before = line;
        line = with_frame(profile, before,
                          depth == 1                     ? ": "
                          : depth > INNERMOST_FRAMES + 1 ? " < … < "
                                                         : " < ",
                          stack);
    }
    strings_intern(lines, line, NULL);
}

static int importance(const struct profile_span *span)
{
    return thread_state_is_busy(span->state) ? 2 : !span->is_idle;
}

size_t profile_last_stacks(const struct profile *profile, const struct profile_process *process,
                           struct strings *lines)
{
    size_t count = 0;
    for (int wanted = 2; wanted >= 0; wanted--) {
        vec_each (thread, &profile->threads) {
            if (&profile->processes.items[thread->process] != process || thread->fiber_of ||
                (thread->end && thread->end < process->end))
                continue;
            struct profile_span span = last_sample(thread);
            /* A filter, or a recording of CPU time alone, may have left only an older sample. */
            bool is_last = span.wall && span.start + span.wall + SECOND >= process->end;
            if (is_last && importance(&span) == wanted && count++ < MOST_THREADS)
                add_line(profile, thread, &span, lines);
        }
    }
    return count > MOST_THREADS ? count - MOST_THREADS : 0;
}
