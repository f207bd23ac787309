/* A comparison's summary as plain text or as Markdown. */
#include "summary.h"

/* A Markdown row needs no closing bar. */
static void write_row(struct page *page, const struct summary_row *row)
{
    sink_format(page->sink,
                page->markdown ? "| %s | %s | %s | %s | %s | " : "%8s %8s %8s  %-18s %-6s  ",
                row->cells[CELL_BASE], row->cells[CELL_NEW], row->cells[CELL_CHANGE],
                row->cells[CELL_INTERVAL], row->cells[CELL_FINDING]);
    page_sentence(page, "%s%s", row->name, row->remark);
}

void diff_write_page(struct report_sink *sink, const struct diff *diff, bool markdown, bool colour)
{
    SCOPED(summary_free) struct summary summary = summary_of(diff);
    struct page page = {.sink = sink, .markdown = markdown, .colour = colour};
    page_heading(&page, "%s", summary.heading);
    vec_each (sentence, &summary.sentences)
        page_sentence(&page, "%s", *sentence);

    page_paragraph(&page);
    write_row(&page, &summary.titles);
    if (markdown)
        sink_text(sink, "|--:|--:|--:|---|---|---|\n");
    vec_each (row, &summary.rows)
        write_row(&page, row);

    if (summary.notes.count > 0)
        page_paragraph(&page);
    vec_each (note, &summary.notes)
        page_sentence(&page, "%s", *note);
}
