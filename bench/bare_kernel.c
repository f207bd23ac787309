/*
 * The floor under any sampler that copies in the kernel: a timer on the main thread, a copy of its
 * stacks, and a reader that empties the ring and does nothing with what is in it.
 */
#include "bare_kernel.h"
#include "rbsample/record/discovery/discovery.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <linux/perf_event.h>
#include <signal.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <unistd.h>

extern const unsigned char embedded_bare_kernel_bpf_o[];
extern const size_t embedded_bare_kernel_bpf_o_size;

static int timer = -1;
static unsigned long taken;

static void toggle(int signal)
{
    static volatile sig_atomic_t paused;
    (void)signal;
    paused = !paused;
    /* NOLINTNEXTLINE(bugprone-signal-handler,cert-sig30-c): ioctl is a bare system call. */
    ioctl(timer, paused ? PERF_EVENT_IOC_DISABLE : PERF_EVENT_IOC_ENABLE, 0);
}

static int count_copy(void *context, void *copy, size_t size)
{
    (void)context;
    (void)copy;
    taken += size > 0;
    return 0;
}

static bool make_plan(pid_t pid, struct bare_plan *plan)
{
    struct error error;
    struct record_options options = RECORD_DEFAULTS;
    struct ruby_world world = {0};
    SCOPED(discovery_free_scoped) struct discovery *discovery = discovery_new(&options);
    struct target *target = discovery_attach_one(discovery, pid, &error);
    if (!target || !ruby_world_update(target->vm, &world))
        return false;
    const struct ruby_layout *l = &ruby_vm_info(target->vm)->layout;
    *plan = (struct bare_plan){
        world.main_thread,          (uint32_t)l->thread_ec, (uint32_t)l->ec_stack,
        (uint32_t)l->ec_stack_size, (uint32_t)l->ec_cfp,    (uint32_t)l->ec_machine_stack,
        (uint32_t)l->frame_size,    (uint32_t)l->frame_ep,  arch_host()->saved_sp_word};
    ruby_world_free(&world);
    return true;
}

static struct ring_buffer *start(pid_t pid, nanoseconds period)
{
    struct bare_plan plan;
    struct bpf_object *object =
        bpf_object__open_mem(embedded_bare_kernel_bpf_o, embedded_bare_kernel_bpf_o_size, NULL);
    if (!object || bpf_object__load(object) != 0 || !make_plan(pid, &plan))
        return NULL;
    bpf_map_update_elem(bpf_object__find_map_fd_by_name(object, "plans"), &(uint32_t){0}, &plan, 0);
    struct perf_event_attr wanted = {.type = PERF_TYPE_SOFTWARE,
                                     .size = sizeof wanted,
                                     .config = PERF_COUNT_SW_CPU_CLOCK,
                                     .sample_period = period};
    timer = (int)syscall(SYS_perf_event_open, &wanted, pid, -1, -1, 0);
    int program = bpf_program__fd(bpf_object__find_program_by_name(object, "on_timer"));
    if (timer < 0 || ioctl(timer, PERF_EVENT_IOC_SET_BPF, program) != 0)
        return NULL;
    return ring_buffer__new(bpf_object__find_map_fd_by_name(object, "ring"), count_copy, NULL,
                            NULL);
}

int main(int argc, char **argv)
{
    unsigned long rate = argc == 4 ? strtoul(argv[2], NULL, 10) : 0;
    if (!rate) {
        fputs("usage: bare_kernel PID HZ SECONDS\nPrints how many samples it took. SIGUSR1 pauses "
              "and resumes it.\n",
              stderr);
        return 2;
    }
    struct ring_buffer *ring = start((pid_t)strtol(argv[1], NULL, 10), SECOND / rate);
    if (!ring) {
        perror("bare_kernel: cannot sample that process");
        return 1;
    }
    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = toggle}, NULL);
    for (nanoseconds end = clock_now() + strtoul(argv[3], NULL, 10) * SECOND; clock_now() < end;) {
        clock_sleep_until(clock_now() + 50 * MILLISECOND);
        ring_buffer__consume(ring);
    }
    printf("%lu\n", taken);
    return 0;
}
