/* Copies the control frames, the method entry of each, and the machine stack. Nothing more. */
#include "bare_kernel.h"

#include <linux/bpf.h>

#include <bpf/bpf_helpers.h>

char licence[] SEC("license") = "Dual MIT/GPL";

enum {
    WORD = 8,
    MOST_FRAMES = 256
};

struct copy {
    uint64_t entries[MOST_FRAMES];
    uint8_t frames[MOST_FRAMES * 64];
    uint8_t machine[64 << 10];
};

struct {
    __uint(type, BPF_MAP_TYPE_RINGBUF);
    __uint(max_entries, 8 << 20);
} ring SEC(".maps");

struct {
    __uint(type, BPF_MAP_TYPE_ARRAY);
    __uint(max_entries, 1);
    __type(key, uint32_t);
    __type(value, struct bare_plan);
} plans SEC(".maps");

static __always_inline uint64_t word_at(uint64_t address)
{
    uint64_t word;
    bpf_probe_read_user(&word, sizeof word, (const void *)address);
    return word;
}

static __always_inline void copy_bytes(uint8_t *into, uint64_t room, uint64_t from, uint64_t to)
{
    uint64_t size = to - from < room ? to - from : room;
    barrier_var(size);
    if (size <= room)
        bpf_probe_read_user(into, (uint32_t)size, (const void *)from);
}

int on_timer(void);

SEC("perf_event")
int on_timer(void)
{
    const struct bare_plan *plan = bpf_map_lookup_elem(&plans, &(uint32_t){0});
    struct copy *copy = plan ? bpf_ringbuf_reserve(&ring, sizeof *copy, 0) : 0;
    if (!copy)
        return 0;
    uint64_t ec = word_at(plan->thread + plan->thread_ec);
    uint64_t frame = word_at(ec + plan->ec_cfp);
    uint64_t end = word_at(ec + plan->ec_stack) + word_at(ec + plan->ec_stack_size) * WORD;
    copy_bytes(copy->frames, sizeof copy->frames, frame, end);
    for (int i = 0; i < MOST_FRAMES && frame < end; i++, frame += plan->frame_size)
        copy->entries[i] = word_at(word_at(frame + plan->frame_ep) - 2 * WORD);

    uint64_t sp;
    const uint8_t *registers = (const uint8_t *)bpf_task_pt_regs(bpf_get_current_task_btf());
    bpf_probe_read_kernel(&sp, sizeof sp, registers + (uint8_t)plan->sp_word * WORD);
    copy_bytes(copy->machine, sizeof copy->machine, sp, word_at(ec + plan->ec_machine_stack));
    bpf_ringbuf_submit(copy, BPF_RB_NO_WAKEUP);
    return 0;
}
