/* The daemon's figures, in Prometheus's text format. */
#pragma once

#include "../store/saver.h"

#include <event2/buffer.h>

/* Totals are since the daemon started. */
struct daemon_figures {
    nanoseconds started; /* Unix time */
    size_t processes;
    size_t attached;
    size_t refused;
    bool is_recording;
    uint64_t write_failures;
    uint64_t max_disk;
    struct profile_stats stats;
    nanoseconds state_time[STATE_COUNT];
    nanoseconds cpu_time;
    struct request_figures requests;
    uint64_t crashes;
    struct saver_counts saves;
    struct store_census window;
};

void metrics_write(struct evbuffer *out, const struct daemon_figures *figures,
                   uint64_t unauthorized);
