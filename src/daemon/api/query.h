/* The parameters in a request's address. */
#pragma once

#include "rbsample/report/report.h"

enum {
    QUERY_MOST_SECONDS = 300
};

/* Which parameters a route takes, besides the token. */
enum query_kind {
    QUERY_NONE = 0,
    QUERY_RANGE = 1,   /* last, from, to */
    QUERY_SCRAPE = 2,  /* seconds, tags */
    QUERY_FILTER = 4,  /* pid, label, thread */
    QUERY_MEASURE = 8, /* measure */
    QUERY_FORMAT = 16, /* format, by, limit */
};

struct query_format {
    const struct report_format *report; /* NULL for a recording */
    const char *file_name;              /* whose ending settles the rest */
    const char *content_type;
};

struct query_pair {
    char *name;
    char *value;
};

/* It starts zeroed. The texts in `filter` belong to `pairs`. */
struct query {
    VEC(struct query_pair) pairs;
    struct profile_filter filter; /* with absolute times */
    struct report_options options;
    struct query_format format;
    nanoseconds last;
    nanoseconds seconds;
};

/* Splits and decodes the text, which may be NULL. */
void query_read(struct query *query, const char *text);
/* The value of a parameter, or NULL. */
const char *query_value(const struct query *query, const char *name);
/* Checks the parameters and fills in the rest. `kinds` is a set of query_kind. */
bool query_settle(struct query *query, unsigned kinds, struct error *error);
void query_free(struct query *query);

/* False if there is none of that name. */
bool query_format_named(const char *name, struct query_format *format);
