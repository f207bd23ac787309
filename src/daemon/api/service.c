/* Checking each request, and handing those that need the window to a worker. */
#include "service.h"
#include "scrape.h"

#include <errno.h>
#include <string.h>
#include <sys/eventfd.h>

enum {
    STATUS_UNAUTHORIZED = 401,
    STATUS_TOO_MANY_REQUESTS = 429,
};

/* A long report of the past must not make a scraper miss its deadline. */
enum lane {
    LANE_PAST,
    LANE_SCRAPES,
    LANE_COUNT
};

/* The build makes these from the files in page/, as it does the flame graph's own. */
extern const unsigned char embedded_daemon_html[];
extern const unsigned char embedded_daemon_css[];
extern const unsigned char embedded_daemon_js[];

struct service {
    const struct daemon_settings *settings;
    struct http_server server;
    char *token;
    struct store *store;
    struct worker *workers[LANE_COUNT];
    struct event *collectors[LANE_COUNT];
    struct scrapes *scrapes;
    uint64_t unauthorized;

    pthread_t thread;
    bool has_thread;
    int stop_wanted; /* an eventfd */
    struct event *stopper;

    pthread_mutex_t lock; /* of the figures */
    struct daemon_figures figures;
};

struct route {
    const char *path;
    unsigned kinds; /* of parameter; a route that takes any reads the window */
    void (*answer)(struct service *service, struct evhttp_request *request, struct query *query);
};

/* The page holds nothing of any process, and asks for the token if it has none. */
static void send_page(struct evhttp_request *request, int status)
{
    /* The flame graph in its frame inherits this. */
    http_add_header(
        request, "Content-Security-Policy",
        "default-src 'none'; script-src 'unsafe-inline'; style-src 'unsafe-inline'; "
        "img-src data:; connect-src 'self'; form-action 'none'; frame-ancestors 'none'");
    evbuffer_add_printf(evhttp_request_get_output_buffer(request),
                        "%s<style>%s</style>\n<script>%s</script>\n", embedded_daemon_html,
                        embedded_daemon_css, embedded_daemon_js);
    http_reply_buffered(request, status, "text/html; charset=utf-8");
}

static void answer_page(struct service *service, struct evhttp_request *request,
                        struct query *query)
{
    (void)service;
    (void)query;
    send_page(request, HTTP_OK);
}

static struct daemon_figures latest_figures(struct service *service)
{
    pthread_mutex_lock(&service->lock);
    struct daemon_figures figures = service->figures;
    pthread_mutex_unlock(&service->lock);
    return figures;
}

/* It needs no token, so it names no file. */
static void answer_health(struct service *service, struct evhttp_request *request)
{
    if (latest_figures(service).is_recording)
        http_reply_text(request, HTTP_OK, "ok");
    else
        http_reply_text(request, HTTP_SERVUNAVAIL,
                        "samples are not being kept\nThe daemon's log says why.");
}

static void answer_metrics(struct service *service, struct evhttp_request *request,
                           struct query *query)
{
    (void)query;
    struct daemon_figures figures = latest_figures(service);
    metrics_write(evhttp_request_get_output_buffer(request), &figures, service->unauthorized);
    http_reply_buffered(request, HTTP_OK, "text/plain; version=0.0.4; charset=utf-8");
}

static void answer_profile(struct service *service, struct evhttp_request *request,
                           struct query *query)
{
    worker_submit(service->workers[LANE_PAST], &render_new(service->store, request, query)->job);
}

static void answer_processes(struct service *service, struct evhttp_request *request,
                             struct query *query)
{
    query_format_named("json", &query->format);
    struct render *render = render_new(service->store, request, query);
    render->is_overview = true;
    worker_submit(service->workers[LANE_PAST], &render->job);
}

/* Scrapers take this route to be a CPU profile, and file it by its types. */
static void answer_scrape(struct service *service, struct evhttp_request *request,
                          struct query *query)
{
    query_format_named("pprof", &query->format);
    if (!query->options.has_measure)
        query->options.measure = MEASURE_CPU;
    query->options.has_measure = true;
    scrapes_add(service->scrapes, render_new(service->store, request, query));
}

static const struct route routes[] = {
    {"/", QUERY_NONE, answer_page},
    {"/metrics", QUERY_NONE, answer_metrics},
    {"/profile", QUERY_RANGE | QUERY_FILTER | QUERY_MEASURE | QUERY_FORMAT, answer_profile},
    {"/processes", QUERY_RANGE | QUERY_FILTER, answer_processes},
    {"/debug/pprof/profile", QUERY_SCRAPE | QUERY_FILTER | QUERY_MEASURE, answer_scrape},
};

static bool is_authorized(const struct service *service, struct evhttp_request *request,
                          const struct query *query)
{
    static const char scheme[] = "Bearer ";
    const char *header =
        evhttp_find_header(evhttp_request_get_input_headers(request), "Authorization");
    if (header && strncasecmp(header, scheme, strlen(scheme)) == 0) {
        const char *offered = header + strlen(scheme);
        offered += strspn(offered, " ");
        if (http_token_matches(service->token, offered, strlen(offered)))
            return true;
    }
    /* No token has a space, so one in an address was the plus sign of a base64 token. */
    const char *parameter = query_value(query, "token");
    SCOPED_FREE char *offered = xstrdup(parameter ? parameter : "");
    for (char *space = offered; (space = strchr(space, ' '));)
        *space = '+';
    return http_token_matches(service->token, offered, strlen(offered));
}

static void ask_for_token(struct service *service, struct evhttp_request *request, const char *path,
                          const struct query *query)
{
    const char *accepted = evhttp_find_header(evhttp_request_get_input_headers(request), "Accept");
    bool wants_page = strcmp(path, "/") == 0 && accepted && strstr(accepted, "text/html");
    /* A browser that opens the page has made no guess. */
    service->unauthorized += !wants_page || query_value(query, "token");
    http_add_header(request, "WWW-Authenticate", "Bearer realm=\"rbsample\"");
    if (wants_page)
        send_page(request, STATUS_UNAUTHORIZED);
    else
        http_reply_text(
            request, STATUS_UNAUTHORIZED,
            "the token is missing or wrong\nSend it as `Authorization: Bearer TOKEN` or "
            "`?token=TOKEN`. The daemon's log says which file holds it.");
}

static void follow_route(struct service *service, struct evhttp_request *request,
                         const struct route *route, struct query *query)
{
    struct error error;
    query->filter.max_memory = service->settings->max_memory;
    query->options.max_output = service->settings->max_output;
    if (!query_settle(query, route->kinds, &error))
        http_reply_error(request, HTTP_BADREQUEST, &error);
    else if (!route->kinds || connections_hold(service->server.connections, request))
        route->answer(service, request, query);
    else {
        http_add_header(request, "Retry-After", "1");
        http_reply_text(request, STATUS_TOO_MANY_REQUESTS,
                        "too many profiles are being made or sent at once");
    }
}

static void answer(struct evhttp_request *request, void *owner)
{
    struct service *service = owner;
    const struct evhttp_uri *uri = evhttp_request_get_evhttp_uri(request);
    const char *path = evhttp_uri_get_path(uri) ? evhttp_uri_get_path(uri) : "";
    SCOPED(query_free) struct query query = {0};
    query_read(&query, evhttp_uri_get_query(uri));

    bool is_health_check = strcmp(path, "/healthz") == 0;
    if (!is_health_check && !is_authorized(service, request, &query)) {
        ask_for_token(service, request, path, &query);
        return;
    }
    if (!(evhttp_request_get_command(request) & (EVHTTP_REQ_GET | EVHTTP_REQ_HEAD))) {
        http_add_header(request, "Allow", "GET, HEAD");
        http_reply_text(request, HTTP_BADMETHOD, "the only methods are GET and HEAD");
        return;
    }
    if (is_health_check) {
        answer_health(service, request);
        return;
    }
    for (size_t i = 0; i < ARRAY_COUNT(routes); i++) {
        if (strcmp(routes[i].path, path) == 0) {
            follow_route(service, request, &routes[i], &query);
            return;
        }
    }
    http_reply_text(request, HTTP_NOTFOUND,
                    "there is no such route\nThey are /, /profile, /processes, "
                    "/debug/pprof/profile, /metrics and /healthz.");
}

static void on_done(evutil_socket_t fd, short what, void *worker)
{
    (void)fd;
    (void)what;
    worker_collect(worker);
}

static void *run(void *argument)
{
    struct service *service = argument;
    event_base_dispatch(service->server.events);
    return NULL;
}

static struct event *watch(struct service *service, int fd, event_callback_fn callback,
                           void *argument, struct error *error)
{
    struct event *event =
        event_new(service->server.events, fd, EV_READ | EV_PERSIST, callback, argument);
    if (fd >= 0 && event && event_add(event, NULL) == 0)
        return event;
    error_set(error, "cannot start the server: %s", strerror(errno));
    if (event)
        event_free(event);
    return NULL;
}

static bool open_service(struct service *service, const struct http_address *address,
                         struct error *error)
{
    if (!http_server_open(&service->server, address, error))
        return false;
    /* Every method, since libevent would refuse the others with a 501. */
    evhttp_set_allowed_methods(service->server.http, UINT16_MAX);
    evhttp_set_gencb(service->server.http, answer, service);
    for (enum lane lane = 0; lane < LANE_COUNT; lane++) {
        struct worker *worker = service->workers[lane] = worker_new(error);
        if (!worker)
            return false;
        service->collectors[lane] =
            watch(service, worker_descriptor(worker), on_done, worker, error);
        if (!service->collectors[lane])
            return false;
    }
    service->scrapes = scrapes_new(service->server.events, service->workers[LANE_SCRAPES]);
    service->stop_wanted = eventfd(0, EFD_CLOEXEC);
    service->stopper =
        watch(service, service->stop_wanted, http_server_break, service->server.events, error);
    service->has_thread =
        service->stopper && worker_start_thread(&service->thread, run, service, error);
    return service->has_thread;
}

struct service *service_start(const struct daemon_settings *settings, const char *token,
                              struct store *store, struct error *error)
{
    struct service *service = xcalloc(1, sizeof *service);
    *service = (struct service){.settings = settings,
                                .token = xstrdup(token),
                                .store = store,
                                .stop_wanted = -1,
                                .lock = PTHREAD_MUTEX_INITIALIZER};
    if (open_service(service, &settings->address, error))
        return service;
    service_stop(service);
    return NULL;
}

static void refuse(struct evhttp_request *request, void *owner)
{
    (void)owner;
    http_reply_text(request, HTTP_SERVUNAVAIL, "the daemon is stopping");
}

bool service_stop(struct service *service)
{
    bool is_at_rest = true;
    if (service->has_thread) {
        eventfd_write(service->stop_wanted, 1);
        pthread_join(service->thread, NULL);
    }
    if (service->stopper)
        event_free(service->stopper);
    fd_release(&service->stop_wanted);
    if (service->scrapes)
        scrapes_free(service->scrapes);
    for (enum lane lane = 0; lane < LANE_COUNT; lane++) {
        if (service->collectors[lane])
            event_free(service->collectors[lane]);
        if (service->workers[lane])
            is_at_rest &= worker_stop(service->workers[lane]);
    }
    /* One turn of the loop sends the replies that those have just made. */
    if (service->has_thread) {
        evhttp_set_gencb(service->server.http, refuse, NULL);
        event_base_loop(service->server.events, EVLOOP_ONCE | EVLOOP_NONBLOCK);
    }
    http_server_close(&service->server);
    free(service->token);
    free(service);
    return is_at_rest;
}

const struct http_address *service_address(const struct service *service)
{
    return &service->server.address;
}

void service_publish(struct service *service, const struct daemon_figures *figures)
{
    pthread_mutex_lock(&service->lock);
    service->figures = *figures;
    pthread_mutex_unlock(&service->lock);
}
