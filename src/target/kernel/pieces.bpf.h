/*
 * The eBPF program's maps, and its way of copying memory to the ring.
 *
 * The verifier checks a global function once, but a static one at every call and on every turn of a
 * loop. So the bodies of loops are global, and must test their pointers, which it assumes nothing
 * of.
 */
#pragma once

#include "records.h"

#include <linux/bpf.h>
#include <stdbool.h>
#include <stddef.h>

#include <bpf/bpf_helpers.h>

#define VERIFIED_ONCE __attribute__((noinline))

enum {
    WORD = 8,
    RING_SIZE = 8 << 20,
    MOST_PIECES = 640 /* of one range: enough for the deepest stack that is kept */
};

struct {
    __uint(type, BPF_MAP_TYPE_RINGBUF);
    __uint(max_entries, RING_SIZE);
} ring SEC(".maps");

struct {
    __uint(type, BPF_MAP_TYPE_ARRAY);
    __uint(map_flags, BPF_F_MMAPABLE);
    __uint(max_entries, 1);
    __type(key, uint32_t);
    __type(value, struct globals);
} globals SEC(".maps");

struct {
    __uint(type, BPF_MAP_TYPE_HASH);
    __uint(max_entries, PROCESS_LIMIT);
    __type(key, struct task_key);
    __type(value, uint32_t);
} places SEC(".maps");

struct {
    __uint(type, BPF_MAP_TYPE_ARRAY);
    __uint(map_flags, BPF_F_MMAPABLE);
    __uint(max_entries, PROCESS_LIMIT);
    __type(key, uint32_t);
    __type(value, struct process_row);
} processes SEC(".maps");

struct {
    __uint(type, BPF_MAP_TYPE_LRU_HASH);
    __uint(max_entries, 8192);
    __type(key, struct task_key);
    __type(value, struct thread_row);
} threads SEC(".maps");

/* A sample in the making. */
struct sampling {
    uint64_t time;
    uint32_t cpu;
    uint32_t has_overflowed;
};

static __always_inline struct globals *the_globals(void)
{
    return bpf_map_lookup_elem(&globals, &(uint32_t){0});
}

/* A page that is not in memory cannot be read from here, and gives zeros. */
static __always_inline bool read_user(void *into, uint32_t size, uint64_t address)
{
    return bpf_probe_read_user(into, size, (const void *)address) == 0;
}

static __always_inline uint64_t word_at(uint64_t base, plan_offset offset)
{
    uint64_t word;
    read_user(&word, sizeof word, base + (uint64_t)offset);
    return word;
}

static __always_inline uint32_t uint32_at(uint64_t base, plan_offset offset)
{
    uint32_t value;
    read_user(&value, sizeof value, base + (uint64_t)offset);
    return value;
}

static __always_inline uint64_t smaller(uint64_t a, uint64_t b)
{
    return a < b ? a : b;
}

/* `size` must be a constant. */
static __always_inline struct record_head *begin_record(struct sampling *sampling, size_t size,
                                                        enum record_kind kind, uint64_t address)
{
    struct record_head *head = bpf_ringbuf_reserve(&ring, size, 0);
    if (!head) {
        sampling->has_overflowed = true;
        return NULL;
    }
    *head = (struct record_head){sampling->time, address, sampling->cpu, (uint16_t)kind, 0};
    return head;
}

static __always_inline bool copy_within(struct sampling *sampling, uint64_t address, uint64_t size,
                                        size_t room)
{
    struct record_head *head = begin_record(sampling, sizeof *head + room, RECORD_MEMORY, address);
    if (!head)
        return false;
    barrier_var(size);
    bool is_read = size <= room && read_user(head + 1, (uint32_t)size, address);
    head->size = (uint16_t)size;
    bpf_ringbuf_submit(head, BPF_RB_NO_WAKEUP);
    return is_read;
}

VERIFIED_ONCE int copy_piece(struct sampling *sampling, uint64_t address, uint64_t size);
VERIFIED_ONCE int copy_range(struct sampling *sampling, uint64_t from, uint64_t to);

/* Says whether it was read. The ring takes only constant sizes, so there are three. */
VERIFIED_ONCE int copy_piece(struct sampling *sampling, uint64_t address, uint64_t size)
{
    if (!sampling || sampling->has_overflowed || size > PIECE_LIMIT)
        return false;
    if (size <= PIECE_LIMIT / 16)
        return copy_within(sampling, address, size, PIECE_LIMIT / 16);
    if (size <= PIECE_LIMIT / 4)
        return copy_within(sampling, address, size, PIECE_LIMIT / 4);
    return copy_within(sampling, address, size, PIECE_LIMIT);
}

/* Goes a page at a time, since a stack can have pages in its middle that were never touched. */
VERIFIED_ONCE int copy_range(struct sampling *sampling, uint64_t from, uint64_t to)
{
    for (int i = 0; i < MOST_PIECES && from < to; i++) {
        uint64_t end = smaller((from | (PIECE_LIMIT - 1)) + 1, to);
        copy_piece(sampling, from, end - from);
        from = end;
    }
    return 0;
}
