/* The threads, one on each CPU, that the eBPF program wakes when a trap has been hit there. */
#include "internal.h"
#include "rbsample/base/alloc.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <linux/perf_event.h>
#include <poll.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

struct aimer {
    struct kernel_aimers *all;
    uint32_t cpu;
    int bell;
    struct perf_event_mmap_page *buffer; /* the bell's, which is never read */
    pthread_t thread;
};

struct kernel_aimers {
    struct kernel_program *program;
    int end; /* an eventfd */
    cpu_set_t cpus;
    VEC(struct aimer *) running;
};

static size_t buffer_size(void)
{
    return 2 * (size_t)getpagesize();
}

static void *run(void *argument)
{
    struct aimer *aimer = argument;
    struct kernel_aimers *all = aimer->all;
    struct kernel_program *program = all->program;
    struct trap_handler *handler = program->trap_handler;
    struct pollfd waited[] = {{.fd = aimer->bell, .events = POLLIN},
                              {.fd = all->end, .events = POLLIN}};
    while (poll(waited, ARRAY_COUNT(waited), -1) == 1 && waited[0].revents == POLLIN) {
        nanoseconds began = clock_read(CLOCK_THREAD_CPUTIME_ID);
        struct aimer_call call = program->globals->calls[aimer->cpu];
        if (kernel_traps_answer(program, &call) && pthread_mutex_trylock(&handler->lock) == 0) {
            handler->handle(handler, call.time);
            pthread_mutex_unlock(&handler->lock);
        }
        __atomic_fetch_add(&program->rows[call.place].trap_cost,
                           clock_read(CLOCK_THREAD_CPUTIME_ID) - began, __ATOMIC_RELAXED);
    }
    return NULL;
}

/* A perf event that counts nothing, and runs no program. */
static bool open_bell(struct aimer *aimer)
{
    struct perf_event_attr wanted = {.type = PERF_TYPE_SOFTWARE,
                                     .size = sizeof wanted,
                                     .config = PERF_COUNT_SW_BPF_OUTPUT,
                                     .sample_type = PERF_SAMPLE_RAW,
                                     .sample_period = 1,
                                     .wakeup_events = 1};
    aimer->bell =
        (int)syscall(SYS_perf_event_open, &wanted, -1, aimer->cpu, -1, PERF_FLAG_FD_CLOEXEC);
    /* The kernel overwrites a buffer that is mapped only for reading, so it is never full. */
    void *buffer = mmap(NULL, buffer_size(), PROT_READ, MAP_SHARED, aimer->bell, 0);
    aimer->buffer = buffer == MAP_FAILED ? NULL : buffer;
    return aimer->buffer && bpf_map_update_elem(aimer->all->program->bells_map, &aimer->cpu,
                                                &aimer->bell, BPF_ANY) == 0;
}

static void free_aimer(struct aimer *aimer)
{
    bpf_map_delete_elem(aimer->all->program->bells_map, &aimer->cpu);
    if (aimer->buffer)
        munmap(aimer->buffer, buffer_size());
    fd_release(&aimer->bell);
    free(aimer);
}

static bool start_thread(struct aimer *aimer)
{
    cpu_set_t own;
    pthread_attr_t wanted;
    CPU_ZERO(&own);
    CPU_SET(aimer->cpu, &own);
    pthread_attr_init(&wanted);
    pthread_attr_setaffinity_np(&wanted, sizeof own, &own);
    pthread_attr_setinheritsched(&wanted, PTHREAD_EXPLICIT_SCHED);
    pthread_attr_setschedpolicy(&wanted, SCHED_FIFO);
    pthread_attr_setschedparam(&wanted, &(struct sched_param){.sched_priority = 1});
    bool is_started = pthread_create(&aimer->thread, &wanted, run, aimer) == 0;
    pthread_attr_destroy(&wanted);
    return is_started;
}

struct kernel_aimers *kernel_aimers_start(struct kernel_program *program,
                                          struct trap_handler *handler)
{
    struct kernel_aimers *all = xcalloc(1, sizeof *all);
    *all = (struct kernel_aimers){program, .end = eventfd(0, EFD_CLOEXEC)};
    program->trap_handler = handler;
    if (!program->trap_sets) {
        program->trap_sets = xcalloc(PROCESS_LIMIT, sizeof *program->trap_sets);
        for (size_t i = 0; i < PROCESS_LIMIT; i++)
            pthread_mutex_init(&program->trap_sets[i].lock, NULL);
    }
    /* Our own affinity is no limit: the time that an aimer takes is meant to be the target's. */
    long count = sysconf(_SC_NPROCESSORS_CONF);
    for (uint32_t cpu = 0; all->end >= 0 && cpu < count && cpu < CPU_LIMIT; cpu++) {
        struct aimer *aimer = xcalloc(1, sizeof *aimer);
        *aimer = (struct aimer){.all = all, .cpu = cpu};
        if (!open_bell(aimer) || !start_thread(aimer)) {
            free_aimer(aimer);
            continue;
        }
        vec_push(&all->running, aimer);
        CPU_SET(cpu, &all->cpus);
    }
    if (all->running.count > 0)
        return all;
    kernel_aimers_stop(all);
    return NULL;
}

void kernel_aimers_stop(struct kernel_aimers *aimers)
{
    if (!aimers)
        return;
    eventfd_write(aimers->end, 1);
    vec_each (aimer, &aimers->running) {
        pthread_join((*aimer)->thread, NULL);
        free_aimer(*aimer);
    }
    aimers->program->trap_handler = NULL;
    vec_free(&aimers->running);
    fd_release(&aimers->end);
    free(aimers);
}

bool kernel_aimers_cover(const struct kernel_aimers *aimers, pid_t pid)
{
    cpu_set_t theirs;
    struct sched_param priority;
    errno = EPERM;
    if (!aimers || sched_getaffinity(pid, sizeof theirs, &theirs) != 0 ||
        sched_getparam(pid, &priority) != 0 || priority.sched_priority > 0)
        return false;
    CPU_OR(&theirs, &theirs, &aimers->cpus);
    return CPU_EQUAL(&theirs, &aimers->cpus);
}
