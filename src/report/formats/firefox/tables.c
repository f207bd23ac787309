/*
 * The tables that all threads share. A row's index is the profile's id less one. After the
 * profile's own rows come a function for each note below, and the frames and stacks of leaves.
 */
#include "firefox.h"
#include "rbsample/base/text.h"
#include "rbsample/profile/views/wait_frames.h"
#include "rbsample/report/output/source.h"

#include <string.h>

/* A cell that is written as null. */
#define ABSENT INT64_MIN

enum {
    RESOURCE_UNKNOWN,
    RESOURCE_LIBRARY,
    /* The viewer slows down badly at 512 MiB of JSON. */
    SOURCE_TOTAL_LIMIT = 128 << 20,
};

/* Rows of integers and nulls. A column that is the same in every row takes no room. */
struct column {
    const char *key;
    const char *constant;
    bool boolean;
};

struct cells {
    VEC(int64_t) values; /* row by row, for the columns that are not constant */
};

/* By state. Only waits have one, so the first is free to say where objects are released. */
static const char *const notes[STATE_COUNT] = {
    [STATE_RUNNING] = "(freed by GC)",     [STATE_GVL_WAIT] = GVL_WAIT_FRAME,
    [STATE_IO] = "(waiting for I/O)",      [STATE_SLEEP] = "(sleeping)",
    [STATE_LOCK] = "(waiting for a lock)", [STATE_WAIT] = "(waiting)",
};

/* One of the profile's frames with a subcategory, or else the note for a state. */
struct leaf_frame {
    frame_id frame;
    enum thread_state state;
    uint32_t subcategory;
};

struct resource {
    uint32_t name;
    uint32_t type;
};

struct tables {
    struct firefox *firefox;
    TABLE(struct leaf_frame) leaf_frames;
    TABLE(enum thread_state) notes;
    TABLE(struct resource) resources;
    TABLE(string_id) sources;
};

#define ADD_ROW(cells, ...)                                                         \
    do {                                                                            \
        const int64_t row_[] = {__VA_ARGS__};                                       \
        memcpy(vec_extend(&(cells)->values, ARRAY_COUNT(row_)), row_, sizeof row_); \
    } while (0)

int64_t firefox_time(const struct firefox *firefox, nanoseconds time)
{
    const struct profile *profile = firefox->profile;
    time = time < profile->start ? profile->start : time > profile->end ? profile->end : time;
    return (int64_t)((time - profile->start) / MICROSECOND);
}

json_t *firefox_time_value(const struct firefox *firefox, nanoseconds time)
{
    return json_milliseconds((nanoseconds)firefox_time(firefox, time) * MICROSECOND);
}

uint32_t firefox_string(struct firefox *firefox, const char *text)
{
    return strings_intern(&firefox->strings, text, NULL);
}

uint32_t firefox_leaf(struct firefox *firefox, struct firefox_leaf leaf)
{
    if (leaf.stack && thread_state_is_busy(leaf.state) && !leaf.subcategory)
        return leaf.stack - 1;
    return (uint32_t)firefox->profile->stacks.count - 1 +
           table_intern(&firefox->leaves, &leaf, NULL);
}

uint32_t firefox_stack(struct firefox *firefox, const struct profile_span *span)
{
    return firefox_leaf(firefox, (struct firefox_leaf){span->stack, span->state, 0});
}

static void write_value(struct report_sink *sink, const struct column *column, int64_t value)
{
    if (column->boolean)
        sink_text(sink, value ? "true" : "false");
    else if (value == ABSENT)
        sink_text(sink, "null");
    else
        sink_integer(sink, value);
}

/* Writes all but the closing brace, and frees the cells. `columns` ends with a NULL key. */
static void open_table(struct report_sink *sink, const char *key, const struct column *columns,
                       struct cells *cells)
{
    size_t width = 0;
    for (const struct column *column = columns; column->key; column++)
        width += !column->constant;
    size_t length = width ? cells->values.count / width : 0;
    sink_format(sink, "\n\"%s\":{\"length\":%zu", key, length);
    for (size_t at = 0; columns->key; at += !columns->constant, columns++) {
        sink_text(sink, ",");
        struct json_list list = json_list_open(sink, columns->key);
        for (size_t row = 0; row < length; row++) {
            if (columns->constant)
                sink_text(json_list_item(&list), columns->constant);
            else
                write_value(json_list_item(&list), columns, cells->values.items[row * width + at]);
        }
        json_list_close(&list);
    }
    vec_free(&cells->values);
}

static void write_table(struct report_sink *sink, const char *key, const struct column *columns,
                        struct cells *cells)
{
    open_table(sink, key, columns, cells);
    sink_text(sink, "},");
}

/* The source view has no place for a line before the first. */
static int64_t line_in_file(line_number line)
{
    return line > 0 ? line : ABSENT;
}

static void write_stacks(struct tables *tables)
{
    static const struct column columns[] = {{.key = "frame"}, {.key = "prefixOffset"}, {0}};
    const struct profile *profile = tables->firefox->profile;
    struct cells cells = {0};
    int64_t id = 1;
    for (; id < (int64_t)profile->stacks.count; id++) {
        const struct profile_stack *stack = &profile->stacks.items[id];
        ADD_ROW(&cells, stack->frame - 1, stack->caller ? id - stack->caller : 0);
    }
    vec_each (leaf, &tables->firefox->leaves) {
        struct profile_stack stack = leaf->subcategory
                                         ? profile->stacks.items[leaf->stack]
                                         : (struct profile_stack){.caller = leaf->stack};
        struct leaf_frame frame = {stack.frame, leaf->state, leaf->subcategory};
        int64_t row = table_intern(&tables->leaf_frames, &frame, NULL);
        ADD_ROW(&cells, (int64_t)profile->frames.count - 1 + row,
                stack.caller ? id - stack.caller : 0);
        id++;
    }
    write_table(tables->firefox->sink, "stackTable", columns, &cells);
}

/* The viewer keeps addresses in 32 bits. */
static bool has_address(const struct profile_func *func)
{
    return func->library && func->address <= INT32_MAX && func->size <= INT32_MAX;
}

/* A method that both runs and waits would turn grey if its own frame had the wait's category. */
static void add_note_frame(struct tables *tables, struct cells *cells, enum thread_state state)
{
    int64_t func = (int64_t)tables->firefox->profile->funcs.count - 1 +
                   table_intern(&tables->notes, &state, NULL);
    if (state == STATE_RUNNING || state == STATE_GVL_WAIT)
        ADD_ROW(cells, func, state == STATE_RUNNING ? CATEGORY_GC : CATEGORY_GVL_WAIT, 0, ABSENT,
                -1, -1);
    else
        ADD_ROW(cells, func, CATEGORY_IDLE, state - STATE_IO + 1, ABSENT, -1, -1);
}

static void add_frame(const struct tables *tables, struct cells *cells, frame_id id,
                      uint32_t subcategory)
{
    static const enum firefox_category of_origin[ORIGIN_COUNT] = {
        [ORIGIN_APPLICATION] = CATEGORY_APPLICATION,
        [ORIGIN_GEM] = CATEGORY_GEM,
        [ORIGIN_STANDARD] = CATEGORY_STANDARD,
        [ORIGIN_CFUNC] = CATEGORY_CFUNC,
        [ORIGIN_NATIVE] = CATEGORY_NATIVE,
        [ORIGIN_GC] = CATEGORY_GC,
        [ORIGIN_NOTE] = CATEGORY_OTHER,
    };
    const struct profile *profile = tables->firefox->profile;
    const struct profile_frame *frame = &profile->frames.items[id];
    const struct profile_func *func = &profile->funcs.items[frame->func];
    /* A frame with no category takes its caller's. */
    bool inherits = report_func_is_placeless(profile, func);
    enum firefox_category category = of_origin[func->origin];
    ADD_ROW(cells, frame->func - 1, inherits ? ABSENT : (int64_t)category,
            inherits                 ? ABSENT
            : category < CATEGORY_GC ? (int64_t)subcategory
                                     : 0,
            line_in_file(frame->line), has_address(func) ? (int64_t)func->address : -1,
            has_address(func) ? (int64_t)func->library - 1 : -1);
}

static void write_frames(struct tables *tables)
{
    static const struct column columns[] = {
        {.key = "func"},
        {.key = "category"},
        {.key = "subcategory"},
        {.key = "line"},
        {.key = "address"},
        {.key = "lib"},
        /* With a symbol, a double click would ask Mozilla's server for the library's code. */
        {"nativeSymbol", .constant = "null"},
        {"column", .constant = "null"},
        {"inlineDepth", .constant = "0"},
        {"innerWindowID", .constant = "null"},
        {"originalLocation", .constant = "null"},
        {0},
    };
    struct cells cells = {0};
    for (frame_id id = 1; id < tables->firefox->profile->frames.count; id++)
        add_frame(tables, &cells, id, 0);
    vec_each (frame, &tables->leaf_frames) {
        if (frame->frame)
            add_frame(tables, &cells, frame->frame, frame->subcategory);
        else
            add_note_frame(tables, &cells, frame->state);
    }
    write_table(tables->firefox->sink, "frameTable", columns, &cells);
}

/* A gem or a library, which the viewer can collapse into one node. */
static int64_t resource_of(struct tables *tables, const struct profile_func *func)
{
    const struct profile *profile = tables->firefox->profile;
    const char *library = profile_text(profile, profile->libraries.items[func->library].path);
    const char *name = func->gem ? profile_text(profile, func->gem) : text_base_name(library);
    if (!*name)
        return -1;
    struct resource resource = {firefox_string(tables->firefox, name),
                                func->gem ? RESOURCE_UNKNOWN : RESOURCE_LIBRARY};
    return table_intern(&tables->resources, &resource, NULL);
}

static void write_funcs(struct tables *tables)
{
    static const struct column columns[] = {
        {.key = "name"},
        {"isJS", .boolean = true},
        {"relevantForJS", .boolean = true},
        {.key = "resource"},
        {.key = "source"},
        {.key = "lineNumber"},
        {"columnNumber", .constant = "null"},
        {"originalLocation", .constant = "null"},
        {0},
    };
    struct firefox *firefox = tables->firefox;
    const struct profile *profile = firefox->profile;
    struct cells cells = {0};
    for (func_id id = 1; id < profile->funcs.count; id++) {
        const struct profile_func *func = &profile->funcs.items[id];
        int64_t source = ABSENT;
        if (func->path)
            source = table_intern(&tables->sources, &func->path, NULL);
        ADD_ROW(&cells, firefox_string(firefox, profile_text(profile, func->name)),
                func->kind == FUNC_RUBY || func->kind == FUNC_CFUNC,
                func->kind == FUNC_GC || func->kind == FUNC_NOTE, resource_of(tables, func), source,
                line_in_file(func->line));
    }
    vec_each (state, &tables->notes)
        ADD_ROW(&cells, firefox_string(firefox, notes[*state]), false, true, -1, ABSENT, ABSENT);
    write_table(firefox->sink, "funcTable", columns, &cells);
}

static void write_resources(const struct tables *tables)
{
    static const struct column columns[] = {
        {.key = "name"}, {.key = "type"}, {"host", .constant = "null"}, {0}};
    struct cells cells = {0};
    vec_each (resource, &tables->resources)
        ADD_ROW(&cells, resource->name, resource->type);
    write_table(tables->firefox->sink, "resourceTable", columns, &cells);
}

/* The call tree has a path in every row, and where a gem is installed would fill it. */
static const char *shown_path(const char *path)
{
    const char *shown = path;
    for (const char *at = path; *path == '/' && (at = strstr(at, "/gems/")); at++)
        shown = at + strlen("/gems/");
    const char *version = strchr(shown, '-');
    return version && version < strchrnul(shown, '/') ? shown : path;
}

static void write_sources(const struct tables *tables)
{
    static const struct column columns[] = {
        {.key = "filename"},
        {"id", .constant = "null"},
        {"startLine", .constant = "1"},
        {"startColumn", .constant = "1"},
        {"sourceMapURL", .constant = "null"},
        {0},
    };
    struct firefox *firefox = tables->firefox;
    struct cells cells = {0};
    vec_each (path, &tables->sources)
        ADD_ROW(&cells, firefox_string(firefox, shown_path(profile_text(firefox->profile, *path))));
    open_table(firefox->sink, "sources", columns, &cells);

    sink_text(firefox->sink, ",");
    struct json_list list = json_list_open(firefox->sink, "content");
    size_t total = 0;
    vec_each (path, &tables->sources) {
        struct error ignored;
        SCOPED_FREE char *text = NULL;
        if (firefox->options->sources && total < SOURCE_TOTAL_LIMIT)
            text = sources_read(firefox->options->sources, profile_text(firefox->profile, *path),
                                &ignored);
        total += text ? strlen(text) : 0;
        json_out_value(json_list_item(&list), text ? json_string(text) : json_null());
    }
    json_list_close(&list);
    sink_text(firefox->sink, "},");
}

void firefox_write_tables(struct firefox *firefox)
{
    struct report_sink *sink = firefox->sink;
    struct tables tables = {.firefox = firefox};
    sink_text(sink, "\"shared\":{");
    write_stacks(&tables);
    write_frames(&tables);
    write_funcs(&tables);
    write_resources(&tables);
    write_sources(&tables);
    sink_text(sink, "\n\"sourceLocationTable\":{\"source\":[],\"line\":[],\"column\":[],"
                    "\"length\":0},\n");
    sink_text(sink, "\"nativeSymbols\":{\"libIndex\":[],\"address\":[],\"name\":[],"
                    "\"functionSize\":[],\"length\":0},\n");
    struct json_list list = json_list_open(sink, "stringArray");
    for (string_id id = 0; id < strings_count(&firefox->strings); id++)
        json_out_string(json_list_item(&list), strings_text(&firefox->strings, id));
    json_list_close(&list);
    sink_text(sink, "}");
    table_free(&tables.leaf_frames);
    table_free(&tables.notes);
    table_free(&tables.resources);
    table_free(&tables.sources);
}
