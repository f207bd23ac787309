/* What the two ways of sampling growth share: a stopped thread's stack, and its words. */
#include "../capture/naming.h"
#include "growth.h"
#include "new_objects.h"

enum {
    /* The object is an argument of one of the last few calls, and so near the top. */
    STACK_WORDS = 96,
    STACK_REACH = 1 << 20
};

bool is_in_ruby(const struct growth *growth, remote_addr address)
{
    const struct elf_library *ruby = ruby_vm_info(growth->capture->target->vm)->library;
    return address >= ruby->start && address < ruby->end;
}

static void add_clue(const struct growth *growth, remote_addr sp, uint64_t word,
                     struct clues *clues)
{
    if (clues->count == MOST_CLUES || word % sizeof word != 0 || word <= UINT16_MAX ||
        word - sp < STACK_REACH || is_in_ruby(growth, word))
        return;
    for (size_t i = 0; i < clues->count; i++) {
        if (clues->words[i] == word)
            return;
    }
    clues->words[clues->count++] = word;
}

void clues_gather(struct growth *growth, const struct ptrace_stop *trap, struct clues *clues)
{
    remote_addr sp = trap->registers.values[REGISTER_SP];
    uint64_t stack[STACK_WORDS];
    clues->count = 0;
    for (unsigned number = 0; number < REGISTER_LIMIT; number++) {
        if (register_is_known(&trap->registers, number))
            add_clue(growth, sp, trap->registers.values[number], clues);
    }
    if (!memory_read(&growth->capture->target->process->memory, sp, stack, sizeof stack))
        return;
    for (size_t i = 0; i < STACK_WORDS; i++)
        add_clue(growth, sp, stack[i], clues);
}

static struct capture_thread *thread_on(struct capture *capture, pid_t tid)
{
    vec_each (row, &capture->threads) {
        if (row->thread->task && row->thread->task->tid == tid && row->thread->announced)
            return row->thread;
    }
    return NULL;
}

uint64_t growth_add_sample(struct growth *growth, pid_t tid, enum sample_source source,
                           bool *is_in_extension)
{
    struct capture *capture = growth->capture;
    struct tick_context *context = capture->context;
    struct capture_thread *thread = thread_on(capture, tid);
    if (!thread || !copy_stopped_stack(capture, thread) ||
        (context->raw.copy.gc.running && thread->holds_gvl))
        return 0;
    struct event *event = capture_add_allocation(capture, thread, &(struct ruby_object){0});
    const ruby_frame_list *frames = &context->stack.frames;
    remote_addr cfunc = event->sample.frames.count ? vec_last(frames)->cfunc : 0;
    *is_in_extension = cfunc && !is_in_ruby(growth, cfunc);
    event->source = source;
    event->class_name = (struct slice){0};
    event->fate.serial = ++context->last_allocation;
    return event->fate.serial;
}

struct profile_fate growth_fate(uint64_t serial, double weight, uint64_t bytes)
{
    uint64_t times = weight < 1 ? 1 : (uint64_t)(weight + 0.5);
    return (struct profile_fate){.serial = serial,
                                 .objects = times,
                                 .size = (uint64_t)((double)bytes * weight / (double)times)};
}
