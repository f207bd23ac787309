/* `rbsample layout`. */
#include "../sampling_options.h"
#include "rbsample/inspect/inspect.h"

#include <stdio.h>

struct arguments {
    struct sampling_arguments sampling;
    const char *file;
};

static error_t parse(int key, char *text, struct argp_state *state)
{
    struct arguments *arguments = state->input;
    if (key == ARGP_KEY_INIT)
        state->child_inputs[0] = &arguments->sampling;
    else if (key == ARGP_KEY_ARG && !arguments->file)
        arguments->file = text;
    else if (key == ARGP_KEY_END && !arguments->sampling.pid == !arguments->file)
        cli_usage_error(state, "give either --pid PID or an ELF file");
    else if (key == ARGP_KEY_END && arguments->file && arguments->sampling.layout_path)
        cli_usage_error(state, "--layout is checked against a live VM, so it needs --pid");
    else
        return ARGP_ERR_UNKNOWN;
    return 0;
}

static const struct argp parser = {
    .parser = parse,
    .children = cli_target_children,
    .args_doc = "--pid PID\nELF-FILE",
    .doc = "Print, as JSON, where a build of Ruby keeps the fields that rbsample reads.\v"
           "It comes from DWARF if there is any, and is otherwise a built-in one. Only with --pid "
           "is it checked against a live VM.\n\n"
           "Examples:\n"
           "  rbsample layout --pid 4242\n"
           "  rbsample layout /opt/ruby/lib/libruby.so > layout.json",
};

int cli_layout(int argc, char **argv)
{
    struct arguments arguments = {.sampling.options = RECORD_DEFAULTS};
    struct sampling_arguments *sampling = &arguments.sampling;
    cli_parse(&parser, argc, argv, 0, &arguments);

    struct error error;
    struct inspection found;
    if (!(arguments.file
              ? inspect_file_layout(arguments.file, &found.layout, &found.layout_warning, &error)
              : cli_load_layout(sampling, &error) &&
                    inspect_process(sampling->pid, &sampling->options, &found, &error)))
        return cli_fail(&error);
    if (*found.layout_warning.cause)
        cli_warn_error(&found.layout_warning);
    SCOPED_FREE char *json = ruby_layout_print(&found.layout);
    puts(json);
    return cli_finish_output(EXIT_SUCCESS);
}
