/* The table of commands. */
#include "../cli.h"

#include <stdio.h>
#include <string.h>

struct command {
    const char *name;
    int (*run)(int argc, char **argv);
    const char *purpose;
};

static const struct command commands[] = {
    {"record", cli_record, "Profile a running process, or a command"},
    {"snapshot", cli_snapshot, "Print what every thread is doing now, and any deadlock"},
    {"heap", cli_heap, "Say what is on a Ruby's heap, and what keeps it alive"},
    {"report", cli_report, "Say where the time went, or convert a recording"},
    {"requests", cli_requests,
     "Count and time each request, job and test, and explain the slow ones"},
    {"annotate", cli_annotate, "Show source code beside the time spent on each line"},
    {"top", cli_top, "Watch a running Ruby's threads and hottest methods"},
    {"view", cli_view, "Open a recording in the Firefox Profiler, or as a flame graph"},
    {"daemon", cli_daemon, "Sample without end, keep the recent past and serve it"},
    {"doctor", cli_doctor, "Check whether a process can be profiled, and what would be missing"},
    {"layout", cli_layout, "Print where a build of Ruby keeps its VM's fields"},
    {"diff", cli_diff, "Say which methods got slower between two sets of recordings"},
    {"compare", cli_compare, "Run two commands in pairs, and fail if the new one is slower"},
};

static void print_help(FILE *stream)
{
    (void)fputs("Usage: rbsample COMMAND [OPTION...]\n"
                "  or:  rbsample --version\n"
                "Profile Ruby programs from outside, with nothing loaded into them.\n\n"
                "Commands:\n",
                stream);
    for (size_t i = 0; i < ARRAY_COUNT(commands); i++)
        (void)fprintf(stream, "  %-10s %s\n", commands[i].name, commands[i].purpose);
    (void)fputs("\nExamples:\n"
                "  rbsample record -o app.json.gz -- ruby app.rb\n"
                "  rbsample record --pid 4242 --duration 30s\n"
                "  rbsample report app.rbsample\n\n"
                "`rbsample COMMAND --help` lists a command's options.\n",
                stream);
}

static int run_command(const char *name, int argc, char **argv)
{
    for (size_t i = 0; i < ARRAY_COUNT(commands); i++) {
        if (strcmp(commands[i].name, name) != 0)
            continue;
        SCOPED_FREE char *title = xasprintf("rbsample %s", name);
        argv[0] = title;
        return commands[i].run(argc, argv);
    }
    struct error error;
    error_set(&error, *name == '-' ? "name a command before `%s`" : "there is no command `%s`",
              name);
    error_remedy(&error, "`rbsample --help` lists them.");
    cli_fail(&error);
    return EXIT_USAGE;
}

int main(int argc, char **argv)
{
    if (argc < 2) {
        print_help(stderr);
        return EXIT_USAGE;
    }
    const char *name = argv[1];
    if (strcmp(name, "--version") == 0 || strcmp(name, "-V") == 0 || strcmp(name, "version") == 0) {
        (void)puts("rbsample " RBSAMPLE_VERSION);
        return cli_finish_output(EXIT_SUCCESS);
    }
    if (strcmp(name, "help") == 0 && argc > 2 && strcmp(argv[2], "help") != 0 && *argv[2] != '-') {
        char option[] = "--help";
        return run_command(argv[2], 2, (char *[]){NULL, option, NULL});
    }
    if (strcmp(name, "--help") == 0 || strcmp(name, "-h") == 0 || strcmp(name, "help") == 0) {
        print_help(stdout);
        return cli_finish_output(EXIT_SUCCESS);
    }
    return run_command(name, argc - 1, argv + 1);
}
