/* The tables of a report, each with its heading. `rows` gives way to the user's --limit. */
#pragma once

#include "overview.h"

/* Shows nothing if there would be fewer than `fewest` rows. */
void show_ranking(struct overview *overview, enum profile_measure measure, enum profile_key key,
                  size_t rows, size_t fewest);
/* By self time and then, if that leaves some out, by total time. */
void show_methods(struct overview *overview, enum profile_measure measure, enum profile_key key,
                  size_t rows);
void show_native(struct overview *overview);
/* Shows nothing if the application's own code has next to no part in it. */
void show_own_lines(struct overview *overview, enum profile_measure measure, size_t rows);
void show_waits(struct overview *overview);
void show_peers(struct overview *overview);
void say_if_no_peers(struct overview *overview);
