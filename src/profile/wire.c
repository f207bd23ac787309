/* Varints, and spans as differences. Recordings and loaded threads share this packing. */
#include "wire.h"

#include <string.h>
#include <xxhash.h>

enum span_change {
    CHANGE_CPU = 1 << 0,
    CHANGE_STACK = 1 << 1,
    CHANGE_GAP = 1 << 2,
    CHANGE_WALL = 1 << 3,
    CHANGE_STATE = 1 << 4,
    CHANGE_WAITERS = 1 << 5,
    CHANGE_LABEL = 1 << 6,
    CHANGE_GC = 1 << 7,
    CHANGE_QUERY = 1 << 8,
    CHANGE_REQUEST = 1 << 9,
    CHANGE_QUERY_CALL = 1 << 10,
    CHANGE_IDLE = 1 << 11, /* it has no field: the span is idle if the one before was not */
    CHANGE_PEER = 1 << 12,
};

enum {
    VARINT_LIMIT = 10
};

uint64_t wire_checksum(const uint8_t *block, size_t size, uint64_t number)
{
    size_t skipped = offsetof(struct wire_block, stored_size);
    return XXH3_64bits_withSeed(block + skipped, size - skipped, number);
}

void wire_put_bytes(wire_buffer *buffer, const void *bytes, size_t size)
{
    if (size > 0)
        memcpy(vec_extend(buffer, size), bytes, size);
}

void wire_put(wire_buffer *buffer, uint64_t value)
{
    vec_reserve(buffer, buffer->count + VARINT_LIMIT);
    for (; value >= 0x80; value >>= 7)
        buffer->items[buffer->count++] = (uint8_t)(value | 0x80);
    buffer->items[buffer->count++] = (uint8_t)value;
}

uint64_t wire_get(struct wire_reader *reader)
{
    if (reader->at == reader->end)
        return 0;
    uint64_t value = 0;
    for (unsigned shift = 0; shift < 64 && reader->at < reader->end; shift += 7) {
        uint8_t byte = *reader->at++;
        value |= (uint64_t)(byte & 0x7f) << shift;
        if (byte < 0x80)
            return value;
    }
    reader->bad = true;
    return 0;
}

uint64_t wire_get_below(struct wire_reader *reader, uint64_t limit)
{
    uint64_t value = wire_get(reader);
    if (value < limit)
        return value;
    reader->bad = true;
    return 0;
}

struct wire_reader wire_get_bytes(struct wire_reader *reader)
{
    uint64_t size = wire_get(reader);
    if (size > (size_t)(reader->end - reader->at)) {
        reader->bad = true;
        size = 0;
    }
    struct wire_reader bytes = {.at = reader->at, .end = reader->at + size};
    reader->at = bytes.end;
    return bytes;
}

/* Zigzag: a small difference of either sign is a small number. */
static void put_difference(wire_buffer *buffer, uint64_t from, uint64_t to)
{
    uint64_t difference = to - from;
    wire_put(buffer, difference << 1 ^ (0 - (difference >> 63)));
}

static uint64_t get_difference(struct wire_reader *reader, uint64_t from)
{
    uint64_t zigzag = wire_get(reader);
    return from + (zigzag >> 1 ^ (0 - (zigzag & 1)));
}

static unsigned span_changes(const struct profile_span *previous, const struct profile_span *span)
{
    return (span->cpu != previous->cpu ? CHANGE_CPU : 0U) |
           (span->stack != previous->stack ? CHANGE_STACK : 0U) |
           (span->start != previous->start + previous->wall ? CHANGE_GAP : 0U) |
           (span->wall != previous->wall ? CHANGE_WALL : 0U) |
           (span->state != previous->state ? CHANGE_STATE : 0U) |
           (span->waiters != previous->waiters ? CHANGE_WAITERS : 0U) |
           (span->label != previous->label ? CHANGE_LABEL : 0U) |
           (span->gc != previous->gc || span->gc_run != previous->gc_run ? CHANGE_GC : 0U) |
           (span->peer != previous->peer || span->peer_kind != previous->peer_kind ? CHANGE_PEER
                                                                                   : 0U) |
           (span->query != previous->query ? CHANGE_QUERY : 0U) |
           (span->request != previous->request ? CHANGE_REQUEST : 0U) |
           (span->query_call != previous->query_call ? CHANGE_QUERY_CALL : 0U) |
           (span->is_idle != previous->is_idle ? CHANGE_IDLE : 0U);
}

void wire_put_span(wire_buffer *buffer, const struct profile_span *previous,
                   const struct profile_span *span)
{
    unsigned changes = span_changes(previous, span);
    wire_put(buffer, changes);
    if (changes & CHANGE_CPU)
        wire_put(buffer, span->cpu);
    if (changes & CHANGE_STACK)
        put_difference(buffer, previous->stack, span->stack);
    if (changes & CHANGE_GAP)
        put_difference(buffer, previous->start + previous->wall, span->start);
    if (changes & CHANGE_WALL)
        wire_put(buffer, span->wall);
    if (changes & CHANGE_STATE)
        wire_put(buffer, span->state);
    if (changes & CHANGE_WAITERS)
        wire_put(buffer, span->waiters);
    if (changes & CHANGE_LABEL)
        wire_put(buffer, span->label);
    if (changes & CHANGE_GC) {
        wire_put(buffer, span->gc);
        wire_put(buffer, span->gc_run);
    }
    if (changes & CHANGE_QUERY)
        wire_put(buffer, span->query);
    if (changes & CHANGE_REQUEST)
        wire_put(buffer, span->request);
    if (changes & CHANGE_QUERY_CALL)
        wire_put(buffer, span->query_call);
    if (changes & CHANGE_PEER) {
        wire_put(buffer, span->peer);
        wire_put(buffer, span->peer_kind);
    }
}

void profile_thread_add_span(struct profile_thread *thread, const struct profile_span *span)
{
    wire_put_span(&thread->packed, &thread->last, span);
    thread->last = *span;
    thread->wall += span->wall;
    thread->cpu += span->cpu;
    thread->span_count++;
}

void wire_get_span(struct wire_reader *reader, struct profile_span *span)
{
    uint64_t changes = wire_get(reader);
    span->start += span->wall;
    if (changes & CHANGE_CPU)
        span->cpu = wire_get_below(reader, WIRE_TIME_LIMIT);
    if (changes & CHANGE_STACK)
        span->stack = (stack_id)get_difference(reader, span->stack);
    if (changes & CHANGE_GAP)
        span->start = get_difference(reader, span->start);
    if (changes & CHANGE_WALL)
        span->wall = wire_get_below(reader, WIRE_TIME_LIMIT);
    if (changes & CHANGE_STATE)
        span->state = (enum thread_state)wire_get_below(reader, STATE_COUNT);
    if (changes & CHANGE_WAITERS)
        span->waiters = (uint32_t)wire_get(reader);
    if (changes & CHANGE_LABEL)
        span->label = (string_id)wire_get(reader);
    if (changes & CHANGE_GC) {
        span->gc = (enum gc_kind)wire_get_below(reader, GC_MAJOR + 1);
        span->gc_run = (uint32_t)wire_get(reader);
    }
    if (changes & CHANGE_QUERY)
        span->query = (string_id)wire_get(reader);
    if (changes & CHANGE_REQUEST)
        span->request = (uint32_t)wire_get(reader);
    if (changes & CHANGE_QUERY_CALL)
        span->query_call = (uint32_t)wire_get(reader);
    if (changes & CHANGE_IDLE)
        span->is_idle = !span->is_idle;
    if (changes & CHANGE_PEER) {
        span->peer = (string_id)wire_get(reader);
        span->peer_kind = (uint32_t)wire_get(reader);
    }
}
