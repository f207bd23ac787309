/* What `rbsample heap` prints. */
#pragma once

#include "rbsample/inspect/heap.h"

struct heap_view {
    const struct heap_report *report;
    size_t most_rows;
    bool shows_owners;
    bool is_core;
};

void heap_print_json(const struct heap_view *view);
void heap_print_text(const struct heap_view *view);
