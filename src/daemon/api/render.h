/* Answering a request from the window, on a worker's thread. */
#pragma once

#include "../store/store.h"
#include "../store/worker.h"
#include "query.h"
#include "rbsample/http/http.h"

struct render {
    struct job job;
    struct store *store;
    struct evhttp_request *request;
    struct query query;
    bool is_overview; /* rather than a report in the query's format */

    int status;
    int body; /* a file in memory */
    struct error error;
};

/* Takes over the query. Submit its job: finishing that sends the reply and frees the render. */
struct render *render_new(struct store *store, struct evhttp_request *request, struct query *query);
