/* The part of the eBPF program that makes one thread's sample, and counts what that costs. */
#pragma once

#include "stacks.bpf.h"
#include "threads.bpf.h"

/* Copies may take one part in this many of the time, after a first credit in nanoseconds. */
enum {
    COPY_PRICE = 10,
    COPY_CREDIT = 50000000
};

enum {
    FINGERPRINT_WORDS = 12
};

VERIFIED_ONCE int take_fingerprint(const struct kernel_plan *plan, uint64_t thread, uint64_t sp,
                                   uint64_t *fingerprint);
VERIFIED_ONCE int sample_thread(struct process_row *process, const struct thread_row *row,
                                uint32_t tid, enum record_kind kind);

static __always_inline bool is_ring_filling(void)
{
    return bpf_ringbuf_query(&ring, BPF_RB_AVAIL_DATA) > RING_SIZE / 4;
}

/*
 * The reader sleeps through most records. It is woken when a collection has begun, so that it can
 * read names before the sweep frees them, and when the ring is filling.
 */
static __always_inline bool should_wake(struct process_row *process)
{
    uint64_t before = process->gc_count;
    if (process->plan.objspace_size)
        process->gc_count = word_at(process->plan.objspace, process->plan.gc_count);
    return process->gc_count != before || is_ring_filling();
}

static __always_inline bool copy_gc(struct sampling *sampling, const struct kernel_plan *plan)
{
    return !plan->objspace_size || copy_piece(sampling, plan->objspace, plan->objspace_size);
}

static __always_inline enum copy_outcome copy_sample(struct sampling *sampling,
                                                     const struct process_row *process,
                                                     uint64_t thread, uint64_t sp, uint64_t began)
{
    const struct kernel_plan *plan = &process->plan;
    if (process->busy_until > began + COPY_CREDIT)
        return COPY_TOO_COSTLY;
    if (thread)
        return copy_gc(sampling, plan) && copy_stacks(sampling, plan, thread, sp) ? COPY_DONE
                                                                                  : COPY_UNREADABLE;
    copy_foreign_stack(sampling, plan, sp);
    return COPY_DONE;
}

static __always_inline void pay_for_copy(struct globals *shared, struct process_row *process,
                                         uint64_t began)
{
    uint64_t spent = bpf_ktime_get_ns() - began;
    uint64_t from = process->busy_until > began ? process->busy_until : began;
    process->busy_until = from + COPY_PRICE * spent;
    __sync_fetch_and_add(&shared->spent, spent);
}

/* A thread cannot run on without changing this, unless it comes back to the very same place. */
VERIFIED_ONCE int take_fingerprint(const struct kernel_plan *plan, uint64_t thread, uint64_t sp,
                                   uint64_t *fingerprint)
{
    uint64_t top[FINGERPRINT_WORDS];
    if (!plan || !fingerprint)
        return 0;
    uint64_t cfp = word_at(word_at(thread, plan->thread_ec), plan->ec_cfp);
    uint64_t sum = cfp + word_at(cfp, plan->frame_pc);
    read_user(top, sizeof top, sp);
    for (int i = 0; i < FINGERPRINT_WORDS; i++)
        sum = sum * 31 + top[i];
    *fingerprint = sum;
    return 0;
}

static __always_inline uint64_t saved_sp(const struct globals *shared, const struct thread_row *row)
{
    uint64_t word = shared->sp_word;
    return word < REGISTER_WORDS ? row->registers[word] : 0;
}

static __always_inline bool has_moved(const struct kernel_plan *plan, const struct thread_row *row,
                                      uint64_t sp, uint64_t time)
{
    uint64_t fingerprint = 0;
    take_fingerprint(plan, row->thread, sp, &fingerprint);
    return fingerprint != row->fingerprint || row->time != time;
}

static __always_inline void fill_summary(struct summary_record *summary,
                                         const struct process_row *process,
                                         const struct thread_row *row)
{
    const struct kernel_plan *plan = &process->plan;
    uint64_t holder = row->thread ? word_at(row->ractor, plan->ractor_gvl_holder) : 0;
    summary->process = process->serial;
    summary->ractor = row->ractor;
    /* One that has been handed the GVL, and has yet to wake, is still waiting for it. */
    summary->gvl_holder = holder == row->thread && !row->held_gvl ? 0 : holder;
    summary->lock_owner = plan->vm_lock_owner >= 0 ? word_at(plan->vm, plan->vm_lock_owner) : 0;
    bpf_probe_read_kernel(summary->registers, sizeof summary->registers, row->registers);
}

/* For a switch it may be another thread than ours. False if that one has run on since. */
VERIFIED_ONCE int sample_thread(struct process_row *process, const struct thread_row *row,
                                uint32_t tid, enum record_kind kind)
{
    struct globals *shared = the_globals();
    if (!shared || !process || !row)
        return false;
    const struct kernel_plan *plan = &process->plan;
    struct sampling sampling = {row->time, bpf_get_smp_processor_id(), false};
    uint64_t began = bpf_ktime_get_ns();
    uint64_t sp = saved_sp(shared, row);
    if (kind == RECORD_SWITCH && has_moved(plan, row, sp, sampling.time))
        return false;
    bool has_queue = row->thread && copy_queue(&sampling, plan, row->ractor);
    enum copy_outcome outcome = copy_sample(&sampling, process, row->thread, sp, began);
    pay_for_copy(shared, process, began);

    struct summary_record *summary = NULL;
    if (!sampling.has_overflowed)
        summary =
            (struct summary_record *)begin_record(&sampling, sizeof *summary, kind, row->thread);
    if (!summary) {
        __sync_fetch_and_add(&shared->overflows, 1);
        return true;
    }
    fill_summary(summary, process, row);
    summary->tid = tid;
    summary->outcome = outcome;
    summary->has_queue = has_queue;
    bool is_whole = kind != RECORD_SWITCH || !has_moved(plan, row, sp, sampling.time);
    if (!is_whole)
        summary->head = (struct record_head){.cpu = sampling.cpu, .kind = RECORD_ABANDONED};
    bool wakes = should_wake(process) || kind == RECORD_REQUEST;
    bpf_ringbuf_submit(summary, wakes ? BPF_RB_FORCE_WAKEUP : BPF_RB_NO_WAKEUP);
    return is_whole;
}
