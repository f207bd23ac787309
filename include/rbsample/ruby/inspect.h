/* Values as text for people. These belong in a round of reads (see values.h). */
#pragma once

#include "rbsample/base/table.h"
#include "rbsample/ruby/values.h"

#define RUBY_UNREADABLE_TEXT "(unreadable)"

/* Whether a variable with this name may hold a password, a token or the like. */
bool ruby_name_is_secret(const char *name);

enum ruby_exposure {
    RUBY_EXPOSED,
    RUBY_WITHOUT_TEXT, /* for a value with no name to judge it by: Strings show only their class */
    RUBY_MASKED,
};

/* A value that stays masked under any name. */
struct ruby_secret {
    ruby_value value;
    int levels; /* of its contents, that have been added too */
};
typedef TABLE(struct ruby_secret) ruby_secret_set;

/*
 * One line of clean text that the caller frees. Numbers, Strings, Symbols, Arrays, Hashes, Ranges
 * and Structs read as `inspect` would print them, with "…" for what is too long or too deep. Any
 * other object is its class, as in `#<Order>`. "[FILTERED]" stands for any of the `secrets`, and
 * for any part that goes by a secret's name. Such a part joins them, with its contents.
 */
char *ruby_value_inspect(struct ruby_vm *vm, ruby_value value, enum ruby_exposure exposure,
                         ruby_secret_set *secrets);
/* Only adds to `secrets` what that would. */
void ruby_value_find_secrets(struct ruby_vm *vm, ruby_value value, enum ruby_exposure exposure,
                             ruby_secret_set *secrets);

/* The descriptor of an IO, or -1. */
int ruby_io_descriptor(struct ruby_vm *vm, ruby_value io);
