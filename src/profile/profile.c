/* A loaded profile: putting its threads in order, walking its stacks and freeing it. */
#include "loading.h"

#include <fnmatch.h>
#include <string.h>

const char *thread_state_name(enum thread_state state)
{
    static const char *const names[STATE_COUNT] = {
        [STATE_RUNNING] = "running",   [STATE_NATIVE] = "native", [STATE_GC] = "gc",
        [STATE_GVL_WAIT] = "gvl-wait", [STATE_IO] = "io",         [STATE_SLEEP] = "sleep",
        [STATE_LOCK] = "lock",         [STATE_WAIT] = "wait",
    };
    return names[state];
}

static void thread_free(struct profile_thread *thread)
{
    vec_free(&thread->namings);
    vec_free(&thread->packed);
    vec_free(&thread->objects);
    vec_free(&thread->intervals);
}

static void process_free(struct profile_process *process)
{
    for (size_t i = 0; i < COUNTER_COUNT; i++)
        vec_free(&process->counters[i]);
}

void profile_free(struct profile *profile)
{
    if (!profile)
        return;
    vec_each (thread, &profile->threads)
        thread_free(thread);
    vec_each (process, &profile->processes)
        process_free(process);
    vec_free(&profile->threads);
    vec_free(&profile->processes);
    vec_free(&profile->losses);
    vec_free(&profile->warnings);
    strings_free(&profile->strings);
    table_free(&profile->libraries);
    table_free(&profile->funcs);
    table_free(&profile->frames);
    table_free(&profile->stacks);
    table_free(&profile->meta);
    free(profile);
}

uint64_t profile_object_count(const struct profile *profile)
{
    uint64_t count = 0;
    vec_each (thread, &profile->threads) {
        vec_each (object, &thread->objects)
            count += object->allocation.source == SAMPLED_SLOT;
    }
    return count;
}

void profile_stack_path(const struct profile *profile, stack_id stack, stack_path *path)
{
    path->count = 0;
    for (; stack; stack = profile->stacks.items[stack].caller)
        vec_push(path, stack);
    for (size_t i = 0; i < path->count / 2; i++) {
        stack_id inner = path->items[i];
        path->items[i] = path->items[path->count - 1 - i];
        path->items[path->count - 1 - i] = inner;
    }
}

uint32_t *profile_stack_depths(const struct profile *profile)
{
    uint32_t *depths = xcalloc(profile->stacks.count, sizeof *depths);
    for (stack_id stack = 1; stack < profile->stacks.count; stack++)
        depths[stack] = depths[profile->stacks.items[stack].caller] + 1;
    return depths;
}

static void name_thread(struct profile *profile, struct profile_thread *thread)
{
    if (thread->name)
        return;
    SCOPED_FREE char *name =
        thread->main ? xstrdup("main") : xasprintf("thread %u", thread->serial);
    thread->name = strings_intern(&profile->strings, name, NULL);
}

bool profile_glob_matches(const struct profile *profile, const char *glob, string_id name)
{
    /* A name such as "GET /a[0]" is not a glob for itself, yet it is what the user would copy. */
    const char *text = profile_text(profile, name);
    return strcmp(glob, text) == 0 || fnmatch(glob, text, 0) == 0;
}

static bool thread_matches(const struct profile *profile, const struct profile_thread *thread,
                           const char *glob)
{
    vec_each (naming, &thread->namings) {
        if (naming->name && profile_glob_matches(profile, glob, naming->name))
            return true;
    }
    return profile_glob_matches(profile, glob, thread->name);
}

static int compare_threads(const void *left, const void *right)
{
    const struct profile_thread *a = left;
    const struct profile_thread *b = right;
    if (a->process != b->process)
        return a->process < b->process ? -1 : 1;
    if (a->main != b->main)
        return a->main ? -1 : 1;
    if (a->start != b->start)
        return a->start < b->start ? -1 : 1;
    return (a->serial > b->serial) - (a->serial < b->serial);
}

/* The threads are sorted by process already. */
static void drop_empty_processes(struct profile *profile)
{
    uint32_t kept = 0;
    size_t next = 0;
    for (uint32_t i = 0; i < profile->processes.count; i++) {
        size_t first = next;
        while (next < profile->threads.count && profile->threads.items[next].process == i)
            profile->threads.items[next++].process = kept;
        if (next > first)
            profile->processes.items[kept++] = profile->processes.items[i];
        else
            process_free(&profile->processes.items[i]);
    }
    profile->processes.count = kept;
}

void profile_settle_threads(struct profile *profile, const char *glob)
{
    size_t kept = 0;
    vec_each (thread, &profile->threads) {
        name_thread(profile, thread);
        if (thread->span_count + thread->objects.count + thread->intervals.count > 0 &&
            (!glob || thread_matches(profile, thread, glob)))
            profile->threads.items[kept++] = *thread;
        else
            thread_free(thread);
    }
    profile->threads.count = kept;
    if (kept > 0)
        qsort(profile->threads.items, kept, sizeof *profile->threads.items, compare_threads);
    drop_empty_processes(profile);
}
