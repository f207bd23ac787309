/* Bounding a server's connections, which libevent 2.1 cannot do by itself. */
#pragma once

#include <event2/event.h>
#include <event2/http.h>
#include <stdbool.h>

enum {
    /* Browsers send along the cookies of every other server on localhost. */
    HTTP_HEADERS_LIMIT = 64 << 10,
    HTTP_IDLE_SECONDS = 60,
    HTTP_MOST_CONNECTIONS = 64,
    HTTP_MOST_HELD = 16,
};

/* At the limit, a new connection closes the oldest that is not held. Free it after `http`. */
struct connections *connections_new(struct event_base *events, struct evhttp *http);
void connections_free(struct connections *connections);

/* Keeps a request's connection open until its reply is sent. False if too many are held. */
bool connections_hold(struct connections *connections, struct evhttp_request *request);
