/* What can be added up, and what each span and object is worth. */
#include "rbsample/profile/views/totals.h"

const char *const profile_measure_names[MEASURE_COUNT + 1] = {
    [MEASURE_WALL] = "wall",
    [MEASURE_CPU] = "cpu",
    [MEASURE_GVL_WAIT] = "gvl-wait",
    [MEASURE_GVL_BLAME] = "gvl-blame",
    [MEASURE_GC] = "gc",
    [MEASURE_ALLOCATIONS] = "allocations",
    [MEASURE_ALLOCATED_BYTES] = "allocated-bytes",
    [MEASURE_RETAINED] = "retained",
    [MEASURE_RETAINED_OBJECTS] = "retained-objects",
    [MEASURE_UNEXAMINED] = "unexamined",
    [MEASURE_RESIDENT] = "resident",
};

const char *const profile_unit_names[UNIT_COUNT] = {
    [UNIT_TIME] = "time", [UNIT_OBJECTS] = "objects", [UNIT_BYTES] = "bytes"};

enum profile_unit profile_measure_unit(enum profile_measure measure)
{
    if (measure == MEASURE_ALLOCATIONS || measure == MEASURE_RETAINED_OBJECTS)
        return UNIT_OBJECTS;
    return measure < MEASURE_ALLOCATIONS ? UNIT_TIME : UNIT_BYTES;
}

enum profile_measure profile_measure_end(const struct profile *profile)
{
    static const enum profile_measure ends[] = {[MEMORY_NONE] = MEASURE_ALLOCATIONS,
                                                [MEMORY_ALLOCATIONS] = MEASURE_RETAINED,
                                                [MEMORY_RETAINED] = MEASURE_RESIDENT};
    return profile->header.has_growth ? MEASURE_COUNT : ends[profile->header.memory];
}

bool profile_has_measure(const struct profile *profile, enum profile_measure measure,
                         struct error *error)
{
    if (measure < profile_measure_end(profile))
        return true;
    error_set(error, "the measure `%s` was not recorded", profile_measure_names[measure]);
    return error_remedy(error, "Record again with `rbsample record %s`.",
                        measure < MEASURE_RETAINED ? "--allocations" : "--retained");
}

uint64_t profile_span_value(const struct profile_span *span, enum profile_measure measure)
{
    switch (measure) {
    case MEASURE_WALL:
        return span->wall;
    case MEASURE_CPU:
        return span->cpu;
    case MEASURE_GVL_WAIT:
        return span->state == STATE_GVL_WAIT ? span->wall : 0;
    case MEASURE_GVL_BLAME:
        return span->wall * span->waiters;
    case MEASURE_GC:
        return span->state == STATE_GC ? span->wall : 0;
    default:
        return 0;
    }
}

static uint64_t scaled(uint64_t value, nanoseconds timed, nanoseconds sampled)
{
    double result = sampled ? (double)value * (double)timed / (double)sampled : 0;
    return result < (double)INT64_MAX ? (uint64_t)result : INT64_MAX;
}

uint64_t profile_thread_value(const struct profile_thread *thread, const struct profile_span *span,
                              enum profile_measure measure)
{
    uint64_t value = profile_span_value(span, measure);
    if (!thread->is_timed || !value)
        return value;
    return measure == MEASURE_GVL_WAIT ? scaled(value, thread->timed.wait, thread->sampled.wait)
           : measure == MEASURE_GVL_BLAME
               ? scaled(value, thread->timed.blame, thread->sampled.blame)
           : measure == MEASURE_GC ? scaled(value, thread->timed.gc, thread->sampled.gc)
                                   : value;
}

uint64_t profile_unsampled_value(const struct profile_thread *thread, enum profile_measure measure)
{
    uint64_t value = 0;
    if (!thread->is_timed || measure < MEASURE_GVL_WAIT || measure > MEASURE_GC)
        return 0;
    vec_each (interval, &thread->intervals) {
        if (measure == MEASURE_GVL_WAIT && interval->kind == INTERVAL_WAIT && !thread->sampled.wait)
            value += interval->length;
        if (measure == MEASURE_GVL_BLAME && interval->kind == INTERVAL_HOLD &&
            !thread->sampled.blame)
            value += interval->detail;
        if (measure == MEASURE_GC && interval->kind >= INTERVAL_MINOR_GC && !thread->sampled.gc)
            value += interval->length;
    }
    return value;
}

uint64_t profile_object_value(const struct profile_object *object, enum profile_measure measure)
{
    bool is_slot = object->allocation.source == SAMPLED_SLOT;
    bool is_rubys = is_slot || object->allocation.klass;
    switch (measure) {
    case MEASURE_ALLOCATIONS:
        return object->allocation.objects;
    case MEASURE_ALLOCATED_BYTES:
        return object->allocation.objects * object->allocation.slot_size;
    case MEASURE_RETAINED:
        return object->fate == FATE_SURVIVED && is_rubys ? object->last_bytes : 0;
    case MEASURE_RETAINED_OBJECTS:
        return object->fate == FATE_SURVIVED && is_slot ? object->last_objects : 0;
    case MEASURE_UNEXAMINED:
        return object->fate == FATE_UNEXAMINED && is_rubys ? object->last_bytes : 0;
    case MEASURE_RESIDENT:
        return object->resident;
    default:
        return 0;
    }
}

bool profile_values_next(struct profile_values *values)
{
    const struct profile_thread *thread = values->spans.thread;
    bool of_spans = values->measure < MEASURE_ALLOCATIONS;
    for (values->value = 0; values->value == 0;) {
        if (of_spans && profile_cursor_next(&values->spans)) {
            values->stack = values->spans.span.stack;
            values->value = profile_thread_value(thread, &values->spans.span, values->measure);
        } else if (!of_spans && values->next_object < thread->objects.count) {
            const struct profile_object *object = &thread->objects.items[values->next_object++];
            values->stack = object->allocation.stack;
            values->value = profile_object_value(object, values->measure);
        } else if (!values->has_unsampled) {
            values->has_unsampled = true;
            values->stack = thread->no_stack;
            values->value = profile_unsampled_value(thread, values->measure);
        } else {
            return false;
        }
    }
    return true;
}
