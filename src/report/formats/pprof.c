/*
 * pprof's protocol buffer. Messages that follow each other merge, so each row is written as a small
 * Profile of its own and the whole is never held. Ids run from 1 in table order, as Parca requires.
 */
#include "pprof.pb-c.h"
#include "rbsample/report/output/writers.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <xxhash.h>

/* Pyroscope rejects a whole profile for one value that is longer. */
enum {
    LONGEST_TAG = 2048,
    LONGEST_TAG_START = 2000
};

const char *const report_tag_names[REPORT_TAG_COUNT] = {"thread", "pid",   "process",
                                                        "state",  "label", "class"};

struct sample_key {
    stack_id stack;
    string_id tags[REPORT_TAG_COUNT]; /* in `tag_values`; zero for none */
};

struct sample_row {
    struct sample_key key;
    uint64_t values[MEASURE_COUNT];
};

typedef TABLE(struct sample_row) sample_table;

struct pprof {
    ProtobufCBuffer buffer;
    struct report_sink *sink;
    const struct profile *profile;
    struct strings strings;
    struct strings tag_values;
    unsigned omitted_tags;
    bool counts_samples;                /* which a profile of memory alone does not */
    VEC(enum profile_measure) measures; /* the sample types that follow "samples" */
};

static void append(ProtobufCBuffer *buffer, size_t size, const uint8_t *bytes)
{
    sink_bytes(CONTAINER_OF(buffer, struct pprof, buffer)->sink, bytes, size);
}

/* Writes a Profile that has just one item in one of its lists. */
#define WRITE_ONE(pprof, list, item)                              \
    do {                                                          \
        Pprof__Profile part_ = PPROF__PROFILE__INIT;              \
        __typeof__(*part_.list) item_ = (item);                   \
        part_.n_##list = 1;                                       \
        part_.list = &item_;                                      \
        pprof__profile__pack_to_buffer(&part_, &(pprof)->buffer); \
    } while (0)

static int64_t intern(struct pprof *pprof, const char *text)
{
    return strings_intern(&pprof->strings, text, NULL);
}

static int64_t intern_id(struct pprof *pprof, string_id id)
{
    return intern(pprof, profile_text(pprof->profile, id));
}

/* Pyroscope rejects a hyphen in the name of a type. Memory has the names that Go gives it. */
static Pprof__ValueType type_of(struct pprof *pprof, enum profile_measure measure)
{
    static const char *const names[MEASURE_COUNT] = {
        [MEASURE_GVL_WAIT] = "gvl_wait",           [MEASURE_GVL_BLAME] = "gvl_blame",
        [MEASURE_ALLOCATIONS] = "alloc_objects",   [MEASURE_ALLOCATED_BYTES] = "alloc_space",
        [MEASURE_RETAINED] = "inuse_space",        [MEASURE_RETAINED_OBJECTS] = "inuse_objects",
        [MEASURE_UNEXAMINED] = "unexamined_space", [MEASURE_RESIDENT] = "resident_space",
    };
    static const char *const units[UNIT_COUNT] = {
        [UNIT_TIME] = "nanoseconds", [UNIT_OBJECTS] = "count", [UNIT_BYTES] = "bytes"};
    Pprof__ValueType type = PPROF__VALUE_TYPE__INIT;
    type.type = intern(pprof, names[measure] ? names[measure] : profile_measure_names[measure]);
    type.unit = intern(pprof, units[profile_measure_unit(measure)]);
    return type;
}

static void write_header(struct pprof *pprof, enum profile_measure main)
{
    const struct profile *profile = pprof->profile;
    Pprof__ValueType type = PPROF__VALUE_TYPE__INIT;
    type.type = intern(pprof, "samples");
    type.unit = intern(pprof, "count");
    if (pprof->counts_samples)
        WRITE_ONE(pprof, sample_type, &type);
    vec_each (measure, &pprof->measures) {
        type = type_of(pprof, *measure);
        WRITE_ONE(pprof, sample_type, &type);
    }
    vec_each (entry, &profile->meta) {
        SCOPED_FREE char *comment = xasprintf("%s=%s", profile_text(profile, entry->key),
                                              profile_text(profile, entry->value));
        WRITE_ONE(pprof, comment, intern(pprof, comment));
    }
    type = type_of(pprof, main);
    Pprof__Profile header = PPROF__PROFILE__INIT;
    header.time_nanos = (int64_t)profile->start;
    header.duration_nanos = (int64_t)(profile->end - profile->start);
    header.period_type = &type;
    header.period = (int64_t)rounding_for(profile, main).unit;
    header.default_sample_type = type.type;
    pprof__profile__pack_to_buffer(&header, &pprof->buffer);
}

/* A long value is cut between two characters. Its hash tells it from those that start alike. */
static string_id intern_tag(struct pprof *pprof, const char *text)
{
    size_t length = strlen(text);
    if (length <= LONGEST_TAG)
        return strings_intern(&pprof->tag_values, text, NULL);
    int kept = LONGEST_TAG_START;
    while (kept > 0 && (text[kept] & 0xC0) == 0x80)
        kept--;
    SCOPED_FREE char *cut =
        xasprintf("%.*s…%016" PRIx64, kept, text, (uint64_t)XXH3_64bits(text, length));
    return strings_intern(&pprof->tag_values, cut, NULL);
}

static struct sample_key key_of(struct pprof *pprof, const struct profile_group *group)
{
    const struct profile *profile = pprof->profile;
    const struct profile_thread *thread = &profile->threads.items[group->thread];
    const struct profile_process *process = &profile->processes.items[thread->process];
    char pid[16];
    (void)snprintf(pid, sizeof pid, "%d", process->pid);
    const char *const texts[REPORT_TAG_COUNT] = {
        [TAG_OF_THREAD] = profile_text(profile, thread->name),
        [TAG_OF_PID] = pid,
        [TAG_OF_PROCESS] = profile_text(profile, process->title),
        [TAG_OF_STATE] = thread_state_name(group->state),
        [TAG_OF_LABEL] = profile_text(profile, group->label),
        [TAG_OF_CLASS] = profile_text(profile, group->klass),
    };
    struct sample_key key = {.stack = group->stack};
    for (enum report_tag tag = 0; tag < REPORT_TAG_COUNT; tag++) {
        if (!(pprof->omitted_tags & 1U << tag))
            key.tags[tag] = intern_tag(pprof, texts[tag]);
    }
    return key;
}

/* Servers limit the number of samples, so those that no reader could tell apart become one. */
static sample_table merge_samples(struct pprof *pprof)
{
    SCOPED(profile_totals_free)
    struct profile_totals totals = profile_totals_of(
        pprof->profile, SPLIT_STACK | SPLIT_THREAD | SPLIT_LABEL | SPLIT_STATE | SPLIT_CLASS);
    sample_table samples = {0};
    vec_each (total, &totals.rows) {
        bool any = false;
        vec_each (measure, &pprof->measures)
            any = any || total->values[*measure] > 0;
        if (!any)
            continue;
        struct sample_key key = key_of(pprof, &total->group);
        struct sample_row *row = table_put(&samples, &key, NULL);
        vec_each (measure, &pprof->measures)
            row->values[*measure] += total->values[*measure];
    }
    return samples;
}

static void write_sample(struct pprof *pprof, const struct sample_key *key, Pprof__Sample *sample)
{
    Pprof__Label labels[REPORT_TAG_COUNT];
    Pprof__Label *pointers[REPORT_TAG_COUNT];
    Pprof__Sample labelled = *sample;
    labelled.label = pointers;
    for (enum report_tag tag = 0; tag < REPORT_TAG_COUNT; tag++) {
        if (!key->tags[tag])
            continue;
        pprof__label__init(&labels[tag]);
        labels[tag].key = intern(pprof, report_tag_names[tag]);
        labels[tag].str = intern(pprof, strings_text(&pprof->tag_values, key->tags[tag]));
        pointers[labelled.n_label++] = &labels[tag];
    }
    WRITE_ONE(pprof, sample, &labelled);
}

/* Each frame of each sample takes a byte. */
static uint64_t least_size(const struct pprof *pprof, const sample_table *samples)
{
    SCOPED_FREE uint32_t *depths = profile_stack_depths(pprof->profile);
    uint64_t size = 0;
    vec_each (row, samples)
        size += depths[row->key.stack];
    return size;
}

static void write_samples(struct pprof *pprof, enum profile_measure main)
{
    const struct profile *profile = pprof->profile;
    sample_table samples = merge_samples(pprof);
    struct rounding rounding = rounding_for(profile, main);
    VEC(uint64_t) locations = {0};
    sink_expect(pprof->sink, least_size(pprof, &samples));
    vec_each (row, &samples) {
        if (sink_has_failed(pprof->sink))
            break;
        int64_t values[MEASURE_COUNT + 1] = {(int64_t)rounding_add(&rounding, row->values[main])};
        Pprof__Sample sample = PPROF__SAMPLE__INIT;
        sample.value = values;
        sample.n_value = pprof->counts_samples;
        vec_each (measure, &pprof->measures)
            values[sample.n_value++] = (int64_t)row->values[*measure];
        locations.count = 0;
        for (stack_id stack = row->key.stack; stack; stack = profile->stacks.items[stack].caller)
            vec_push(&locations, profile->stacks.items[stack].frame);
        sample.location_id = locations.items;
        sample.n_location_id = locations.count;
        write_sample(pprof, &row->key, &sample);
    }
    vec_free(&locations);
    table_free(&samples);
}

/* Mapping 1 is for all that has no library. Each says it is named already, so none is looked up. */
static void write_mappings(struct pprof *pprof)
{
    const struct profile *profile = pprof->profile;
    for (library_id id = 0; id < profile->libraries.count; id++) {
        Pprof__Mapping mapping = PPROF__MAPPING__INIT;
        mapping.id = id + 1;
        mapping.filename =
            id ? intern_id(pprof, profile->libraries.items[id].path) : intern(pprof, "ruby");
        mapping.build_id = intern_id(pprof, profile->libraries.items[id].build_id);
        mapping.has_functions = mapping.has_filenames = mapping.has_line_numbers = true;
        WRITE_ONE(pprof, mapping, &mapping);
    }
}

static void write_code(struct pprof *pprof)
{
    const struct profile *profile = pprof->profile;
    for (frame_id id = 1; id < profile->frames.count; id++) {
        const struct profile_frame *frame = &profile->frames.items[id];
        Pprof__Line line = PPROF__LINE__INIT;
        line.function_id = frame->func;
        line.line = frame->line;
        Pprof__Location location = PPROF__LOCATION__INIT;
        location.id = id;
        location.mapping_id = profile->funcs.items[frame->func].library + 1;
        location.n_line = 1;
        location.line = (Pprof__Line *[]){&line};
        WRITE_ONE(pprof, location, &location);
    }
    for (func_id id = 1; id < profile->funcs.count; id++) {
        const struct profile_func *func = &profile->funcs.items[id];
        Pprof__Function function = PPROF__FUNCTION__INIT;
        function.id = id;
        function.name = intern_id(pprof, func->name);
        function.filename = intern_id(pprof, func->path);
        function.start_line = func->line;
        WRITE_ONE(pprof, function, &function);
    }
}

void pprof_write(struct report_sink *sink, const struct profile *profile,
                 const struct report_options *options, const char *name)
{
    (void)name;
    struct pprof pprof = {{append},
                          sink,
                          .profile = profile,
                          .omitted_tags = options->omitted_tags,
                          .counts_samples = profile_measure_unit(options->measure) == UNIT_TIME};
    /* Servers file a profile by its types, so one that was asked for a measure has only that. */
    for (enum profile_measure measure = 0; measure < profile_measure_end(profile); measure++) {
        bool recorded = profile->header.mode == MODE_WALL ||
                        (measure != MEASURE_WALL && measure != MEASURE_GVL_WAIT);
        if (options->has_measure ? measure == options->measure : recorded)
            vec_push(&pprof.measures, measure);
    }
    write_header(&pprof, options->measure);
    write_samples(&pprof, options->measure);
    write_mappings(&pprof);
    write_code(&pprof);
    for (string_id id = 0; id < strings_count(&pprof.strings); id++)
        WRITE_ONE(&pprof, string_table, (char *)strings_text(&pprof.strings, id));
    strings_free(&pprof.strings);
    strings_free(&pprof.tag_values);
    vec_free(&pprof.measures);
}
