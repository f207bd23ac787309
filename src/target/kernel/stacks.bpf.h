/*
 * The part of the eBPF program that copies a thread's stacks. Names are read later, and by then GC
 * may have freed whatever was young. So this also takes what naming needs of the short-lived
 * things: environments on the heap, the svars that wrap a method entry, and the thread's label.
 */
#pragma once

#include "pieces.bpf.h"

enum {
    ENVS_PER_PIECE = PIECE_LIMIT / sizeof(struct kernel_env),
    DEEPEST_SCOPE = 16,
    VALUES_MARGIN = 256,
    LARGEST_VALUES = 2 << 20,
    MOST_FIBERS = 64,
    MOST_LOCALS = 128,
    ID_SCOPE_BITS = 4,
    TABLE_HEAD_SIZE = 64,
    SLOT_SIZE = 40,
    LABEL_SIZE = 256,
    FOREIGN_STACK_PAGES = 16,
    LARGEST_MACHINE_STACK = 1 << 30
};

VERIFIED_ONCE int read_env(const struct kernel_plan *plan, uint64_t frame, struct kernel_env *env);
VERIFIED_ONCE int copy_envs(struct sampling *sampling, const struct kernel_plan *plan,
                            uint64_t from, uint64_t to);
VERIFIED_ONCE int copy_label(struct sampling *sampling, const struct kernel_plan *plan,
                             uint64_t locals);
VERIFIED_ONCE int copy_fiber(struct sampling *sampling, const struct kernel_plan *plan,
                             uint64_t ec);
VERIFIED_ONCE int copy_stacks(struct sampling *sampling, const struct kernel_plan *plan,
                              uint64_t thread, uint64_t sp);

/* Mirrors rb_vm_frame_method_entry(), and leaves `env` alone if it fails. */
VERIFIED_ONCE int read_env(const struct kernel_plan *plan, uint64_t frame, struct kernel_env *env)
{
    struct {
        uint64_t entry, outer, flags;
    } words;
    if (!plan || !env ||
        !read_user(&words, sizeof words, word_at(frame, plan->frame_ep) - 2 * WORD))
        return false;
    uint64_t flags = words.flags;
    /* Nothing wraps the entry of a C method. */
    if ((flags & plan->frame_magic_mask) == plan->frame_magic_cfunc) {
        *env = (struct kernel_env){flags, words.entry};
        return true;
    }
    for (int depth = 0; depth < DEEPEST_SCOPE; depth++) {
        uint64_t entry = words.entry;
        uint64_t type = entry ? word_at(entry, 0) & plan->imemo_mask : 0;
        if (type == plan->imemo_svar) {
            entry = word_at(entry, plan->svar_entry);
            type = entry ? word_at(entry, 0) & plan->imemo_mask : 0;
        }
        if (entry && !type)
            return false;
        if (type == plan->imemo_method || (words.flags & plan->env_flag_local)) {
            *env = (struct kernel_env){flags, type == plan->imemo_method ? entry : 0};
            return true;
        }
        if (!read_user(&words, sizeof words, (words.outer & ~(uint64_t)3) - 2 * WORD))
            return false;
    }
    return false;
}

/* For as many of these control frames as one piece holds. */
VERIFIED_ONCE int copy_envs(struct sampling *sampling, const struct kernel_plan *plan,
                            uint64_t from, uint64_t to)
{
    if (!sampling || !plan)
        return 0;
    struct record_head *piece =
        begin_record(sampling, sizeof *piece + PIECE_LIMIT, RECORD_ENVS, from);
    if (!piece)
        return 0;
    struct kernel_env *envs = (struct kernel_env *)(piece + 1);
    for (int i = 0; i < ENVS_PER_PIECE && from < to; i++, from += (uint64_t)plan->frame_size) {
        struct kernel_env env = {0};
        read_env(plan, from, &env);
        envs[i] = env;
        piece->size += sizeof env;
    }
    bpf_ringbuf_submit(piece, BPF_RB_NO_WAKEUP);
    return 0;
}

static __always_inline void copy_string(struct sampling *sampling, const struct kernel_plan *plan,
                                        uint64_t string)
{
    if (string % WORD == 0 && (word_at(string, 0) & plan->type_mask) == plan->type_symbol) {
        copy_piece(sampling, string, SLOT_SIZE);
        string = word_at(string, plan->symbol_name);
    }
    uint64_t flags = word_at(string, 0);
    if (string % WORD || (flags & plan->type_mask) != plan->type_string)
        return;
    bool is_embedded = !(flags & plan->string_noembed_flag);
    copy_range(sampling, string, string + (is_embedded ? LABEL_SIZE : SLOT_SIZE));
    if (is_embedded)
        return;
    uint64_t text = word_at(string, plan->string_pointer);
    copy_range(sampling, text, text + LABEL_SIZE);
}

/* Copies the table behind Thread.current[], and the String or Symbol under the label's key. */
VERIFIED_ONCE int copy_label(struct sampling *sampling, const struct kernel_plan *plan,
                             uint64_t locals)
{
    if (!plan || !locals)
        return 0;
    /* An id_table's item is a serial and a value. An st_table's is a hash, an ID and a value. */
    uint64_t item_size = plan->locals_are_ids ? 2 * WORD : 3 * WORD;
    uint64_t item = word_at(locals, plan->locals_items);
    uint64_t end = item + smaller(uint32_at(locals, plan->locals_count), MOST_LOCALS) * item_size;
    copy_piece(sampling, locals, TABLE_HEAD_SIZE);
    copy_piece(sampling, item, end - item);
    for (int i = 0; i < MOST_LOCALS && plan->label_key && item < end; i++) {
        item += item_size;
        uint64_t key = word_at(item, -2 * WORD);
        if ((plan->locals_are_ids ? (uint32_t)key : key >> ID_SCOPE_BITS) == plan->label_key) {
            copy_string(sampling, plan, word_at(item, -WORD));
            break;
        }
    }
    return 0;
}

/* How far up the value stack a frame reaches. JIT code may not have stored its sp. */
static __always_inline uint64_t values_end(const struct kernel_plan *plan, uint64_t frame,
                                           uint64_t stack)
{
    uint64_t sp = word_at(frame, plan->frame_sp);
    uint64_t ep = word_at(frame, plan->frame_ep);
    sp = sp - stack < frame - stack ? sp : stack;
    ep = ep - stack < frame - stack ? ep : stack;
    return sp > ep ? sp : ep;
}

VERIFIED_ONCE int copy_fiber(struct sampling *sampling, const struct kernel_plan *plan, uint64_t ec)
{
    if (!plan || !copy_piece(sampling, ec, plan->ec_size))
        return false;
    copy_label(sampling, plan, word_at(ec, plan->ec_locals));
    uint64_t stack = word_at(ec, plan->ec_stack);
    uint64_t end = stack + word_at(ec, plan->ec_stack_size) * WORD;
    uint64_t cfp = word_at(ec, plan->ec_cfp);
    /* A thread or fiber has no stack just as it starts and ends. */
    if (!stack || cfp < stack || cfp >= end)
        return true;
    uint64_t frame_size = (uint64_t)plan->frame_size;
    end = smaller(end, cfp + plan->depth_limit * frame_size);
    copy_range(sampling, cfp, end);

    /* The top frame may be half pushed, so its caller is asked too. */
    uint64_t top = values_end(plan, cfp, stack);
    uint64_t callers = values_end(plan, cfp + frame_size, stack);
    top = smaller((top > callers ? top : callers) + VALUES_MARGIN, cfp);
    copy_range(sampling, top - smaller(top - stack, LARGEST_VALUES), top);

    /* The middle of a very deep stack is left out, since each frame costs several reads. */
    uint64_t reach = ENVS_PER_PIECE * frame_size;
    copy_envs(sampling, plan, cfp, end);
    if (end - cfp > reach)
        copy_envs(sampling, plan, end - smaller(end - cfp - reach, reach), end);
    return true;
}

VERIFIED_ONCE int copy_stacks(struct sampling *sampling, const struct kernel_plan *plan,
                              uint64_t thread, uint64_t sp)
{
    if (!plan || !copy_piece(sampling, thread, plan->thread_size))
        return false;
    uint64_t ec = word_at(thread, plan->thread_ec);
    /* While fibers are being switched, sp is on one stack and the ec describes another. */
    uint64_t used = word_at(ec, plan->ec_machine_stack) - sp;
    if (used < LARGEST_MACHINE_STACK)
        copy_range(sampling, sp, sp + smaller(used, plan->machine_limit));

    for (uint32_t i = 0; i < MOST_FIBERS && i < plan->fiber_limit; i++) {
        if (!copy_fiber(sampling, plan, ec))
            return false;
        uint64_t resumer = plan->ec_resumer >= 0 ? word_at(ec, plan->ec_resumer) : 0;
        if (!resumer)
            break;
        ec = resumer + (uint64_t)plan->fiber_ec;
    }
    return true;
}

/* Nothing says where the stack of a thread that is not Ruby's ends, but the page after it does. */
static __always_inline void copy_foreign_stack(struct sampling *sampling,
                                               const struct kernel_plan *plan, uint64_t sp)
{
    for (int i = 0; i < FOREIGN_STACK_PAGES && plan->machine_limit; i++) {
        uint64_t end = (sp | (PIECE_LIMIT - 1)) + 1;
        if (!copy_piece(sampling, sp, end - sp))
            break;
        sp = end;
    }
}
