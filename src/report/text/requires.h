/* The tree of the files that were loaded. */
#pragma once

#include "overview.h"

#include <jansson.h>

void show_requires(struct overview *overview, enum profile_measure measure);
/* A short tree, if loading took enough of the time to be the answer. */
void show_slow_boot(struct overview *overview);
json_t *requires_json(const struct profile *profile, enum profile_measure measure);
