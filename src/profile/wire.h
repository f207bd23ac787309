/* The bytes of a recording, as docs/recording-format.md describes them. */
#pragma once

#include "rbsample/profile/profile.h"

#define WIRE_MAGIC "RBSAMPLE"

enum {
    WIRE_VERSION = 1,
    WIRE_MAGIC_SIZE = 8,
    WIRE_PREAMBLE_SIZE = WIRE_MAGIC_SIZE + 4,
    WIRE_BLOCK_LIMIT = 4 << 20,
    WIRE_DEPTH_LIMIT = 1 << 17,
};

/* Of the objects that a sample stands for, and of the bytes of each. Their product is capped. */
#define WIRE_AMOUNT_LIMIT ((uint64_t)1 << 48)

/* Far in the future, yet two such times can be added. */
#define WIRE_TIME_LIMIT ((nanoseconds)1 << 62)

enum wire_tag {
    TAG_HEADER = 1,
    TAG_STRING,
    TAG_LIBRARY,
    TAG_FUNC,
    TAG_FRAME,
    TAG_STACK,
    TAG_META,
    TAG_PROCESS,
    TAG_PROCESS_TITLE,
    TAG_PROCESS_END,
    TAG_COUNTER,
    TAG_THREAD,
    TAG_THREAD_NAME,
    TAG_THREAD_END,
    TAG_SPAN,
    TAG_STATS,
    TAG_END,
    TAG_ALLOCATION,
    TAG_FATE,
    TAG_CORRECTION,
    TAG_INTERVAL,
    TAG_GROWTH = 30,
    TAG_COUNT,
};

/* Little-endian in the file. The compressed bytes follow it. */
struct wire_block {
    uint64_t checksum; /* of all that follows it in the block, seeded with the block's number */
    uint32_t stored_size;
    uint32_t plain_size;
};

typedef packed_bytes wire_buffer;

/* `block` is the whole block, of `size` bytes. */
uint64_t wire_checksum(const uint8_t *block, size_t size, uint64_t number);

void wire_put_bytes(wire_buffer *buffer, const void *bytes, size_t size);
void wire_put(wire_buffer *buffer, uint64_t value);
/* Writes only what differs from `previous`. */
void wire_put_span(wire_buffer *buffer, const struct profile_span *previous,
                   const struct profile_span *span);

/* Appends a span to those of a loaded thread. */
void profile_thread_add_span(struct profile_thread *thread, const struct profile_span *span);

/* Reading past the end gives zeros. `bad` is set by a number that is cut short or too long. */
struct wire_reader {
    const uint8_t *at;
    const uint8_t *end;
    bool bad;
};

uint64_t wire_get(struct wire_reader *reader);
/* Sets `bad` and gives zero unless the number is below `limit`. */
uint64_t wire_get_below(struct wire_reader *reader, uint64_t limit);
/* Takes a length, then that many bytes. */
struct wire_reader wire_get_bytes(struct wire_reader *reader);
/* `span` holds the previous one, and is replaced. */
void wire_get_span(struct wire_reader *reader, struct profile_span *span);

/* The fields of profile_stats in the order that they are stored, to initialise an array. */
#define WIRE_STATS_FIELDS(stats)                                                          \
    &(stats)->duration, &(stats)->paused, &(stats)->ticks, &(stats)->missed_ticks,        \
        &(stats)->samples, &(stats)->lost_samples, &(stats)->stops, &(stats)->cut_stacks, \
        &(stats)->uncertain_stacks, &(stats)->failed_unwinds, &(stats)->failed_weaves,    \
        &(stats)->without_native, &(stats)->overflows, &(stats)->gvl_handoffs,            \
        &(stats)->collections, &(stats)->exact_failures, &(stats)->exact_writes,          \
        &(stats)->unread_labels
