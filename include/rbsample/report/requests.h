/* The report of `rbsample requests`. */
#pragma once

#include "rbsample/profile/views/requests.h"

/* An implementation embeds this. */
struct run_opener {
    /* A shell command that shows that run alone. The caller frees it. */
    char *(*command)(const struct run_opener *opener, const struct profile *profile,
                     const struct profile_run *run);
};

enum requests_format {
    REQUESTS_TEXT,
    REQUESTS_MARKDOWN,
    REQUESTS_JSON
};

struct requests_options {
    enum requests_format format;
    bool compares; /* sets the slow runs beside the typical ones */
    bool colour;
    size_t limit; /* of each table's rows; zero for its default */
    uint64_t max_output;
    const struct run_opener *opener;
};

bool report_write_requests(const struct profile *profile, const struct requests_options *options,
                           int fd, struct error *error);

/* Why a profile that has no label has none. */
struct error report_why_unlabelled(const struct profile *profile);
