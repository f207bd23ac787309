/*
 * Attaching while debug files are fetched. They are waited for only before sampling has begun on a
 * process that was named. Otherwise each is used from the moment that it arrives.
 */
#include "candidate.h"

static enum ruby_attach attach(struct discovery *discovery, struct candidate *candidate,
                               struct ruby_vm **vm)
{
    *vm = NULL;
    return ruby_vm_attach(discovery->builds, candidate->space, &candidate->process->memory, vm,
                          &candidate->reason);
}

struct error discovery_debuginfod_warning(struct discovery *discovery)
{
    return discovery->fetcher ? debug_fetcher_warning(discovery->fetcher) : (struct error){0};
}

enum ruby_attach candidate_attach_vm(struct discovery *discovery, struct candidate *candidate,
                                     struct ruby_vm **vm)
{
    struct debug_fetcher *fetcher = discovery->fetcher;
    enum ruby_attach outcome = attach(discovery, candidate, vm);
    if (!fetcher || outcome == RUBY_ABSENT)
        return outcome;
    elf_space_fetch_debug(candidate->space, fetcher);
    if (!debug_fetcher_is_busy(fetcher))
        return outcome;
    if (discovery->may_wait) {
        if (*vm)
            ruby_vm_free(*vm);
        debug_fetcher_wait(fetcher);
        return attach(discovery, candidate, vm);
    }
    /* The DWARF that is on its way may give the layout that it lacks. */
    return outcome == RUBY_ATTACHED ? outcome : RUBY_NOT_READY;
}
