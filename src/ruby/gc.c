/* The collector's state and counters. */
#include "internal.h"

enum {
    MODE_BITS = 2
};

struct memory_range ruby_gc_range(const struct ruby_vm *vm, struct struct_copy *copy)
{
    const struct ruby_layout *l = vm->layout;
    size_t size = EXTENT_OF(l->gc_mode / 8, l->gc_running / 8, l->gc_compacting / 8,
                            l->gc_minor / 8, l->gc_count, l->gc_minor_count, l->gc_major_count,
                            l->gc_last_major, l->gc_reason);
    return (struct memory_range){vm->objspace, vm->facts.has[RUBY_FEATURE_GC] ? size : 0,
                                 copy->bytes};
}

bool ruby_gc_last_major_fits(const struct ruby_layout *l, const struct struct_copy *objspace)
{
    if (l->gc_last_major < 0)
        return false;
    uint64_t majors = word_at(objspace->bytes, l->gc_major_count);
    uint64_t last_major = word_at(objspace->bytes, l->gc_last_major);
    /* The Nth major collection is at least the Nth of all, and is not in the future. */
    return majors == 0
               ? last_major == 0
               : last_major >= majors && last_major <= word_at(objspace->bytes, l->gc_count);
}

/*
 * last_major_gc is the number of the latest major collection, so any later one is minor. That is
 * safer than the flag during_minor_gc, which has moved in a patch release (3.0.4) and which no
 * check can tell from the flags beside it. The flag serves while the counters are being updated.
 */
static bool is_minor(const struct ruby_layout *l, const struct struct_copy *objspace)
{
    if (!ruby_gc_last_major_fits(l, objspace))
        return bits_at(objspace->bytes, l->gc_minor, 1);
    uint64_t latest =
        word_at(objspace->bytes, l->gc_minor_count) + word_at(objspace->bytes, l->gc_major_count);
    return word_at(objspace->bytes, l->gc_last_major) < latest;
}

/* In 3.0.0 to 3.0.3 during_compacting has two bits, and GC.compact sets only the second. */
static bool was_asked_to_compact(const struct ruby_layout *l, const struct struct_copy *objspace)
{
    return l->gc_reason >= 0 &&
           (uint32_at(objspace->bytes, l->gc_reason) & (uint32_t)l->gc_compact_reason);
}

void ruby_gc_decode(const struct ruby_vm *vm, const struct struct_copy *copy, struct ruby_gc *gc)
{
    const struct ruby_layout *l = vm->layout;
    *gc = (struct ruby_gc){0};
    if (!vm->facts.has[RUBY_FEATURE_GC])
        return;
    gc->running = bits_at(copy->bytes, l->gc_running, 1);
    gc->minor = is_minor(l, copy);
    gc->phase = bits_at(copy->bytes, l->gc_mode, MODE_BITS);
    gc->compacts = bits_at(copy->bytes, l->gc_compacting, 1) ||
                   (gc->phase != GC_PHASE_NONE && was_asked_to_compact(l, copy));
    /* The flag is set from the start of a compacting collection, but nothing moves in marking. */
    if (gc->phase != GC_PHASE_MARKING && gc->compacts)
        gc->phase = GC_PHASE_COMPACTING;
    gc->count = word_at(copy->bytes, l->gc_count);
    gc->major_count = word_at(copy->bytes, l->gc_major_count);
}

bool ruby_gc_read(struct ruby_vm *vm, struct ruby_gc *gc)
{
    struct struct_copy copy;
    struct memory_range range = ruby_gc_range(vm, &copy);
    if (range.size && vm->memory->read(vm->memory, &range, 1) != 1)
        return false;
    ruby_gc_decode(vm, &copy, gc);
    return true;
}

static bool read_allocated(struct ruby_vm *vm, struct ruby_allocated *allocated)
{
    const struct ruby_layout *l = vm->layout;
    if (!vm->facts.has[RUBY_FEATURE_GC])
        return false;
    *allocated = (struct ruby_allocated){0};
    if (l->gc_allocated >= 0) {
        bool is_read = read_member(vm, vm->objspace, l->gc_allocated, &allocated->total);
        allocated->by_pool[allocated->pool_count++] = allocated->total;
        return is_read;
    }

    struct struct_copy pools;
    if ((l->gc_pools | l->gc_pools_size | l->pool_size | l->pool_allocated) < 0 ||
        !read_struct(vm, member(vm->objspace, l->gc_pools), (size_t)l->gc_pools_size, &pools))
        return false;
    for (layout_value at = l->pool_allocated;
         EXTENT_OF(at) <= (size_t)l->gc_pools_size && allocated->pool_count < RUBY_POOL_LIMIT;
         at += l->pool_size)
        allocated->total += allocated->by_pool[allocated->pool_count++] = word_at(pools.bytes, at);
    return true;
}

/* A VM that is shutting down frees its counters, and malloc then keeps zeros or addresses there. */
bool ruby_gc_allocated(struct ruby_vm *vm, struct ruby_allocated *allocated)
{
    const uint64_t largest_plausible = (uint64_t)1 << 44;
    return read_allocated(vm, allocated) && allocated->total > 0 &&
           allocated->total < largest_plausible;
}
