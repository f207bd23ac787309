/* Handing one profile to a browser. Every address on the server starts with a random token. */
#pragma once

#include "rbsample/http/address.h"
#include "rbsample/report/report.h"

#define FIREFOX_PROFILER "https://profiler.firefox.com"

struct http_viewer;

/* The viewer owns these. */
struct http_links {
    struct http_address address; /* with the port that was taken */
    char *firefox;               /* the Firefox Profiler, told where to fetch the profile */
    char *flamegraph;
};

/*
 * Listens, and writes into memory all that will be served: no request ever leads to the disk, and
 * `profile` is not needed afterwards. SIGPIPE is ignored from here on. `profiler` is the address of
 * a copy of the Firefox Profiler.
 */
struct http_viewer *http_viewer_new(const struct profile *profile,
                                    const struct report_options *options,
                                    const struct http_address *address, const char *profiler,
                                    struct error *error);
const struct http_links *http_viewer_links(const struct http_viewer *viewer);
/* Answers requests until SIGINT or SIGTERM. */
bool http_viewer_run(struct http_viewer *viewer, struct error *error);
void http_viewer_free(struct http_viewer *viewer);
DEFINE_SCOPED(struct http_viewer, http_viewer_free)
