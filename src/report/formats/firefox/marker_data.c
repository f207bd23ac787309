/* What each kind of marker says, and where the viewer shows it. */
#include "markers.h"
#include "rbsample/base/text.h"

static const struct schema {
    const char *type, *key, *label;
    const char *summary; /* in the chart and the table */
    const char *description;
    bool on_track; /* every marker there is black, unless its name is one of Firefox's own */
    bool has_stack;
} schemas[MARKER_KINDS] = {
    [MARKER_RUNNING] = {"RubyRunning", "state", "State", "{marker.data.state}",
                        .description = "The thread was on a CPU, or ready for one."},
    [MARKER_WAIT] = {"RubyWait", "state", "State", "{marker.data.in}",
                     "The thread was blocked, and did not want the GVL.", .has_stack = true},
    [MARKER_GVL_WAIT] = {"RubyGVLWait", "state", "State", "{marker.data.holder}",
                         "The thread was ready to run Ruby, but another held the GVL.",
                         .on_track = true, .has_stack = true},
    [MARKER_GC] = {"RubyGC", "kind", "Kind", "{marker.data.in}",
                   "Garbage collection, during which no other thread runs Ruby.", .on_track = true,
                   .has_stack = true},
    [MARKER_LABEL] = {"RubyLabel", "label", "Label", "{marker.data.label}",
                      .description = "One request, job or test."},
    [MARKER_QUERY] = {"RubyQuery", "sql", "SQL", "{marker.data.sql}",
                      "One query, with its literals replaced.", .has_stack = true},
    [MARKER_RENAME] = {"RubyThreadName", "name", "Name", "{marker.data.name}",
                       .description = "The thread was given a name."},
};

static void add_field(json_t *fields, const char *key, const char *label, const char *format)
{
    json_array_append_new(fields,
                          json_pack("{ss ss ss}", "key", key, "label", label, "format", format));
}

static bool tells_label(enum marker_kind kind)
{
    return kind != MARKER_LABEL && kind != MARKER_RENAME;
}

static json_t *describe_fields(enum marker_kind kind)
{
    json_t *fields = json_array();
    add_field(fields, schemas[kind].key, schemas[kind].label, "string");
    if (kind == MARKER_GVL_WAIT)
        add_field(fields, "holder", "Mostly held by", "unique-string");
    if (schemas[kind].has_stack)
        add_field(fields, "in", "In", "unique-string");
    if (tells_label(kind))
        add_field(fields, "during", "During", "unique-string");
    json_array_append_new(
        fields, json_pack("{ss ss sb}", "key", "color", "format", "string", "hidden", true));
    return fields;
}

json_t *firefox_marker_schemas(void)
{
    json_t *list = json_array();
    for (enum marker_kind kind = 0; kind < MARKER_KINDS; kind++) {
        const struct schema *schema = &schemas[kind];
        json_array_append_new(
            list,
            json_pack("{ss s[sss*] ss ss ss ss so}", "name", schema->type, "display",
                      "marker-chart", "marker-table", schema->on_track ? "timeline-overview" : NULL,
                      "chartLabel", schema->summary, "tableLabel", schema->summary, "description",
                      schema->description, "colorField", "color", "fields", describe_fields(kind)));
    }
    return list;
}

/* The innermost line of the application, or else of any Ruby. The caller frees it. */
static char *place_of(const struct profile *profile, stack_id innermost)
{
    stack_id place = 0;
    for (stack_id stack = innermost; stack; stack = profile->stacks.items[stack].caller) {
        const struct profile_func *func = profile_stack_func(profile, stack);
        bool is_own =
            func->origin == ORIGIN_APPLICATION && profile_func_is_application(profile, func);
        if (is_own || (!place && func->kind == FUNC_RUBY))
            place = stack;
        if (is_own)
            break;
    }
    const struct profile_func *func = profile_stack_func(profile, place ? place : innermost);
    line_number line = profile_stack_frame(profile, place)->line;
    if (!line)
        return xstrdup(profile_text(profile, func->name));
    return xasprintf("%s (%s:%d)", profile_text(profile, func->name),
                     text_base_name(profile_text(profile, func->path)), line);
}

static void write_holder(struct firefox *firefox, const struct marker *marker)
{
    const struct profile *profile = firefox->profile;
    const struct gvl_hold *hold =
        gvl_hold_behind(&firefox->holds, marker->thread->process, &marker->span);
    if (!hold)
        return;
    SCOPED_FREE char *place = place_of(profile, hold->stack);
    SCOPED_FREE char *holder =
        xasprintf("%s, in %s", profile_text(profile, profile->threads.items[hold->thread].name),
                  hold->label ? profile_text(profile, hold->label) : place);
    sink_format(firefox->sink, ",\"holder\":%u", firefox_string(firefox, holder));
}

void firefox_write_marker_data(struct firefox *firefox, const struct marker *marker)
{
    const struct schema *schema = &schemas[marker->kind];
    struct report_sink *sink = firefox->sink;
    sink_format(sink, "{\"type\":\"%s\",\"color\":\"%s\",\"%s\":", schema->type, marker->colour,
                schema->key);
    json_out_string(sink, marker->detail);
    if (marker->span.label && tells_label(marker->kind))
        sink_format(sink, ",\"during\":%u",
                    firefox_string(firefox, profile_text(firefox->profile, marker->span.label)));
    if (marker->kind == MARKER_GVL_WAIT)
        write_holder(firefox, marker);
    if (schema->has_stack && marker->span.stack) {
        SCOPED_FREE char *place = place_of(firefox->profile, marker->span.stack);
        sink_format(sink, ",\"in\":%u,\"cause\":{\"stack\":%u}", firefox_string(firefox, place),
                    firefox_stack(firefox, &marker->span));
    }
    sink_text(sink, "}");
}
