/*
 * libevent 2.1 tells of a new connection only by asking for its bufferevent, and has no call that
 * leads from one to the other. A moment later, the connection is the argument of that bufferevent's
 * callbacks. The daemon's tests of idle clients fail if a release changes that.
 */
#include "rbsample/http/connections.h"
#include "rbsample/base/alloc.h"
#include "rbsample/base/vec.h"

#include <event2/bufferevent.h>
#include <string.h>

struct connection {
    struct evhttp_connection *handle;
    bool is_held;
};

struct connections {
    struct event *settle;
    VEC(struct bufferevent *) accepted; /* since `settle` last ran, each with a reference of ours */
    VEC(struct connection) open;        /* oldest first */
};

static struct connection *find(struct connections *connections,
                               const struct evhttp_connection *handle)
{
    vec_each (connection, &connections->open) {
        if (connection->handle == handle)
            return connection;
    }
    return NULL;
}

static void on_close(struct evhttp_connection *handle, void *owner)
{
    struct connections *connections = owner;
    struct connection *connection = find(connections, handle);
    if (!connection)
        return;
    size_t after = (size_t)(vec_last(&connections->open) - connection);
    memmove(connection, connection + 1, after * sizeof *connection);
    connections->open.count--;
}

static void close_oldest(struct connections *connections)
{
    _Static_assert(HTTP_MOST_HELD < HTTP_MOST_CONNECTIONS, "there is always one to close");
    struct connection *oldest = connections->open.items;
    while (oldest->is_held)
        oldest++;
    struct evhttp_connection *handle = oldest->handle;
    on_close(handle, connections);
    evhttp_connection_free(handle);
}

static void settle(evutil_socket_t fd, short what, void *owner)
{
    (void)fd;
    (void)what;
    struct connections *connections = owner;
    vec_each (stream, &connections->accepted) {
        void *handle = NULL;
        bufferevent_getcb(*stream, NULL, NULL, NULL, &handle);
        bufferevent_decref(*stream);
        if (!handle)
            continue;
        if (connections->open.count == HTTP_MOST_CONNECTIONS)
            close_oldest(connections);
        evhttp_connection_set_closecb(handle, on_close, connections);
        vec_push(&connections->open, {handle, false});
    }
    connections->accepted.count = 0;
}

static struct bufferevent *on_accept(struct event_base *events, void *owner)
{
    struct connections *connections = owner;
    struct bufferevent *stream = bufferevent_socket_new(events, -1, BEV_OPT_CLOSE_ON_FREE);
    if (!stream)
        return NULL;
    /* Nothing else bounds what a client sends while it leaves its reply unread. */
    bufferevent_setwatermark(stream, EV_READ, 0, 2 * HTTP_HEADERS_LIMIT);
    bufferevent_incref(stream);
    vec_push(&connections->accepted, stream);
    event_active(connections->settle, 0, 0);
    return stream;
}

struct connections *connections_new(struct event_base *events, struct evhttp *http)
{
    struct connections *connections = xcalloc(1, sizeof *connections);
    connections->settle = event_new(events, -1, 0, settle, connections);
    if (!connections->settle) {
        free(connections);
        return NULL;
    }
    evhttp_set_bevcb(http, on_accept, connections);
    return connections;
}

void connections_free(struct connections *connections)
{
    vec_each (stream, &connections->accepted)
        bufferevent_decref(*stream);
    event_free(connections->settle);
    vec_free(&connections->accepted);
    vec_free(&connections->open);
    free(connections);
}

/* A client that waits for its reply sends nothing, and is not idle. */
static void set_held(struct connection *connection, bool is_held)
{
    static const struct timeval idle = {.tv_sec = HTTP_IDLE_SECONDS};
    connection->is_held = is_held;
    bufferevent_set_timeouts(evhttp_connection_get_bufferevent(connection->handle),
                             is_held ? NULL : &idle, &idle);
}

static void on_sent(struct evhttp_request *request, void *owner)
{
    struct connection *connection = find(owner, evhttp_request_get_connection(request));
    if (connection)
        set_held(connection, false);
}

bool connections_hold(struct connections *connections, struct evhttp_request *request)
{
    size_t held = 0;
    vec_each (each, &connections->open)
        held += each->is_held;
    struct connection *connection = find(connections, evhttp_request_get_connection(request));
    if (!connection || held == HTTP_MOST_HELD)
        return false;
    set_held(connection, true);
    evhttp_request_set_on_complete_cb(request, on_sent, connections);
    return true;
}
