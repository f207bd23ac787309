/* An HTTP server with strict limits, its tokens and its replies. */
#pragma once

#include "rbsample/http/address.h"
#include "rbsample/http/connections.h"
#include "rbsample/report/report.h"

#include <event2/buffer.h>
#include <event2/event.h>
#include <event2/http.h>

enum {
    HTTP_TOO_LARGE_A_REPLY = 422
};

/* It starts zeroed, and must not move once it is open. */
struct http_server {
    struct event_base *events;
    struct evhttp *http; /* its owner sets the callbacks */
    struct connections *connections;
    struct event *stoppers[2];
    struct http_address address; /* with the port that was taken */
};

/* Ignores SIGPIPE. Close the server even if this fails. */
bool http_server_open(struct http_server *server, const struct http_address *address,
                      struct error *error);
/* Has SIGINT and SIGTERM end http_server_run. */
bool http_server_catch_signals(struct http_server *server, struct error *error);
/* A callback that ends the loop of the event_base that it is given. */
void http_server_break(evutil_socket_t fd, short what, void *events);
bool http_server_run(struct http_server *server, struct error *error);
void http_server_close(struct http_server *server);

/* 128 random bits in hex, which the caller frees. */
char *http_token_new(struct error *error);
/* Takes the same time however much of `offered` is right. */
bool http_token_matches(const char *token, const char *offered, size_t length);

/* A report in memory, which any number of replies can share. It starts zeroed. */
struct http_document {
    struct evbuffer_file_segment *bytes;
    size_t size;
};

/* `name` picks the format, by its ending. */
bool http_document_write(struct http_document *document, const struct profile *profile,
                         const struct report_options *options, const char *name,
                         struct error *error);
/* Takes over a file in memory, as far as its offset, and sets `*fd` to -1 if it does. */
bool http_document_adopt(struct http_document *document, int *fd, struct error *error);
/* Replies that are still on their way keep the bytes. */
void http_document_free(struct http_document *document);

void http_add_header(struct evhttp_request *request, const char *name, const char *value);
void http_reply_document(struct evhttp_request *request, const struct http_document *document,
                         const char *type);
/* Sends what has been put in the request's output buffer. */
void http_reply_buffered(struct evhttp_request *request, int status, const char *type);
void http_reply_error(struct evhttp_request *request, int status, const struct error *error);
/* `text` may be NULL. */
void http_reply_text(struct evhttp_request *request, int status, const char *text);
