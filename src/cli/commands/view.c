/* The `view` command. */
#include "../reading.h"
#include "../sources.h"
#include "rbsample/host/child.h"
#include "rbsample/http/viewer.h"

#include <stdio.h>
#include <string.h>
#include <sys/wait.h>

enum {
    OPTION_LISTEN = OPTION_FIRST_OWN,
    OPTION_NO_BROWSER,
    OPTION_NO_SOURCE,
    OPTION_VIEWER,
};

struct request {
    char *recording;
    struct http_address address;
    const char *viewer;
    bool browser;
    struct cli_reading reading;
};

static const struct request defaults = {.address = {.host = HTTP_LOOPBACK},
                                        .viewer = FIREFOX_PROFILER,
                                        .browser = true,
                                        .reading.options.source = true};

/* One that a path can be added to. */
static bool is_web_address(const char *text)
{
    const char *host = strstr(text, "://");
    return (text_starts_with(text, "http://") || text_starts_with(text, "https://")) &&
           !strchr("/", host[strlen("://")]) && !strpbrk(text, "?# \t\r\n");
}

static error_t parse_option(int key, char *value, struct argp_state *state)
{
    struct request *request = state->input;
    switch (key) {
    case OPTION_LISTEN:
        if (!http_address_parse(value, &request->address))
            cli_usage_error(state, "--listen takes an address such as 127.0.0.1:8000, not `%s`",
                            value);
        return 0;
    case OPTION_NO_BROWSER:
        request->browser = false;
        return 0;
    case OPTION_NO_SOURCE:
        request->reading.options.source = false;
        return 0;
    case OPTION_VIEWER:
        if (!is_web_address(value))
            cli_usage_error(
                state, "--viewer takes an address such as http://localhost:4242, not `%s`", value);
        request->viewer = value;
        return 0;
    case ARGP_KEY_ARG:
        if (request->recording)
            cli_usage_error(state, "give one recording, or a folder of them");
        request->recording = value;
        return 0;
    default:
        return cli_parse_reading(&request->reading, key, value, state);
    }
}

static const struct argp_option options[] = {
    {"listen", OPTION_LISTEN, "ADDRESS:PORT",
     .doc = "Where to listen (default: a free port of " HTTP_LOOPBACK ")"},
    {"no-browser", OPTION_NO_BROWSER, .doc = "Only print the addresses"},
    {"viewer", OPTION_VIEWER, "URL",
     .doc = "Use this copy of the Firefox Profiler (default: " FIREFOX_PROFILER ")"},
    {"measure", OPTION_MEASURE, "M",
     .doc = "What to open on: wall, cpu, gvl-wait, allocations or another that `report` takes"},
    {"source-root", OPTION_SOURCE_ROOT, "DIR", .doc = "Look for Ruby source here first"},
    {"no-source", OPTION_NO_SOURCE, .doc = "Read and serve no source at all"},
    {0},
};

static const struct argp parser = {
    options,
    parse_option,
    "RECORDING",
    "Open a recording in the Firefox Profiler, or as a flame graph that needs no internet. The "
    "profile goes from here to your browser, and is not uploaded.\v"
    "Examples:\n"
    "  rbsample view app.rbsample\n"
    "  rbsample view production.rbsample --source-root ~/src/shop\n"
    "  rbsample view app.rbsample --listen 127.0.0.1:8000 --no-browser",
    .children = cli_filter_children,
};

static char *setting(const char *name)
{
    char *value = getenv(name);
    return value && *value ? value : NULL;
}

/* With no display, xdg-open would start a text browser in this terminal. */
static char *find_browser(void)
{
    char *chosen = setting("BROWSER");
    return !chosen && (setting("DISPLAY") || setting("WAYLAND_DISPLAY")) ? "xdg-open" : chosen;
}

/* The browser gets a session of its own, so that it outlives the Ctrl-C that stops the server. */
static void open_browser(char *browser, char *url)
{
    char script[] = "set -f; set -- $1 \"$2\"; command -v \"$1\" >/dev/null || exit 1;"
                    "setsid \"$@\" </dev/null >/dev/null 2>&1 &";
    struct host_user user;
    struct host_launch launch = {
        .command = (char *[]){"/bin/sh", "-c", script, "sh", browser, url, NULL},
        .user = host_sudo_user(&user) ? &user : NULL,
    };
    struct error error;
    pid_t shell;
    int status = 0;
    if (!host_child_launch(&launch, &shell, &status, &error) ||
        (waitpid(shell, &status, 0) == shell && status != 0))
        cli_warn("cannot run %s: open an address yourself, or name a browser in BROWSER", browser);
}

static void announce(const struct http_links *links)
{
    SCOPED_FREE char *address = http_address_text(&links->address);
    if (!http_address_is_loopback(&links->address))
        cli_warn("other machines can reach %s, and nothing sent to them is encrypted", address);
    else if (setting("SSH_CONNECTION"))
        (void)fprintf(stderr, "From your own machine, first run: ssh -N -L %u:%s THIS-HOST\n",
                      (unsigned)links->address.port, address);
    (void)printf("Firefox Profiler: %s\nFlame graph:      %s\n", links->firefox, links->flamegraph);
    (void)fflush(stdout);
    (void)fputs("Press Ctrl-C to stop.\n", stderr);
}

static struct http_viewer *open_viewer(const struct request *request, struct error *error)
{
    SCOPED(profile_free_scoped)
    struct profile *profile = cli_load(&request->recording, 1, &request->reading.filter, error);
    struct report_options shown = request->reading.options;
    SCOPED(sources_free_scoped)
    struct sources *sources = shown.source ? cli_sources_new(shown.source_root) : NULL;
    shown.sources = sources;
    shown.filter = &request->reading.filter;
    struct http_viewer *viewer =
        profile ? http_viewer_new(profile, &shown, &request->address, request->viewer, error)
                : NULL;
    cli_warn_of_withheld(sources);
    return viewer;
}

static int view(const struct request *request)
{
    struct error error;
    SCOPED(http_viewer_free_scoped) struct http_viewer *viewer = open_viewer(request, &error);
    if (!viewer)
        return cli_fail(&error);
    const struct http_links *links = http_viewer_links(viewer);
    announce(links);
    char *browser = request->browser ? find_browser() : NULL;
    if (browser)
        open_browser(browser, links->firefox);
    return http_viewer_run(viewer, &error) ? EXIT_SUCCESS : cli_fail(&error);
}

int cli_view(int argc, char **argv)
{
    struct request request = defaults;
    cli_parse(&parser, argc, argv, 0, &request);
    return view(&request);
}

int cli_view_recording(const char *recording, uint64_t max_memory, uint64_t max_output)
{
    SCOPED_FREE char *name = xstrdup(recording);
    struct request request = defaults;
    request.recording = name;
    request.reading.filter.max_memory = max_memory;
    request.reading.options.max_output = max_output;
    return view(&request);
}
