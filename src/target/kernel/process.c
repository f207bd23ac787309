/* Telling the eBPF program of a process, and handing out the samples that it takes there. */
#include "internal.h"
#include "rbsample/base/alloc.h"
#include "rbsample/target/live/procfs.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>

/* The kernel's own dev_t is not the one that stat gives. */
enum {
    KERNEL_MINOR_BITS = 20
};

/* Finds the process's pid namespace a place in the program's list. Sets errno. */
static bool place_namespace(struct kernel_program *program, struct kernel_process *process)
{
    struct stat status;
    if (fstatat(process->directory, "ns/pid", &status, 0) != 0)
        return false;
    struct pid_namespace own = {major(status.st_dev) << KERNEL_MINOR_BITS | minor(status.st_dev),
                                status.st_ino};
    struct globals *globals = program->globals;
    uint32_t place = NAMESPACE_LIMIT;
    for (uint32_t i = NAMESPACE_LIMIT; i-- > 0;) {
        if (program->namespace_users[i] == 0) {
            place = i;
        } else if (memcmp(&globals->namespaces[i], &own, sizeof own) == 0) {
            place = i;
            break;
        }
    }
    errno = ENOSPC;
    if (place == NAMESPACE_LIMIT)
        return false;
    globals->namespaces[place] = own;
    if (globals->namespace_count <= place)
        globals->namespace_count = place + 1;
    program->namespace_users[place]++;
    process->key.pid_namespace = place;
    return true;
}

/* Rows are used in turn, so that a program which is still running in an old one does no harm. */
static bool add_row(struct kernel_program *program, struct kernel_process *process,
                    const struct kernel_plan *plan)
{
    errno = ENOSPC;
    if (program->processes.count >= PROCESS_LIMIT)
        return false;
    uint32_t serial = ++program->last_serial;
    while (!serial || program->rows[serial % PROCESS_LIMIT].serial)
        serial = ++program->last_serial;
    uint32_t place = serial % PROCESS_LIMIT;
    process->row = &program->rows[place];
    *process->row =
        (struct process_row){*plan, serial, process->key.pid_namespace, .grid.slot = SECOND};
    table_put(&program->processes, &serial, NULL)->process = process;
    return bpf_map_update_elem(program->places_map, &process->key, &place, BPF_ANY) == 0;
}

struct kernel_process *kernel_process_open(struct kernel_program *program, pid_t pid,
                                           const struct kernel_plan *plan, struct error *error)
{
    struct kernel_process *process = xcalloc(1, sizeof *process);
    SCOPED_FREE char *path = xasprintf("/proc/%d", pid);
    process->pid = pid;
    process->directory = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (process->directory >= 0 && place_namespace(program, process)) {
        process->program = program;
        process->key.id = (uint32_t)procfs_inner_id(process->directory, pid, NULL);
        if (add_row(program, process, plan))
            return process;
    }
    error_set(error, "the eBPF program cannot take on process %d: %s", pid, strerror(errno));
    kernel_process_free(process);
    return NULL;
}

void kernel_process_close(struct kernel_process *process)
{
    struct kernel_program *program = process->program;
    if (!program)
        return;
    kernel_traps_stop(process);
    if (process->row) {
        bpf_map_delete_elem(program->places_map, &process->key);
        table_remove(&program->processes, &process->row->serial);
        process->row->serial = 0;
    }
    if (--program->namespace_users[process->key.pid_namespace] == 0)
        program->globals->namespaces[process->key.pid_namespace].inode = 0;
    process->program = NULL;
}

void kernel_process_free(struct kernel_process *process)
{
    if (!process)
        return;
    kernel_process_close(process);
    kernel_events_close_all(process);
    for (struct kernel_sample *sample; (sample = kernel_process_next(process));)
        kernel_process_release(process, sample);
    kernel_process_release(process, process->answer);
    for (struct kernel_sample *sample; (sample = kernel_traps_next(process));)
        kernel_process_release(process, sample);
    vec_free(&process->queue.samples);
    vec_free(&process->hits.samples);
    fd_release(&process->directory);
    free(process);
}

void kernel_process_set_label_key(struct kernel_process *process, uint64_t key)
{
    if (process->row->plan.label_key != key)
        process->row->plan.label_key = key;
}

void kernel_process_add_thread(struct kernel_process *process, pid_t inner_tid, remote_addr thread,
                               remote_addr ractor)
{
    bpf_map_update_elem(process->program->threads_map,
                        &(struct task_key){process->key.pid_namespace, (uint32_t)inner_tid},
                        &(struct thread_row){.thread = thread, .ractor = ractor}, BPF_ANY);
}

struct kernel_sample *kernel_process_next(struct kernel_process *process)
{
    return sample_queue_next(&process->queue);
}

void kernel_process_release(struct kernel_process *process, struct kernel_sample *sample)
{
    kernel_sample_spare(process->program, sample);
}

uint64_t kernel_process_switches(const struct kernel_process *process)
{
    return __atomic_load_n(&process->row->switches, __ATOMIC_RELAXED);
}

/* Gives its place, or PENDING_LIMIT if there is none. */
static size_t find_overdue(const struct kernel_process *process, nanoseconds before,
                           struct pending_wait *found)
{
    const struct process_row *row = process->row;
    size_t place = 0;
    for (; place < PENDING_LIMIT; place++) {
        *found = *(const volatile struct pending_wait *)&row->pending[place];
        if (found->tid && memcmp(found, &process->told[place], sizeof *found) != 0 &&
            grid_instant(&row->grid, grid_slot_after(&row->grid, found->since)) <= before)
            break;
    }
    return place;
}

bool kernel_process_has_overdue(const struct kernel_process *process, nanoseconds before)
{
    return find_overdue(process, before, &(struct pending_wait){0}) < PENDING_LIMIT;
}

bool kernel_process_take_overdue(struct kernel_process *process, nanoseconds before,
                                 struct kernel_wait *wait)
{
    struct pending_wait found;
    size_t place = find_overdue(process, before, &found);
    if (place == PENDING_LIMIT)
        return false;
    process->told[place] = found;
    *wait = (struct kernel_wait){(pid_t)found.tid, found.since, found.held_gvl};
    return true;
}
