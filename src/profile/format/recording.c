/* Decoding records. Every id is checked against what was defined before it. */
#include "recording.h"
#include "rbsample/base/text.h"

#include <limits.h>
#include <string.h>

/* About what one of each costs with its index and room to grow, in bytes. */
enum {
    COST_ID = 16,
    COST_SMALL_ROW = 48,
    COST_ROW = 192,
    COST_TRACK = 768,
};

/* A recorder may finish one file a little after it has begun the next. */
#define OVERLAP_LIMIT SECOND

void recording_begin(struct recording *recording)
{
    vec_push(&recording->strings, (struct stored_string){.checked = true});
    table_put(&recording->libraries, &(struct profile_library){0}, NULL);
    table_put(&recording->stacks, &(struct profile_stack){.frame = UINT32_MAX}, NULL)->known = true;
    vec_push(&recording->processes, 0);
    vec_push(&recording->threads, (struct stored_thread){0});
    recording->end = recording->header.start;
}

void recording_free(struct recording *recording)
{
    vec_free(&recording->strings);
    table_free(&recording->libraries);
    table_free(&recording->funcs);
    table_free(&recording->frames);
    table_free(&recording->stacks);
    vec_free(&recording->library_ids.runs);
    vec_free(&recording->func_ids.runs);
    vec_free(&recording->frame_ids.runs);
    vec_free(&recording->stack_ids.runs);
    vec_free(&recording->processes);
    vec_each (thread, &recording->threads)
        vec_free(&thread->held);
    vec_free(&recording->threads);
    recording_free_objects(recording);
    vec_free(&recording->pending);
}

uint64_t recording_memory(const struct recording *recording)
{
    const struct profile *profile = recording->merge->profile;
    uint64_t ids = recording->library_ids.runs.count + recording->func_ids.runs.count +
                   recording->frame_ids.runs.count + recording->stack_ids.runs.count +
                   recording->strings.count + recording->processes.count;
    uint64_t small_rows = recording->libraries.count + recording->frames.count +
                          recording->stacks.count + recording->objects.count +
                          profile->libraries.count + profile->frames.count + profile->stacks.count +
                          profile->meta.count + profile->strings.rows.count;
    uint64_t rows = recording->funcs.count + recording->threads.count + recording->stretches.count +
                    profile->funcs.count;
    uint64_t tracks = profile->processes.count + profile->threads.count;
    return recording->merge->bytes + ids * COST_ID + small_rows * COST_SMALL_ROW + rows * COST_ROW +
           tracks * COST_TRACK;
}

/* An id that may not be zero. */
static uint32_t get_id(struct wire_reader *fields, size_t count)
{
    uint32_t id = (uint32_t)wire_get_below(fields, count);
    fields->bad |= id == 0;
    return id;
}

static nanoseconds get_time(struct wire_reader *fields)
{
    return wire_get_below(fields, WIRE_TIME_LIMIT);
}

static uint32_t get_process(const struct recording *recording, struct wire_reader *fields)
{
    return recording->processes.items[get_id(fields, recording->processes.count)];
}

static struct stored_thread *get_thread(struct recording *recording, struct wire_reader *fields)
{
    return &recording->threads.items[get_id(fields, recording->threads.count)];
}

static void add_string(struct recording *recording, struct wire_reader *fields)
{
    struct wire_reader bytes = wire_get_bytes(fields);
    SCOPED_FREE char *text =
        text_clean_name((const char *)bytes.at, (size_t)(bytes.end - bytes.at));
    bool added;
    string_id kept = strings_intern(&recording->merge->profile->strings, text, &added);
    vec_push(&recording->strings, (struct stored_string){.kept = kept});
    recording->merge->bytes += added ? strlen(text) : 0;
}

static void add_meta(struct recording *recording, struct wire_reader *fields)
{
    string_id key = recording_get_string(recording, fields);
    string_id value = recording_get_string(recording, fields);
    if (!fields->bad)
        table_put(&recording->merge->profile->meta, &key, NULL)->value = value;
}

static void add_process(struct recording *recording, struct wire_reader *fields)
{
    struct profile *profile = recording->merge->profile;
    struct profile_process process = {.pid = (int)wire_get_below(fields, INT_MAX)};
    process.identity = wire_get(fields);
    process.ruby_version = recording_get_string(recording, fields);
    process.start = get_time(fields);
    struct known_key key = {process.identity, (uint64_t)process.pid};
    bool added;
    struct known_row *known = table_put(&recording->merge->processes, &key, &added);
    if (added) {
        known->index = (uint32_t)profile->processes.count;
        vec_push(&profile->processes, process);
    }
    profile->processes.items[known->index].end = 0;
    vec_push(&recording->processes, known->index);
}

static void add_process_title(struct recording *recording, struct wire_reader *fields)
{
    uint32_t process = get_process(recording, fields);
    string_id title = recording_get_string(recording, fields);
    if (!fields->bad)
        recording->merge->profile->processes.items[process].title = title;
}

static void add_process_end(struct recording *recording, struct wire_reader *fields)
{
    uint32_t process = get_process(recording, fields);
    nanoseconds end = get_time(fields);
    int signal = (int)wire_get_below(fields, INT_MAX);
    if (fields->bad)
        return;
    recording->merge->profile->processes.items[process].end = end;
    recording->merge->profile->processes.items[process].signal = signal;
}

static void add_counter(struct recording *recording, struct wire_reader *fields)
{
    struct merge *merge = recording->merge;
    uint32_t process = get_process(recording, fields);
    uint64_t counter = wire_get(fields);
    struct profile_reading reading = {.time = get_time(fields)};
    reading.value = wire_get(fields);
    if (fields->bad || counter >= COUNTER_COUNT || reading.time < merge->filter.from ||
        reading.time > merge->filter.to)
        return;
    profile_reading_list *readings = &merge->profile->processes.items[process].counters[counter];
    if (readings->count == 0 || vec_last(readings)->time < reading.time) {
        vec_push(readings, reading);
        merge->bytes += sizeof reading;
    }
}

/* Another recorder numbers the same process's threads afresh, and may run at the same time. */
static bool continues(const struct recording *recording, const struct profile_thread *earlier,
                      const struct profile_thread *thread)
{
    return (earlier->tid == thread->tid || !earlier->tid || !thread->tid) &&
           earlier->last.start + earlier->last.wall <= recording->header.start + OVERLAP_LIMIT;
}

static void add_thread(struct recording *recording, struct wire_reader *fields)
{
    struct profile *profile = recording->merge->profile;
    struct profile_thread thread = {.process = get_process(recording, fields)};
    thread.serial = (uint32_t)wire_get(fields);
    thread.tid = (int)wire_get_below(fields, INT_MAX);
    thread.main = wire_get(fields) != 0;
    thread.start = get_time(fields);
    thread.fiber_of = (uint32_t)wire_get(fields);
    if (fields->bad)
        return;
    struct known_key key = {thread.process, thread.serial};
    bool added;
    struct known_row *known = table_put(&recording->merge->threads, &key, &added);
    if (added || !continues(recording, &profile->threads.items[known->index], &thread)) {
        profile->overlaps |=
            !added && thread.tid && thread.tid == profile->threads.items[known->index].tid;
        known->index = (uint32_t)profile->threads.count;
        vec_push(&profile->threads, thread);
    }
    profile->threads.items[known->index].end = 0;
    vec_push(&recording->threads, (struct stored_thread){.index = known->index});
}

static void add_thread_name(struct recording *recording, struct wire_reader *fields)
{
    uint32_t index = get_thread(recording, fields)->index;
    struct profile_naming naming = {.time = get_time(fields)};
    naming.name = recording_get_string(recording, fields);
    if (fields->bad)
        return;
    struct profile_thread *thread = &recording->merge->profile->threads.items[index];
    if (naming.name != (thread->namings.count ? vec_last(&thread->namings)->name : 0)) {
        vec_push(&thread->namings, naming);
        recording->merge->bytes += sizeof naming;
    }
    if (naming.name)
        thread->name = naming.name;
}

static void add_thread_end(struct recording *recording, struct wire_reader *fields)
{
    struct stored_thread *stored = get_thread(recording, fields);
    nanoseconds end = get_time(fields);
    if (fields->bad)
        return;
    recording_release_spans(recording, stored);
    recording->merge->profile->threads.items[stored->index].end = end;
}

static void add_span(struct recording *recording, struct wire_reader *fields)
{
    struct stored_thread *stored = get_thread(recording, fields);
    wire_get_span(fields, &stored->last);
    struct profile_span span = stored->last;
    span.stack = recording_stack_row(recording, span.stack, fields);
    fields->bad |=
        span.label >= recording->strings.count || span.query >= recording->strings.count ||
        span.peer >= recording->strings.count || span.start >= WIRE_TIME_LIMIT - span.wall;
    if (fields->bad)
        return;
    if (recording->end < span.start + span.wall)
        recording->end = span.start + span.wall;
    recording_hold_span(recording, stored, span);
}

static void add_allocation(struct recording *recording, struct wire_reader *fields)
{
    uint32_t thread = get_thread(recording, fields)->index;
    struct profile_allocation allocation = {.time = get_time(fields)};
    allocation.stack = recording_stack_row(recording, wire_get(fields), fields);
    allocation.label = (string_id)wire_get_below(fields, recording->strings.count);
    allocation.klass = recording_get_string(recording, fields);
    allocation.slot_size = (uint32_t)wire_get_below(fields, UINT16_MAX + 1);
    allocation.objects = wire_get_below(fields, WIRE_AMOUNT_LIMIT);
    uint64_t serial = wire_get(fields);
    fields->bad = fields->bad || !recording_add_object(recording, thread, allocation, serial);
}

static void add_growth(struct recording *recording, struct wire_reader *fields)
{
    uint32_t thread = get_thread(recording, fields)->index;
    struct profile_allocation sample = {.time = get_time(fields)};
    sample.stack = recording_stack_row(recording, wire_get(fields), fields);
    sample.label = (string_id)wire_get_below(fields, recording->strings.count);
    uint64_t source = wire_get(fields);
    uint64_t serial = wire_get(fields);
    /* A later release may know other sources. */
    if (fields->bad || source == SAMPLED_SLOT || source >= SAMPLE_SOURCE_COUNT)
        return;
    sample.source = (enum sample_source)source;
    fields->bad = !recording_add_object(recording, thread, sample, serial);
}

static void add_fate(struct recording *recording, struct wire_reader *fields)
{
    struct profile_fate fate = {.serial = wire_get(fields)};
    fate.fate = (enum object_fate)wire_get_below(fields, FATE_COUNT);
    fate.objects = wire_get_below(fields, WIRE_AMOUNT_LIMIT);
    fate.size = wire_get_below(fields, WIRE_AMOUNT_LIMIT);
    string_id owner = recording_get_string(recording, fields);
    if (!fields->bad)
        recording_set_fate(recording, &fate, owner);
}

static void add_correction(struct recording *recording, struct wire_reader *fields)
{
    uint32_t process = get_process(recording, fields);
    struct profile_correction correction;
    correction.slot_size = (uint32_t)wire_get_below(fields, UINT16_MAX + 1);
    correction.factor = (uint32_t)wire_get_below(fields, UINT32_MAX);
    if (!fields->bad)
        recording_correct(recording, process, correction);
}

static void add_interval(struct recording *recording, struct wire_reader *fields)
{
    uint32_t thread = get_thread(recording, fields)->index;
    uint64_t kind = wire_get(fields);
    struct profile_interval interval = {(enum interval_kind)kind, .start = get_time(fields)};
    interval.length = wire_get_below(fields, WIRE_AMOUNT_LIMIT);
    interval.detail = wire_get_below(fields, WIRE_TIME_LIMIT);
    /* A later release may know other kinds. */
    if (!fields->bad && kind < INTERVAL_KIND_COUNT)
        recording_keep_interval(recording, &recording->merge->profile->threads.items[thread],
                                interval);
}

static void add_stats(struct recording *recording, struct wire_reader *fields)
{
    struct profile_stats stats;
    uint64_t *counts[] = {WIRE_STATS_FIELDS(&stats)};
    for (size_t i = 0; i < ARRAY_COUNT(counts); i++)
        *counts[i] = get_time(fields);
    if (!fields->bad)
        recording->stats = stats;
}

static void add_end(struct recording *recording, struct wire_reader *fields)
{
    (void)fields;
    recording->finished = true;
}

bool recording_add(struct recording *recording, uint64_t tag, struct wire_reader fields)
{
    static void (*const adders[TAG_COUNT])(struct recording *, struct wire_reader *) = {
        [TAG_STRING] = add_string,
        [TAG_LIBRARY] = recording_add_library,
        [TAG_FUNC] = recording_add_func,
        [TAG_FRAME] = recording_add_frame,
        [TAG_STACK] = recording_add_stack,
        [TAG_META] = add_meta,
        [TAG_PROCESS] = add_process,
        [TAG_PROCESS_TITLE] = add_process_title,
        [TAG_PROCESS_END] = add_process_end,
        [TAG_COUNTER] = add_counter,
        [TAG_THREAD] = add_thread,
        [TAG_THREAD_NAME] = add_thread_name,
        [TAG_THREAD_END] = add_thread_end,
        [TAG_SPAN] = add_span,
        [TAG_STATS] = add_stats,
        [TAG_END] = add_end,
        [TAG_ALLOCATION] = add_allocation,
        [TAG_FATE] = add_fate,
        [TAG_GROWTH] = add_growth,
        [TAG_CORRECTION] = add_correction,
        [TAG_INTERVAL] = add_interval,
    };
    if (tag < TAG_COUNT && adders[tag])
        adders[tag](recording, &fields);
    return !fields.bad;
}
