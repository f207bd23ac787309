/* Headings, sentences and tables, laid out as plain text or as Markdown. */
#pragma once

#include "rbsample/report/output/phrase.h"
#include "rbsample/report/output/writers.h"

struct page {
    struct report_sink *sink;
    const struct profile *profile;
    bool markdown;
    bool colour;
    bool started;
    enum profile_unit unit; /* of the next table */
};

void page_heading(struct page *page, const char *format, ...) __attribute__((format(printf, 2, 3)));
/* Starts a group of sentences, each of which is a line. */
void page_paragraph(struct page *page);
void page_sentence(struct page *page, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

struct page_table {
    const char *subject; /* the heading of the names' column */
    uint64_t whole;      /* what the shares are of */
    size_t limit;
    bool flat;        /* self and total are equal, so only one is shown */
    bool counts_rest; /* say how many rows the limit left out */
    bool self_only;   /* leave out the rows that have no self cost */
};

void page_ranking(struct page *page, const struct profile_ranking *ranking,
                  struct page_table table);
