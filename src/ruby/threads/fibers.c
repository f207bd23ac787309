/*
 * Finding fibers by their stacks. From the bottom up, each stack in CRuby's pool has a guard page,
 * the machine stack and the VM stack. Nothing records whose it is.
 * But the function in which every fiber starts keeps a pointer to it, at a depth that is fixed for
 * each build, and the fiber that is found there must point back at the stack.
 */
#include "rbsample/ruby/fibers.h"
#include "../object.h"
#include "fiber_pool.h"
#include "rbsample/base/alloc.h"

#include <xxhash.h>

enum {
    SEARCHED_WORDS = 256,
    DIGESTED_BYTES = 1024
};

/* CRuby's struct fiber_pool_allocation, a run of stacks. */
struct pool_allocation {
    remote_addr base;
    uint64_t size;
    uint64_t stride; /* one page more */
    uint64_t count;
    remote_addr pool;
    remote_addr next;
};

static bool read_allocation(struct ruby_vm *vm, remote_addr pool, remote_addr address,
                            struct pool_allocation *allocation)
{
    return memory_read(vm->memory, address, allocation, sizeof *allocation) &&
           allocation->pool == pool && allocation->stride > allocation->size &&
           allocation->count <= RUBY_FIBER_STACK_LIMIT;
}

bool ruby_is_fiber_pool(struct ruby_vm *vm, remote_addr address, const uint8_t *bytes)
{
    struct pool_head head;
    struct pool_allocation first;
    memcpy(&head, bytes, sizeof head);
    uint64_t vm_stack_size = word_at(bytes, vm->layout->fiber_pool_vm_stack_size);
    return ruby_is_object(head.allocations) && head.size % 4096 == 0 && vm_stack_size > 0 &&
           vm_stack_size < head.size && word_at(bytes, vm->layout->fiber_pool_used) <= head.count &&
           read_allocation(vm, address, head.allocations, &first) && first.size == head.size;
}

static void add_stacks(struct ruby_vm *vm, struct ruby_fiber_pool *pool, remote_addr newest)
{
    size_t known = pool->stacks.count;
    for (remote_addr at = newest; at != pool->newest_allocation;) {
        struct pool_allocation allocation;
        if (!read_allocation(vm, vm->facts.fiber_pool, at, &allocation) || !allocation.count ||
            allocation.count > RUBY_FIBER_STACK_LIMIT - pool->stacks.count) {
            pool->stacks.count = known;
            return;
        }
        /* Stacks are handed out from the last one down. */
        for (uint64_t i = allocation.count; i-- > 0;)
            vec_push(&pool->stacks,
                     allocation.base + (i + 1) * allocation.stride - pool->vm_stack_size);
        at = allocation.next;
    }
    pool->newest_allocation = newest;
}

bool ruby_fiber_pool_update(struct ruby_vm *vm, struct ruby_fiber_pool *pool)
{
    const struct ruby_layout *l = vm->layout;
    struct struct_copy copy;
    if (!vm->facts.fiber_pool ||
        !read_struct(vm, vm->facts.fiber_pool,
                     EXTENT_OF(l->fiber_pool_used, l->fiber_pool_vm_stack_size), &copy))
        return false;
    pool->used = word_at(copy.bytes, l->fiber_pool_used);
    pool->vm_stack_size = word_at(copy.bytes, l->fiber_pool_vm_stack_size);
    add_stacks(vm, pool, memory_word_at(copy.bytes));
    return true;
}

bool ruby_fibers_exist(struct ruby_vm *vm)
{
    uint64_t used;
    return vm->facts.fiber_pool &&
           read_member(vm, vm->facts.fiber_pool, vm->layout->fiber_pool_used, &used) && used;
}

void ruby_fiber_pool_free(struct ruby_fiber_pool *pool)
{
    vec_free(&pool->stacks);
}

/* Reads every range that can be read. One that cannot is left as zeros. */
static void read_each(struct ruby_vm *vm, const struct memory_range *ranges, size_t count)
{
    for (size_t done = 0; done < count; done++) {
        done += vm->memory->read(vm->memory, ranges + done, count - done);
        if (done < count)
            memset(ranges[done].bytes, 0, ranges[done].size);
    }
}

static bool owns_stack(struct ruby_vm *vm, remote_addr ec, remote_addr stack)
{
    const struct ruby_layout *l = vm->layout;
    uint64_t word;
    return read_member(vm, ec, l->ec_stack, &word) && word == stack &&
           read_member(vm, ec, l->ec_fiber, &word) && member(word, l->fiber_ec) == ec;
}

/*
 * The shallowest pointer is in the outermost frame, which stays as it is while the fiber lives.
 * Gives the ec, or zero.
 */
static remote_addr learn_link(struct ruby_vm *vm, struct ruby_fiber_pool *pool, remote_addr stack)
{
    uint64_t words[SEARCHED_WORDS];
    const uint32_t to_ec[] = {0, (uint32_t)vm->layout->fiber_ec};
    bool is_read = memory_read(vm->memory, stack - sizeof words, words, sizeof words);
    for (uint32_t depth = 1; is_read && depth <= SEARCHED_WORDS; depth++) {
        uint64_t word = words[SEARCHED_WORDS - depth];
        for (size_t kind = 0; kind < ARRAY_COUNT(to_ec) && ruby_is_object(word); kind++) {
            if (!owns_stack(vm, word + to_ec[kind], stack))
                continue;
            pool->link_depth = depth * (uint32_t)sizeof word;
            pool->link_to_ec = to_ec[kind];
            return word + to_ec[kind];
        }
    }
    return 0;
}

/* A fiber that is only just starting has not filled that frame, so it must be seen in Ruby first.
 */
static void try_to_learn_link(struct ruby_vm *vm, struct ruby_fiber_pool *pool, remote_addr stack)
{
    remote_addr ec = learn_link(vm, pool, stack);
    remote_addr cfp;
    if (!ec || !read_member(vm, ec, vm->layout->ec_cfp, &cfp) ||
        stack + pool->vm_stack_size - cfp <= (uint64_t)vm->layout->frame_size ||
        learn_link(vm, pool, stack) != ec)
        pool->link_depth = 0;
}

static void follow_links(struct ruby_vm *vm, struct ruby_fiber_pool *pool,
                         const remote_addr *stacks, size_t count, struct ruby_fiber *fibers)
{
    struct memory_range ranges[RUBY_FIBER_BATCH] = {0};
    uint64_t links[RUBY_FIBER_BATCH] = {0};
    size_t asked = 0;
    for (size_t i = 0; i < count && !pool->link_depth; i++)
        try_to_learn_link(vm, pool, stacks[i]);
    for (size_t i = 0; i < count && pool->link_depth; i++) {
        if (!fibers[i].ec)
            ranges[asked++] = (struct memory_range){stacks[i] - pool->link_depth, sizeof *links,
                                                    (uint8_t *)&links[i]};
    }
    read_each(vm, ranges, asked);
    for (size_t i = 0; i < count; i++) {
        if (ruby_is_object(links[i]))
            fibers[i].ec = links[i] + pool->link_to_ec;
    }
}

/* What is read of one fiber: the start of its ec, and the frames where they were last time. */
struct glimpse {
    uint8_t ec[LAYOUT_LARGEST_STRUCT / 16];
    uint8_t frames[DIGESTED_BYTES];
};

static size_t digested_size(const struct ruby_fiber_pool *pool, remote_addr stack, remote_addr cfp)
{
    uint64_t depth = stack + pool->vm_stack_size - cfp;
    return depth < DIGESTED_BYTES ? depth : DIGESTED_BYTES;
}

static void decode(const struct ruby_layout *l, const struct glimpse *glimpse, remote_addr stack,
                   size_t digested, struct ruby_fiber *fiber)
{
    if (word_at(glimpse->ec, l->ec_stack) != stack ||
        member(word_at(glimpse->ec, l->ec_fiber), l->fiber_ec) != fiber->ec) {
        *fiber = (struct ruby_fiber){0};
        return;
    }
    remote_addr cfp = word_at(glimpse->ec, l->ec_cfp);
    fiber->thread = word_at(glimpse->ec, l->ec_thread);
    fiber->digest = cfp && cfp == fiber->cfp ? XXH3_64bits(glimpse->frames, digested) : 0;
    fiber->cfp = cfp;
}

/* Says whether a fiber has frames that were not where they were looked for. */
static bool glimpse_all(struct ruby_vm *vm, const struct ruby_fiber_pool *pool,
                        const remote_addr *stacks, size_t count, struct ruby_fiber *fibers)
{
    const struct ruby_layout *l = vm->layout;
    struct glimpse glimpses[RUBY_FIBER_BATCH];
    struct memory_range ranges[2 * RUBY_FIBER_BATCH] = {0};
    size_t asked = 0;
    size_t ec_size = EXTENT_OF(l->ec_stack, l->ec_cfp, l->ec_fiber, l->ec_thread);
    if (ec_size > sizeof glimpses->ec)
        return false;
    for (size_t i = 0; i < count; i++) {
        if (fibers[i].ec)
            ranges[asked++] = (struct memory_range){fibers[i].ec, ec_size, glimpses[i].ec};
        if (fibers[i].cfp)
            ranges[asked++] = (struct memory_range){
                fibers[i].cfp, digested_size(pool, stacks[i], fibers[i].cfp), glimpses[i].frames};
    }
    read_each(vm, ranges, asked);
    bool has_missed = false;
    for (size_t i = 0; i < count; i++) {
        if (fibers[i].ec)
            decode(l, &glimpses[i], stacks[i], digested_size(pool, stacks[i], fibers[i].cfp),
                   &fibers[i]);
        has_missed |= fibers[i].cfp && !fibers[i].digest;
    }
    return has_missed;
}

void ruby_fibers_read(struct ruby_vm *vm, struct ruby_fiber_pool *pool, size_t first, size_t count,
                      bool finds_new, struct ruby_fiber *fibers)
{
    const remote_addr *stacks = pool->stacks.items + first;
    if (finds_new)
        follow_links(vm, pool, stacks, count, fibers);
    if (glimpse_all(vm, pool, stacks, count, fibers))
        glimpse_all(vm, pool, stacks, count, fibers);
}
