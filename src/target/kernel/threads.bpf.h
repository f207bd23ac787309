/* The part of the eBPF program that finds which Ruby thread is running, and who queues behind it.
 */
#pragma once

#include "pieces.bpf.h"

enum {
    MOST_RACTORS = 64,
    NEWEST_THREADS = 8,
    MOST_QUEUED = PIECE_LIMIT / WORD,
    STATUS_KILLED = 3
};

struct found_thread {
    uint64_t thread;
    uint64_t ractor;
};

struct list_node {
    uint64_t next;
    uint64_t previous;
};

VERIFIED_ONCE int runs_on(const struct kernel_plan *plan, uint64_t thread, uint32_t tid);
VERIFIED_ONCE int search_ractor(const struct kernel_plan *plan, uint32_t tid, int among_newest,
                                struct found_thread *found);
VERIFIED_ONCE int search_ractors(const struct kernel_plan *plan, uint32_t tid, int among_newest,
                                 struct found_thread *found);
VERIFIED_ONCE int copy_queue(struct sampling *sampling, const struct kernel_plan *plan,
                             uint64_t ractor);

VERIFIED_ONCE int runs_on(const struct kernel_plan *plan, uint64_t thread, uint32_t tid)
{
    if (!plan || !thread || word_at(thread, plan->thread_vm) != plan->vm)
        return false;
    /* An ended thread still names its native thread, which Ruby may have given to a new one. */
    uint32_t status_bit = (uint32_t)plan->thread_status_bit;
    if ((uint32_at(thread, (plan_offset)(status_bit / 8)) >> status_bit % 8 & 3) == STATUS_KILLED &&
        thread != word_at(plan->vm, plan->vm_main_thread))
        return false;
    uint64_t native = plan->thread_native >= 0 ? word_at(thread, plan->thread_native) : thread;
    return uint32_at(word_at(native, plan->native_pthread), plan->pthread_tid) == tid ||
           (plan->native_tid >= 0 && uint32_at(native, plan->native_tid) == tid);
}

/* Tries the holder of `found->ractor`'s GVL, or else its newest threads. */
VERIFIED_ONCE int search_ractor(const struct kernel_plan *plan, uint32_t tid, int among_newest,
                                struct found_thread *found)
{
    if (!plan || !found)
        return false;
    if (!among_newest) {
        found->thread = word_at(found->ractor, plan->ractor_gvl_holder);
        return runs_on(plan, found->thread, tid);
    }
    uint64_t head = found->ractor + (uint64_t)plan->ractor_threads;
    found->thread = head;
    for (int i = 0; i < NEWEST_THREADS; i++) {
        found->thread = word_at(found->thread, offsetof(struct list_node, previous));
        if (found->thread == head)
            break;
        if (runs_on(plan, found->thread, tid))
            return true;
    }
    return false;
}

VERIFIED_ONCE int search_ractors(const struct kernel_plan *plan, uint32_t tid, int among_newest,
                                 struct found_thread *found)
{
    if (!plan || !found)
        return false;
    /* Before Ractors, the VM itself has the threads and the GVL. */
    found->ractor = plan->vm;
    if (plan->vm_ractors < 0)
        return search_ractor(plan, tid, among_newest, found);
    uint64_t head = plan->vm + (uint64_t)plan->vm_ractors;
    uint64_t node = head;
    for (int i = 0; i < MOST_RACTORS; i++) {
        node = word_at(node, offsetof(struct list_node, next));
        if (!node || node == head)
            break;
        found->ractor = node - (uint64_t)plan->ractor_node;
        if (search_ractor(plan, tid, among_newest, found))
            return true;
    }
    return false;
}

/* The loader adds each thread that it knows of to the map, so a search is only for a new one. */
static __always_inline struct thread_row *find_thread(const struct globals *shared,
                                                      const struct kernel_plan *plan,
                                                      const struct task_key *task)
{
    struct thread_row *row = bpf_map_lookup_elem(&threads, task);
    if (!row) {
        bpf_map_update_elem(&threads, task, &shared->blank_thread, BPF_NOEXIST);
        row = bpf_map_lookup_elem(&threads, task);
    }
    if (!row || runs_on(plan, row->thread, task->id))
        return row;
    struct found_thread found = {0};
    bool is_found = search_ractors(plan, task->id, false, &found) ||
                    search_ractors(plan, task->id, true, &found);
    row->thread = is_found ? found.thread : 0;
    row->ractor = found.ractor;
    return row;
}

/* Says whether the whole queue was read, with no other thread changing it meanwhile. */
VERIFIED_ONCE int copy_queue(struct sampling *sampling, const struct kernel_plan *plan,
                             uint64_t ractor)
{
    if (!sampling || !plan)
        return false;
    uint64_t head = ractor + (uint64_t)plan->ractor_gvl_queue;
    uint64_t previous = head;
    uint64_t at = word_at(head, offsetof(struct list_node, next));
    if (at == head)
        return true;
    struct record_head *piece =
        begin_record(sampling, sizeof *piece + PIECE_LIMIT, RECORD_QUEUE, 0);
    if (!piece)
        return false;
    uint64_t *members = (uint64_t *)(piece + 1);
    for (int i = 0; i < MOST_QUEUED && at != head; i++) {
        struct list_node node;
        if (!read_user(&node, sizeof node, at) || node.previous != previous)
            break;
        members[i] = at - (uint64_t)plan->thread_queue_node;
        piece->size += WORD;
        previous = at;
        at = node.next;
    }
    bpf_ringbuf_submit(piece, BPF_RB_NO_WAKEUP);
    return at == head;
}
