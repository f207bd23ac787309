/* Threads, fibers and Ractors: their stacks, and what has been stored in them. */
#include "rbsample/base/alloc.h"
#include "rbsample/base/text.h"
#include "scan.h"

#include <ctype.h>

enum {
    WORD = sizeof(ruby_value),
    WORDS_BELOW_EP = 2,
    EP_TAG_MASK = 3,
    LARGEST_STACK = 1 << 30,
    OUTERMOST_FRAMES = 4
};

/* The part of a VM stack that holds control frames, the newest first. */
struct frames {
    remote_addr bottom;
    remote_addr newest;
    remote_addr end;
};

static bool find_frames(struct scan *scan, remote_addr ec, struct frames *frames)
{
    const struct ruby_layout *l = scan->layout;
    uint64_t words = scan_word(scan, ec, l->ec_stack_size);
    frames->bottom = scan_word(scan, ec, l->ec_stack);
    frames->newest = scan_word(scan, ec, l->ec_cfp);
    frames->end = frames->bottom + words * WORD;
    return frames->bottom && words <= LARGEST_STACK / WORD && frames->newest >= frames->bottom &&
           frames->newest < frames->end;
}

static remote_addr iseq_body(struct scan *scan, remote_addr iseq)
{
    const struct ruby_layout *l = scan->layout;
    return node_at(scan, iseq) && ruby_is_imemo(scan_word(scan, iseq, OBJECT_FLAGS), l->imemo_iseq)
               ? scan_word(scan, iseq, l->iseq_body)
               : 0;
}

/* The labels of a frame's locals. The step after them leads to its environment as a whole. */
static const struct label_row *frame_row(struct scan *scan, remote_addr iseq)
{
    struct map_key key = {iseq + 1, MAP_OF_ISEQ}; /* apart from the row for closures */
    const struct label_row *row = label_row_find(scan, key);
    remote_addr body = row ? 0 : iseq_body(scan, iseq);
    if (!body)
        return row;
    const char *name = ruby_string_keep(scan->vm, scan_word(scan, body, scan->layout->body_label));
    row = name ? label_row_add(scan, key, iseq_locals(scan->vm, iseq), name) : NULL;
    if (row) {
        SCOPED_FREE char *call = xasprintf("(in %s)", name);
        label_new(scan, RUBY_STEP_FRAME, call);
    }
    return row;
}

static void scan_frame(struct scan *scan, const uint8_t *frame)
{
    const struct ruby_layout *l = scan->layout;
    remote_addr iseq = word_at(frame, l->frame_iseq);
    remote_addr ep = word_at(frame, l->frame_ep);
    const struct label_row *row = frame_row(scan, iseq);
    ruby_label to_env = row ? label_of(LABEL_STEP, row->first_step + row->count) : NO_LABEL;
    ruby_value env = escaped_env(scan, ep);
    if (env)
        refer(scan, to_env, env);
    else if (row)
        refer_row(
            scan, row,
            (struct ruby_span){ep - (uint64_t)(row->count + WORDS_BELOW_EP) * WORD, row->count});
    if (!has_flag(scan_word(scan, ep, 0), l->env_flag_local))
        refer(scan, to_env,
              escaped_env(scan, scan_word(scan, ep - WORD, 0) & ~(uint64_t)EP_TAG_MASK));
    refer(scan, NO_LABEL, word_at(frame, l->frame_self));
    refer(scan, NO_LABEL, iseq);
    refer(scan, NO_LABEL, word_at(frame, l->frame_ep + WORD)); /* the block that it passes */
}

static void scan_vm_stack(struct scan *scan, remote_addr ec)
{
    const struct ruby_layout *l = scan->layout;
    struct frames frames;
    struct struct_copy frame;
    if (!find_frames(scan, ec, &frames))
        return;
    size_t size = EXTENT_OF(l->frame_iseq, l->frame_self, l->frame_ep + WORD);
    /* The outermost comes first, so that an object is named by the call that holds it longest. */
    uint64_t stride = (uint64_t)l->frame_size;
    for (uint64_t i = (frames.end - frames.newest) / stride; i-- > 0;) {
        if (!scan_read(scan, frames.newest + i * stride, frame.bytes, size))
            break;
        scan_frame(scan, frame.bytes);
    }
    remote_addr top = scan_word(scan, frames.newest, l->frame_sp);
    if (top >= frames.bottom && top <= frames.newest)
        refer_span(scan, NO_LABEL, (struct ruby_span){frames.bottom, (top - frames.bottom) / WORD});
}

static bool is_running(struct scan *scan, remote_addr ec)
{
    remote_addr thread = scan_word(scan, ec, scan->layout->ec_thread);
    vec_each (ractor, &scan->request->world->ractors) {
        if (ractor->gvl_holder == thread)
            return scan_word(scan, thread, scan->layout->thread_ec) == ec;
    }
    return false;
}

/* Its end and the registers are saved as it stops running, so those of a running one are stale. */
static void scan_machine_stack(struct scan *scan, remote_addr ec)
{
    layout_value machine = scan->layout->ec_machine_stack;
    remote_addr start = scan_word(scan, ec, machine);
    remote_addr end = scan_word(scan, ec, machine + WORD);
    if (!end || start <= end || start - end > LARGEST_STACK || is_running(scan, ec))
        return;
    refer_span(scan, label_of(LABEL_MACHINE, 0), (struct ruby_span){end, (start - end) / WORD});
    refer_span(scan, label_of(LABEL_MACHINE, 0),
               (struct ruby_span){member(ec, machine + 3 * WORD),
                                  scan->vm->facts.arch->jump_buffer_registers});
}

static void refer_to_id_local(struct scan *scan, uint64_t serial, uint64_t value)
{
    refer(scan, label_of(LABEL_KEY, serial), value);
}

static void refer_to_st_local(struct scan *scan, uint64_t id, uint64_t value)
{
    refer_to_id_local(scan, ruby_id_serial(scan->vm, id), value);
}

/* Mirrors rb_execution_context_mark(). */
static void scan_ec(struct scan *scan, remote_addr ec)
{
    const struct ruby_layout *l = scan->layout;
    remote_addr locals = scan_word(scan, ec, l->ec_locals);
    if (l->ec_locals_in_id_table)
        each_id_entry(scan, locals, refer_to_id_local);
    else
        each_st_entry(scan, locals, refer_to_st_local);
    ruby_value storage = scan_word(scan, ec, l->ec_storage);
    if (node_at(scan, storage))
        refer(scan, label_new(scan, RUBY_STEP_VARIABLE, "storage"), storage);
    refer_fields(scan, ec, l->ec_locals + WORD, l->ec_last_reference + WORD);
    scan_vm_stack(scan, ec);
    scan_machine_stack(scan, ec);
}

/* A thread's first fiber has no object until Ruby code asks for it. */
static void refer_to_fiber(struct scan *scan, ruby_label label, remote_addr fiber)
{
    ruby_value self = scan_word(scan, fiber, scan->layout->fiber_self);
    if (self)
        refer(scan, label, self);
    else if (fiber)
        scan_ec(scan, member(fiber, scan->layout->fiber_ec));
}

void scan_fiber(struct scan *scan, const struct ruby_data *fiber)
{
    const struct ruby_layout *l = scan->layout;
    remote_addr ec = member(fiber->payload, l->fiber_ec);
    scan_ec(scan, ec);
    /* Up to Ruby 3.3, the machine stack of a fiber that has been left is noted here instead. */
    struct ruby_span stack = {scan_word(scan, fiber->payload, l->fiber_machine_stack),
                              scan_word(scan, fiber->payload, l->fiber_machine_stack_size)};
    bool is_current = scan_word(scan, scan_word(scan, ec, l->ec_thread), l->thread_ec) == ec;
    if (!is_current && stack.count <= LARGEST_STACK / WORD && scan_word(scan, ec, l->ec_stack))
        refer_span(scan, label_of(LABEL_MACHINE, 0), stack);
    refer(scan, NO_LABEL, scan_word(scan, fiber->payload, l->fiber_self + WORD)); /* its value */
    refer(scan, NO_LABEL, scan_word(scan, scan_word(scan, ec, l->ec_thread), l->thread_self));
    if (!scan->vm->facts.has[RUBY_FEATURE_FIBERS])
        return;
    refer(scan, NO_LABEL, scan_word(scan, fiber->payload, l->fiber_resumer - WORD)); /* its block */
    refer_to_fiber(scan, NO_LABEL, scan_word(scan, fiber->payload, l->fiber_resumer));
}

void scan_thread(struct scan *scan, const struct ruby_data *thread)
{
    const struct ruby_layout *l = scan->layout;
    remote_addr root = scan_word(scan, thread->payload, l->thread_root_fiber);
    remote_addr current =
        scan_word(scan, scan_word(scan, thread->payload, l->thread_ec), l->ec_fiber);
    if (root != current)
        refer_to_fiber(scan, NAMELESS(RUBY_STEP_PART), root);
    refer_to_fiber(scan, NAMELESS(RUBY_STEP_PART), current);
    refer(scan, NO_LABEL, scan_word(scan, scan_word(scan, thread->payload, l->thread_ractor), 0));
    refer_fields(scan, thread->payload, l->thread_self + WORD, l->thread_name + WORD);
}

static void refer_to_threads(struct scan *scan, remote_addr address)
{
    vec_each (ractor, &scan->request->world->ractors) {
        if (ractor->address != address)
            continue;
        vec_each (thread, &ractor->threads.members)
            refer(scan, NO_LABEL, scan_word(scan, *thread, scan->layout->thread_self));
    }
}

void scan_ractor(struct scan *scan, const struct ruby_data *ractor)
{
    const struct ruby_layout *l = scan->layout;
    each_id_entry(scan, scan_word(scan, ractor->payload, l->ractor_locals), refer_to_id_local);
    refer_fields(scan, ractor->payload, WORD, l->ractor_cache);
    refer_to_threads(scan, ractor->payload);
}

/* Where the block that it was started with is. The caller frees it. */
static char *thread_origin(struct scan *scan, const struct ruby_thread *thread)
{
    const struct ruby_layout *l = scan->layout;
    remote_addr root = scan_word(scan, thread->address, l->thread_root_fiber);
    struct frames frames;
    if (!find_frames(scan, root ? member(root, l->fiber_ec) : thread->ec, &frames))
        return NULL;
    for (uint64_t depth = 2; depth <= OUTERMOST_FRAMES; depth++) {
        remote_addr frame = frames.end - depth * (uint64_t)l->frame_size;
        remote_addr body =
            frame < frames.newest ? 0 : iseq_body(scan, scan_word(scan, frame, l->frame_iseq));
        ruby_value path = scan_word(scan, body, l->body_path);
        ruby_value first;
        SCOPED_FREE char *file =
            ruby_string_read(scan->vm, ruby_array_item(scan->vm, path, 0, &first) ? first : path);
        uint32_t line = (uint32_t)scan_word(scan, body, l->body_first_line);
        if (file)
            return xasprintf("%s:%u", text_base_name(file),
                             l->body_first_line_size == WORD ? line >> 1 : line);
    }
    return NULL;
}

/* The threads of a pool differ only by a number, and are meant to come out as one owner. */
ruby_label thread_label(struct scan *scan, const struct ruby_thread *thread)
{
    if (thread->address == scan->request->world->main_thread)
        return label_new(scan, RUBY_STEP_THREAD, "Thread.main");
    SCOPED_FREE char *name = ruby_thread_name(scan->vm, thread);
    SCOPED_FREE char *origin = name ? NULL : thread_origin(scan, thread);
    size_t stem = name ? strlen(name) : 0;
    while (stem > 0 && isdigit((unsigned char)name[stem - 1]))
        stem--;
    SCOPED_FREE char *text =
        name ? xasprintf("Thread(\"%.*s%s\")", (int)stem, name, name[stem] ? "*" : "")
             : xasprintf("Thread(%s)", origin ? origin : "unnamed");
    return label_new(scan, RUBY_STEP_THREAD, text);
}
