/* Choosing an architecture. To add one, give it a folder here and a place in this list. */
#include "rbsample/arch/arch.h"
#include "aarch64/aarch64.h"
#include "rbsample/base/alloc.h"
#include "x86_64/x86_64.h"

static const struct arch *const architectures[] = {&arch_aarch64, &arch_x86_64};

const struct arch *arch_for_machine(uint16_t machine)
{
    for (size_t at = 0; at < ARRAY_COUNT(architectures); at++)
        if (architectures[at]->machine == machine)
            return architectures[at];
    return NULL;
}

const struct arch *arch_named(const char *name)
{
    for (size_t at = 0; at < ARRAY_COUNT(architectures); at++)
        if (strcmp(architectures[at]->name, name) == 0)
            return architectures[at];
    return NULL;
}

const struct arch *arch_host(void)
{
    return &HOST_ARCH;
}
