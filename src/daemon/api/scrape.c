/*
 * A scraper asks again a moment after each reply. That moment is in the window already, so its next
 * profile starts exactly where its last one ended, and nothing falls between the two.
 */
#include "scrape.h"

#include <event2/bufferevent.h>
#include <fcntl.h>
#include <string.h>
#include <sys/socket.h>

/* Alloy leaves a second between its requests. */
static const nanoseconds LONGEST_PAUSE = 2 * SECOND;

struct scrape {
    struct scrapes *scrapes;
    struct render *render;
    char *client;
    int socket; /* our own copy, watched for the client's leaving */
    struct event *event;
    nanoseconds due; /* monotonic */
    LIST_ENTRY(scrape) link;
};

struct ending {
    char *client;
    nanoseconds time;
};

struct scrapes {
    struct event_base *events;
    struct worker *worker;
    LIST_HEAD(, scrape) waiting;
    struct ending endings[2 * HTTP_MOST_HELD]; /* a ring of the latest */
    size_t ending_count;
};

struct scrapes *scrapes_new(struct event_base *events, struct worker *worker)
{
    struct scrapes *scrapes = xcalloc(1, sizeof *scrapes);
    *scrapes = (struct scrapes){.events = events, .worker = worker};
    return scrapes;
}

static void scrape_free(struct scrape *scrape)
{
    LIST_REMOVE(scrape, link);
    if (scrape->event)
        event_free(scrape->event);
    fd_release(&scrape->socket);
    free(scrape->client);
    free(scrape);
}

static void scrape_abandon(struct scrape *scrape)
{
    struct job *job = &scrape->render->job;
    scrape_free(scrape);
    job->finish(job);
}

void scrapes_free(struct scrapes *scrapes)
{
    for (struct scrape *scrape = LIST_FIRST(&scrapes->waiting), *next; scrape; scrape = next) {
        next = LIST_NEXT(scrape, link);
        scrape_abandon(scrape);
    }
    for (size_t i = 0; i < ARRAY_COUNT(scrapes->endings); i++)
        free(scrapes->endings[i].client);
    free(scrapes);
}

static void scrape_complete(struct scrape *scrape)
{
    struct scrapes *scrapes = scrape->scrapes;
    struct ending *ending =
        &scrapes->endings[scrapes->ending_count++ % ARRAY_COUNT(scrapes->endings)];
    free(ending->client);
    *ending = (struct ending){xstrdup(scrape->client), scrape->render->query.filter.to};
    worker_submit(scrapes->worker, &scrape->render->job);
    scrape_free(scrape);
}

static void on_event(evutil_socket_t fd, short what, void *owner);

static void scrape_wait(struct scrape *scrape)
{
    nanoseconds now = clock_now();
    struct timespec left = clock_timespec(scrape->due > now ? scrape->due - now : 0);
    scrape->event = event_new(scrape->scrapes->events, scrape->socket,
                              scrape->socket < 0 ? 0 : EV_READ, on_event, scrape);
    if (scrape->event &&
        event_add(scrape->event, &(struct timeval){left.tv_sec, left.tv_nsec / 1000}) == 0)
        return;
    error_set(&scrape->render->error, "cannot set a timer");
    scrape_abandon(scrape);
}

static void on_event(evutil_socket_t fd, short what, void *owner)
{
    struct scrape *scrape = owner;
    char byte;
    if (!(what & EV_READ)) {
        scrape_complete(scrape);
    } else if (recv(fd, &byte, 1, MSG_PEEK | MSG_DONTWAIT) > 0) {
        /* It has sent its next request already, behind which its leaving cannot be seen. */
        event_free(scrape->event);
        scrape->event = NULL;
        fd_release(&scrape->socket);
        scrape_wait(scrape);
    } else {
        scrape->render->status = HTTP_BADREQUEST;
        error_set(&scrape->render->error, "the client closed its side of the connection");
        scrape_abandon(scrape);
    }
}

/* One scraper is known from another by where it is, what it is and what it asks for. */
static char *describe_client(const struct render *render)
{
    const struct query *query = &render->query;
    const char *agent =
        evhttp_find_header(evhttp_request_get_input_headers(render->request), "User-Agent");
    char *address = NULL;
    ev_uint16_t port;
    evhttp_connection_get_peer(evhttp_request_get_connection(render->request), &address, &port);
    return xasprintf("%s\n%.200s\n%d\n%u\n%d\n%.200s\n%.200s", address, agent ? agent : "",
                     (int)query->options.measure, query->options.omitted_tags, query->filter.pid,
                     query->filter.label ? query->filter.label : "",
                     query->filter.thread ? query->filter.thread : "");
}

static nanoseconds take_start(struct scrapes *scrapes, const char *client, nanoseconds now)
{
    for (size_t i = 0; i < ARRAY_COUNT(scrapes->endings); i++) {
        struct ending *ending = &scrapes->endings[i];
        /* libevent's timers can fire a few milliseconds early, so an ending may be still to come.
         */
        if (ending->client && strcmp(ending->client, client) == 0 &&
            ending->time + LONGEST_PAUSE >= now && ending->time < now + SECOND) {
            free(ending->client);
            ending->client = NULL;
            return ending->time;
        }
    }
    return now;
}

void scrapes_add(struct scrapes *scrapes, struct render *render)
{
    struct bufferevent *stream =
        evhttp_connection_get_bufferevent(evhttp_request_get_connection(render->request));
    struct scrape *scrape = xcalloc(1, sizeof *scrape);
    *scrape = (struct scrape){
        .scrapes = scrapes,
        .render = render,
        .client = describe_client(render),
        .socket = fcntl(bufferevent_getfd(stream), F_DUPFD_CLOEXEC, 0),
        .due = clock_now() + render->query.seconds,
    };
    nanoseconds now = clock_read(CLOCK_REALTIME);
    render->query.filter.from = take_start(scrapes, scrape->client, now);
    render->query.filter.to = now + render->query.seconds;
    LIST_INSERT_HEAD(&scrapes->waiting, scrape, link);
    scrape_wait(scrape);
}
