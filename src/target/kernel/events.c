/* The perf events that run the eBPF program. None of them signals or stops a thread. */
#include "internal.h"
#include "rbsample/arch/arch.h"
#include "rbsample/base/alloc.h"
#include "rbsample/target/live/procfs.h"

#include <errno.h>
#include <linux/hw_breakpoint.h>
#include <linux/perf_event.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
    MOST_TRIES = 8,
    MOST_WATCHES = 4,
    NOWHERE = 8 /* the kernel wants an address even for a watchpoint that is off */
};

/* The kernel makes no timer shorter. */
static const nanoseconds SHORTEST_PERIOD = 10 * MICROSECOND;

struct event_kind {
    struct perf_event_attr attributes;
    enum kernel_cause cause;
};

static struct event_kind timer(nanoseconds period, enum kernel_cause cause)
{
    return (struct event_kind){
        {.type = PERF_TYPE_SOFTWARE, .config = PERF_COUNT_SW_CPU_CLOCK, .sample_period = period},
        cause};
}

static struct event_kind switches(void)
{
    return (struct event_kind){
        {.type = PERF_TYPE_SOFTWARE, .config = PERF_COUNT_SW_CONTEXT_SWITCHES, .sample_period = 1},
        CAUSE_SWITCH};
}

static struct event_kind watchpoint(struct kernel_watch watch)
{
    return (struct event_kind){{.type = PERF_TYPE_BREAKPOINT,
                                .bp_type = HW_BREAKPOINT_W,
                                .bp_addr = watch.address,
                                .bp_len = watch.size,
                                .sample_period = 1,
                                .exclude_kernel = 1,
                                .exclude_hv = 1},
                               CAUSE_WRITE};
}

static struct event_kind trap(struct kernel_aim aim)
{
    struct event_kind kind =
        watchpoint((struct kernel_watch){aim.address ? aim.address : NOWHERE, sizeof(uint64_t)});
    kind.cause = CAUSE_TRAP;
    if (aim.is_instruction) {
        kind.attributes.bp_type = HW_BREAKPOINT_X;
        kind.attributes.bp_len = arch_host()->breakpoint_size;
    }
    return kind;
}

static struct perf_event_attr complete(struct perf_event_attr attributes, bool is_inherited)
{
    attributes.size = sizeof attributes;
    attributes.disabled = attributes.remove_on_exec = 1;
    attributes.inherit = attributes.inherit_thread = is_inherited;
    return attributes;
}

/* It starts switched off. Gives -1 and sets errno on failure. */
static int open_event(const struct kernel_program *program, struct event_kind kind, pid_t tid)
{
    kind.attributes = complete(kind.attributes, kind.attributes.inherit);
    int fd = (int)syscall(SYS_perf_event_open, &kind.attributes, tid, -1, -1, PERF_FLAG_FD_CLOEXEC);
    if (fd >= 0 && ioctl(fd, PERF_EVENT_IOC_SET_BPF, program->handlers[kind.cause]) != 0)
        fd_release(&fd);
    return fd;
}

/* They stay open, since the first event of each kind on a machine takes milliseconds to make. */
bool kernel_events_probe(struct kernel_program *program)
{
    return (program->own_events[0] = open_event(program, timer(SECOND, CAUSE_TIMER), 0)) >= 0 &&
           (program->own_events[1] = open_event(program, switches(), 0)) >= 0;
}

void kernel_events_close(fd_list *events)
{
    vec_each (fd, events)
        fd_release(fd);
    vec_free(events);
}

static bool open_on_threads(const struct kernel_process *process, const struct event_kind *kinds,
                            size_t count, const pid_list *tids, fd_list *events)
{
    vec_each (tid, tids) {
        size_t before = events->count;
        for (size_t i = 0; i < count; i++) {
            struct event_kind kind = kinds[i];
            kind.attributes.inherit = 1;
            vec_push(events, open_event(process->program, kind, *tid));
            if (*vec_last(events) >= 0)
                continue;
            if (errno != ESRCH)
                return false;
            /* A thread has all of them or none, so that an event's place tells its kind. */
            while (events->count > before)
                fd_release(&events->items[--events->count]);
            break;
        }
    }
    return true;
}

static int compare_ids(const void *left, const void *right)
{
    return *(const pid_t *)left - *(const pid_t *)right;
}

static bool has_new_thread(const struct kernel_process *process, pid_list *known)
{
    pid_list now = {0};
    bool is_new = false;
    procfs_list_ids(process->directory, "task", &now);
    qsort(known->items, known->count, sizeof(pid_t), compare_ids);
    vec_each (tid, &now)
        is_new |= !bsearch(tid, known->items, known->count, sizeof(pid_t), compare_ids);
    vec_free(&now);
    return is_new;
}

/* Nothing tells whether a thread that starts meanwhile has inherited them, so that is a failure. */
static bool open_inherited(const struct kernel_process *process, const struct event_kind *kinds,
                           size_t count, fd_list *events)
{
    int cause = EAGAIN;
    for (int i = 0; cause == EAGAIN && i < MOST_TRIES; i++) {
        pid_list tids = {0};
        kernel_events_close(events);
        procfs_list_ids(process->directory, "task", &tids);
        if (!tids.items)
            cause = ESRCH;
        else if (!open_on_threads(process, kinds, count, &tids, events))
            cause = errno;
        else if (!has_new_thread(process, &tids))
            cause = 0;
        vec_free(&tids);
    }
    if (cause)
        kernel_events_close(events);
    errno = cause;
    return !cause;
}

static bool follow_threads(const struct kernel_process *process, const struct event_kind *kinds,
                           size_t count, fd_list *events)
{
    if (!open_inherited(process, kinds, count, events))
        return false;
    vec_each (fd, events)
        ioctl(*fd, PERF_EVENT_IOC_ENABLE, 0);
    return true;
}

bool kernel_events_open_traps(const struct kernel_process *process, fd_list *events)
{
    struct event_kind kinds[TRAP_LIMIT];
    for (size_t i = 0; i < TRAP_LIMIT; i++)
        kinds[i] = trap((struct kernel_aim){0});
    return open_inherited(process, kinds, TRAP_LIMIT, events);
}

/* The kernel wants every other attribute as it has it now. */
void kernel_event_aim(int event, struct kernel_aim aim)
{
    struct perf_event_attr wanted = complete(trap(aim).attributes, true);
    wanted.disabled = !aim.address;
    ioctl(event, PERF_EVENT_IOC_MODIFY_ATTRIBUTES, &wanted);
}

void kernel_trigger_close(struct trigger *trigger)
{
    if (trigger->tid)
        fd_release(&trigger->fd);
    trigger->tid = 0;
}

static void close_triggers(struct kernel_process *process)
{
    for (size_t i = 0; i < TRIGGER_LIMIT; i++)
        kernel_trigger_close(&process->triggers[i]);
}

bool kernel_stream_start(struct kernel_process *process, struct kernel_grid grid,
                         nanoseconds period, bool with_switches)
{
    const struct event_kind kinds[] = {timer(period, CAUSE_TIMER), switches()};
    close_triggers(process);
    process->row->grid = grid;
    process->row->next_instant = 0;
    memset(process->row->pending, 0, sizeof process->row->pending);
    return follow_threads(process, kinds, with_switches ? 2 : 1, &process->stream_events);
}

void kernel_stream_stop(struct kernel_process *process)
{
    kernel_events_close(&process->stream_events);
}

bool kernel_watch_start(struct kernel_process *process, const struct kernel_watch *watches,
                        size_t count)
{
    struct event_kind kinds[MOST_WATCHES];
    errno = ENOSPC;
    if (count > MOST_WATCHES)
        return false;
    for (size_t i = 0; i < count; i++)
        kinds[i] = watchpoint(watches[i]);
    return follow_threads(process, kinds, count, &process->watch_events);
}

void kernel_watch_stop(struct kernel_process *process)
{
    kernel_events_close(&process->watch_events);
}

void kernel_events_close_all(struct kernel_process *process)
{
    kernel_stream_stop(process);
    kernel_watch_stop(process);
    close_triggers(process);
}

struct trigger *kernel_trigger_for(struct kernel_process *process, pid_t tid)
{
    for (size_t i = 0; i < TRIGGER_LIMIT; i++) {
        if (process->triggers[i].tid == tid)
            return &process->triggers[i];
    }
    int fd = open_event(process->program, timer(SHORTEST_PERIOD, CAUSE_REQUEST), tid);
    if (fd < 0)
        return NULL;
    struct trigger *trigger = &process->triggers[process->next_trigger++ % TRIGGER_LIMIT];
    kernel_trigger_close(trigger);
    *trigger = (struct trigger){tid, fd};
    return trigger;
}
