/* Setting up libevent's HTTP server, and answering through it. */
#include "rbsample/http/http.h"
#include "socket.h"

#include <errno.h>
#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/random.h>
#include <unistd.h>

void http_server_break(evutil_socket_t fd, short what, void *events)
{
    (void)fd;
    (void)what;
    event_base_loopbreak(events);
}

bool http_server_catch_signals(struct http_server *server, struct error *error)
{
    static const int stopping[ARRAY_COUNT(server->stoppers)] = {SIGINT, SIGTERM};
    sigset_t caught;
    sigemptyset(&caught);
    for (size_t i = 0; i < ARRAY_COUNT(stopping); i++) {
        server->stoppers[i] =
            evsignal_new(server->events, stopping[i], http_server_break, server->events);
        if (!server->stoppers[i] || evsignal_add(server->stoppers[i], NULL) != 0)
            return error_set(error, "cannot start the server: %s", strerror(errno));
        sigaddset(&caught, stopping[i]);
    }
    /* A recording that came before may have left them blocked. */
    pthread_sigmask(SIG_UNBLOCK, &caught, NULL);
    return true;
}

bool http_server_open(struct http_server *server, const struct http_address *address,
                      struct error *error)
{
    server->address = *address;
    int listener = socket_listen(&server->address, error);
    if (listener < 0)
        return false;
    server->events = event_base_new();
    server->http = server->events ? evhttp_new(server->events) : NULL;
    server->connections = server->http ? connections_new(server->events, server->http) : NULL;
    if (!server->connections || signal(SIGPIPE, SIG_IGN) == SIG_ERR ||
        evhttp_accept_socket(server->http, listener) != 0) {
        fd_release(&listener);
        return error_set(error, "cannot start the server: %s", strerror(errno));
    }
    evhttp_set_allowed_methods(server->http, EVHTTP_REQ_GET | EVHTTP_REQ_HEAD | EVHTTP_REQ_OPTIONS);
    evhttp_set_max_headers_size(server->http, HTTP_HEADERS_LIMIT);
    evhttp_set_max_body_size(server->http, 0);
    evhttp_set_timeout(server->http, HTTP_IDLE_SECONDS);
    evhttp_set_default_content_type(server->http, "text/plain; charset=utf-8");
    return true;
}

bool http_server_run(struct http_server *server, struct error *error)
{
    return event_base_dispatch(server->events) >= 0 ||
           error_set(error, "the server failed: %s", strerror(errno));
}

void http_server_close(struct http_server *server)
{
    for (size_t i = 0; i < ARRAY_COUNT(server->stoppers); i++) {
        if (server->stoppers[i])
            event_free(server->stoppers[i]);
    }
    if (server->http)
        evhttp_free(server->http);
    if (server->connections)
        connections_free(server->connections);
    if (server->events)
        event_base_free(server->events);
    *server = (struct http_server){0};
}

char *http_token_new(struct error *error)
{
    uint64_t bits[2];
    if (getrandom(bits, sizeof bits, 0) != sizeof bits) {
        error_set(error, "cannot make a random token: %s", strerror(errno));
        return NULL;
    }
    return xasprintf("%016" PRIx64 "%016" PRIx64, bits[0], bits[1]);
}

bool http_token_matches(const char *token, const char *offered, size_t length)
{
    if (length != strlen(token))
        return false;
    volatile int difference = 0;
    for (size_t i = 0; i < length; i++)
        difference |= token[i] ^ offered[i];
    return difference == 0;
}

bool http_document_write(struct http_document *document, const struct profile *profile,
                         const struct report_options *options, const char *name,
                         struct error *error)
{
    SCOPED_FD int fd = memfd_create(name, MFD_CLOEXEC);
    if (fd < 0)
        return error_set(error, "cannot make room for %s: %s", name, strerror(errno));
    return report_write(profile, report_format_of_path(name), options, fd, name, error) &&
           http_document_adopt(document, &fd, error);
}

bool http_document_adopt(struct http_document *document, int *fd, struct error *error)
{
    off_t size = lseek(*fd, 0, SEEK_CUR);
    *document = (struct http_document){.size = (size_t)size};
    if (size == 0)
        return true;
    unsigned flags = EVBUF_FS_CLOSE_ON_FREE | EVBUF_FS_DISABLE_SENDFILE;
    document->bytes = evbuffer_file_segment_new(*fd, 0, size, flags);
    if (!document->bytes)
        return error_set(error, "cannot keep a reply in memory: %s", strerror(errno));
    *fd = -1;
    return true;
}

void http_document_free(struct http_document *document)
{
    if (document->bytes)
        evbuffer_file_segment_free(document->bytes);
    *document = (struct http_document){0};
}

void http_add_header(struct evhttp_request *request, const char *name, const char *value)
{
    evhttp_add_header(evhttp_request_get_output_headers(request), name, value);
}

/* libevent 2.1 would send a body after HEAD, if it were given one. */
static bool wants_body(const struct evhttp_request *request)
{
    return evhttp_request_get_command(request) != EVHTTP_REQ_HEAD;
}

static void reply(struct evhttp_request *request, int status)
{
    http_add_header(request, "Cache-Control", "no-store");
    http_add_header(request, "Referrer-Policy", "no-referrer");
    http_add_header(request, "X-Content-Type-Options", "nosniff");
    /* libevent 2.1 has no phrase for these two. */
    const char *phrase = status == 429                      ? "Too Many Requests"
                         : status == HTTP_TOO_LARGE_A_REPLY ? "Unprocessable Content"
                                                            : NULL;
    evhttp_send_reply(request, status, phrase, NULL);
}

void http_reply_document(struct evhttp_request *request, const struct http_document *document,
                         const char *type)
{
    struct evbuffer *body = evhttp_request_get_output_buffer(request);
    if (wants_body(request) && document->bytes &&
        evbuffer_add_file_segment(body, document->bytes, 0, (ev_off_t)document->size) != 0) {
        http_reply_text(request, HTTP_INTERNAL, "Out of memory.");
        return;
    }
    SCOPED_FREE char *length = xasprintf("%zu", document->size);
    http_add_header(request, "Content-Length", length);
    http_add_header(request, "Content-Type", type);
    reply(request, HTTP_OK);
}

void http_reply_buffered(struct evhttp_request *request, int status, const char *type)
{
    if (!wants_body(request))
        evbuffer_drain(evhttp_request_get_output_buffer(request), SIZE_MAX);
    http_add_header(request, "Content-Type", type);
    reply(request, status);
}

void http_reply_error(struct evhttp_request *request, int status, const struct error *error)
{
    SCOPED_FREE char *text =
        xasprintf("%s%s%s", error->cause, *error->remedy ? "\n" : "", error->remedy);
    http_reply_text(request, status, text);
}

void http_reply_text(struct evhttp_request *request, int status, const char *text)
{
    if (text && wants_body(request))
        evbuffer_add_printf(evhttp_request_get_output_buffer(request), "%s\n", text);
    reply(request, status);
}
