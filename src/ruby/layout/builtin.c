/* The layouts that are compiled in, for Rubies without DWARF. */
#include "rbsample/base/alloc.h"
#include "rbsample/base/text.h"
#include "table.h"

/* JSON texts, ending in NULL. Generated from layouts/. */
extern const char *const ruby_builtin_layouts[];

/* Zero for the same release. A layout is likelier to hold for later releases than earlier ones. */
static long distance(const char *version, const struct ruby_layout *layout)
{
    const char *wanted = strrchr(version, '.');
    const char *known = strrchr(layout->version, '.');
    if (!wanted || !known)
        return 0;
    long ahead = strtol(wanted + 1, NULL, 10) % 1000 - strtol(known + 1, NULL, 10) % 1000;
    return ahead >= 0 ? ahead : 1000 - ahead;
}

/* Without parsing it, since most are of another series. */
static const char *version_in(const char *text)
{
    static const char key[] = "\"ruby\": \"";
    const char *found = strstr(text, key);
    return found ? found + strlen(key) : "";
}

void ruby_layout_candidates(const struct ruby_layout *like, ruby_layout_list *candidates)
{
    const char *version = like->version;
    if (getenv("RBSAMPLE_NO_BUILTIN_LAYOUTS"))
        return;
    for (const char *const *text = ruby_builtin_layouts; *text; text++) {
        struct ruby_layout layout;
        struct error error;
        if (ruby_version_series(version_in(*text)) != ruby_version_series(version) ||
            !ruby_layout_parse(*text, strlen(*text), &layout, &error) ||
            (like->arch && layout.arch != like->arch) || (like->libc && layout.libc != like->libc))
            continue;
        layout.source = LAYOUT_BUILTIN;
        struct ruby_layout *place = vec_extend(candidates, 1);
        for (;
             place > candidates->items && distance(version, place - 1) > distance(version, &layout);
             place--)
            *place = place[-1];
        *place = layout;
    }
}

static bool is_in_group(const struct layout_field *field, const char *const *prefixes)
{
    for (; *prefixes; prefixes++) {
        if (text_starts_with(field->name, *prefixes))
            return true;
    }
    return false;
}

/* Of the layout's own series or, for a Ruby that is newer than rbsample, of the last before it. */
static bool find_nearest(const struct ruby_layout *layout, struct ruby_layout *nearest)
{
    const char *best = NULL;
    int best_series = 0;
    for (const char *const *text = ruby_builtin_layouts; *text; text++) {
        int series = ruby_version_series(version_in(*text));
        if (series >= best_series && series <= ruby_version_series(layout->version)) {
            best = *text;
            best_series = series;
        }
    }
    struct error error;
    return best && ruby_layout_parse(best, strlen(best), nearest, &error);
}

char *ruby_layout_gaps(const struct ruby_layout *layout, const char *const *groups)
{
    struct ruby_layout nearest;
    char *gaps = xstrdup("");
    bool has_nearest = find_nearest(layout, &nearest);
    for (size_t i = 0; has_nearest && i < layout_field_count; i++) {
        const struct layout_field *field = &layout_fields[i];
        if (is_in_group(field, groups) && layout_get(layout, field) == LAYOUT_ABSENT &&
            layout_get(&nearest, field) != LAYOUT_ABSENT)
            layout_list_field(&gaps, *gaps ? ", " : ": it has no ", field);
    }
    return gaps;
}

static bool is_for_values(const struct layout_field *field)
{
    static const char *const prefixes[] = {"locals.",        "ivars.", "hash.",
                                           "members.",       "shape.", "object.undefined",
                                           "st_table.count", NULL};
    return is_in_group(field, prefixes);
}

static bool is_fixed_in_series(const struct layout_field *field)
{
    static const char *const prefixes[] = {
        "string.",   "array.",       "body.",     "svar.",      "joiner.",
        "id_table.", "frame_magic.", "env_flag.", "iseq_type.", "method_type.",
        "imemo.",    "waiting.",     NULL};
    return is_in_group(field, prefixes);
}

const char *layout_implausible_field(const struct ruby_layout *layout)
{
    ruby_layout_list known = {0};
    const char *name = NULL;
    ruby_layout_candidates(layout, &known);
    for (size_t i = 0; !name && known.count && i < layout_field_count; i++) {
        const struct layout_field *field = &layout_fields[i];
        bool plausible = !is_fixed_in_series(field);
        vec_each (other, &known)
            plausible |= layout_get(other, field) == layout_get(layout, field);
        name = plausible ? NULL : field->name;
    }
    vec_free(&known);
    return name;
}

static void drop_unless_equal(layout_value *given, layout_value builtin)
{
    if (*given != builtin)
        *given = LAYOUT_ABSENT;
}

/* A wrong flag looks like a right one while both are clear, so a live check cannot find it. */
void layout_reconcile_gc(struct ruby_layout *layout)
{
    ruby_layout_list known = {0};
    ruby_layout_candidates(layout, &known);
    vec_each (builtin, &known) {
        if (builtin->gc_count != layout->gc_count)
            continue;
        drop_unless_equal(&layout->gc_mode, builtin->gc_mode);
        drop_unless_equal(&layout->gc_running, builtin->gc_running);
        drop_unless_equal(&layout->gc_compacting, builtin->gc_compacting);
        layout->gc_last_major = builtin->gc_last_major;
        layout->gc_reason = builtin->gc_reason;
        break;
    }
    vec_free(&known);
}

static bool is_for_references(const struct layout_field *field)
{
    return field->position >= offsetof(struct ruby_layout, vm_registered) &&
           field->position <= offsetof(struct ruby_layout, code_overload);
}

/* An older layout has none of them. No live check covers them, so they must be those of a release.
 */
static void reconcile_references(struct ruby_layout *layout, const ruby_layout_list *known)
{
    bool is_older = layout->data_type == LAYOUT_ABSENT;
    bool is_plausible = true;
    for (size_t i = 0; known->count && i < layout_field_count; i++) {
        const struct layout_field *field = &layout_fields[i];
        if (!is_for_references(field))
            continue;
        if (is_older)
            layout_set(layout, field, layout_get(known->items, field));
        bool is_known = false;
        vec_each (other, known)
            is_known |= layout_get(other, field) == layout_get(layout, field);
        is_plausible &= is_known;
    }
    if (!is_plausible)
        layout->data_type = LAYOUT_ABSENT;
}

/* They are the same in every release of a series, and a live check cannot reach them all. */
void layout_reconcile_values(struct ruby_layout *layout)
{
    ruby_layout_list known = {0};
    ruby_layout_candidates(layout, &known);
    bool agrees = true;
    reconcile_references(layout, &known);
    for (size_t i = 0; known.count && i < layout_field_count; i++) {
        const struct layout_field *field = &layout_fields[i];
        if (!is_for_values(field))
            continue;
        if (layout_get(layout, field) == LAYOUT_ABSENT)
            layout_set(layout, field, layout_get(known.items, field));
        agrees &= layout_get(layout, field) == layout_get(known.items, field);
    }
    if (!agrees)
        layout->locals_table = LAYOUT_ABSENT;
    vec_free(&known);
}
