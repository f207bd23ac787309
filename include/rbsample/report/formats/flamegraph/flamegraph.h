/* Flame graphs, as a page or as a picture. */
#pragma once

#include "rbsample/report/output/writers.h"

#include <jansson.h>

struct flamegraph_colouring {
    size_t count;
    const char *const *names;
    const char *const *colours; /* as in CSS, and light enough for black text */
    const uint8_t *of_func;     /* by func_id */
};

/* A graph that compares has no other view, and says what it found in place of its tables. */
struct flamegraph_comparison {
    const char *const *notes; /* by func_id: how its time changed */
    json_t *summary;          /* as page/comparison.js reads it */
};

struct flamegraph {
    const struct profile *profile;
    enum profile_measure measure;
    const struct flamegraph_colouring *colouring;
    const struct flamegraph_comparison *comparison; /* or NULL */
};

/* `name` picks the page or the picture. */
void flamegraph_draw(struct report_sink *sink, const struct flamegraph *graph, const char *name);

void flamegraph_write_html(struct report_sink *sink, const struct flamegraph *graph);
void flamegraph_write_svg(struct report_sink *sink, const struct flamegraph *graph);
