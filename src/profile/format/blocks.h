/* Reading a recording's blocks, each checked before any of it is used. */
#pragma once

#include "../wire.h"
#include "rbsample/profile/profile.h"

struct block_reader {
    struct profile_input input;
    uint64_t size;   /* of the file, when it was opened */
    uint64_t offset; /* of the next block */
    uint64_t number;
    wire_buffer stored;
    wire_buffer plain;
};

enum block_status {
    BLOCK_READ,
    BLOCK_NONE, /* the file ends between blocks */
    BLOCK_CUT,  /* the file ends inside this one */
    BLOCK_DAMAGED,
    BLOCK_UNREADABLE, /* with errno set */
};

/* Checks the magic number and the version. The reader must be closed either way. */
bool block_reader_open(struct block_reader *reader, struct profile_input input,
                       struct error *error);
void block_reader_close(struct block_reader *reader);
/* `records` is good until the next call. */
enum block_status block_reader_next(struct block_reader *reader, struct wire_reader *records);
