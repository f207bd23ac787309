/*
 * Calls of free cannot all be watched, so a block is looked at now and then instead. A page must
 * still be resident. A block from malloc must still be in use, as the header of its chunk says.
 */
#include "blocks.h"
#include "rbsample/base/alloc.h"
#include "rbsample/ruby/buffers.h"
#include "rbsample/target/live/pagemap.h"
#include "survivors.h"

enum {
    MOST_BLOCKS = 4096,
    MOST_PER_REVIEW = 64,

    /* glibc's chunk starts with the size of a free one before it, and its own size and flags. */
    CHUNK_HEADER = 16,
    PREVIOUS_IN_USE = 1,
    IS_MAPPED = 2,
    CHUNK_FLAGS = 7,
    LARGEST_SLACK = 4096 + CHUNK_HEADER,
    /* Smaller ones go to a cache when they are freed, and look as if they were in use. */
    LARGEST_CACHED = 1040,
};
static const nanoseconds FIRST_LOOK = 20 * MILLISECOND;
static const nanoseconds LONGEST_GAP = 2 * SECOND;
/* Memory that has been held for this long counts as kept. */
static const nanoseconds SETTLED = 300 * MILLISECOND;

struct chunk {
    uint64_t previous_size;
    uint64_t header;
    uint64_t first_word;
};

static void settle(struct block *block, struct capture *capture, enum object_fate fate)
{
    bool is_news = block->fate.fate != fate && (fate != FATE_FREED || block->fate.fate);
    block->fate.fate = fate;
    if (is_news)
        capture_add_event(capture, NULL, EVENT_FATE)->fate = block->fate;
}

static bool read_chunk(struct memory *memory, const struct block *block, struct chunk *chunk)
{
    return memory_read(memory, block->address - CHUNK_HEADER, chunk, sizeof *chunk);
}

static uint64_t size_in(uint64_t header)
{
    return header & ~(uint64_t)CHUNK_FLAGS;
}

/* A chunk that has been merged into the one before it keeps its header, but that one has grown. */
static bool is_chunk_in_use(struct memory *memory, struct block *block, bool is_first_look)
{
    struct chunk chunk;
    uint64_t other;
    remote_addr header = block->address - sizeof chunk.header;
    if (!read_chunk(memory, block, &chunk) ||
        (chunk.header | PREVIOUS_IN_USE) != (block->header | PREVIOUS_IN_USE))
        return false;
    if (chunk.header & IS_MAPPED)
        return true;
    if (size_in(chunk.header) <= LARGEST_CACHED && !is_first_look &&
        chunk.first_word != block->first_word)
        return false;
    block->first_word = chunk.first_word;
    if (!(chunk.header & PREVIOUS_IN_USE) &&
        (!memory_read_word(memory, header - chunk.previous_size, &other) ||
         size_in(other) != chunk.previous_size))
        return false;
    return memory_read_word(memory, header + size_in(chunk.header), &other) &&
           (other & PREVIOUS_IN_USE);
}

/* A block that was never written to has not made the process grow. */
static bool is_held(const struct blocks *blocks, struct capture *capture, struct block *block,
                    bool is_first_look)
{
    struct ruby_page page;
    if (pagemap_look_up(blocks->pagemap, block->address + block->probe) != PAGE_PRIVATE)
        return false;
    if (block->size)
        return is_chunk_in_use(&capture->target->process->memory, block, is_first_look);
    return !is_first_look || !ruby_page_find(capture->target->vm, block->address, &page);
}

static void look_at(const struct blocks *blocks, struct capture *capture, struct block *block,
                    nanoseconds now)
{
    nanoseconds age = now - block->born;
    bool is_first_look = block->due == block->born + FIRST_LOOK;
    block->due = now + (age < LONGEST_GAP ? age : LONGEST_GAP);
    if (is_held(blocks, capture, block, is_first_look)) {
        if (age >= SETTLED)
            settle(block, capture, FATE_SURVIVED);
    } else if (pagemap_look_up(blocks->pagemap, block->address) != PAGE_UNKNOWN &&
               !process_is_gone(capture->target->process)) {
        settle(block, capture, FATE_FREED);
    }
}

static void drop_freed(struct blocks *blocks)
{
    size_t kept = 0;
    vec_each (block, &blocks->alive) {
        if (block->fate.fate != FATE_FREED)
            blocks->alive.items[kept++] = *block;
    }
    blocks->alive.count = kept;
}

static int compare_blocks(const void *left, const void *right)
{
    return compare_fate_weights(&((const struct block *)left)->fate,
                                &((const struct block *)right)->fate);
}

/* Of each of the lighter half, a coin decides whether it is dropped or counts twice. */
static void thin(struct blocks *blocks, struct capture *capture)
{
    struct block *all = blocks->alive.items;
    qsort(all, blocks->alive.count, sizeof *all, compare_blocks);
    for (struct block *block = all; block < all + blocks->alive.count / 2; block++) {
        if (random_below(&blocks->random, 2) == 0) {
            settle(block, capture, FATE_FREED);
            continue;
        }
        block->fate.objects *= 2;
        if (block->fate.fate == FATE_SURVIVED)
            capture_add_event(capture, NULL, EVENT_FATE)->fate = block->fate;
    }
    drop_freed(blocks);
}

void blocks_add(struct blocks *blocks, struct capture *capture, struct block block)
{
    struct chunk chunk = {0};
    if (block.size && (!read_chunk(&capture->target->process->memory, &block, &chunk) ||
                       size_in(chunk.header) - block.size > LARGEST_SLACK + CHUNK_HEADER))
        return;
    if (blocks->alive.count >= MOST_BLOCKS)
        thin(blocks, capture);
    block.header = chunk.header;
    block.probe = random_below(&blocks->random, block.size);
    block.born = capture->context->now;
    block.due = block.born + FIRST_LOOK;

    vec_push(&blocks->alive, block);
}

void blocks_end_within(struct blocks *blocks, struct capture *capture, remote_addr start,
                       uint64_t size)
{
    bool has_ended = false;
    vec_each (block, &blocks->alive) {
        if (block->address - start < size || start - block->address < block->size) {
            settle(block, capture, FATE_FREED);
            has_ended = true;
        }
    }
    if (has_ended)
        drop_freed(blocks);
}

bool blocks_cover(const struct blocks *blocks, remote_addr address)
{
    vec_each (block, &blocks->alive) {
        if (address - block->address < block->size)
            return true;
    }
    return false;
}

void blocks_review(struct blocks *blocks, struct capture *capture)
{
    nanoseconds now = capture->context->now;
    int left = MOST_PER_REVIEW;
    if (now < blocks->next_due)
        return;
    vec_each (block, &blocks->alive) {
        if (block->due <= now && left-- > 0)
            look_at(blocks, capture, block, now);
    }
    drop_freed(blocks);
    blocks->next_due = left < 0 ? now : now + FIRST_LOOK / 2;
}

void blocks_finish(struct blocks *blocks, struct capture *capture)
{
    nanoseconds now = clock_now();
    vec_each (block, &blocks->alive)
        look_at(blocks, capture, block, now);
    blocks->alive.count = 0;
}

void blocks_free(struct blocks *blocks)
{
    vec_free(&blocks->alive);
    fd_release(&blocks->pagemap);
}
