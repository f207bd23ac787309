/* Values as text for people. These belong in a round of reads (see values.h). */
#pragma once

#include "rbsample/ruby/values.h"

#define RUBY_UNREADABLE_TEXT "(unreadable)"

/* Whether a variable with this name may hold a password, a token or the like. */
bool ruby_name_is_secret(const char *name);

enum ruby_exposure {
    RUBY_EXPOSED,
    RUBY_WITHOUT_TEXT, /* for a value with no name to judge it by: Strings show only their class */
    RUBY_MASKED,
};

/*
 * One line of clean text that the caller frees. Numbers, Strings, Symbols, Arrays, Hashes, Ranges
 * and Structs read as `inspect` would print them, with "…" for what is too long or too deep. Any
 * other object is its class, as in `#<Order>`. "[FILTERED]" stands for any of the `secrets`, and
 * for any part that goes by a secret's name.
 */
char *ruby_value_inspect(struct ruby_vm *vm, ruby_value value, enum ruby_exposure exposure,
                         const ruby_value_list *secrets);

/* The descriptor of an IO, or -1. */
int ruby_io_descriptor(struct ruby_vm *vm, ruby_value io);
