/* How threads got in each other's way. Each table is shown only if it has something to say. */
#pragma once

#include "overview.h"

#include <jansson.h>

void show_gvl(struct overview *overview);
void show_locks(struct overview *overview);
json_t *gvl_json(const struct profile *profile);
