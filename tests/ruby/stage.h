/* fixtures/values.rb, whose threads are each parked in a scene, with the reader attached. */
#pragma once

#include "ruby/probe.h"

#define INTERPRETED ARGS("-W0")

struct stage {
    struct probe *probe;
    struct ruby_vm *vm;
    json_t *truth; /* by scene */
};

struct stage stage_start(const char *ruby, const char *const *options);
/* Begins a round of reads, and gives the frame that called `park`. */
const struct ruby_frame *stage_enter(struct stage stage, const char *scene);
/* Compares every scene's self and locals with what Ruby said. */
void expect_scenes(struct stage stage);

/* Takes over `got_or_null`. */
void expect_shown(const char *what, char *got_or_null, const char *expected);
