/* Following sampled memory that no object owns, until it is given back or used for something else.
 */
#pragma once

#include "rbsample/base/random.h"
#include "rbsample/record/capture/threads.h"

struct block {
    remote_addr address;
    uint64_t size; /* as it was asked of malloc; zero for a page that faulted */
    struct profile_fate fate;
    uint64_t probe;  /* the offset of the byte whose page must be resident */
    uint64_t header; /* of its chunk */
    uint64_t first_word;
    nanoseconds born;
    nanoseconds due;
};

/* Set the first two, and zero the rest. */
struct blocks {
    int pagemap;
    struct random random;
    VEC(struct block) alive;
    nanoseconds next_due;
};

/* A block of any allocator but glibc's cannot be followed, and is left out. */
void blocks_add(struct blocks *blocks, struct capture *capture, struct block block);
/* Says that malloc has just given out this range, so that whatever was in it has been freed. */
void blocks_end_within(struct blocks *blocks, struct capture *capture, remote_addr start,
                       uint64_t size);
/* Whether a sampled call of malloc stands for this address already. */
bool blocks_cover(const struct blocks *blocks, remote_addr address);

/* Looks at those that are due, which is less often the older they are. */
void blocks_review(struct blocks *blocks, struct capture *capture);
/* Looks at them all, and forgets them. */
void blocks_finish(struct blocks *blocks, struct capture *capture);
void blocks_free(struct blocks *blocks);
