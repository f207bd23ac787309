/*
 * Telling requests apart from samples alone. Two requests with one label can follow each other with
 * no sample between them, so a run is known by its label's object as well as by the text. A label
 * can also give way to an inner one and come back, as an action does around a query.
 */
#include "activity.h"
#include "rbsample/base/alloc.h"
#include "rbsample/record/target.h"

enum {
    DEEPEST_NESTING = 8
};

/* Times count from the schedule's origin. */
struct label_run {
    char *text;
    uint64_t object;
    uint32_t request;
    nanoseconds start;
    nanoseconds end;
    bool told;
    bool is_owed_end; /* it was told before it was over */
};

struct thread_key {
    target_serial target;
    uint64_t serial;
};

struct thread_activity {
    struct thread_key key;
    pid_t pid;
    bool lasts; /* its last sample holds until its next event */
    bool is_fiber;
    bool has_label;
    enum thread_state state;
    nanoseconds counted_until;
    VEC(struct label_run) runs; /* the labels since it last had none, ending in the present one */
};

typedef TABLE(struct thread_activity) activity_table;

struct activity {
    struct record_listener *listener;
    nanoseconds interval;
    nanoseconds epoch;
    activity_table threads;
};

struct activity *activity_new(struct record_listener *listener, nanoseconds interval)
{
    struct activity *activity = xcalloc(1, sizeof *activity);
    activity->listener = listener;
    activity->interval = interval;
    return activity;
}

void activity_free(struct activity *activity)
{
    vec_each (thread, &activity->threads) {
        vec_each (run, &thread->runs)
            free(run->text);
        vec_free(&thread->runs);
    }
    table_free(&activity->threads);
    free(activity);
}

static void tell_if_slow(struct activity *activity, const struct thread_activity *thread,
                         struct label_run *run, bool is_over)
{
    struct record_listener *listener = activity->listener;
    if (!listener->slower_than || run->end - run->start <= listener->slower_than ||
        (run->told && !(run->is_owed_end && is_over)))
        return;
    listener->slow(listener, &(struct record_labelled_run){
                                 thread->pid, run->text, activity->epoch + run->start,
                                 activity->epoch + run->end, is_over, run->told});
    run->told = true;
    run->is_owed_end = !is_over;
}

static void end_run(struct activity *activity, struct thread_activity *thread, size_t index)
{
    struct label_run *run = &thread->runs.items[index];
    tell_if_slow(activity, thread, run, true);
    free(run->text);
    memmove(run, run + 1, (--thread->runs.count - index) * sizeof *run);
}

static void end_runs_from(struct activity *activity, struct thread_activity *thread, size_t first)
{
    while (thread->runs.count > first)
        end_run(activity, thread, first);
}

/* A request is known by its route until it reaches its action. */
static void rename_run(struct label_run *run, const char *text)
{
    if (strcmp(run->text, text) == 0)
        return;
    free(run->text);
    run->text = xstrdup(text);
}

/* A late tick stands for missed ones too, at which a run may not have begun. */
static nanoseconds seen_from(const struct activity *activity, const struct event *event)
{
    const struct tick *tick = &event->tick;
    return tick->end > tick->begin ? tick->end - activity->interval : tick->end;
}

static void follow_label(struct activity *activity, struct thread_activity *thread,
                         const char *text, const struct event *event)
{
    uint32_t request = event->sample.request;
    if (!*text) {
        /* With a number, the label could not be read and the request may be going on. */
        if (!request)
            end_runs_from(activity, thread, 0);
        return;
    }
    if (thread->runs.count && vec_last(&thread->runs)->request == request)
        rename_run(vec_last(&thread->runs), text);
    size_t at = 0;
    while (at < thread->runs.count && strcmp(thread->runs.items[at].text, text) != 0)
        at++;
    if (at < thread->runs.count && thread->runs.items[at].object == event->sample.label_object) {
        end_runs_from(activity, thread, at + 1);
    } else {
        if (at < thread->runs.count)
            end_runs_from(activity, thread, at);
        else if (at == DEEPEST_NESTING)
            end_run(activity, thread, 1); /* the outermost is the likeliest to come back */
        vec_push(&thread->runs, {xstrdup(text), event->sample.label_object, request,
                                 .start = seen_from(activity, event)});
    }
    vec_last(&thread->runs)->end = event->tick.end;
}

static void count(struct activity *activity, struct thread_activity *thread, nanoseconds from,
                  nanoseconds until)
{
    /* A fiber's sample may reach back over time that has been counted. */
    from = from > thread->counted_until ? from : thread->counted_until;
    if (until <= from)
        return;
    if (!thread->is_fiber)
        activity->listener->state_time[thread->state] += until - from;
    if (thread->has_label)
        activity->listener->requests.state_time[thread->state] += until - from;
    thread->counted_until = until;
}

/* Accounts for the time since a waiting thread was last sampled. */
static void catch_up(struct activity *activity, struct thread_activity *thread, nanoseconds until)
{
    if (thread->lasts)
        count(activity, thread, thread->counted_until, until);
}

/* `seen` is the end of the last tick that found the thread still waiting. */
static void extend_run(struct thread_activity *thread, nanoseconds seen)
{
    if (thread->lasts && thread->runs.count && seen > vec_last(&thread->runs)->end)
        vec_last(&thread->runs)->end = seen;
}

void activity_advance(struct activity *activity, nanoseconds until)
{
    struct record_listener *listener = activity->listener;
    struct request_figures *requests = &listener->requests;
    requests->under_way = requests->oldest = 0;
    vec_each (thread, &activity->threads) {
        catch_up(activity, thread, until);
        extend_run(thread, until);
        if (!thread->runs.count)
            continue;
        nanoseconds age = vec_last(&thread->runs)->end - thread->runs.items->start;
        requests->under_way++;
        requests->oldest = age > requests->oldest ? age : requests->oldest;
        vec_each (run, &thread->runs) {
            if (!run->told && until - run->start > listener->slower_than + listener->patience)
                tell_if_slow(activity, thread, run, run != vec_last(&thread->runs));
        }
    }
}

static void end_thread(struct activity *activity, struct thread_activity *thread)
{
    end_runs_from(activity, thread, 0);
    vec_free(&thread->runs);
    struct thread_key key = thread->key;
    table_remove(&activity->threads, &key);
}

void activity_add(struct activity *activity, const struct batch *batch, const struct event *event,
                  nanoseconds epoch)
{
    struct record_listener *listener = activity->listener;
    listener->cpu_time += event->cpu;
    if (event->kind != EVENT_SAMPLE && event->kind != EVENT_STATE && event->kind != EVENT_LOST &&
        event->kind != EVENT_THREAD_END && event->kind != EVENT_FIBER_END)
        return;
    activity->epoch = epoch;
    struct thread_key key = {event->target->serial, event->thread};
    struct thread_activity *thread = table_put(&activity->threads, &key, NULL);
    thread->pid = event->target->process->pid;
    catch_up(activity, thread, event->tick.begin);
    /* It may have woken at any time in the ticks that were missed, as while we were stopped. */
    nanoseconds seen = seen_from(activity, event);
    nanoseconds unseen = event->tick.missed * activity->interval;
    extend_run(thread, seen > unseen ? seen - unseen : 0);
    if (event->kind == EVENT_STATE) {
        thread->state = event->sample.state;
        return;
    }
    thread->lasts = false;

    if (event->kind == EVENT_SAMPLE) {
        thread->state = event->sample.state;
        thread->lasts = event->sample.lasts;
        thread->is_fiber = event->fiber_of != 0;
        thread->has_label = event->text.count > 0;
        listener->requests.has_any |= thread->has_label;
        count(activity, thread, event->tick.begin, event->tick.end);
        follow_label(activity, thread, batch_text(batch, event->text), event);
    } else if (event->kind != EVENT_LOST) {
        end_thread(activity, thread);
    }
}
