/* A table of any columns: figures on the right of each, and then one column of names. */
#pragma once

#include "rbsample/report/output/page.h"

/* Cells are added row by row, the headings first. */
struct grid {
    size_t columns;
    VEC(char *) cells;
};

void grid_add(struct grid *grid, const char *format, ...) __attribute__((format(printf, 2, 3)));
/* `headings` end in NULL, and set the number of columns. */
struct grid grid_with(const char *const *headings);
void grid_add_time(struct grid *grid, nanoseconds time);
/* Writes it, and frees it. */
void page_grid(struct page *page, struct grid *grid);

#define GRID(...) grid_with((const char *const[]){__VA_ARGS__, NULL})
