/* Raw stacks from running threads, each stopped with ptrace for as long as the copy takes. */
#pragma once

#include "rbsample/record/sources/source.h"

struct stack_source *ptrace_source_new(const struct source_setup *setup);
