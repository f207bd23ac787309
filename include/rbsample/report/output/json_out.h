/* JSON, written as it is made: jansson for each small value, so that no large one is ever held. */
#pragma once

#include "rbsample/profile/views/totals.h"
#include "rbsample/report/output/sink.h"

#include <jansson.h>

/* These take over the reference. `json_out_members` leaves off the value's outer brackets. */
void json_out_value(struct report_sink *sink, json_t *value);
void json_out_members(struct report_sink *sink, json_t *value);
void json_out_string(struct report_sink *sink, const char *text);
/* Milliseconds, to the nearest microsecond. */
json_t *json_milliseconds(nanoseconds time);
/* The same for a measure of time, and a whole number for the others. */
json_t *json_amount(enum profile_measure measure, uint64_t value);

struct json_list {
    struct report_sink *sink;
    size_t count;
};

/* Writes `"key":[`. */
struct json_list json_list_open(struct report_sink *sink, const char *key);
/* Starts an item, and gives the sink to write it to. */
struct report_sink *json_list_item(struct json_list *list);
void json_list_close(struct json_list *list);
