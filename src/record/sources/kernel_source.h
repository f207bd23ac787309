/* Raw stacks from running threads, each copied by the eBPF program when a tick asks for it. */
#pragma once

#include "rbsample/record/sources/source.h"

struct stack_source *kernel_source_new(const struct source_setup *setup);
