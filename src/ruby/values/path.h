/* A path as it is kept once it has been parsed. */
#pragma once

#include "rbsample/ruby/path.h"

enum step_kind {
    STEP_SELF,
    STEP_LOCAL,
    STEP_ARGUMENT,
    STEP_IVAR,
    STEP_MEMBER,
    STEP_CLASS,
    STEP_STRING_KEY,
    STEP_SYMBOL_KEY,
    STEP_ELEMENT,
};

struct step {
    enum step_kind kind;
    char *name;
    int64_t index;
};

struct ruby_path {
    VEC(struct step) steps; /* the first, and only the first, starts from the frame */
};
