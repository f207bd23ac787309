/* Text with values in it: `{self.class}#{name}`, or `{env['PATH_INFO']|route}`. */
#pragma once

#include "rbsample/record/labels/routes.h"
#include "rbsample/ruby/path.h"

enum template_filter {
    FILTER_NONE,
    FILTER_FIXED, /* the text as it is, of a String that is never changed */
    FILTER_ROUTE,
    FILTER_VERB
};

struct template_part {
    char *literal;          /* what comes before the value */
    struct ruby_path *path; /* NULL in the last part, and only there */
    enum template_filter filter;
};

struct label_template {
    VEC(struct template_part) parts;
};

/* The caller frees it, even on failure. */
bool template_parse(struct label_template *template, const char *text, struct error *error);
void template_free(struct label_template *template);

/* Zeroed at first, and used again and again. */
struct template_filler {
    struct routes routes;
    struct ruby_text value;
    struct ruby_text text; /* the result: raw bytes, of which each value gave at most `limit` */
};

struct template_source {
    struct ruby_vm *vm;
    const struct ruby_frame *frame; /* if NULL, every path starts from the next */
    ruby_value start;
};

/* It belongs in a round of reads. A value that has no text makes the whole RUBY_MISSING. */
enum ruby_lookup template_fill(struct template_filler *filler,
                               const struct label_template *template,
                               const struct template_source *source, size_t limit);
/* Whether every path starts from that object in the frame. */
bool template_starts_from(const struct label_template *template, struct ruby_vm *vm,
                          const struct ruby_frame *frame, ruby_value object);
void template_filler_free(struct template_filler *filler);
