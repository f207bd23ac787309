/* Debian's own Rails, Puma, Sidekiq and the rest, from the cache. */
#pragma once

#include "support/harness.h"

/* clang-format off */
#define DEBIAN_RELEASES(X, ...)                                        \
    FULL_RUN_ONLY(X(__VA_ARGS__, debian_12, "debian-12"))              \
    X(__VA_ARGS__, debian_13, "debian-13")
/* clang-format on */

/* The Ruby that has that release's gems, and one of their commands for it to run. */
const char *frameworks_ruby(const char *release);
const char *frameworks_command(const char *release, const char *name);

/* Starts Debian's PostgreSQL on loopback, and gives the URL of a database in it. */
const char *postgresql_start(void);

/* What `requests` says. */
json_t *run_requests(struct run run, const char *const *options);
/* The row of exactly that label. */
json_t *requests_label(json_t *requests, const char *name);
/* Fails the test if the text is in any string of the recording, used or not. */
void expect_not_recorded(struct run run, const char *secret);
