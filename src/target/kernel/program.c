/* Loading the eBPF program, and saying why the kernel will not have it. */
#include "internal.h"
#include "rbsample/arch/arch.h"
#include "rbsample/base/alloc.h"
#include "rbsample/target/live/access.h"
#include "rbsample/target/live/procfs.h"

#include <bpf/libbpf.h>
#include <errno.h>
#include <linux/capability.h>
#include <poll.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <sys/utsname.h>

extern const unsigned char embedded_capture_bpf_o[];
extern const size_t embedded_capture_bpf_o_size;

static const size_t ROWS_SIZE = PROCESS_LIMIT * sizeof(struct process_row);

/* The program is tried all the same, since a distribution may have added what it needs. */
static bool is_too_old(const char *release)
{
    return strverscmp(release, "5.15") < 0;
}

static bool explain(const char *step, int cause, struct error *error)
{
    struct utsname kernel = {0};
    uname(&kernel);
    error_set(error, "the kernel refused %s: %s", step, strerror(cause));
    if (!procfs_shows_calls())
        return error_remedy(error, "This needs Linux itself, and no sandbox such as gVisor.");
    if (is_too_old(kernel.release))
        return error_remedy(error, "This needs Linux 5.15 or later, not %s, and root.",
                            kernel.release);
    if (cause != EPERM && cause != EACCES)
        return error_remedy(error, "This needs a kernel built with CONFIG_DEBUG_INFO_BTF, and no "
                                   "sandbox that hides bpf or perf_event_open.");
    if (proc_has_capability(CAP_SYS_ADMIN))
        return error_remedy(error,
                            "rbsample has the capabilities, so look for a user namespace, "
                            "lockdown or a security policy. If there is none, report "
                            "that the verifier of Linux %s rejects it.",
                            kernel.release);
    return error_remedy(
        error,
        "Run as root, or with CAP_BPF and CAP_PERFMON. Debian's and Ubuntu's "
        "kernels want CAP_SYS_ADMIN too, unless kernel.perf_event_paranoid is 2 or "
        "less.%s",
        proc_in_container() ? " Give this container those capabilities, or run on the host." : "");
}

static int map_fd(const struct kernel_program *program, const char *name)
{
    return bpf_object__find_map_fd_by_name(program->object, name);
}

static void *map_memory(const struct kernel_program *program, const char *name, size_t size)
{
    void *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, map_fd(program, name), 0);
    return memory == MAP_FAILED ? NULL : memory;
}

static bool load(struct kernel_program *program)
{
    static const char *const handlers[] = {
        [CAUSE_TIMER] = "on_timer", [CAUSE_SWITCH] = "on_switch", [CAUSE_REQUEST] = "on_request",
        [CAUSE_WRITE] = "on_write", [CAUSE_TRAP] = "on_trap",
    };
    libbpf_set_print(NULL);
    LIBBPF_OPTS(bpf_object_open_opts, options, .object_name = "rbsample");
    program->object =
        bpf_object__open_mem(embedded_capture_bpf_o, embedded_capture_bpf_o_size, &options);
    if (!program->object || bpf_object__load(program->object) != 0)
        return false;
    for (size_t i = 0; i < ARRAY_COUNT(handlers); i++)
        program->handlers[i] =
            bpf_program__fd(bpf_object__find_program_by_name(program->object, handlers[i]));
    program->places_map = map_fd(program, "places");
    program->bells_map = map_fd(program, "bells");
    program->threads_map = map_fd(program, "threads");

    program->rows = map_memory(program, "processes", ROWS_SIZE);
    struct globals *globals = program->globals = map_memory(program, "globals", sizeof *globals);
    if (!globals || !program->rows)
        return false;
    globals->registers_size = arch_host()->saved_registers_size;
    globals->sp_word = arch_host()->saved_sp_word;
    program->ring = ring_buffer__new(map_fd(program, "ring"), kernel_take_record, program, NULL);
    return program->ring != NULL;
}

struct kernel_program *kernel_program_load(struct error *error)
{
    struct kernel_program *program = xcalloc(1, sizeof *program);
    program->own_events[0] = program->own_events[1] = -1;
    program->bell = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    if (!load(program))
        explain("the eBPF program", errno, error);
    else if (!kernel_events_probe(program))
        explain("perf_event_open", errno, error);
    else
        return program;
    kernel_program_free(program);
    return NULL;
}

void kernel_program_free(struct kernel_program *program)
{
    if (!program)
        return;
    for (size_t i = 0; i < ARRAY_COUNT(program->own_events); i++)
        fd_release(&program->own_events[i]);
    fd_release(&program->bell);
    ring_buffer__free(program->ring);
    if (program->globals)
        munmap(program->globals, sizeof *program->globals);
    if (program->rows)
        munmap(program->rows, ROWS_SIZE);
    bpf_object__close(program->object);
    free(program->trap_sets);
    table_free(&program->processes);
    kernel_samples_free(&program->unfinished);
    kernel_samples_free(&program->spares);
    free(program);
}

void kernel_program_drain(struct kernel_program *program)
{
    ring_buffer__consume(program->ring);
}

void kernel_program_wait(struct kernel_program *program, nanoseconds time)
{
    nanoseconds now = clock_now();
    struct timespec left = clock_timespec(time > now ? time - now : 0);
    struct pollfd waited[] = {{.fd = ring_buffer__epoll_fd(program->ring), .events = POLLIN},
                              {.fd = program->bell, .events = POLLIN}};
    if (ppoll(waited, ARRAY_COUNT(waited), &left, NULL) > 0 && waited[1].revents)
        eventfd_read(program->bell, &(eventfd_t){0});
}

void kernel_program_interrupt(struct kernel_program *program)
{
    eventfd_write(program->bell, 1);
}

uint64_t kernel_program_overflows(const struct kernel_program *program)
{
    return __atomic_load_n(&program->globals->overflows, __ATOMIC_RELAXED);
}

nanoseconds kernel_program_spent(const struct kernel_program *program)
{
    return __atomic_load_n(&program->globals->spent, __ATOMIC_RELAXED);
}
