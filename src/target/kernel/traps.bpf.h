/* The part of the eBPF program that samples a trap's hit, and wakes the aimer of its CPU. */
#pragma once

#include "sample.bpf.h"

/* Only to wake the aimers. What they are wanted for is in the globals. */
struct {
    __uint(type, BPF_MAP_TYPE_PERF_EVENT_ARRAY);
    __uint(max_entries, CPU_LIMIT);
    __type(key, uint32_t);
    __type(value, uint32_t);
} bells SEC(".maps");

/* Gives the size of the block that this hit was drawn from, or zero if it is not the one. */
static __always_inline uint64_t count_hit(struct trap_row *trap, uint64_t next_block)
{
    if (trap->skips > 0) {
        trap->skips--;
        return 0;
    }
    uint64_t block = trap->block;
    trap->block = next_block ? next_block : 1;
    uint64_t place = bpf_get_prandom_u32() % trap->block;
    trap->skips = trap->block_rest + (int64_t)place;
    trap->block_rest = (int64_t)(trap->block - place - 1);
    return block ? block : 1;
}

/* `block` is zero for a word that is followed, which is sampled with the stack that wrote it. */
VERIFIED_ONCE int sample_hit(const struct process_row *process, const struct thread_row *row,
                             uint32_t tid, uint64_t address, uint64_t block);

VERIFIED_ONCE int sample_hit(const struct process_row *process, const struct thread_row *row,
                             uint32_t tid, uint64_t address, uint64_t block)
{
    struct globals *shared = the_globals();
    if (!shared || !process || !row)
        return 0;
    const struct kernel_plan *plan = &process->plan;
    struct sampling sampling = {row->time, bpf_get_smp_processor_id(), false};
    bool is_copied = !block && row->thread && copy_piece(&sampling, address - WORD, SLOT_SIZE) &&
                     copy_gc(&sampling, plan) && copy_stacks(&sampling, plan, row->thread, 0);
    if (block)
        copy_piece(&sampling, saved_sp(shared, row), TRAP_STACK_TOP);
    struct trap_record *record = NULL;
    if (!sampling.has_overflowed)
        record =
            (struct trap_record *)begin_record(&sampling, sizeof *record, RECORD_TRAP, row->thread);
    if (!record) {
        __sync_fetch_and_add(&shared->overflows, 1);
        return 0;
    }
    fill_summary(&record->summary, process, row);
    record->summary.tid = tid;
    record->summary.outcome = is_copied ? COPY_DONE : COPY_UNREADABLE;
    record->summary.has_queue = false;
    record->address = address;
    record->block = block;
    bpf_ringbuf_submit(record, BPF_RB_NO_WAKEUP);
    return 0;
}

static __always_inline void call_aimer(const void *event, struct globals *shared,
                                       struct aimer_call call)
{
    uint64_t cpu = bpf_get_smp_processor_id();
    barrier_var(cpu);
    if (cpu >= CPU_LIMIT)
        return;
    shared->calls[cpu] = call;
    bpf_perf_event_output((void *)event, &bells, BPF_F_CURRENT_CPU, &call.trap, sizeof call.trap);
}
