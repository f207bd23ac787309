/* Keeping a process's watchpoints and the eBPF program's rows for them aimed alike. */
#include "internal.h"

static struct trap_set *set_of(const struct kernel_process *process)
{
    return &process->program->trap_sets[process->row - process->program->rows];
}

bool kernel_traps_start(struct kernel_process *process)
{
    fd_list events = {0};
    if (!kernel_events_open_traps(process, &events))
        return false;
    memset(process->row->traps, 0, sizeof process->row->traps);
    process->row->trap_block = 1;
    struct trap_set *set = set_of(process);
    pthread_mutex_lock(&set->lock);
    memset(set->traps, 0, sizeof set->traps);
    set->events = events;
    set->is_attended = false;
    pthread_mutex_unlock(&set->lock);
    process->has_traps = true;
    return true;
}

void kernel_traps_stop(struct kernel_process *process)
{
    if (!process->has_traps)
        return;
    struct trap_set *set = set_of(process);
    pthread_mutex_lock(&set->lock);
    fd_list events = set->events;
    set->events = (fd_list){0};
    pthread_mutex_unlock(&set->lock);
    kernel_events_close(&events);
    process->has_traps = false;
    kernel_program_drain(process->program);
    for (struct kernel_sample *sample; (sample = kernel_traps_next(process));)
        kernel_sample_spare(process->program, sample);
}

/* The caller has the set's lock. */
static void aim(struct trap_set *set, struct process_row *row, size_t index,
                struct kernel_aim wanted)
{
    struct trap *trap = &set->traps[index];
    row->traps[index].address = wanted.address;
    if (trap->aim.address == wanted.address && trap->aim.is_instruction == wanted.is_instruction)
        return;
    trap->aim = wanted;
    for (size_t i = index; i < set->events.count; i += TRAP_LIMIT)
        kernel_event_aim(set->events.items[i], wanted);
}

static void aim_at_next(struct trap_set *set, struct process_row *row, size_t index)
{
    const struct trap *trap = &set->traps[index];
    remote_addr address = trap->next < trap->count ? trap->addresses[trap->next] : 0;
    aim(set, row, index, (struct kernel_aim){address, false});
}

void kernel_trap_count(struct kernel_process *process, size_t trap, remote_addr address,
                       bool is_instruction)
{
    struct trap_set *set = set_of(process);
    pthread_mutex_lock(&set->lock);
    set->traps[trap].count = 0;
    process->row->traps[trap].is_counted = true;
    aim(set, process->row, trap, (struct kernel_aim){address, address && is_instruction});
    pthread_mutex_unlock(&set->lock);
}

void kernel_traps_set_block(struct kernel_process *process, uint64_t block)
{
    process->row->trap_block = block;
}

void kernel_trap_follow(struct kernel_process *process, size_t trap, const remote_addr *addresses,
                        size_t count)
{
    struct trap_set *set = set_of(process);
    struct trap *own = &set->traps[trap];
    pthread_mutex_lock(&set->lock);
    own->next = 0;
    own->count = count < TRAP_MOST_ADDRESSES ? count : TRAP_MOST_ADDRESSES;
    memcpy(own->addresses, addresses, own->count * sizeof *addresses);
    process->row->traps[trap].is_counted = false;
    aim_at_next(set, process->row, trap);
    pthread_mutex_unlock(&set->lock);
}

void kernel_traps_attend(struct kernel_process *process, bool is_attended)
{
    set_of(process)->is_attended = is_attended;
}

bool kernel_traps_answer(struct kernel_program *program, const struct aimer_call *call)
{
    if (call->need == NEED_HANDLER)
        return true;
    struct trap_set *set = &program->trap_sets[call->place];
    struct trap *trap = &set->traps[call->trap];
    pthread_mutex_lock(&set->lock);
    /* It may have been given other words since. */
    if (set->events.count && trap->next < trap->count &&
        trap->addresses[trap->next] == call->address) {
        trap->next = call->need == NEED_NEXT_AIM ? trap->next + 1 : trap->count;
        aim_at_next(set, &program->rows[call->place], call->trap);
    }
    pthread_mutex_unlock(&set->lock);
    return set->is_attended;
}

struct kernel_sample *kernel_traps_next(struct kernel_process *process)
{
    return sample_queue_next(&process->hits);
}

nanoseconds kernel_traps_take_cost(struct kernel_process *process)
{
    return __atomic_exchange_n(&process->row->trap_cost, 0, __ATOMIC_RELAXED);
}
