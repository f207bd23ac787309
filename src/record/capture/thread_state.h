/* Saying what a thread is doing. */
#pragma once

#include "rbsample/record/capture/threads.h"

enum thread_state thread_state_of(const struct capture_thread *thread, bool in_kernel_running,
                                  const struct ruby_stack *stack);
/* Whether the innermost method is one that spends its time in system calls. */
bool thread_may_be_in_io(const struct ruby_stack *stack);
