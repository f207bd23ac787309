/* The phrases and the grouping that the verdict and the stacks share. */
#include "snapshot.h"

enum {
    MOST_LISTED = 6,
    MOST_PEERS = 4
};

void thread_groups_add(struct thread_groups *groups, const struct snapshot_process *process,
                       const struct snapshot_thread *thread, thread_key_writer *write_key)
{
    SCOPED_FREE char *key = NULL;
    size_t length;
    FILE *out = open_memstream(&key, &length);
    if (!out)
        abort(); /* out of memory */
    (void)fputs(thread->fiber_of ? "fiber" : "thread", out);
    write_key(out, process, thread);
    (void)fclose(out);
    bool added;
    string_id id = strings_intern(&groups->keys, key, &added);
    if (added)
        vec_push(&groups->all, {.first = thread, .shortest = UINT64_MAX});
    struct thread_group *group = &groups->all.items[id - 1];
    vec_push(&group->ids, thread->id);
    if (!thread->has_blocked_time)
        return;
    group->has_blocked_time = true;
    group->may_be_longer |= thread->may_be_longer;
    if (thread->blocked_time < group->shortest)
        group->shortest = thread->blocked_time;
    if (thread->blocked_time > group->longest)
        group->longest = thread->blocked_time;
}

void thread_groups_free(struct thread_groups *groups)
{
    vec_each (group, &groups->all)
        vec_free(&group->ids);
    vec_free(&groups->all);
    strings_free(&groups->keys);
}

void words_name(FILE *out, const struct snapshot_thread *thread)
{
    (void)fprintf(out, "%u", thread->id);
    if (thread->name)
        (void)fprintf(out, " \"%s\"", thread->name);
    if (thread->main)
        (void)fputs(" (main)", out);
}

void words_list(FILE *out, const struct snapshot_process *process, const snapshot_ids *ids)
{
    size_t listed = ids->count > MOST_LISTED ? MOST_LISTED - 1 : ids->count;
    const char *last_noun = NULL;
    for (size_t i = 0; i < listed; i++) {
        const struct snapshot_thread *thread = snapshot_thread_by_id(process, ids->items[i]);
        const char *noun = thread->fiber_of ? "fiber" : "thread";
        (void)fputs(i == 0 ? "" : i + 1 == ids->count ? " and " : ", ", out);
        if (noun != last_noun)
            (void)fprintf(out, "%s%s ", noun, ids->count > 1 ? "s" : "");
        last_noun = noun;
        words_name(out, thread);
    }
    if (listed < ids->count)
        (void)fprintf(out, " and %zu more", ids->count - listed);
}

void words_frame(FILE *out, const struct snapshot_frame *frame, const char *between)
{
    (void)fputs(frame->label, out);
    if (frame->path)
        (void)fprintf(out, "%s%s", between, frame->path);
    if (frame->path && frame->line)
        (void)fprintf(out, ":%d", frame->line);
}

static void write_wait(FILE *out, const struct wait *wait)
{
    static const struct {
        const char *before;
        const char *other; /* what comes before the other process */
    } phrases[WAIT_KIND_COUNT] = {
        [WAIT_TCP] = {"tcp ", ""},
        [WAIT_UDP] = {"udp ", ""},
        [WAIT_UNIX] = {"unix ", " to"},
        [WAIT_LISTENER] = {"connections to ", ""},
        [WAIT_FILE] = {"file ", ""},
        [WAIT_PIPE] = {"", " to"},
        [WAIT_LOCK] = {"the lock on ", ", held by"},
        [WAIT_CHILD] = {"child ", NULL},
    };
    /* A wait from a recording has only its name, which says what kind it is if an address does not.
     */
    bool is_named = *wait->peer == '(' || wait->peer[strlen(wait->peer) - 1] == ')';
    const char *before = is_named && wait->fd < 0 ? NULL : phrases[wait->kind].before;
    (void)fprintf(out, "%s%s", before ? before : "", wait->peer);
    if (wait->pid && phrases[wait->kind].other)
        (void)fprintf(out, "%s process %d", phrases[wait->kind].other, wait->pid);
    if (wait->command)
        (void)fprintf(out, " (%s)", wait->command);
}

/* A snapshot keeps one copy of each text. */
static size_t count_alike(const wait_list *waits, const struct wait *wait, size_t end)
{
    size_t count = 0;
    for (size_t i = 0; i < end; i++)
        count += waits->items[i].kind == wait->kind && waits->items[i].peer == wait->peer;
    return count;
}

void words_waits(FILE *out, const struct snapshot_thread *thread)
{
    const wait_list *waits = &thread->waits;
    size_t distinct = 0;
    for (size_t i = 0; i < waits->count; i++) {
        if (count_alike(waits, &waits->items[i], i) || distinct++ >= MOST_PEERS)
            continue;
        size_t count = count_alike(waits, &waits->items[i], waits->count);
        (void)fputs(distinct > 1 ? ", " : "", out);
        write_wait(out, &waits->items[i]);
        if (count > 1)
            (void)fprintf(out, " (%zu times)", count);
    }
    if (distinct > MOST_PEERS)
        (void)fprintf(out, " and %zu more", distinct - MOST_PEERS);
}

static char *time_text(nanoseconds time)
{
    unsigned long long seconds = time / SECOND;
    if (time < SECOND)
        return xasprintf("%llu ms", (unsigned long long)(time / MILLISECOND));
    if (seconds < 60)
        return xasprintf("%.1f s", (double)time / (double)SECOND);
    if (seconds < 3600)
        return xasprintf("%llu min %llu s", seconds / 60, seconds % 60);
    return xasprintf("%llu h %llu min", seconds / 3600, seconds / 60 % 60);
}

void words_blocked_time(FILE *out, const struct thread_group *group)
{
    if (!group->has_blocked_time)
        return;
    SCOPED_FREE char *shortest = time_text(group->shortest);
    SCOPED_FREE char *longest = time_text(group->longest);
    if (group->longest - group->shortest <= group->longest / 10)
        (void)fprintf(out, " for %s", longest);
    else
        (void)fprintf(out, " for %s to %s", shortest, longest);
    if (group->may_be_longer)
        (void)fputs(" or more", out);
}
