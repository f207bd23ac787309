/* Following sampled objects through collections, to learn which of them are retained. */
#pragma once

#include "rbsample/base/random.h"
#include "rbsample/record/capture/threads.h"
#include "rbsample/ruby/buffers.h"

/* A buffer of this size is sampled for itself (growth.h), and not with its object's slot. */
enum {
    LARGE_BUFFER = 32 << 10
};

struct survivor {
    struct ruby_slot slot;
    struct ruby_object object; /* as it was last seen */
    uint32_t slot_size;        /* zero for a sample of its buffer, which can only shrink */
    uint64_t sweeps;           /* how many had begun by then */
    struct profile_fate fate;
};

/* A zeroed one, with a seed, is empty. */
struct survivors {
    VEC(struct survivor) alive;
    VEC(struct ruby_slot_state) examined;
    uint64_t last_count; /* of the last collection that was seen */
    uint64_t last_major_count;
    bool awaits_moves; /* that collection is compacting, and has yet to say where objects went */
    struct random random;
};

void survivors_add(struct survivors *survivors, struct capture *capture,
                   const struct survivor *added);
/* For a sample of part of an object's buffer. */
void survivors_add_buffer(struct survivors *survivors, struct capture *capture,
                          const struct ruby_buffer_owner *owner, struct profile_fate fate);
/* Call it while a collection stands still between marking and sweeping. */
void survivors_judge(struct survivors *survivors, struct capture *capture,
                     const struct ruby_gc *gc);
/* Call it while a compaction stands still, with its objects moved and their old slots not freed. */
void survivors_follow_moves(struct survivors *survivors, struct capture *capture);
/* For when that moment has gone by unseen. */
void survivors_lose_moves(struct survivors *survivors, struct capture *capture);
/* Gives each its final size, and forgets them all. */
void survivors_finish(struct survivors *survivors, struct capture *capture);
void survivors_free(struct survivors *survivors);

/* Orders samples by the bytes that they stand for. */
int compare_fate_weights(const struct profile_fate *left, const struct profile_fate *right);
