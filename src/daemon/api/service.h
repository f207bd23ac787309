/* The daemon's routes, answered on a thread of their own. */
#pragma once

#include "metrics.h"

/* The settings and the window must outlive it. It keeps a copy of the token. */
struct service *service_start(const struct daemon_settings *settings, const char *token,
                              struct store *store, struct error *error);
/* Tells the requests that are waiting so, and frees the service. False as for worker_stop. */
bool service_stop(struct service *service);

/* With the port that was taken. */
const struct http_address *service_address(const struct service *service);
/* Sets what /metrics gives. */
void service_publish(struct service *service, const struct daemon_figures *figures);
