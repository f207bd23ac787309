/* Choosing the source of running threads' stacks. A new way of capturing them is added here. */
#include "kernel_source.h"
#include "ptrace_source.h"

struct stack_source *running_source_new(const struct source_setup *setup)
{
    if (setup->context->kernel)
        return setup->kernel ? kernel_source_new(setup) : NULL;
    return setup->context->options->nonblocking ? NULL : ptrace_source_new(setup);
}
