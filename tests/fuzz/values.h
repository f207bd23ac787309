/* Reading every value that a frame leads to, as text in the form of fixtures/values/show.rb. */
#pragma once

#include "rbsample/ruby/frame_values.h"

/*
 * The caller frees these. They are NULL if any part was unreadable. A part that a lookup by name,
 * key or index does not find as it was listed is marked with "!".
 */
char *fuzz_value_show(struct ruby_vm *vm, ruby_value value);
char *fuzz_locals_show(struct ruby_vm *vm, const struct ruby_frame *frame);
