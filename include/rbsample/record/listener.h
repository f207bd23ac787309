/* What a recorder can tell as it happens, without anyone reading the recording. */
#pragma once

#include "rbsample/profile/model.h"

#include <sys/types.h>

/* One request or job: the time for which a thread kept one label. Times are Unix times. */
struct record_labelled_run {
    pid_t pid;
    const char *label;
    nanoseconds start;
    nanoseconds end;
    bool is_over;
    bool was_told; /* before it was over */
};

/* Of all that has a label, in threads and in suspended fibers. */
struct request_figures {
    nanoseconds state_time[STATE_COUNT];
    size_t under_way; /* these two as of the last poll */
    nanoseconds oldest;
    bool has_any; /* so far */
};

/* An implementation embeds this. The calls come on the thread that polls; texts last for one. */
struct record_listener {
    void (*attached)(struct record_listener *listener, pid_t pid, const char *title,
                     const char *ruby_version);
    /* `signal` is the one that it died of, if that is known. */
    void (*detached)(struct record_listener *listener, pid_t pid, int signal);
    /* For each run that lasts longer than `slower_than`: at its end, and also after `patience`. */
    void (*slow)(struct record_listener *listener, const struct record_labelled_run *run);
    nanoseconds slower_than; /* zero for no such calls */
    nanoseconds patience;

    /* The recorder adds to these, for all threads together. */
    nanoseconds state_time[STATE_COUNT];
    nanoseconds cpu_time;
    struct request_figures requests;
};
