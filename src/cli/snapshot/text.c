/* A snapshot as text: each process's verdict, and then the stacks behind it. */
#include "rbsample/base/moment.h"
#include "rbsample/profile/idle.h"
#include "snapshot.h"

enum {
    /* The innermost frames say how a thread waits, whoever's code they are. */
    FRAMES_ALWAYS_SHOWN = 8,
    SHORTEST_FOLD = 5,
    MOST_HEADINGS = 8,
    MOST_IDLE_NAMES = 12
};

static void write_frame(FILE *out, const struct snapshot_thread *thread,
                        const struct snapshot_frame *frame)
{
    (void)fputs("    ", out);
    words_frame(out, frame, "  ");
    (void)fputs(frame->kind == FUNC_NATIVE ? "  [native]\n" : "\n", out);
    if (frame->self)
        (void)fprintf(out, "        self = %s\n", frame->self);
    for (size_t i = 0; i < frame->local_count; i++) {
        const struct snapshot_local *local = &thread->locals.items[frame->first_local + i];
        (void)fprintf(out, "        %s = %s\n", local->name, local->value);
    }
}

/* How many frames of libraries, with the C methods among them, there are from `first` outward. */
static size_t library_run(const struct snapshot_thread *thread, size_t first)
{
    size_t count = 0;
    for (size_t i = first; i < thread->frames.count; i++) {
        const struct snapshot_frame *frame = &thread->frames.items[i];
        if (frame->path ? code_is_application(frame->path) : frame->kind != FUNC_CFUNC)
            break;
        count = frame->path ? i + 1 - first : count;
    }
    return count;
}

static void print_frames(const struct snapshot_thread *thread, bool all)
{
    for (size_t i = 0; i < thread->frames.count;) {
        size_t run = all || i < FRAMES_ALWAYS_SHOWN ? 0 : library_run(thread, i);
        if (run >= SHORTEST_FOLD)
            printf("    … %zu frames of gems and Ruby's library\n", run);
        else
            write_frame(stdout, thread, &thread->frames.items[i]);
        i += run >= SHORTEST_FOLD ? run : 1;
    }
}

static void write_awaited(FILE *out, const struct snapshot_process *process,
                          const struct snapshot_thread *thread)
{
    uint32_t other = thread->waits_for_fiber ? thread->waits_for_fiber : thread->waits_for;
    if (thread->waits.count) {
        (void)fputs(", on ", out);
        words_waits(out, thread);
    }
    if (other) {
        (void)fputs(thread->state == STATE_LOCK ? ", held by " : ", joining ", out);
        words_list(out, process, &(snapshot_ids){&other, 1, 1});
    }
}

/* Threads with one stack can still differ in these, so they are left out of the group's key. */
static void write_circumstances(FILE *out, const struct snapshot_process *process,
                                const struct snapshot_thread *thread)
{
    write_awaited(out, process, thread);
    if (thread->label)
        (void)fprintf(out, " [%s]", thread->label);
    (void)fputc('\n', out);
    if (thread->query)
        (void)fprintf(out, "    query: %s\n", thread->query);
}

static const char *state_of(const struct snapshot_thread *thread)
{
    return thread->has_crashed ? "crashed"
           : !thread->was_read ? "not read"
           : thread->is_parked ? "parked"
                               : thread_state_name(thread->state);
}

static void write_stack_key(FILE *out, const struct snapshot_process *process,
                            const struct snapshot_thread *thread)
{
    (void)process;
    (void)fputs(state_of(thread), out);
    vec_each (frame, &thread->frames)
        write_frame(out, thread, frame);
}

static void write_own_key(FILE *out, const struct snapshot_process *process,
                          const struct snapshot_thread *thread)
{
    (void)process;
    (void)fprintf(out, "%u", thread->id);
}

static void print_heading(const struct snapshot_process *process, const struct thread_group *group)
{
    const struct snapshot_thread *first = group->first;
    if (group->ids.count > 1) {
        printf("%zu alike, ", group->ids.count);
        words_list(stdout, process, &group->ids);
    } else {
        printf("%s ", first->fiber_of ? "Fiber" : "Thread");
        words_name(stdout, first);
        if (first->fiber_of)
            printf(" of thread %u", first->fiber_of);
        if (first->tid)
            printf(", tid %d", first->tid);
    }
    printf(": %s", state_of(first));
    words_blocked_time(stdout, group);
    write_circumstances(stdout, process, first);
}

/* One stack, under a heading for each set of its threads that are alike in all else. */
static void print_group(const struct snapshot_process *process, const struct thread_group *group,
                        bool all)
{
    SCOPED(thread_groups_free) struct thread_groups alike = {0};
    vec_each (id, &group->ids)
        thread_groups_add(&alike, process, snapshot_thread_by_id(process, *id),
                          write_circumstances);
    putchar('\n');
    for (size_t i = 0; i < alike.all.count && i < MOST_HEADINGS; i++)
        print_heading(process, &alike.all.items[i]);
    size_t unlisted = 0;
    for (size_t i = MOST_HEADINGS; i < alike.all.count; i++)
        unlisted += alike.all.items[i].ids.count;
    if (unlisted)
        printf("And %zu more with this stack\n", unlisted);
    print_frames(group->first, all);
}

/* Whoever asks for values wants those of their own code, even where it looks idle. */
static bool is_printed(const struct snapshot_thread *thread, bool all)
{
    bool has_own_values = false;
    vec_each (frame, &thread->frames)
        has_own_values |= frame->self && frame->path && code_is_application(frame->path);
    return all || !thread->is_idle || has_own_values;
}

static void print_idle(const struct snapshot_process *process)
{
    size_t threads = 0;
    size_t fibers = 0;
    vec_each (thread, &process->threads) {
        if (is_printed(thread, false) || threads++ >= MOST_IDLE_NAMES)
            continue;
        printf(threads == 1 ? "\nIdle: thread " : ", ");
        words_name(stdout, thread);
    }
    if (threads > MOST_IDLE_NAMES)
        printf(" and %zu more", threads - MOST_IDLE_NAMES);
    vec_each (fiber, &process->fibers)
        fibers += !is_printed(fiber, false);
    if (fibers)
        printf("%s%zu fiber%s", threads ? "; " : "\nIdle: ", fibers, fibers > 1 ? "s" : "");
    if (threads || fibers)
        puts(". --all shows every stack.");
}

static void print_stacks(const struct snapshot_process *process, bool all, bool is_alone)
{
    SCOPED(thread_groups_free) struct thread_groups groups = {0};
    thread_key_writer *write_key = all ? write_own_key : write_stack_key;
    vec_each (thread, &process->threads) {
        if (thread->has_crashed)
            thread_groups_add(&groups, process, thread, write_key);
    }
    vec_each (thread, &process->threads) {
        if (!thread->has_crashed && is_printed(thread, all))
            thread_groups_add(&groups, process, thread, write_key);
    }
    vec_each (fiber, &process->fibers) {
        if (is_printed(fiber, all))
            thread_groups_add(&groups, process, fiber, write_key);
    }
    /* Whoever asks about one process that seems idle wants to see for themselves. */
    vec_each (thread, &process->threads) {
        if (!is_alone || groups.all.count || !thread->main)
            continue;
        thread_groups_add(&groups, process, thread, write_key);
        if (thread->waits_for)
            thread_groups_add(&groups, process, snapshot_thread_by_id(process, thread->waits_for),
                              write_key);
    }
    vec_each (group, &groups.all)
        print_group(process, group, all);
    if (!all)
        print_idle(process);
}

static void print_title(const struct snapshot_process *process)
{
    printf("Process %d, Ruby %s", process->pid, process->ruby_version);
    if (process->time)
        printf(", at %s", moment_text(process->time).text);
    printf(": %s\n", process->title);
}

void snapshot_print_text(const struct snapshot *snapshot, bool all)
{
    bool is_alone = snapshot->processes.count == 1;
    vec_each (process, &snapshot->processes) {
        if (process != snapshot->processes.items)
            putchar('\n');
        print_title(process);
        snapshot_print_verdict(process);
    }
    vec_each (process, &snapshot->processes) {
        if (!is_alone)
            printf("\nStacks of process %d\n", process->pid);
        print_stacks(process, all, is_alone);
    }
}
