/* Parsing what to read from a recording, and how to show it. */
#include "reading.h"

error_t cli_parse_reading(struct cli_reading *reading, int key, char *value,
                          struct argp_state *state)
{
    struct report_options *options = &reading->options;
    switch (key) {
    case ARGP_KEY_INIT:
        reading->limits = (struct cli_limits){&reading->filter.max_memory, &options->max_output};
        state->child_inputs[0] = &reading->filter;
        state->child_inputs[1] = &reading->limits;
        return 0;
    case OPTION_MEASURE:
        options->has_measure = true;
        options->measure = cli_parse_measure(state, value);
        return 0;
    case OPTION_LIMIT:
        options->limit = cli_parse_integer(state, "--limit", value, 1, UINT32_MAX);
        return 0;
    case OPTION_SOURCE_ROOT:
        options->source_root = cli_parse_folder(state, "--source-root", value);
        return 0;
    case ARGP_KEY_NO_ARGS:
        cli_demand_recording(state);
    default:
        return ARGP_ERR_UNKNOWN;
    }
}
