/* The options that move the limits on loading recordings and on writing from them. */
#include "cli.h"

enum {
    OPTION_MAX_MEMORY = 0x1200,
    OPTION_MAX_OUTPUT,
};

static error_t parse_option(int key, char *value, struct argp_state *state)
{
    const struct cli_limits *limits = state->input;
    switch (key) {
    case OPTION_MAX_MEMORY:
        *limits->max_memory = cli_parse_nonzero_size(state, "--max-memory", value);
        return 0;
    case OPTION_MAX_OUTPUT:
        *limits->max_output = cli_parse_nonzero_size(state, "--max-output", value);
        return 0;
    default:
        return ARGP_ERR_UNKNOWN;
    }
}

static const struct argp_option options[] = {
    {"max-memory", OPTION_MAX_MEMORY, "SIZE",
     .doc = "The most memory for loading recordings (default: 4G)"},
    {"max-output", OPTION_MAX_OUTPUT, "SIZE",
     .doc = "The largest profile or report, before compression (default: 1G)"},
    {0},
};

const struct argp cli_limits_argp = {.options = options, .parser = parse_option};
