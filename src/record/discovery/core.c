/* Attaching to a core file, which gets one try since it never changes. */
#include "rbsample/target/core/core.h"
#include "candidate.h"
#include "rbsample/target/live/process.h"

/*
 * Ruby reports a crash from a signal handler, on a stack of its own, and ends the process there. So
 * the core has the registers of that handler, and those of the fault are in the signal's frame.
 */
static void return_to_fault(struct target *target)
{
    struct process *process = target->process;
    struct core_crash crash = core_crash(process);
    if (!crash.signal)
        return;
    struct native_copy copy = {.registers = crash.registers};
    SCOPED_FREE uint8_t *bytes = core_crash_stack(process, &copy.size);
    copy.bytes = bytes;
    struct native_signal fault;
    if (native_find_signal(target->unwinder, &copy, &fault))
        core_set_fault(process, fault.number, &fault.interrupted);
}

static void explain_failure(const struct candidate *candidate, const char *path, bool has_warned,
                            struct error *error)
{
    if (has_warned) {
        error_set(error, "the Ruby VM in %s cannot be read without what is missing", path);
    } else if (candidate->outcome == RUBY_ABSENT) {
        SCOPED_FREE char *title = process_title(candidate->process);
        error_set(error, "%s (%s) is not the core of a Ruby process", path, title ? title : "");
    } else {
        error_set(error, "cannot read the process in %s: %s", path, candidate->reason.cause);
        error_remedy(error, "%s",
                     candidate->outcome == RUBY_NOT_READY
                         ? "Ruby was starting or ending, or the core is damaged."
                         : candidate->reason.remedy);
    }
}

struct target *discovery_attach_core(struct discovery *discovery, const char *path,
                                     const char *root, struct error *error)
{
    live_set_descriptor_limit(UINT64_MAX);
    struct process *process = core_process_open(path, root, error);
    if (!process)
        return NULL;
    struct candidate *candidate = xcalloc(1, sizeof *candidate);
    vec_push(&discovery->candidates, candidate);
    candidate->stat.pid = process->pid;
    candidate->process = process;
    candidate->space = elf_space_new(discovery->images, &process->space);
    /* Every file that is missing is named, however many there are. */
    bool has_warned = false;
    for (struct error warning; core_next_warning(process, &warning); has_warned = true)
        vec_push(&discovery->warnings, warning);

    struct ruby_vm *vm = NULL;
    discovery->may_wait = true;
    candidate->outcome = candidate_attach_vm(discovery, candidate, &vm);
    if (candidate->outcome != RUBY_ATTACHED) {
        explain_failure(candidate, path, has_warned, error);
        return NULL;
    }
    candidate_make_target(discovery, candidate, vm);
    return_to_fault(candidate->target);
    return candidate->target;
}
