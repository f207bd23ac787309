/* From copied control frames to the frames of Ruby's own backtrace. */
#include "code.h"

enum {
    DEEPEST_SCOPE = 1024
};

struct walk {
    struct ruby_vm *vm;
    const struct ruby_fiber_copy *fiber;
    uint8_t fiber_index;
    struct ruby_stack *stack;
    size_t last_bytecode; /* the index of the last frame with an iseq, plus one; zero for none */
};

static bool read_env(const struct walk *walk, remote_addr ep, struct code_env *env)
{
    const struct ruby_fiber_copy *fiber = walk->fiber;
    const size_t word = sizeof(uint64_t);
    if (ep >= fiber->stack && ep < fiber->stack_end) {
        if (ep < fiber->extent.values_from + 2 * word || ep + word > fiber->extent.values_to)
            return false;
        const uint8_t *flags = fiber->values.items + (ep - fiber->extent.values_from);
        *env = (struct code_env){ep, memory_word_at(flags - 2 * word), memory_word_at(flags - word),
                                 memory_word_at(flags)};
    } else {
        const struct code_env *escaped = code_cache_env(walk->vm, ep);
        if (!escaped)
            return false;
        *env = *escaped;
    }
    /* The flags are a Fixnum, so that GC passes over them. */
    return env->flags & FIXNUM_FLAG;
}

/* Mirrors rb_vm_frame_method_entry(). `found` is zero for code that is in no method. */
static bool find_entry(const struct walk *walk, struct code_env env, ruby_value *found)
{
    for (int depth = 0; depth < DEEPEST_SCOPE; depth++) {
        const struct code_entry *entry = env.entry ? code_cache_entry(walk->vm, env.entry) : NULL;
        if (env.entry && !entry)
            return false;
        if (entry && entry->is_svar && entry->svar_entry) {
            entry = code_cache_entry(walk->vm, entry->svar_entry);
            if (!entry)
                return false;
        }
        *found = entry && entry->is_method ? entry->address : 0;
        if (*found || (env.flags & (uint64_t)walk->vm->layout->env_flag_local))
            return true;
        if (!read_env(walk, env.outer & ~(uint64_t)3, &env))
            return false;
    }
    return false;
}

/* Ruby shows a rescue clause in place of its parent, or, before 3.4, after it. */
static void replace_parent(struct walk *walk)
{
    if (!walk->last_bytecode)
        return;
    struct ruby_frame *parent = &walk->stack->frames.items[walk->last_bytecode - 1];
    parent->superseded = true;
    if (walk->vm->layout->frame_rescue_replaces_parent)
        parent->method = NULL;
}

/* From 4.0, a builtin written in Ruby hides the C methods and other builtins that it calls. */
static bool is_inside_builtin(const struct walk *walk, const struct code_site *site)
{
    if (!walk->vm->layout->frame_internal_is_cfunc || !walk->last_bytecode ||
        !site->method->is_cfunc)
        return false;
    const struct ruby_frame *caller = &walk->stack->frames.items[walk->last_bytecode - 1];
    return !caller->method || caller->method->is_cfunc;
}

static bool has_plausible_pc(const struct ruby_layout *l, const struct code_site *site, bool is_top)
{
    /* Ruby 2.7 pushes a frame before filling it, so the top one may be from an earlier call. */
    if (is_top && !l->frame_filled_before_push)
        return site->pc_is_valid && !site->has_returned;
    /* JIT code sets a frame's pc only when it calls out of it. */
    return site->pc_is_valid || is_top;
}

/* Ruby's backtrace skips these. A top or eval frame has no pc while an extension is loaded. */
static bool has_no_code(const struct ruby_layout *l, layout_value magic, remote_addr pc)
{
    return magic == l->frame_magic_dummy || magic == l->frame_magic_ifunc ||
           (!pc && (magic == l->frame_magic_top || magic == l->frame_magic_eval));
}

static bool runs_iseq(const struct ruby_layout *l, layout_value magic)
{
    return magic == l->frame_magic_method || magic == l->frame_magic_block ||
           magic == l->frame_magic_class || magic == l->frame_magic_top ||
           magic == l->frame_magic_eval || magic == l->frame_magic_rescue;
}

static bool add_frame(struct walk *walk, const uint8_t *bytes, uint16_t depth, bool is_top)
{
    const struct ruby_layout *l = walk->vm->layout;
    struct site_key key = {word_at(bytes, l->frame_iseq), word_at(bytes, l->frame_pc), 0};
    const struct ruby_frame_env *copied =
        depth < walk->fiber->envs.count ? &walk->fiber->envs.items[depth] : NULL;
    bool is_copied = copied && (copied->flags & FIXNUM_FLAG);
    struct code_env env = {.flags = is_copied ? copied->flags : 0};
    if (!is_copied && !read_env(walk, word_at(bytes, l->frame_ep), &env))
        return false;

    layout_value magic = (layout_value)(env.flags & (uint64_t)l->frame_magic_mask);
    bool is_cfunc = magic == l->frame_magic_cfunc;
    if (has_no_code(l, magic, key.pc))
        return true;
    if (is_cfunc ? key.iseq != 0 : !key.iseq || !runs_iseq(l, magic))
        return false;
    if (is_cfunc)
        key.pc = 0; /* YJIT leaves it unset */

    size_t height = walk->stack->frames.count;
    key.entry = is_copied ? copied->method_entry : env.entry;
    if (!is_copied && !code_cache_had_entry(walk->vm, key.entry, height) &&
        !find_entry(walk, env, &key.entry))
        return false;
    const struct code_site *site = code_cache_site(walk->vm, &key, height);
    if (!site || (key.iseq && !has_plausible_pc(l, site, is_top)) ||
        ((site->is_other_method || !key.entry) && (magic == l->frame_magic_method || is_cfunc)))
        return false;

    bool hidden = is_inside_builtin(walk, site);
    if (site->is_rescue && !hidden)
        replace_parent(walk);
    vec_push(&walk->stack->frames,
             (struct ruby_frame){
                 .method = hidden ? NULL : site->method,
                 .cfunc = site->cfunc,
                 .line = site->line,
                 .depth = depth,
                 .fiber = walk->fiber_index,
                 .is_bytecode = key.iseq != 0,
                 .enters_vm = key.iseq && (env.flags & (uint64_t)l->env_flag_finish),
             });
    if (key.iseq)
        walk->last_bytecode = walk->stack->frames.count;
    if (key.iseq && is_top && depth == 0)
        walk->stack->boundary = code_cache_boundary(walk->vm, &key);
    return true;
}

static bool same_word(const uint8_t *first, const uint8_t *second, layout_value offset)
{
    return word_at(first, offset) == word_at(second, offset);
}

/*
 * The innermost frame that two reads of a running thread agree on. Where only the pc differs, the
 * frame has moved on: it stays, and what it had called does not.
 */
static remote_addr innermost_unchanged_frame(const struct ruby_layout *l,
                                             const struct ruby_fiber_copy *fiber,
                                             remote_addr outermost_end)
{
    uint64_t size = (uint64_t)l->frame_size;
    remote_addr top = outermost_end;
    while (top > fiber->cfp && top > fiber->second_cfp) {
        size_t offset = top - size - fiber->extent.frames_from;
        const uint8_t *first = fiber->frames.items + offset;
        const uint8_t *second = fiber->second_frames.items + offset;
        if (!same_word(first, second, l->frame_iseq) || !same_word(first, second, l->frame_ep))
            break;
        top -= size;
        if (!same_word(first, second, l->frame_pc))
            break;
    }
    return top;
}

/* Where the frames end that are kept, when there are too many. */
static remote_addr kept_end(const struct ruby_layout *l, const struct ruby_fiber_copy *fiber)
{
    uint64_t most = RUBY_DEPTH_LIMIT * (uint64_t)l->frame_size;
    return fiber->stack_end - fiber->cfp > most ? fiber->cfp + most : fiber->stack_end;
}

remote_addr ruby_stack_top(const struct ruby_layout *layout, const struct ruby_fiber_copy *fiber,
                           bool stopped)
{
    return stopped ? fiber->cfp : innermost_unchanged_frame(layout, fiber, kept_end(layout, fiber));
}

static bool add_fiber(struct walk *walk, bool stopped, bool is_running)
{
    const struct ruby_fiber_copy *fiber = walk->fiber;
    uint64_t size = (uint64_t)walk->vm->layout->frame_size;
    remote_addr end = kept_end(walk->vm->layout, fiber);
    if (end != fiber->stack_end) {
        walk->stack->truncated = true;
        walk->stack->frames.count = 0;
    }
    walk->stack->fiber_start = walk->stack->frames.count;
    remote_addr top = ruby_stack_top(walk->vm->layout, fiber, stopped);
    walk->stack->uncertain = top != fiber->cfp;

    for (remote_addr frame = end; frame > top;) {
        frame -= size;
        const uint8_t *bytes = fiber->frames.items + (frame - fiber->extent.frames_from);
        if (add_frame(walk, bytes, (uint16_t)((frame - fiber->cfp) / size),
                      is_running && frame == top))
            continue;
        /* A stop can land while the top frame is half pushed. Any other bad one is an error. */
        walk->stack->uncertain = !stopped;
        return is_running && (stopped ? frame == top : walk->stack->frames.count > 0);
    }
    return is_running || !walk->stack->uncertain;
}

/* Fiber.yield clears the link to the resumer a moment before it switches to it. */
static bool has_lost_resumer(const struct ruby_stack_copy *copy, const struct ruby_stack *stack)
{
    const struct ruby_method *top = stack->frames.count ? vec_last(&stack->frames)->method : NULL;
    return copy->fiber_count == 1 && top && strcmp(top->label, "Fiber.yield") == 0;
}

enum ruby_naming ruby_stack_name(struct ruby_vm *vm, const struct ruby_stack_copy *copy,
                                 struct ruby_stack *stack)
{
    stack->frames.count = 0;
    stack->boundary = (struct ruby_line_boundary){0};
    stack->truncated = copy->fibers[copy->fiber_count - 1].resumer != 0;
    if (ruby_zjit_hides_frames(vm->memory, &vm->facts)) /* it was enabled after the attach */
        return RUBY_NAMING_FAILED;
    code_cache_begin(vm, &copy->gc);
    bool walked = true;
    for (size_t i = copy->fiber_count; walked && i-- > 0;) {
        struct walk walk = {vm, &copy->fibers[i], (uint8_t)i, stack, 0};
        walked = add_fiber(&walk, copy->stopped, i == 0);
    }
    if (!code_cache_end(vm, NULL))
        return RUBY_NAMING_STALE;
    stack->truncated |= has_lost_resumer(copy, stack);
    if (stack->frames.count > RUBY_DEPTH_LIMIT) {
        size_t extra = stack->frames.count - RUBY_DEPTH_LIMIT;
        memmove(stack->frames.items, stack->frames.items + extra,
                RUBY_DEPTH_LIMIT * sizeof *stack->frames.items);
        stack->frames.count = RUBY_DEPTH_LIMIT;
        stack->fiber_start -= extra;
        stack->truncated = true;
    }
    return walked ? RUBY_NAMING_DONE : RUBY_NAMING_FAILED;
}
