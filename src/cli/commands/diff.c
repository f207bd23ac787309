/* The `diff` command. */
#include "gate.h"

struct request {
    char *names[SIDE_COUNT];
    struct gate gate;
};

static error_t parse_option(int key, char *value, struct argp_state *state)
{
    struct request *request = state->input;
    switch (key) {
    case ARGP_KEY_ARG:
        if (state->arg_num >= SIDE_COUNT)
            cli_usage_error(state, "`%s` is a third name: put each side's runs in a folder", value);
        request->names[state->arg_num] = value;
        return 0;
    case ARGP_KEY_END:
        if (state->arg_num < SIDE_COUNT)
            cli_usage_error(state, "name the base and the new recording, or two folders of them");
        return 0;
    default:
        return gate_parse_rest(&request->gate, key, state);
    }
}

static const struct argp parser = {
    .parser = parse_option,
    .args_doc = "BASE NEW",
    .doc = "Say which methods got slower or faster. BASE and NEW are recordings, or folders with "
           "a recording of each run. A verdict takes several runs a side.\v"
           "Examples:\n"
           "  rbsample diff before.rbsample after.rbsample\n"
           "  rbsample diff runs/base runs/new --fail-over 10% -o comment.md\n"
           "  rbsample diff runs/base runs/new -o change.html",
    .children = gate_children,
};

static bool add_side(const struct request *request, enum diff_side side, struct error *error)
{
    SCOPED(path_list_free) path_list paths = {0};
    if (!cli_list_folder(&paths, request->names[side], error))
        return gate_add(&request->gate, side, request->names[side], error);
    vec_each (path, &paths) {
        if (!gate_add(&request->gate, side, *path, error))
            return false;
    }
    return true;
}

int cli_diff(int argc, char **argv)
{
    struct request request = {0};
    cli_parse(&parser, argc, argv, 0, &request);

    struct error error;
    bool loaded = add_side(&request, SIDE_BASE, &error) && add_side(&request, SIDE_NEW, &error) &&
                  gate_open(&request.gate, &error);
    return gate_close(&request.gate, loaded, &error);
}
