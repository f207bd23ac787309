/* The list of layout fields as a table, for the code that fills and prints a layout. */
#pragma once

#include "rbsample/ruby/layout.h"

enum field_kind {
    FIELD_OFFSET,
    FIELD_SIZE,
    FIELD_BIT,
    FIELD_CONSTANT,
    FIELD_SINCE
};

struct layout_field {
    const char *name;
    const char *sources;
    size_t position; /* in struct ruby_layout */
    enum field_kind kind;
    bool is_required;
    layout_value fallback; /* for when it is missing, and not required */
};

extern const struct layout_field layout_fields[];
extern const size_t layout_field_count;

layout_value layout_get(const struct ruby_layout *layout, const struct layout_field *field);
/* Fails if the field cannot have the value. LAYOUT_ABSENT stores the field's fallback. */
bool layout_set(struct ruby_layout *layout, const struct layout_field *field, int64_t value);
/* Appends `before`, the field's name and its first spelling in CRuby to a text from malloc. */
void layout_list_field(char **list, const char *before, const struct layout_field *field);
/* Checks what readers rely on: that fields come with those they need, and fit their structs. */
bool layout_is_coherent(const struct ruby_layout *layout, struct error *error);

/* Adds the remedy for a Ruby that has no layout. Returns false. */
bool layout_remedy(struct error *error);

/* 304 for "3.4.8". */
int ruby_version_series(const char *version);

/* builtin.c: what the built-in layouts of its series say about a layout from a file. */

/*
 * Some fields cannot be checked on a live VM, but are the same in every release of a series. Gives
 * the name of such a field on which the layout matches no built-in one, or NULL.
 */
const char *layout_implausible_field(const struct ruby_layout *layout);
/*
 * If a built-in layout describes the same rb_objspace, takes gc.last_major and gc.reason from it,
 * since older files lack them. GC flags that contradict it are dropped, which switches GC off.
 */
void layout_reconcile_gc(struct ruby_layout *layout);
/*
 * Takes the fields for values, which older files lack, from the nearest built-in layout. If the
 * file contradicts that layout in one of them, values are switched off.
 */
void layout_reconcile_values(struct ruby_layout *layout);
