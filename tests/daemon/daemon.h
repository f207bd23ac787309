/* Running `rbsample daemon` on fixtures/on_demand.rb, and talking to both. */
#pragma once

#include "support/harness.h"

#define WINDOW_FILES "window/window-*Z-??????.rbsample"

struct daemon {
    struct child *child;
    const char *port;
    const char *token;
};

struct reply {
    int status;
    const char *headers;
    const char *body; /* also in the file "body" */
};

/* A word that is on the command line of this test's Rubies, and of no one else's. */
const char *own_mark(void);
struct child *target_start(void);
/* Has the target run a line of Ruby. Gives its "from" and "to", "cpu" and "result". */
json_t *target_do(struct child *target, const char *ruby);

/* The words that run a daemon on a free port, with the folder "window". */
const char *const *daemon_command(const char *const *options);
/* Waits until a daemon that has been started listens. */
struct daemon daemon_await(struct child *child);
struct daemon daemon_start(const char *const *options);
/* With --pid, and it waits for the first sample. */
struct daemon daemon_start_on(const struct child *target, const char *const *options);
/* Sends SIGTERM, expects status 0 and a log without the token, and gives that log. */
const char *daemon_stop(struct daemon daemon);
const char *daemon_log(struct daemon daemon);

const char *daemon_url(struct daemon daemon, const char *route);
/* Only what `options` tell curl to send. */
struct reply daemon_ask(struct daemon daemon, const char *route, const char *const *options);
/* With the token. */
struct reply daemon_try(struct daemon daemon, const char *route);
/* The same, and fails unless the status is 200. */
const char *daemon_get(struct daemon daemon, const char *route);
double daemon_metric(struct daemon daemon, const char *name);
/* Waits until it has taken this many more ticks. */
void daemon_await_ticks(struct daemon daemon, int count);
/* Has the target run a line of Ruby again and again, until some stack in the window has `part`. */
void daemon_await_work(struct daemon daemon, struct child *target, const char *ruby,
                       const char *part);
/* Whether the window has a sample of this process. */
bool daemon_has_seen(struct daemon daemon, pid_t pid);

/* "from=...&to=..." for what target_do gave. */
const char *range_of(json_t *done);
/* In milliseconds. */
double length_of(json_t *done);
double unix_time(void);
/* The files that match, in order, ending in NULL. */
const char *const *files_like(const char *pattern);
size_t count_of(const char *const *list);
/* The disk space of the folder "window", as du counts it. */
double folder_bytes(void);
/* `report -f json` of one recording or folder, which must have nothing to warn of. */
json_t *table_of(const char *path, const char *measure, const char *key);
