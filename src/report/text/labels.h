/* The tables of requests and queries, which `report`, `requests` and the summary share. */
#pragma once

#include "overview.h"
#include "rbsample/profile/views/requests.h"

#include <jansson.h>

/* Each shows nothing if it has no row. */
void show_requests(struct overview *overview, const struct profile_requests *requests, size_t rows);
void show_queries(struct overview *overview, size_t rows);
void show_repeated_queries(struct overview *overview, size_t rows);
/* What follows the table of --by query: the repeats, or why there is no query at all. */
void explain_queries(struct overview *overview);

/* Whether a label's runs are too short for the rate to time them. */
bool label_is_too_short(const struct profile *profile, const struct label_summary *label);
/* A statement cut to fit a line or two. The caller frees it. */
char *shorten_query(const char *query);
json_t *repeated_queries_json(const struct profile *profile);
