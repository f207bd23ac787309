/* The layout of reports that people read. */
#include "rbsample/report/output/page.h"
#include "markdown.h"
#include "rbsample/base/text.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

enum {
    /* Past this, a row's name pushes its own place to the right, and no other row's. */
    NAME_WIDTH_LIMIT = 48
};

static void write_text(struct page *page, const char *text)
{
    if (page->markdown)
        markdown_write_text(page->sink, text);
    else
        sink_text(page->sink, text);
}

static void write_style(struct page *page, const char *code)
{
    if (page->colour)
        sink_format(page->sink, "\033[%sm", code);
}

__attribute__((format(printf, 2, 0))) static void
write_formatted(struct page *page, const char *format, va_list arguments)
{
    char *text;
    if (vasprintf(&text, format, arguments) < 0)
        return;
    write_text(page, text);
    free(text);
}

void page_paragraph(struct page *page)
{
    if (page->started)
        sink_text(page->sink, "\n");
    page->started = true;
}

void page_heading(struct page *page, const char *format, ...)
{
    page_paragraph(page);
    sink_text(page->sink, page->markdown ? "### " : "");
    write_style(page, "1");
    va_list arguments;
    va_start(arguments, format);
    write_formatted(page, format, arguments);
    va_end(arguments);
    write_style(page, "0");
    sink_text(page->sink, page->markdown ? "\n\n" : "\n");
}

void page_sentence(struct page *page, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    write_formatted(page, format, arguments);
    va_end(arguments);
    sink_text(page->sink, "\n");
}

/* The end of a path, without the folders of an installation. The caller frees it. */
static char *short_path(const char *path)
{
    const char *tail = path + strlen(path);
    for (int slashes = 0; tail > path && (tail[-1] != '/' || ++slashes < 3);)
        tail--;
    if (tail <= path + 1)
        return xstrdup(path);
    return xasprintf("%s%s", text_starts_with(path, "<internal:") ? "<" : "", tail);
}

/* The application's lines keep their whole paths, which an editor can open. The caller frees it. */
static char *row_name(const struct page *page, const struct profile_row *row, const char *subject)
{
    enum func_origin origin = page->profile->funcs.items[row->func].origin;
    bool shorten = strcmp(subject, "line") == 0 && origin != ORIGIN_APPLICATION;
    return shorten ? short_path(row->name) : xstrdup(row->name);
}

/* Where a method is, or which method a line is in. The caller frees it. */
static char *row_note(const struct page *page, const struct profile_row *row, const char *subject)
{
    const struct profile *profile = page->profile;
    const struct profile_func *func = &profile->funcs.items[row->func];
    if (strcmp(subject, "line") == 0)
        return xstrdup(profile_text(profile, func->name));
    /* Such a name says where the code is already. */
    if (strcmp(subject, "method") != 0 || func->name != func->label)
        return xstrdup("");
    if (func->kind == FUNC_GC)
        return xstrdup("GC");
    if (!func->path)
        return xstrdup(text_base_name(report_func_file(profile, func)));
    SCOPED_FREE char *file = short_path(profile_text(profile, func->path));
    return func->line ? xasprintf("%s:%d", file, func->line) : xstrdup(file);
}

static size_t character_count(const char *text)
{
    size_t count = 0;
    for (; *text; text++)
        count += (*text & 0xc0) != 0x80;
    return count;
}

static void write_cost(struct page *page, uint64_t cost, uint64_t whole)
{
    if (page->markdown)
        sink_format(page->sink, "| %.1f%% | %s ", percent_of(cost, whole),
                    phrase_of_amount(page->unit, cost).text);
    else
        sink_format(page->sink, "%6.1f%% %8s ", percent_of(cost, whole),
                    phrase_of_amount(page->unit, cost).text);
}

static void write_row(struct page *page, const struct profile_row *row,
                      const struct page_table *table, size_t width)
{
    write_cost(page, row->cost.self, table->whole);
    if (!table->flat)
        write_cost(page, row->cost.total, table->whole);
    sink_text(page->sink, page->markdown ? "| " : " ");
    SCOPED_FREE char *name = row_name(page, row, table->subject);
    write_text(page, name);
    SCOPED_FREE char *note = row_note(page, row, table->subject);
    if (*note) {
        size_t used = character_count(name);
        int padding = page->markdown || used > width ? 0 : (int)(width - used);
        sink_format(page->sink, "%*s%s", padding, "", page->markdown ? " (" : "  ");
        write_style(page, "2");
        write_text(page, note);
        write_style(page, "0");
        sink_text(page->sink, page->markdown ? ")" : "");
    }
    sink_text(page->sink, page->markdown ? " |\n" : "\n");
}

static void write_header(struct page *page, const struct page_table *table)
{
    const char *unit = profile_unit_names[page->unit];
    if (page->markdown && table->flat) {
        sink_format(page->sink, "| share | %s | %s |\n|--:|--:|---|\n", unit, table->subject);
    } else if (page->markdown) {
        sink_format(page->sink, "| self | %s | total | %s | %s |\n|--:|--:|--:|--:|---|\n", unit,
                    unit, table->subject);
    } else if (!table->flat) {
        write_style(page, "2");
        sink_format(page->sink, "%16s %16s  %s", "self", "total", table->subject);
        write_style(page, "0");
        sink_text(page->sink, "\n");
    }
}

void page_ranking(struct page *page, const struct profile_ranking *ranking, struct page_table table)
{
    size_t shown = 0;
    size_t width = 0;
    for (; shown < ranking->rows.count && shown < table.limit; shown++) {
        const struct profile_row *row = &ranking->rows.items[shown];
        if (table.self_only && row->cost.self == 0)
            break;
        SCOPED_FREE char *name = row_name(page, row, table.subject);
        size_t own = character_count(name);
        if (own > width && own <= NAME_WIDTH_LIMIT)
            width = own;
    }
    if (shown == 0) {
        page_sentence(page, "%sNone.", page->markdown ? "" : "  ");
        return;
    }
    write_header(page, &table);
    for (size_t i = 0; i < shown; i++)
        write_row(page, &ranking->rows.items[i], &table, width);
    if (table.counts_rest && shown < ranking->rows.count) {
        page_paragraph(page);
        page_sentence(page, "That is %zu of %s rows; --limit shows more.", shown,
                      phrase_of_count(ranking->rows.count).text);
    }
}
