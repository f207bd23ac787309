/*
 * The eBPF program. It runs in a thread of the target, when one of that thread's perf events fires,
 * and writes to a ring. It reads the target's memory and cannot write it.
 *
 * A busy server's threads leave their CPUs ten times in a millisecond, and most of those waits are
 * over before the grid's next instant. So a thread that leaves is only noted as pending. The first
 * event after the instant, in any thread of the process, copies those that are still waiting.
 */
#include "traps.bpf.h"

#include <linux/bpf_perf_event.h>

/* The helpers that read memory are only for programs with a GPL-compatible licence. */
char licence[] SEC("license") = "Dual MIT/GPL";

/* The reader comes a little after an instant, and would miss a short wait that reached it. */
enum {
    READER_MARGIN = 3000000 /* nanoseconds */
};

VERIFIED_ONCE int find_ids(const struct globals *shared, uint64_t place,
                           struct bpf_pidns_info *ids);

VERIFIED_ONCE int find_ids(const struct globals *shared, uint64_t place, struct bpf_pidns_info *ids)
{
    if (!shared || !ids || place >= NAMESPACE_LIMIT)
        return false;
    const struct pid_namespace *tried = &shared->namespaces[place];
    return bpf_get_ns_current_pid_tgid(tried->device, tried->inode, ids, sizeof *ids) == 0;
}

/* An inherited event does not say whose it is, and the kernel gives ids only for a named namespace.
 */
static __always_inline struct process_row *find_process(const struct globals *shared,
                                                        struct task_key *task)
{
    struct bpf_pidns_info ids = {0};
    for (uint32_t place = 0; place < NAMESPACE_LIMIT && place < shared->namespace_count; place++) {
        if (!find_ids(shared, place, &ids))
            continue;
        *task = (struct task_key){place, ids.tgid};
        const uint32_t *row = bpf_map_lookup_elem(&places, task);
        task->id = ids.pid;
        return row ? bpf_map_lookup_elem(&processes, row) : NULL;
    }
    return NULL;
}

static __always_inline bool note_pending(struct process_row *process, uint64_t tid,
                                         const struct thread_row *row)
{
    struct pending_wait *place = &process->pending[tid % PENDING_LIMIT];
    if (__sync_val_compare_and_swap(&place->tid, 0, tid) != 0)
        return false;
    place->since = row->time;
    place->held_gvl = row->held_gvl;
    return true;
}

VERIFIED_ONCE int copy_pending(struct process_row *process, uint64_t place);

VERIFIED_ONCE int copy_pending(struct process_row *process, uint64_t place)
{
    if (!process || place >= PENDING_LIMIT || !process->pending[place].tid)
        return 0;
    struct task_key task = {process->pid_namespace,
                            (uint32_t)__sync_lock_test_and_set(&process->pending[place].tid, 0)};
    const struct thread_row *row = task.id ? bpf_map_lookup_elem(&threads, &task) : NULL;
    /* One that seems to have moved stays pending, so that the reader looks if it never runs. */
    if (row && row->thread && runs_on(&process->plan, row->thread, task.id) &&
        !sample_thread(process, row, task.id, RECORD_SWITCH))
        note_pending(process, task.id, row);
    return 0;
}

static __always_inline void copy_all_pending(struct process_row *process)
{
    for (uint32_t place = 0; place < PENDING_LIMIT; place++)
        copy_pending(process, place);
}

/* Whether no other thread is about to run Ruby, and so to have an event. */
static __always_inline bool leaves_nobody(const struct kernel_plan *plan,
                                          const struct thread_row *row, uint64_t holder)
{
    uint64_t queue = row->ractor + (uint64_t)plan->ractor_gvl_queue;
    return holder == row->thread || (!holder && word_at(queue, 0) == queue);
}

static __always_inline void leave_cpu(const struct globals *shared, struct process_row *process,
                                      struct thread_row *row, uint32_t tid, uint64_t holder)
{
    process->switches++;
    /* The waits of threads that are not Ruby's are of no interest. */
    if (!row->thread)
        return;
    take_fingerprint(&process->plan, row->thread, saved_sp(shared, row), &row->fingerprint);
    if (!note_pending(process, tid, row))
        sample_thread(process, row, tid, RECORD_SWITCH);
    bool is_left_to_reader =
        process->grid.is_attended && process->next_instant > row->time + READER_MARGIN;
    if (!is_left_to_reader && leaves_nobody(&process->plan, row, holder))
        copy_all_pending(process);
}

/* The event's own registers are the kernel's, if that is what it interrupted. */
static __always_inline void save_registers(const struct globals *shared, struct thread_row *row)
{
    bpf_probe_read_kernel(row->registers,
                          (uint32_t)smaller(shared->registers_size, sizeof row->registers),
                          (const void *)bpf_task_pt_regs(bpf_get_current_task_btf()));
}

static __always_inline void take_event(enum record_kind kind)
{
    uint64_t now = bpf_ktime_get_ns();
    struct globals *shared = the_globals();
    struct task_key task;
    struct process_row *process = shared ? find_process(shared, &task) : NULL;
    struct thread_row *row = process ? find_thread(shared, &process->plan, &task) : NULL;
    if (!row)
        return;
    uint64_t *own = &process->pending[task.id % PENDING_LIMIT].tid;
    if (*own == task.id)
        __sync_val_compare_and_swap(own, task.id, 0);
    row->time = now;
    if (kind != RECORD_REQUEST && now >= process->next_instant) {
        process->next_instant = grid_instant(&process->grid, grid_slot_after(&process->grid, now));
        copy_all_pending(process);
    }

    save_registers(shared, row);
    uint64_t holder = row->thread ? word_at(row->ractor, process->plan.ractor_gvl_holder) : 0;
    row->held_gvl = holder == row->thread;
    if (kind == RECORD_SWITCH)
        leave_cpu(shared, process, row, task.id, holder);
    else
        sample_thread(process, row, task.id, kind);
}

int on_timer(const struct bpf_perf_event_data *event);
int on_switch(const struct bpf_perf_event_data *event);
int on_request(const struct bpf_perf_event_data *event);
int on_write(const struct bpf_perf_event_data *event);
int on_trap(const struct bpf_perf_event_data *event);

SEC("perf_event")
int on_timer(const struct bpf_perf_event_data *event __attribute__((unused)))
{
    take_event(RECORD_TIMER);
    return 0;
}

SEC("perf_event")
int on_switch(const struct bpf_perf_event_data *event __attribute__((unused)))
{
    take_event(RECORD_SWITCH);
    return 0;
}

/* The event fires once, and only a result of 1 makes the kernel count that. */
SEC("perf_event")
int on_request(const struct bpf_perf_event_data *event __attribute__((unused)))
{
    take_event(RECORD_REQUEST);
    return 1;
}

/* A watchpoint fires just after the write. */
SEC("perf_event")
int on_write(const struct bpf_perf_event_data *event)
{
    struct sampling sampling = {bpf_ktime_get_ns(), bpf_get_smp_processor_id(), false};
    uint64_t address = event->addr;
    uint64_t value = word_at(address, 0);
    struct globals *shared = the_globals();
    struct task_key task;
    struct process_row *process = shared ? find_process(shared, &task) : NULL;
    if (!process)
        return 0;
    if (address - process->plan.objspace < process->plan.objspace_size)
        copy_gc(&sampling, &process->plan);
    struct watch_record *record = NULL;
    if (!sampling.has_overflowed)
        record =
            (struct watch_record *)begin_record(&sampling, sizeof *record, RECORD_WATCH, address);
    if (!record) {
        __sync_fetch_and_add(&shared->overflows, 1);
        return 0;
    }
    record->process = process->serial;
    record->tid = task.id;
    record->value = value;
    bpf_ringbuf_submit(record, is_ring_filling() ? BPF_RB_FORCE_WAKEUP : BPF_RB_NO_WAKEUP);
    return 0;
}

SEC("perf_event")
int on_trap(const struct bpf_perf_event_data *event)
{
    struct aimer_call call = {.time = bpf_ktime_get_ns(), .address = event->addr};
    struct globals *shared = the_globals();
    struct task_key task;
    struct process_row *process = shared ? find_process(shared, &task) : NULL;
    if (!process)
        return 0;
    struct trap_row *trap = NULL;
    for (int i = 0; i < TRAP_LIMIT; i++) {
        if (process->traps[i].address == call.address) {
            trap = &process->traps[i];
            call.trap = (uint16_t)i;
        }
    }
    uint64_t block = trap && trap->is_counted ? count_hit(trap, process->trap_block) : 0;
    if (!trap || (trap->is_counted && !block))
        return 0;
    if (!block) {
        trap->address = 0;
        call.need = word_at(call.address, -WORD) ? NEED_NEXT_AIM : NEED_NO_AIM;
    }
    struct thread_row *row = find_thread(shared, &process->plan, &task);
    if (row && call.need != NEED_NO_AIM) {
        row->time = call.time;
        save_registers(shared, row);
        sample_hit(process, row, task.id, call.address, block);
    }
    call.place = process->serial % PROCESS_LIMIT;
    call_aimer(event, shared, call);
    __sync_fetch_and_add(&process->trap_cost, bpf_ktime_get_ns() - call.time);
    return 0;
}
