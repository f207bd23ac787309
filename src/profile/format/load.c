/* Loading recordings into one profile, and saying what could not be read. */
#include "rbsample/base/amount.h"
#include "rbsample/base/file.h"
#include "recording.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <string.h>
#include <unistd.h>

/* `input.fd` is -1 for a path, which is open only while it is read: there may be thousands. */
struct source {
    struct profile_input input;
    nanoseconds start;
};

struct opened {
    int own_fd;
    struct block_reader blocks;
    struct wire_reader records; /* what is left of the current block */
    struct profile_header header;
};

static void opened_close(struct opened *opened)
{
    block_reader_close(&opened->blocks);
    fd_release(&opened->own_fd);
}

static bool read_header(struct wire_reader *records, struct profile_header *header)
{
    uint64_t tag = wire_get(records);
    struct wire_reader fields = wire_get_bytes(records);
    header->start = wire_get_below(&fields, WIRE_TIME_LIMIT);
    header->interval = wire_get_below(&fields, WIRE_TIME_LIMIT);
    header->rate = (uint32_t)wire_get(&fields);
    header->mode = (enum record_mode)wire_get_below(&fields, MODE_CPU + 1);
    header->native = (enum native_mode)wire_get_below(&fields, NATIVE_NONE + 1);
    header->memory = (enum memory_mode)wire_get_below(&fields, MEMORY_RETAINED + 1);
    /* A later release may know other ways. */
    uint64_t capture = wire_get(&fields);
    header->capture =
        capture <= CAPTURE_NONBLOCKING ? (enum capture_method)capture : CAPTURE_UNSTATED;
    header->exact = wire_get(&fields) != 0;
    header->has_growth = wire_get(&fields) != 0 && header->memory == MEMORY_RETAINED;
    return tag == TAG_HEADER && !fields.bad && header->interval >= MICROSECOND;
}

static bool opened_open(struct opened *opened, struct profile_input input, struct error *error)
{
    *opened = (struct opened){.own_fd = -1};
    if (input.fd < 0)
        input.fd = opened->own_fd = file_open_regular(AT_FDCWD, input.name);
    if (input.fd < 0)
        return error_set(error, "cannot read %s: %s", input.name,
                         errno == EINVAL ? "it is not a regular file" : strerror(errno));
    if (!block_reader_open(&opened->blocks, input, error))
        return false;
    if (block_reader_next(&opened->blocks, &opened->records) == BLOCK_READ &&
        read_header(&opened->records, &opened->header))
        return true;
    error_set(error, "%s is cut short or damaged at its very start, so nothing in it can be read",
              input.name);
    return error_remedy(error, "Copy it again from where it was made, or record again.");
}

static bool is_past_the_limit(const struct recording *recording)
{
    return recording_memory(recording) > recording->merge->filter.max_memory;
}

/* It names no file: all are to blame, and a reader of a window passes over a file that is named. */
static bool refuse_for_memory(const struct merge *merge, struct error *error)
{
    SCOPED_FREE char *limit = amount_format_size(merge->filter.max_memory);
    error_set(error, "loading these samples would take more memory than the limit of %s", limit);
    error->is_limit = true;
    return error_remedy(error, "Raise it with --max-memory, or load a shorter time.");
}

/* Gives the damage that stopped the reading. NULL at a proper end, and at the limit of memory. */
static const char *read_records(struct recording *recording, struct opened *opened)
{
    struct wire_reader *records = &opened->records;
    while (!recording->finished && !is_past_the_limit(recording)) {
        if (records->at == records->end) {
            enum block_status status = block_reader_next(&opened->blocks, records);
            if (status == BLOCK_NONE)
                return "was not finished";
            if (status == BLOCK_CUT)
                return "is cut short";
            if (status != BLOCK_READ)
                return status == BLOCK_DAMAGED ? "is damaged" : "could not be read to its end";
            continue;
        }
        uint64_t tag = wire_get(records);
        struct wire_reader fields = wire_get_bytes(records);
        if (records->bad || !recording_add(recording, tag, fields))
            return "holds a record that is malformed";
    }
    return NULL;
}

static void note_loss(const struct recording *recording, const struct block_reader *blocks,
                      const char *reason)
{
    struct error loss;
    error_set(&loss, "%s %s: its first %.1f s were read, and anything later is missing",
              blocks->input.name, reason, (double)recording->stats.duration / (double)SECOND);
    if (blocks->offset < blocks->size)
        error_set(&loss, "%s (%" PRIu64 " of its %" PRIu64 " bytes)", loss.cause,
                  blocks->size - blocks->offset, blocks->size);
    vec_push(&recording->merge->profile->losses, loss);
}

/* The recording itself is whole. Only a second one, as `cat` would put there, is a loss. */
static void note_excess(struct profile *profile, const struct opened *opened)
{
    const struct block_reader *blocks = &opened->blocks;
    uint64_t excess =
        blocks->size - blocks->offset + (uint64_t)(opened->records.end - opened->records.at);
    if (excess == 0)
        return;
    struct error note;
    error_set(&note, "%s has %" PRIu64 " byte%s after its end, which %s not read",
              blocks->input.name, excess, excess > 1 ? "s" : "", excess > 1 ? "were" : "was");
    char next[WIRE_MAGIC_SIZE];
    if (pread(blocks->input.fd, next, sizeof next, (off_t)blocks->offset) != sizeof next ||
        memcmp(next, WIRE_MAGIC, sizeof next) != 0) {
        vec_push(&profile->warnings, note);
        return;
    }
    error_remedy(&note,
                 "Another recording starts there. `tail -c +%" PRIu64
                 "` copies it out, and `rbsample report A B` merges two files.",
                 blocks->offset + 1);
    vec_push(&profile->losses, note);
}

static void add_totals(struct profile *profile, const struct recording *recording)
{
    const struct profile_header *header = &recording->header;
    if (profile->recording_count++ == 0)
        profile->header = *header;
    if (header->interval < profile->header.interval) {
        profile->header.interval = header->interval;
        profile->header.rate = header->rate;
    }
    /* A wall profile would be missing the waits of a recording that has none. */
    if (header->mode == MODE_CPU)
        profile->header.mode = MODE_CPU;
    profile->header.has_growth |= header->has_growth;
    profile->header.exact &= header->exact;
    if (header->memory > profile->header.memory)
        profile->header.memory = header->memory;

    uint64_t *sums[] = {WIRE_STATS_FIELDS(&profile->stats)};
    const uint64_t *counts[] = {WIRE_STATS_FIELDS(&recording->stats)};
    for (size_t i = 0; i < ARRAY_COUNT(sums); i++)
        *sums[i] += *counts[i];
    if (profile->end < header->start + recording->stats.duration)
        profile->end = header->start + recording->stats.duration;
}

static bool merge_recording(struct merge *merge, struct profile_input input, struct error *error)
{
    SCOPED(opened_close) struct opened opened;
    if (!opened_open(&opened, input, error))
        return false;
    SCOPED(recording_free) struct recording recording = {.merge = merge, .header = opened.header};
    recording_begin(&recording);
    const char *reason = read_records(&recording, &opened);
    vec_each (thread, &recording.threads)
        recording_release_spans(&recording, thread);
    if (is_past_the_limit(&recording))
        return refuse_for_memory(merge, error);
    nanoseconds covered = recording.end - recording.header.start;
    if (reason && recording.stats.duration < covered)
        recording.stats.duration = covered;
    if (reason)
        note_loss(&recording, &opened.blocks, reason);
    else
        note_excess(merge->profile, &opened);
    add_totals(merge->profile, &recording);
    func_namer_end_recording(&merge->namer, &merge->profile->strings);
    return true;
}

static struct profile *profile_new(void)
{
    struct profile *profile = xcalloc(1, sizeof *profile);
    table_put(&profile->libraries, &(struct profile_library){0}, NULL);
    table_put(&profile->funcs, &(struct profile_func){0}, NULL);
    table_put(&profile->frames, &(struct profile_frame){0}, NULL);
    table_put(&profile->stacks, &(struct profile_stack){0}, NULL);
    return profile;
}

static struct profile_filter absolute_filter(const struct profile_filter *given, nanoseconds start,
                                             nanoseconds last_start)
{
    struct profile_filter filter = given ? *given : (struct profile_filter){0};
    nanoseconds origin = filter.absolute ? 0 : start;
    filter.from += origin;
    filter.to =
        filter.to && filter.to < WIRE_TIME_LIMIT - origin ? filter.to + origin : WIRE_TIME_LIMIT;
    if (filter.from_moment.kind)
        filter.from = moment_resolve(filter.from_moment, start, last_start);
    if (filter.to_moment.kind)
        filter.to = moment_resolve(filter.to_moment, start, last_start);
    filter.to = filter.to < WIRE_TIME_LIMIT ? filter.to : WIRE_TIME_LIMIT;
    if (filter.from < start)
        filter.from = start;
    if (filter.to < filter.from)
        filter.to = filter.from;
    filter.absolute = true;
    if (!filter.max_memory)
        filter.max_memory = PROFILE_MAX_MEMORY;
    return filter;
}

static void settle_times(struct profile *profile, const struct profile_filter *filter)
{
    vec_each (thread, &profile->threads) {
        if (profile->end < thread->last.start + thread->last.wall)
            profile->end = thread->last.start + thread->last.wall;
    }
    profile->start = filter->from;
    if (profile->end > filter->to)
        profile->end = filter->to;
    if (profile->end < profile->start)
        profile->end = profile->start;
}

static int compare_starts(const void *left, const void *right)
{
    const struct source *a = left;
    const struct source *b = right;
    return (a->start > b->start) - (a->start < b->start);
}

static void merge_free(struct merge *merge)
{
    table_free(&merge->processes);
    table_free(&merge->threads);
    func_namer_free(&merge->namer);
}

struct profile *profile_load_inputs(const struct profile_input *inputs, size_t count,
                                    const struct profile_filter *filter, struct error *error)
{
    if (count == 0) {
        error_set(error, "there is no recording to read");
        return NULL;
    }
    SCOPED_FREE struct source *sources = xcalloc(count, sizeof *sources);
    for (size_t i = 0; i < count; i++) {
        SCOPED(opened_close) struct opened opened;
        if (!opened_open(&opened, inputs[i], error))
            return NULL;
        sources[i] = (struct source){inputs[i], opened.header.start};
    }
    qsort(sources, count, sizeof *sources, compare_starts);

    struct profile *profile = profile_new();
    SCOPED(merge_free)
    struct merge merge = {.profile = profile,
                          .filter =
                              absolute_filter(filter, sources[0].start, sources[count - 1].start)};
    for (size_t i = 0; i < count; i++) {
        if (!merge_recording(&merge, sources[i].input, error)) {
            profile_free(profile);
            return NULL;
        }
    }
    func_namer_apply(&merge.namer, profile);
    settle_times(profile, &merge.filter);
    profile_settle_intervals(profile);
    profile_settle_growth(profile);
    profile_settle_threads(profile, merge.filter.thread);
    profile->leaves_out_work = merge.filter.thread || merge.filter.label || merge.filter.no_gc;
    profile->complete = profile->losses.count == 0;
    return profile;
}

struct profile *profile_load(const char *const *paths, size_t count,
                             const struct profile_filter *filter, struct error *error)
{
    SCOPED_FREE struct profile_input *inputs = xcalloc(count + 1, sizeof *inputs);
    for (size_t i = 0; i < count; i++)
        inputs[i] = (struct profile_input){.fd = -1, .name = paths[i]};
    return profile_load_inputs(inputs, count, filter, error);
}
