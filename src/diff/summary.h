/* What a comparison says to people, before it is laid out as text or as a page. */
#pragma once

#include "comparison.h"

enum summary_cell {
    CELL_BASE,
    CELL_NEW,
    CELL_CHANGE,
    CELL_INTERVAL,
    CELL_FINDING,
    CELL_COUNT
};

struct summary_row {
    const char *cells[CELL_COUNT];
    const char *name;
    const char *remark; /* what follows the name, or "" */
};

typedef VEC(const char *) sentence_list;

struct summary {
    const char *heading;
    sentence_list sentences;
    struct summary_row titles;
    VEC(struct summary_row) rows; /* the total first */
    sentence_list notes;
    struct strings texts;
};

struct summary summary_of(const struct diff *diff);
void summary_free(struct summary *summary);
