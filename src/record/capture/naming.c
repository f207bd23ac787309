/*
 * Naming a raw stack. This stays on the tick thread, since the delay of a queue would let GC free
 * the objects that the copy points to.
 */
#include "naming.h"
#include "rbsample/base/alloc.h"
#include "rbsample/record/capture/peers.h"
#include "thread_state.h"

enum naming_result capture_name_stack(struct capture *capture, struct capture_thread *thread)
{
    struct tick_context *context = capture->context;
    const struct ruby_gc *gc = &context->raw.copy.gc;
    /* While objects move, the stack points at where they were. It cannot change until GC ends. */
    if (gc->running && gc->phase == GC_PHASE_COMPACTING && thread->holds_gvl &&
        thread->gc_run == gc->count)
        return NAMING_REPEATS;
    enum ruby_naming result =
        ruby_stack_name(capture->target->vm, &context->raw.copy, &context->stack);
    thread->was_overtaken = result == RUBY_NAMING_STALE;
    return result == RUBY_NAMING_DONE ? NAMING_DONE : NAMING_FAILED;
}

static void add_stacks(struct capture *capture, struct sample *sample)
{
    const struct ruby_stack *stack = &capture->context->stack;
    const struct raw_stack *raw = &capture->context->raw;
    struct batch *batch = capture->context->batch;
    sample->truncated = stack->truncated;
    sample->uncertain = stack->uncertain;
    sample->fiber_start = stack->fiber_start;
    sample->boundary = stack->boundary;
    sample->taken = raw->taken;
    sample->frames = (struct slice){batch->frames.count, stack->frames.count};
    if (stack->frames.count)
        memcpy(vec_extend(&batch->frames, stack->frames.count), stack->frames.items,
               stack->frames.count * sizeof *stack->frames.items);
    sample->interpreter = ruby_vm_interpreter(capture->target->vm);
    sample->registers = raw->registers;
    if (raw->registers.known && !stack->uncertain) {
        sample->machine = batch_add_bytes(batch, raw->copy.machine.items, raw->copy.machine.count);
        sample->machine_reaches_root = raw->copy.machine_reaches_root;
    }
    batch->stats.cut_stacks += stack->truncated;
    batch->stats.uncertain_stacks += stack->uncertain;
}

static struct label_memory **label_memory_of(struct capture *capture, struct capture_thread *thread)
{
    struct fiber_labels *fiber =
        table_find(&capture->fiber_labels, &capture->context->raw.copy.fibers[0].stack);
    return fiber ? &fiber->labels : &thread->labels;
}

static struct sample_labels read_labels(struct capture *capture, struct label_memory **memory,
                                        bool may_run, enum naming_result named)
{
    struct tick_context *context = capture->context;
    const struct ruby_stack_copy *copy = &context->raw.copy;
    if (named == NAMING_REPEATS)
        return labeller_repeat(context->labeller, *memory);
    struct label_source source = {
        capture->target->vm, copy, named == NAMING_DONE ? &context->stack : NULL,
        may_run && (!copy->stopped || capture->target->has_jit), context->raw.taken};
    return labeller_read(context->labeller, memory, &source);
}

struct event *capture_add_sample(struct capture *capture, struct capture_thread *thread,
                                 bool is_running, enum naming_result named)
{
    struct tick_context *context = capture->context;
    const struct ruby_gc *gc = &context->raw.copy.gc;
    enum thread_state state = thread_state_of(thread, is_running, &context->stack);
    /* It has taken the GVL since that was read, and had nobody to wait for. */
    if (state == STATE_GVL_WAIT && capture->threads.count == 1)
        state = STATE_RUNNING;
    if (state == STATE_RUNNING && gc->running && thread->may_collect)
        state = STATE_GC;
    bool active = state == STATE_RUNNING || state == STATE_GC || state == STATE_NATIVE;

    struct sample_labels labels =
        read_labels(capture, label_memory_of(capture, thread),
                    is_running || thread->holds_gvl || context->stack.uncertain, named);
    struct event *event = capture_add_event(capture, thread, EVENT_SAMPLE);
    event->tick = context->raw.span;
    event->text = batch_add_text(context->batch, labels.label);
    event->sample = (struct sample){
        .state = state,
        .on_cpu = active && is_running,
        .lasts = !active && !is_running && !thread->waiters && !context->stack.uncertain &&
                 !labels.wants_retry,
        .repeats_stack = named == NAMING_REPEATS,
        .waiters = thread->waiters,
        .label_object = labels.object,
        .request = labels.request,
        .query_call = labels.query_call,
        .query = batch_add_text(context->batch, labels.query),
        .ended_as = batch_add_text(context->batch, labels.ended_as),
        .ended_request = labels.ended_request,
        .gc = *gc,
    };
    if (named == NAMING_DONE)
        add_stacks(capture, &event->sample);
    event->sample.lacks_native = event->sample.on_cpu && named == NAMING_DONE &&
                                 !event->sample.machine.count &&
                                 context->options->native != NATIVE_NONE && capture->running_source;
    context->batch->stats.without_native += event->sample.lacks_native;

    thread->sample_event = context->batch->events.count;
    thread->lasts = event->sample.lasts;
    thread->wants_retry = labels.wants_retry;
    thread->was_queued = thread->queued;
    thread->was_on_cpu = event->sample.on_cpu;
    thread->gc_run = state == STATE_GC ? gc->count : 0;
    context->batch->stats.unread_labels += labels.lacks_label || labels.lacks_query;
    context->batch->stats.samples++;
    return event;
}

void capture_lose_sample(struct capture *capture, const struct capture_thread *thread)
{
    capture_add_event(capture, thread, EVENT_LOST);
    capture->context->batch->stats.lost_samples++;
}

struct event *capture_add_fiber_sample(struct capture *capture, struct peers *peers,
                                       const struct fiber_wait *wait, struct label_memory **memory)
{
    struct tick_context *context = capture->context;
    struct label_source source = {
        .vm = capture->target->vm, .copy = &context->raw.copy, .stack = &context->stack};
    struct sample_labels labels = labeller_read(context->labeller, memory, &source);
    struct event *event = capture_add_event(capture, NULL, EVENT_SAMPLE);
    event->text = batch_add_text(context->batch, labels.label);
    event->sample = (struct sample){
        .state = wait->state,
        .lasts = true,
        .label_object = labels.object,
        .request = labels.request,
        .query_call = labels.query_call,
        .query = batch_add_text(context->batch, labels.query),
    };
    context->raw.registers.known = 0;
    context->raw.taken = context->now;
    add_stacks(capture, &event->sample);
    peers_find_for_fiber(peers, capture, wait->fd);
    peers_add_to_sample(peers, context->batch, &event->sample);
    context->batch->stats.unread_labels += labels.lacks_label || labels.lacks_query;
    context->batch->stats.samples++;
    return event;
}

/* The class says all that this frame would, and from 4.0 Ruby leaves it out too. */
static void drop_class_new(struct ruby_stack *stack)
{
    const struct ruby_method *top = stack->frames.count ? vec_last(&stack->frames)->method : NULL;
    if (top && top->is_cfunc && strcmp(top->label, "Class#new") == 0)
        stack->frames.count--;
}

struct event *capture_add_allocation(struct capture *capture, struct capture_thread *thread,
                                     const struct ruby_object *object)
{
    struct tick_context *context = capture->context;
    struct ruby_vm *vm = capture->target->vm;
    ruby_stack_copy_advance_pc(vm, object, &context->raw.copy);
    bool is_named = ruby_stack_name(vm, &context->raw.copy, &context->stack) == RUBY_NAMING_DONE;
    const char *class_name = is_named ? ruby_class_name(vm, object->klass) : RUBY_UNKNOWN_CLASS;
    struct sample_labels labels = read_labels(capture, &thread->allocation_labels, true,
                                              is_named ? NAMING_DONE : NAMING_FAILED);

    struct event *event = capture_add_event(capture, thread, EVENT_ALLOCATION);
    event->text = batch_add_text(context->batch, labels.label);
    event->class_name = batch_add_text(context->batch, class_name);
    if (is_named) {
        drop_class_new(&context->stack);
        add_stacks(capture, &event->sample);
    }
    return event;
}
