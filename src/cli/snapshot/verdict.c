/* What a snapshot comes to: a crash, the deadlocks, and then who waits on what, the longest first.
 */
#include "rbsample/base/signal_name.h"
#include "rbsample/profile/idle.h"
#include "rbsample/profile/views/timeline.h"
#include "snapshot.h"

enum {
    MOST_FINDINGS = 12,
    MOST_LABELS = 3
};

/* A shorter wait is no sign of trouble. */
static const nanoseconds STUCK_AFTER = SECOND;

/* The innermost frame of the application, or failing that the innermost in Ruby. */
static const struct snapshot_frame *telling_frame(const struct snapshot_thread *thread)
{
    const struct snapshot_frame *found = NULL;
    vec_each (frame, &thread->frames) {
        if (frame->path && code_is_application(frame->path))
            return frame;
        found = !found && frame->path ? frame : found;
    }
    return found;
}

static void write_place(FILE *out, const struct snapshot_thread *thread)
{
    const struct snapshot_frame *frame = telling_frame(thread);
    if (!frame)
        return;
    (void)fputs("    in ", out);
    words_frame(out, frame, ", ");
    (void)fputc('\n', out);
}

static void write_one(FILE *out, const struct snapshot_process *process, uint32_t id)
{
    words_list(out, process, &(snapshot_ids){&id, 1, 1});
}

static void print_crash(const struct snapshot_process *process)
{
    if (!process->signal)
        return;
    printf("Crashed: died of %s", signal_name(process->signal).text);
    vec_each (thread, &process->threads) {
        if (!thread->has_crashed)
            continue;
        printf(" in ");
        write_one(stdout, process, thread->id);
        if (thread->frames.count)
            printf(", at %s", thread->frames.items[0].label);
        putchar('\n');
        write_place(stdout, thread);
        return;
    }
    puts("; these are its last stacks");
}

static void print_cycle(const struct snapshot_process *process, const snapshot_ids *cycle)
{
    printf("Deadlock: ");
    vec_each (id, cycle) {
        write_one(stdout, process, *id);
        printf(id == cycle->items ? " waits for " : ", which waits for ");
    }
    write_one(stdout, process, cycle->items[0]);
    putchar('\n');
}

static const char *innermost_method(const struct snapshot_thread *thread)
{
    const char *found = NULL;
    vec_each (frame, &thread->frames) {
        /* Every fiber ends in its scheduler, so the call that led there says more. */
        bool is_switch = thread->fiber_of && (frame->kind != FUNC_CFUNC || !found);
        if (frame->kind == FUNC_RUBY || frame->kind == FUNC_CFUNC)
            found = frame->label;
        if (found && (!is_switch || frame == telling_frame(thread)))
            break;
    }
    return found ? found : "no Ruby code";
}

/* An extension may block without letting go of the GVL. */
static bool is_computing(const struct snapshot_thread *thread)
{
    return thread_state_is_busy(thread->state) && !thread->waits.count &&
           !(thread->has_blocked_time && thread->blocked_time >= STUCK_AFTER);
}

static void write_cause(FILE *out, const struct snapshot_process *process,
                        const struct snapshot_thread *thread)
{
    uint32_t other = thread->waits_for_fiber ? thread->waits_for_fiber : thread->waits_for;
    if (thread->waits.count) {
        (void)fputs(" on ", out);
        words_waits(out, thread);
    } else if (other) {
        (void)fputs(thread->state == STATE_LOCK ? " on a lock held by " : " on the end of ", out);
        write_one(out, process, other);
    } else if (thread->state == STATE_GVL_WAIT) {
        (void)fputs(" on the GVL", out);
    } else if (thread->state == STATE_GC) {
        (void)fputs(" in GC", out);
    } else if (!telling_frame(thread) || innermost_method(thread) != telling_frame(thread)->label) {
        (void)fprintf(out, " in %s", innermost_method(thread));
    }
    if (thread->state == STATE_RUNNING && !is_computing(thread))
        (void)fputs(", while holding the GVL", out);
}

static void write_details(FILE *out, const struct snapshot_process *process,
                          const struct snapshot_thread *thread)
{
    if (thread->pool_holders.count) {
        (void)fputs("    whose connections are held by ", out);
        words_list(out, process, &thread->pool_holders);
        (void)fputc('\n', out);
    }
    if (thread->state != STATE_GVL_WAIT)
        write_place(out, thread);
    if (thread->query)
        (void)fprintf(out, "    query: %s\n", thread->query);
}

static void write_key(FILE *out, const struct snapshot_process *process,
                      const struct snapshot_thread *thread)
{
    (void)fputs(thread_state_name(thread->state), out);
    write_cause(out, process, thread);
    write_details(out, process, thread);
}

static void print_labels(const struct snapshot_process *process, const struct thread_group *group)
{
    SCOPED(strings_free) struct strings seen = {0};
    size_t count = 0;
    vec_each (id, &group->ids) {
        const char *label = snapshot_thread_by_id(process, *id)->label;
        bool is_new = false;
        if (label)
            strings_intern(&seen, label, &is_new);
        if (is_new && count++ < MOST_LABELS)
            printf("%s%s", count == 1 ? "    serving " : ", ", label);
    }
    if (count > MOST_LABELS)
        printf(" and %zu more", count - MOST_LABELS);
    if (count)
        putchar('\n');
}

static void print_finding(const struct snapshot_process *process, const struct thread_group *group)
{
    const struct snapshot_thread *first = group->first;
    printf("%s: ", is_computing(first)             ? "Running"
                   : group->longest >= STUCK_AFTER ? "Stuck"
                                                   : "Waiting");
    if (group->ids.count == 1)
        write_one(stdout, process, first->id);
    else
        printf("%zu %s", group->ids.count, first->fiber_of ? "fibers" : "threads");
    if (!is_computing(first))
        words_blocked_time(stdout, group);
    write_cause(stdout, process, first);
    putchar('\n');
    write_details(stdout, process, first);
    print_labels(process, group);
}

/* Causes come before their effects: a wait on something outside, and then waits for that waiter. */
static int rank_of(const struct thread_group *group)
{
    const struct snapshot_thread *first = group->first;
    bool awaits_pool = first->waits.count && first->waits.items[0].kind == WAIT_POOL;
    if (awaits_pool || first->state == STATE_LOCK || first->state == STATE_GVL_WAIT)
        return 1;
    return first->waits.count || first->label || is_computing(first) ? 0 : 2;
}

static int compare_findings(const void *left, const void *right)
{
    const struct thread_group *one = left;
    const struct thread_group *other = right;
    if (rank_of(one) != rank_of(other))
        return rank_of(one) - rank_of(other);
    if (one->ids.count != other->ids.count)
        return one->ids.count < other->ids.count ? 1 : -1;
    if (one->longest != other->longest)
        return one->longest < other->longest ? 1 : -1;
    return one->first->id < other->first->id ? -1 : 1;
}

typedef TABLE(uint32_t) id_set;

static void add_findings(struct thread_groups *groups, const struct snapshot_process *process,
                         const snapshot_thread_list *threads, id_set *deadlocked)
{
    vec_each (thread, threads) {
        if (thread->was_read && !thread->is_idle && !thread->has_crashed &&
            !table_find(deadlocked, &thread->id))
            thread_groups_add(groups, process, thread, write_key);
    }
}

static void print_deadlock(const struct snapshot_process *process, const snapshot_ids *cycle,
                           id_set *deadlocked)
{
    print_cycle(process, cycle);
    vec_each (id, cycle)
        table_put(deadlocked, id, NULL);
}

void snapshot_print_verdict(const struct snapshot_process *process)
{
    SCOPED(thread_groups_free) struct thread_groups groups = {0};
    id_set deadlocked = {0};
    print_crash(process);
    vec_each (cycle, &process->deadlocks)
        print_deadlock(process, cycle, &deadlocked);
    vec_each (cycle, &process->fiber_deadlocks)
        print_deadlock(process, cycle, &deadlocked);
    /* Every thread is held up then, and none by its own code. */
    if (process->is_stopped) {
        printf("Stopped: by SIGSTOP or Ctrl-Z. `kill -CONT %d` lets it go on.\n", process->pid);
        table_free(&deadlocked);
        return;
    }
    add_findings(&groups, process, &process->threads, &deadlocked);
    add_findings(&groups, process, &process->fibers, &deadlocked);
    bool is_all_read = true;
    vec_each (thread, &process->threads)
        is_all_read &= thread->was_read;
    if (!groups.all.count && !deadlocked.count && !process->signal && is_all_read)
        puts("Every thread looks idle.");
    table_free(&deadlocked);

    if (groups.all.count)
        qsort(groups.all.items, groups.all.count, sizeof *groups.all.items, compare_findings);
    for (size_t i = 0; i < groups.all.count && i < MOST_FINDINGS; i++)
        print_finding(process, &groups.all.items[i]);
    if (groups.all.count > MOST_FINDINGS)
        printf("And %zu other waits, which are among the stacks.\n",
               groups.all.count - MOST_FINDINGS);
}
