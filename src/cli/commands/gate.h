/* What `diff` and `compare` share: their options, and going from recordings to an exit status. */
#pragma once

#include "../cli.h"
#include "rbsample/diff/diff.h"

struct gate {
    bool enforced; /* --fail-over was given, so the verdict is the exit status */
    double threshold;
    bool has_format;
    struct diff_options options;
    struct cli_limits limits;
    const char *output; /* NULL for standard output */
    struct output_file file;
    struct diff *diff;
};

/* The children of a command's parser, which passes its unknown keys on with a zeroed gate. */
extern const struct argp_child gate_children[];
error_t gate_parse_rest(struct gate *gate, int key, struct argp_state *state);

/* Opens the output, so that a bad name is known before any long work. */
bool gate_open(struct gate *gate, struct error *error);

/* Adds one recording as a run. */
bool gate_add(const struct gate *gate, enum diff_side side, char *path, struct error *error);
/* Writes the verdict, or says why the runs are not all there. Frees the gate, and gives the status.
 */
int gate_close(struct gate *gate, bool has_runs, const struct error *error);
