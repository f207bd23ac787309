/* The step that every source that reads the target's memory itself has in common. */
#pragma once

#include "rbsample/record/sources/source.h"

/* Fills `raw` for this tick. The machine stack is copied too if `raw->registers` say where it is.
 */
bool source_copy(const struct source_setup *setup, const struct stack_request *request,
                 bool is_stopped, struct raw_stack *raw);

/* How much of a machine stack is copied, in bytes. */
size_t source_machine_limit(const struct record_options *options);
