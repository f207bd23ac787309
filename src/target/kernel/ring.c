/* Putting the ring's records together into samples, and queueing each for its process. */
#include "internal.h"
#include "rbsample/arch/arch.h"
#include "rbsample/base/alloc.h"

/* Buffers are kept for the next samples, but not all those of a backlog. */
enum {
    MOST_SPARES = 128
};

static size_t read_copied(struct memory *memory, const struct memory_range *ranges, size_t count)
{
    const struct kernel_sample *sample = CONTAINER_OF(memory, struct kernel_sample, memory);
    for (size_t i = 0; i < count; i++) {
        size_t size;
        const uint8_t *bytes = kernel_sample_bytes(sample, ranges[i].address, &size);
        if (!bytes || size < ranges[i].size)
            return i;
        memcpy(ranges[i].bytes, bytes, ranges[i].size);
    }
    return count;
}

static void free_sample(struct kernel_sample *sample)
{
    if (!sample)
        return;
    vec_free(&sample->gvl_queue);
    vec_free(&sample->bytes);
    vec_free(&sample->byte_runs);
    vec_free(&sample->envs);
    vec_free(&sample->env_runs);
    free(sample);
}

void kernel_samples_free(sample_list *samples)
{
    vec_each (sample, samples)
        free_sample(*sample);
    vec_free(samples);
}

void kernel_sample_spare(struct kernel_program *program, struct kernel_sample *sample)
{
    if (sample && program && program->spares.count < MOST_SPARES)
        vec_push(&program->spares, sample);
    else
        free_sample(sample);
}

struct kernel_sample *sample_queue_next(struct sample_queue *queue)
{
    if (queue->taken < queue->samples.count)
        return queue->samples.items[queue->taken++];
    queue->taken = queue->samples.count = 0;
    return NULL;
}

/* The sample that this record is part of. One that never got its summary is overwritten. */
static struct kernel_sample **sample_of(struct kernel_program *program,
                                        const struct record_head *head)
{
    while (program->unfinished.count <= head->cpu)
        vec_push(&program->unfinished, NULL);
    struct kernel_sample **place = &program->unfinished.items[head->cpu];
    if (*place && (*place)->time == head->time)
        return place;
    if (!*place)
        *place = program->spares.count ? program->spares.items[--program->spares.count]
                                       : xcalloc(1, sizeof **place);
    struct kernel_sample *sample = *place;
    sample->memory.read = read_copied;
    sample->time = head->time;
    sample->gvl_queue.count = sample->bytes.count = sample->byte_runs.count = 0;
    sample->envs.count = sample->env_runs.count = 0;
    return place;
}

static void add_piece(struct kernel_sample *sample, const struct record_head *head)
{
    struct kernel_run *last = sample->byte_runs.count ? vec_last(&sample->byte_runs) : NULL;
    if (head->size == 0)
        return;
    if (head->kind == RECORD_QUEUE) {
        memcpy(vec_extend(&sample->gvl_queue, head->size / sizeof(remote_addr)), head + 1,
               head->size);
    } else if (head->kind == RECORD_ENVS) {
        size_t count = head->size / sizeof(struct kernel_env);
        vec_push(&sample->env_runs, {head->address, sample->envs.count, count});
        memcpy(vec_extend(&sample->envs, count), head + 1, head->size);
    } else {
        if (last && last->address + last->count == head->address)
            last->count += head->size;
        else
            vec_push(&sample->byte_runs, {head->address, sample->bytes.count, head->size});
        memcpy(vec_extend(&sample->bytes, head->size), head + 1, head->size);
    }
}

/* These three give the serial of the sample's process. */
static uint32_t add_summary(struct kernel_sample *sample, const struct summary_record *summary)
{
    const struct arch *arch = arch_host();
    struct register_set saved = {0};
    memcpy(&saved, summary->registers, arch->saved_registers_size);
    arch->read_registers(&saved, &sample->registers);
    sample->call = arch->read_saved_call(&saved);
    sample->is_in_system_call = sample->call.number >= 0;
    sample->cause = summary->head.kind == RECORD_TIMER    ? CAUSE_TIMER
                    : summary->head.kind == RECORD_SWITCH ? CAUSE_SWITCH
                                                          : CAUSE_REQUEST;
    sample->inner_tid = (pid_t)summary->tid;
    sample->is_copied = summary->outcome == COPY_DONE;
    sample->was_too_costly = summary->outcome == COPY_TOO_COSTLY;
    sample->thread = summary->head.address;
    sample->ractor = summary->ractor;
    sample->gvl_holder = summary->gvl_holder;
    sample->lock_owner = summary->lock_owner;
    sample->has_queue = summary->has_queue;
    return summary->process;
}

static uint32_t add_write(struct kernel_sample *sample, const struct watch_record *record)
{
    sample->cause = CAUSE_WRITE;
    sample->inner_tid = (pid_t)record->tid;
    sample->written = record->head.address;
    sample->value = record->value;
    return record->process;
}

static uint32_t add_hit(struct kernel_sample *sample, const struct trap_record *record)
{
    uint32_t serial = add_summary(sample, &record->summary);
    sample->cause = CAUSE_TRAP;
    sample->trap_address = record->address;
    sample->block = record->block;
    return serial;
}

int kernel_take_record(void *context, void *data, size_t size)
{
    (void)size;
    struct kernel_program *program = context;
    const struct record_head *head = data;
    struct kernel_sample **place = sample_of(program, head);
    if (head->kind < RECORD_TIMER) {
        add_piece(*place, head);
        return 0;
    }
    uint32_t serial = head->kind == RECORD_WATCH  ? add_write(*place, data)
                      : head->kind == RECORD_TRAP ? add_hit(*place, data)
                                                  : add_summary(*place, data);
    const struct open_process *open = table_find(&program->processes, &serial);
    if (!open)
        return 0;
    if ((*place)->cause == CAUSE_REQUEST) {
        kernel_sample_spare(program, open->process->answer);
        open->process->answer = *place;
    } else if ((*place)->cause == CAUSE_TRAP) {
        vec_push(&open->process->hits.samples, *place);
    } else {
        vec_push(&open->process->queue.samples, *place);
    }
    *place = NULL;
    return 0;
}
