/* Laying a grid out, as plain text or as Markdown. */
#include "rbsample/report/output/grid.h"
#include "markdown.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

void grid_add(struct grid *grid, const char *format, ...)
{
    char *text;
    va_list arguments;
    va_start(arguments, format);
    if (vasprintf(&text, format, arguments) < 0)
        abort();
    va_end(arguments);
    vec_push(&grid->cells, text);
}

struct grid grid_with(const char *const *headings)
{
    struct grid grid = {0};
    for (; headings[grid.columns]; grid.columns++)
        grid_add(&grid, "%s", headings[grid.columns]);
    return grid;
}

void grid_add_time(struct grid *grid, nanoseconds time)
{
    grid_add(grid, "%s", phrase_of_time(time).text);
}

static void write_markdown(struct report_sink *sink, const struct grid *grid)
{
    for (size_t i = 0; i < grid->cells.count; i++) {
        const char *cell = grid->cells.items[i];
        sink_text(sink, "| ");
        /* Indentation shows a tree, and Markdown would drop it. */
        for (; *cell == ' '; cell++)
            sink_text(sink, "&nbsp;");
        markdown_write_text(sink, cell);
        sink_text(sink, (i + 1) % grid->columns ? " " : " |\n");
        for (size_t column = 1; i + 1 == grid->columns && column <= grid->columns; column++)
            sink_text(sink, column < grid->columns ? "|--:" : "|---|\n");
    }
}

static void write_plain(const struct page *page, const struct grid *grid)
{
    SCOPED_FREE int *widths = xcalloc(grid->columns, sizeof *widths);
    for (size_t i = 0; i < grid->cells.count; i++) {
        int width = (int)strlen(grid->cells.items[i]);
        size_t column = i % grid->columns;
        if (column + 1 < grid->columns && width > widths[column])
            widths[column] = width;
    }
    for (size_t i = 0; i < grid->cells.count; i++) {
        sink_text(page->sink, page->colour && i == 0 ? "\033[2m" : "");
        sink_format(page->sink, "  %*s", widths[i % grid->columns], grid->cells.items[i]);
        sink_text(page->sink, page->colour && i + 1 == grid->columns ? "\033[0m" : "");
        sink_text(page->sink, (i + 1) % grid->columns ? "" : "\n");
    }
}

void page_grid(struct page *page, struct grid *grid)
{
    if (page->markdown)
        write_markdown(page->sink, grid);
    else
        write_plain(page, grid);
    vec_each (cell, &grid->cells)
        free(*cell);
    vec_free(&grid->cells);
}
