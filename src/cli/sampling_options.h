/* The options that every command which samples has in common. */
#pragma once

#include "cli.h"
#include "rbsample/record/options.h"

struct sampling_arguments {
    struct record_options options;
    bool needs_pid; /* set beforehand, to make leaving --pid out wrong usage */
    pid_t pid;
    const char *layout_path;
    const char *rules_path;
    struct ruby_layout layout;
};

/* A child parser for --pid and --layout; and one that adds how to sample. Both fill the above. */
extern const struct argp_child cli_target_children[];
extern const struct argp_child cli_sampling_children[];
/* That with --capture, for a command that goes on sampling; and then the limits too. */
extern const struct argp_child cli_capture_children[];
extern const struct argp_child cli_sampling_and_limits_children[];

/* Reads the files of --layout and --label-rules, if any, and points the options at them. */
bool cli_load_layout(struct sampling_arguments *arguments, struct error *error);
