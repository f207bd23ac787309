/* What a report says of sampled memory. */
#pragma once

#include "overview.h"

void say_memory(struct overview *overview);
/* What grew, what was kept and what was allocated, by line and by class. */
void show_memory(struct overview *overview, size_t rows);
/* For an estimated measure. Rows that rest on too few samples are counted, and not named. */
void show_estimates(struct overview *overview, enum profile_measure measure, enum profile_key key,
                    size_t rows);
