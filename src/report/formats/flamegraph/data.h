/* The data of the flame graph's page. */
#pragma once

#include "rbsample/report/formats/flamegraph/flamegraph.h"

/* Writes JSON that is safe inside a script element. page/profile.js says how it is laid out. */
void flamegraph_write_data(struct report_sink *sink, const struct flamegraph *graph);
