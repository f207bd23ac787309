/* A thread's sampled objects, as the viewer's allocations or in place of its samples. */
#include "firefox.h"

/* The viewer may keep a subcategory in one byte. */
enum {
    MOST_CLASSES = 200
};

enum column {
    COLUMN_STACK,
    COLUMN_TIME,
    COLUMN_WEIGHT,
    COLUMN_ADDRESS, /* these two pair an allocation with its release */
    COLUMN_THREAD,
    COLUMN_COUNT,
};

void firefox_choose_classes(struct firefox *firefox)
{
    const struct profile *profile = firefox->profile;
    if (profile_object_count(profile) == 0)
        return;
    enum profile_measure measure = firefox->options->measure;
    SCOPED(profile_ranking_free)
    struct profile_ranking ranking = profile_ranking_of(
        profile, profile_measure_unit(measure) == UNIT_TIME ? MEASURE_ALLOCATED_BYTES : measure,
        KEY_CLASS);
    for (size_t i = 0; i < ranking.rows.count && i < MOST_CLASSES; i++) {
        string_id name = strings_find(&profile->strings, ranking.rows.items[i].name);
        if (name)
            table_put(&firefox->classes, &name, NULL);
    }
}

/* A frame for the class would take the self cost from the method and from its line. */
static uint32_t stack_of(struct firefox *firefox, const struct profile_object *object)
{
    const string_id *klass = table_find(&firefox->classes, &object->allocation.klass);
    uint32_t subcategory = klass ? (uint32_t)(klass - firefox->classes.items) + 1 : 0;
    return firefox_leaf(
        firefox, (struct firefox_leaf){object->allocation.stack, STATE_RUNNING, subcategory});
}

static void write_cell(struct firefox *firefox, struct json_list *list, enum column column,
                       const struct profile_thread *thread, const struct profile_object *object,
                       int64_t weight)
{
    struct report_sink *sink = json_list_item(list);
    if (column == COLUMN_STACK)
        sink_integer(sink, weight < 0 ? firefox_leaf(firefox, (struct firefox_leaf){0})
                                      : stack_of(firefox, object));
    else if (column == COLUMN_TIME)
        sink_decimal(sink, firefox_time(firefox, object->allocation.time), 3);
    else if (column == COLUMN_WEIGHT)
        sink_integer(sink, weight);
    else if (column == COLUMN_ADDRESS)
        sink_integer(sink, object - thread->objects.items + 1);
    else
        sink_integer(sink, thread->tid);
}

static const char *const keys[COLUMN_COUNT] = {"stack", "time", "weight", "memoryAddress",
                                               "threadId"};

void firefox_write_object_samples(struct firefox *firefox, const struct profile_thread *thread)
{
    enum profile_measure measure = firefox->options->measure;
    struct json_list list = {0};
    sink_text(firefox->sink, "\"samples\":{");
    for (enum column column = 0; column < COLUMN_ADDRESS; column++) {
        list = json_list_open(firefox->sink, keys[column]);
        vec_each (object, &thread->objects) {
            uint64_t value = profile_object_value(object, measure);
            if (value > 0)
                write_cell(firefox, &list, column, thread, object, (int64_t)value);
        }
        sink_text(firefox->sink, "],");
    }
    sink_format(firefox->sink, "\"weightType\":\"%s\",\"length\":%zu}",
                profile_measure_unit(measure) == UNIT_BYTES ? "bytes" : "samples", list.count);
}

/*
 * The viewer takes whatever is not released again to be retained, at the size it was allocated
 * with. A survivor is weighed with its buffer, so asking for allocations leaves the fates out.
 */
void firefox_write_allocations(struct firefox *firefox, const struct profile_thread *thread)
{
    bool has_fates = firefox->profile->header.memory == MEMORY_RETAINED &&
                     firefox->options->measure != MEASURE_ALLOCATIONS &&
                     firefox->options->measure != MEASURE_ALLOCATED_BYTES;
    struct json_list list = {0};
    sink_text(firefox->sink, "\"nativeAllocations\":{");
    for (enum column column = 0; column < (has_fates ? COLUMN_COUNT : COLUMN_ADDRESS); column++) {
        list = json_list_open(firefox->sink, keys[column]);
        vec_each (object, &thread->objects) {
            int64_t kept = has_fates ? (int64_t)profile_object_value(object, MEASURE_RETAINED) : 0;
            int64_t made = (int64_t)profile_object_value(object, MEASURE_ALLOCATED_BYTES);
            if (!kept && !made)
                continue;
            write_cell(firefox, &list, column, thread, object, kept ? kept : made);
            if (has_fates && !kept)
                write_cell(firefox, &list, column, thread, object, -made);
        }
        sink_text(firefox->sink, "],");
    }
    sink_format(firefox->sink, "\"weightType\":\"bytes\",\"length\":%zu}", list.count);
}
