/* The arguments that `report`, `annotate` and `view` have in common. */
#pragma once

#include "cli.h"

/* Each command lists those of these that it takes, with its own help. */
enum {
    OPTION_MEASURE = 0x100,
    OPTION_LIMIT,
    OPTION_SOURCE_ROOT,
    OPTION_FIRST_OWN /* for a command's other options */
};

struct cli_reading {
    struct report_options options;
    struct profile_filter filter;
    struct cli_limits limits;
};

/* For the keys that a command with cli_filter_children does not handle itself. */
error_t cli_parse_reading(struct cli_reading *reading, int key, char *value,
                          struct argp_state *state);
