/* Appending records to a recording, a compressed block at a time. */
#include "rbsample/profile/format/writer.h"
#include "../wire.h"
#include "rbsample/base/file.h"
#include "rbsample/profile/profile.h"

#include <endian.h>
#include <errno.h>
#include <string.h>
#include <zlib.h>

/* A burst of records is written out at this size, without waiting for a flush. */
enum {
    BLOCK_TARGET = 256 << 10
};
/* Each comes to a few megabytes. */
enum {
    MOST_STRINGS = 1 << 14,
    MOST_STACKS = 1 << 18
};

struct frame_key {
    func_id func;
    line_number line;
    uint32_t plumbing;
};

struct stack_row {
    struct profile_stack key;
    stack_id id;
};

struct live_thread {
    thread_id id;
    struct profile_span last;
};

/* But for a stack's, an id is its row's index plus one, after those that have been forgotten. */
struct profile_writer {
    int fd;
    char *name;
    int failure; /* the errno of the first write that failed */
    uint64_t block_count;
    wire_buffer fields;  /* of the record being built */
    wire_buffer records; /* of the block being built */
    wire_buffer block;
    struct strings strings;
    TABLE(struct profile_library) libraries;
    TABLE(struct profile_func) funcs;
    TABLE(struct frame_key) frames;
    TABLE(struct stack_row) stacks;
    size_t likely_stack; /* the row after the last that was asked for */
    stack_id last_stack;
    process_id process_count;
    struct {
        uint32_t strings, funcs, frames;
    } forgotten;
    thread_id thread_count;
    VEC(struct live_thread) threads; /* by id */
};

static void write_bytes(struct profile_writer *writer, const void *bytes, size_t size)
{
    /* Nothing may follow a block that was cut short. */
    if (!writer->failure && !file_write_all(writer->fd, bytes, size))
        writer->failure = errno;
}

static void write_block(struct profile_writer *writer)
{
    size_t plain_size = writer->records.count;
    writer->records.count = 0;
    if (plain_size == 0 || writer->failure)
        return;
    struct wire_block head = {0};
    uLongf stored_size = compressBound(plain_size);
    vec_reserve(&writer->block, sizeof head + stored_size);
    uint8_t *block = writer->block.items;
    if (compress(block + sizeof head, &stored_size, writer->records.items, plain_size) != Z_OK) {
        writer->failure = ENOMEM;
        return;
    }
    head.stored_size = htole32((uint32_t)stored_size);
    head.plain_size = htole32((uint32_t)plain_size);
    memcpy(block, &head, sizeof head);
    head.checksum = htole64(wire_checksum(block, sizeof head + stored_size, writer->block_count++));
    memcpy(block, &head, sizeof head);
    write_bytes(writer, block, sizeof head + stored_size);
}

static void end_record(struct profile_writer *writer, enum wire_tag tag)
{
    wire_put(&writer->records, tag);
    wire_put(&writer->records, writer->fields.count);
    wire_put_bytes(&writer->records, writer->fields.items, writer->fields.count);
    writer->fields.count = 0;
    if (writer->records.count >= BLOCK_TARGET)
        write_block(writer);
}

static void put_record(struct profile_writer *writer, enum wire_tag tag, const uint64_t *fields,
                       size_t count)
{
    for (size_t i = 0; i < count; i++)
        wire_put(&writer->fields, fields[i]);
    end_record(writer, tag);
}

/* The fields are evaluated first, so they may write records of their own. */
#define PUT_RECORD(writer, tag, ...)                            \
    do {                                                        \
        const uint64_t fields_[] = {__VA_ARGS__};               \
        put_record(writer, tag, fields_, ARRAY_COUNT(fields_)); \
    } while (0)

struct profile_writer *profile_writer_new(int fd, const char *name,
                                          const struct profile_header *header, struct error *error)
{
    struct profile_writer *writer = xcalloc(1, sizeof *writer);
    writer->fd = fd;
    writer->name = xstrdup(name);
    uint32_t version = htole32(WIRE_VERSION);
    write_bytes(writer, WIRE_MAGIC, WIRE_MAGIC_SIZE);
    write_bytes(writer, &version, sizeof version);
    PUT_RECORD(writer, TAG_HEADER, header->start, header->interval, header->rate, header->mode,
               header->native, header->memory, header->capture, header->exact,
               header->memory == MEMORY_RETAINED);
    if (profile_writer_flush(writer, error))
        return writer;
    profile_writer_free(writer);
    return NULL;
}

bool profile_writer_flush(struct profile_writer *writer, struct error *error)
{
    write_block(writer);
    if (!writer->failure)
        return true;
    error_set(error, "cannot write %s: %s", writer->name, strerror(writer->failure));
    if (writer->block_count > 1)
        error_remedy(error, "`rbsample report` can read what was written until then.");
    return false;
}

bool profile_writer_finish(struct profile_writer *writer, struct error *error)
{
    end_record(writer, TAG_END);
    return profile_writer_flush(writer, error);
}

bool profile_writer_is_full(const struct profile_writer *writer)
{
    return strings_count(&writer->strings) > MOST_STRINGS || writer->stacks.count > MOST_STACKS;
}

void profile_writer_forget(struct profile_writer *writer)
{
    writer->forgotten.strings += (uint32_t)strings_count(&writer->strings) - 1;
    writer->forgotten.funcs += (uint32_t)writer->funcs.count;
    writer->forgotten.frames += (uint32_t)writer->frames.count;
    strings_free(&writer->strings);
    table_free(&writer->funcs);
    table_free(&writer->frames);
    table_free(&writer->stacks);
}

void profile_writer_free(struct profile_writer *writer)
{
    if (!writer)
        return;
    free(writer->name);
    vec_free(&writer->fields);
    vec_free(&writer->records);
    vec_free(&writer->block);
    profile_writer_forget(writer);
    table_free(&writer->libraries);
    vec_free(&writer->threads);
    free(writer);
}

string_id profile_writer_string(struct profile_writer *writer, const char *text)
{
    bool added;
    string_id id = strings_intern(&writer->strings, text, &added);
    if (added) {
        /* Readers keep far less of a text. This only keeps its block within their limit. */
        size_t length = strnlen(text, BLOCK_TARGET);
        wire_put(&writer->fields, length);
        wire_put_bytes(&writer->fields, text, length);
        end_record(writer, TAG_STRING);
    }
    return id ? writer->forgotten.strings + id : 0;
}

library_id profile_writer_library(struct profile_writer *writer, const char *path,
                                  const char *build_id, const char *arch)
{
    struct profile_library key = {.path = profile_writer_string(writer, path),
                                  .build_id = profile_writer_string(writer, build_id),
                                  .arch = profile_writer_string(writer, arch)};
    bool added;
    library_id id = table_intern(&writer->libraries, &key, &added) + 1;
    if (added)
        PUT_RECORD(writer, TAG_LIBRARY, key.path, key.build_id, key.arch);
    return id;
}

func_id profile_writer_func(struct profile_writer *writer,
                            const struct profile_func_description *func)
{
    struct profile_func key = {
        .kind = func->kind,
        .name = profile_writer_string(writer, func->name),
        .path = func->path ? profile_writer_string(writer, func->path) : 0,
        .line = func->line,
        .library = func->library,
        .address = func->address,
        .size = func->size,
    };
    bool added;
    func_id id = writer->forgotten.funcs + table_intern(&writer->funcs, &key, &added) + 1;
    if (added)
        PUT_RECORD(writer, TAG_FUNC, key.kind, key.name, key.path, (uint32_t)key.line, key.library,
                   key.address, key.size);
    return id;
}

frame_id profile_writer_frame(struct profile_writer *writer, func_id func, line_number line,
                              bool plumbing)
{
    struct frame_key key = {func, line, plumbing};
    bool added;
    frame_id id = writer->forgotten.frames + table_intern(&writer->frames, &key, &added) + 1;
    if (added)
        PUT_RECORD(writer, TAG_FRAME, func, (uint32_t)line, plumbing);
    return id;
}

stack_id profile_writer_stack(struct profile_writer *writer, stack_id caller, frame_id frame)
{
    struct profile_stack key = {caller, frame};
    /* Stacks that were defined one after another are mostly asked for in that order again. */
    size_t likely = writer->likely_stack++;
    if (likely < writer->stacks.count &&
        memcmp(&writer->stacks.items[likely].key, &key, sizeof key) == 0)
        return writer->stacks.items[likely].id;
    bool added;
    struct stack_row *row = table_put(&writer->stacks, &key, &added);
    writer->likely_stack = (size_t)(row - writer->stacks.items) + 1;
    /* Hours of deep stacks use up 32 bits. Zero means none, so its stack is defined once more. */
    while (added && row->id == 0) {
        row->id = ++writer->last_stack;
        /* The caller is most often the stack just before, so the distance compresses well. */
        PUT_RECORD(writer, TAG_STACK, row->id - caller, frame);
    }
    return row->id;
}

void profile_writer_meta(struct profile_writer *writer, const char *key, const char *value)
{
    PUT_RECORD(writer, TAG_META, profile_writer_string(writer, key),
               profile_writer_string(writer, value));
}

process_id profile_writer_process(struct profile_writer *writer, int pid, uint64_t identity,
                                  const char *ruby_version, nanoseconds start)
{
    PUT_RECORD(writer, TAG_PROCESS, (uint32_t)pid, identity,
               profile_writer_string(writer, ruby_version), start);
    return ++writer->process_count;
}

void profile_writer_process_title(struct profile_writer *writer, process_id process,
                                  const char *title)
{
    PUT_RECORD(writer, TAG_PROCESS_TITLE, process, profile_writer_string(writer, title));
}

void profile_writer_process_end(struct profile_writer *writer, process_id process, nanoseconds end,
                                int signal)
{
    PUT_RECORD(writer, TAG_PROCESS_END, process, end, (uint32_t)signal);
}

void profile_writer_counter(struct profile_writer *writer, process_id process,
                            enum profile_counter counter, nanoseconds time, uint64_t value)
{
    PUT_RECORD(writer, TAG_COUNTER, process, counter, time, value);
}

static thread_id define_thread(struct profile_writer *writer)
{
    vec_push(&writer->threads, (struct live_thread){.id = ++writer->thread_count});
    return writer->thread_count;
}

thread_id profile_writer_thread(struct profile_writer *writer, process_id process, uint32_t serial,
                                int tid, bool main, nanoseconds start)
{
    PUT_RECORD(writer, TAG_THREAD, process, serial, (uint32_t)tid, main, start);
    return define_thread(writer);
}

thread_id profile_writer_fiber(struct profile_writer *writer, process_id process, uint32_t serial,
                               uint32_t of, nanoseconds start)
{
    PUT_RECORD(writer, TAG_THREAD, process, serial, 0, false, start, of);
    return define_thread(writer);
}

static int compare_ids(const void *left, const void *right)
{
    const struct live_thread *a = left;
    const struct live_thread *b = right;
    return (a->id > b->id) - (a->id < b->id);
}

static struct live_thread *find_thread(const struct profile_writer *writer, thread_id id)
{
    return bsearch(&(struct live_thread){.id = id}, writer->threads.items, writer->threads.count,
                   sizeof(struct live_thread), compare_ids);
}

void profile_writer_thread_name(struct profile_writer *writer, thread_id thread, nanoseconds time,
                                const char *name)
{
    PUT_RECORD(writer, TAG_THREAD_NAME, thread, time, profile_writer_string(writer, name));
}

void profile_writer_thread_end(struct profile_writer *writer, thread_id thread, nanoseconds end)
{
    PUT_RECORD(writer, TAG_THREAD_END, thread, end);
    struct live_thread *ended = find_thread(writer, thread);
    if (ended)
        memmove(ended, ended + 1,
                (size_t)(writer->threads.items + --writer->threads.count - ended) * sizeof *ended);
}

void profile_writer_span(struct profile_writer *writer, thread_id thread,
                         const struct profile_span *span)
{
    struct live_thread *live = find_thread(writer, thread);
    if (!live)
        return;
    wire_put(&writer->fields, thread);
    wire_put_span(&writer->fields, &live->last, span);
    live->last = *span;
    end_record(writer, TAG_SPAN);
}

void profile_writer_allocation(struct profile_writer *writer, thread_id thread,
                               const struct profile_allocation *allocation, uint64_t serial)
{
    if (allocation->source == SAMPLED_SLOT)
        PUT_RECORD(writer, TAG_ALLOCATION, thread, allocation->time, allocation->stack,
                   allocation->label, allocation->klass, allocation->slot_size, allocation->objects,
                   serial);
    else
        PUT_RECORD(writer, TAG_GROWTH, thread, allocation->time, allocation->stack,
                   allocation->label, allocation->source, serial);
}

void profile_writer_fate(struct profile_writer *writer, const struct profile_fate *fate,
                         const char *owner)
{
    string_id klass = profile_writer_string(writer, owner);
    PUT_RECORD(writer, TAG_FATE, fate->serial, fate->fate, fate->objects, fate->size, klass);
}

void profile_writer_correction(struct profile_writer *writer, process_id process,
                               const struct profile_correction *correction)
{
    PUT_RECORD(writer, TAG_CORRECTION, process, correction->slot_size, correction->factor);
}

void profile_writer_interval(struct profile_writer *writer, thread_id thread,
                             const struct profile_interval *interval)
{
    PUT_RECORD(writer, TAG_INTERVAL, thread, interval->kind, interval->start, interval->length,
               interval->detail);
}

void profile_writer_stats(struct profile_writer *writer, const struct profile_stats *stats)
{
    const uint64_t *fields[] = {WIRE_STATS_FIELDS(stats)};
    for (size_t i = 0; i < ARRAY_COUNT(fields); i++)
        wire_put(&writer->fields, *fields[i]);
    end_record(writer, TAG_STATS);
}
