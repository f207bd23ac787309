/* A failure as the user will read it: its cause, then its remedy. The caller owns it. */
#pragma once

#include <stdbool.h>

struct error {
    char cause[768];
    char remedy[768]; /* empty when there is none */
    bool is_limit;    /* nothing is broken: more was asked for than a limit allows */
};

/* Sets the cause and clears the remedy. Returns false, for `return error_set(...)`. */
bool error_set(struct error *error, const char *format, ...) __attribute__((format(printf, 2, 3)));
/* Adds the remedy to a cause that is already set. Returns false. */
bool error_remedy(struct error *error, const char *format, ...)
    __attribute__((format(printf, 2, 3)));
