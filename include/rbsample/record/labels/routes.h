/* Turning the paths that clients send into a bounded set of routes, with no id or token in them. */
#pragma once

#include "rbsample/base/strings.h"

enum {
    ROUTE_LIMIT = 1000,  /* of routes and their beginnings, in all */
    ROUTE_BRANCHES = 50, /* of different segments after one beginning */
};

/* The routes that have been seen. A zeroed one is empty. */
struct routes {
    struct strings known;
    VEC(uint32_t) branches; /* by the id in `known` */
    bool is_full;           /* at the root, or in all */
};

/* "/orders/:id" for "/orders/42?page=2". Past a limit, the rest is `*`. The caller frees it. */
char *route_of_path(struct routes *routes, const char *path);
/* Forgets them all if there is no room for a new one, as after a scan for weak spots. */
void routes_restart(struct routes *routes);
void routes_free(struct routes *routes);

/* The method itself if HTTP or WebDAV defines it, and otherwise "OTHER". */
const char *route_verb(const char *method);
