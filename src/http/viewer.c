/* The routes of `view`. */
#include "rbsample/http/viewer.h"
#include "rbsample/http/http.h"

#include <string.h>

struct route {
    const char *path; /* what follows the token */
    const char *name; /* its ending picks the format */
    const char *type;
    bool cross_origin;
};

enum {
    ROUTE_FLAMEGRAPH,
    ROUTE_FIREFOX,
    ROUTE_COUNT
};

static const struct route routes[ROUTE_COUNT] = {
    [ROUTE_FLAMEGRAPH] = {"/", "flamegraph.html", "text/html; charset=utf-8", false},
    [ROUTE_FIREFOX] = {"/profile.json.gz", "profile.json.gz", "application/gzip", true},
};

struct http_viewer {
    struct http_server server;
    char *token;
    struct http_links links;
    struct http_document documents[ROUTE_COUNT];
};

/* Without the token, a route cannot be told from one that does not exist. */
static const struct route *find_route(const struct http_viewer *viewer, const char *path)
{
    if (!path || *path++ != '/')
        return NULL;
    size_t length = strcspn(path, "/");
    if (!http_token_matches(viewer->token, path, length))
        return NULL;
    for (size_t i = 0; i < ROUTE_COUNT; i++) {
        if (strcmp(path[length] ? path + length : "/", routes[i].path) == 0)
            return &routes[i];
    }
    return NULL;
}

static void answer(struct evhttp_request *request, void *owner)
{
    const struct http_viewer *viewer = owner;
    const struct route *route =
        find_route(viewer, evhttp_uri_get_path(evhttp_request_get_evhttp_uri(request)));
    if (!route) {
        http_reply_text(request, HTTP_NOTFOUND,
                        "Not found. Use an address that `rbsample view` printed: they change "
                        "each time it starts.");
        return;
    }
    /* Any origin that knows the token, so that a copy of the profiler hosted elsewhere works. */
    if (route->cross_origin) {
        http_add_header(request, "Access-Control-Allow-Origin", "*");
        http_add_header(request, "Access-Control-Allow-Private-Network", "true");
    }
    if (evhttp_request_get_command(request) == EVHTTP_REQ_OPTIONS)
        http_reply_text(request, HTTP_NOCONTENT, NULL);
    else
        http_reply_document(request, &viewer->documents[route - routes], route->type);
}

static char *route_url(const struct http_viewer *viewer, const struct route *route)
{
    SCOPED_FREE char *address = http_address_text(&viewer->server.address);
    return xasprintf("http://%s/%s%s", address, viewer->token, route->path);
}

static bool prepare(struct http_viewer *viewer, const struct profile *profile,
                    const struct report_options *options, struct error *error)
{
    viewer->token = http_token_new(error);
    if (!viewer->token)
        return false;
    for (size_t i = 0; i < ROUTE_COUNT; i++) {
        if (!http_document_write(&viewer->documents[i], profile, options, routes[i].name, error))
            return false;
    }
    return true;
}

struct http_viewer *http_viewer_new(const struct profile *profile,
                                    const struct report_options *options,
                                    const struct http_address *address, const char *profiler,
                                    struct error *error)
{
    struct http_viewer *viewer = xcalloc(1, sizeof *viewer);
    if (!prepare(viewer, profile, options, error) ||
        !http_server_open(&viewer->server, address, error) ||
        !http_server_catch_signals(&viewer->server, error)) {
        http_viewer_free(viewer);
        return NULL;
    }
    evhttp_set_gencb(viewer->server.http, answer, viewer);
    SCOPED_FREE char *profile_url = route_url(viewer, &routes[ROUTE_FIREFOX]);
    SCOPED_FREE char *encoded = evhttp_encode_uri(profile_url);
    viewer->links = (struct http_links){
        .address = viewer->server.address,
        .firefox = xasprintf("%s%sfrom-url/%s/", profiler, text_ends_with(profiler, "/") ? "" : "/",
                             encoded),
        .flamegraph = route_url(viewer, &routes[ROUTE_FLAMEGRAPH]),
    };
    return viewer;
}

const struct http_links *http_viewer_links(const struct http_viewer *viewer)
{
    return &viewer->links;
}

bool http_viewer_run(struct http_viewer *viewer, struct error *error)
{
    return http_server_run(&viewer->server, error);
}

void http_viewer_free(struct http_viewer *viewer)
{
    http_server_close(&viewer->server);
    for (size_t i = 0; i < ROUTE_COUNT; i++)
        http_document_free(&viewer->documents[i]);
    free(viewer->links.firefox);
    free(viewer->links.flamegraph);
    free(viewer->token);
    free(viewer);
}
