/* Requests for the next so many seconds, while they wait for those to pass. */
#pragma once

#include "render.h"

struct scrapes *scrapes_new(struct event_base *events, struct worker *worker);
/* Finishes the renders that are still waiting, without running them. */
void scrapes_free(struct scrapes *scrapes);

/* Takes over the render, sets its times, and submits it to the worker when they have passed. */
void scrapes_add(struct scrapes *scrapes, struct render *render);
