/* A Ractor's newobj_cache, which says where the next objects will go, and a new object's slot. */
#include "heap.h"

enum {
    /* A free slot's flags are zero, and its second word links to the next slot of the freelist. */
    FREELIST_NEXT = OBJECT_CLASS,
    /* Patch releases have moved the cache in the Ractor, so it is sought this far either way. */
    LARGEST_SHIFT = 64,
    LARGEST_LITERAL = 256
};

static bool read_newobj_cache(struct ruby_vm *vm, remote_addr ractor, layout_value offset,
                              struct ruby_newobj_cache *allocator)
{
    const struct ruby_layout *l = vm->layout;
    remote_addr first = member(l->vm_ractors >= 0 ? ractor : vm->objspace, offset);
    if (l->ractor_cache_is_pointer && !memory_read_word(vm->memory, first, &first))
        return false;
    size_t stride = 0;
    allocator->pool_count = 1;
    if (l->cache_pools >= 0) {
        first = member(first, l->cache_pools);
        stride = (size_t)l->cache_pool_size;
        allocator->pool_count = (size_t)l->cache_pools_size / stride;
    }
    struct struct_copy copy;
    if (allocator->pool_count == 0 || allocator->pool_count > RUBY_POOL_LIMIT ||
        !read_struct(vm, first,
                     (allocator->pool_count - 1) * stride +
                         EXTENT_OF(l->cache_page, l->cache_next_slot),
                     &copy))
        return false;
    for (size_t i = 0; i < allocator->pool_count; i++)
        allocator->pools[i] = (struct ruby_pool){
            .page = word_at(copy.bytes + i * stride, l->cache_page),
            .next_slot = word_at(copy.bytes + i * stride, l->cache_next_slot),
            .page_word = member(first + i * stride, l->cache_page),
        };
    return true;
}

bool ruby_newobj_cache_read(struct ruby_vm *vm, remote_addr ractor,
                            struct ruby_newobj_cache *allocator)
{
    return vm->cache_offset && read_newobj_cache(vm, ractor, vm->cache_offset, allocator);
}

uint32_t ruby_pool_slot_size(size_t pool)
{
    return (uint32_t)SMALLEST_SLOT << pool;
}

static bool is_newobj_cache(struct ruby_vm *vm, remote_addr ractor, layout_value offset)
{
    struct ruby_newobj_cache allocator;
    bool has_page = false;
    if (offset <= 0 || !read_newobj_cache(vm, ractor, offset, &allocator))
        return false;
    for (size_t i = 0; i < allocator.pool_count; i++) {
        const struct ruby_pool *pool = &allocator.pools[i];
        struct ruby_page page = {0};
        if (pool->page &&
            !(ruby_page_read(vm, pool->page, &page) && page.slot_size == ruby_pool_slot_size(i)))
            return false;
        if (pool->next_slot &&
            pool->next_slot - page.start >= (uint64_t)page.slots * page.slot_size)
            return false;
        has_page |= pool->page != 0;
    }
    return has_page;
}

bool ruby_newobj_cache_verify(struct ruby_vm *vm, remote_addr ractor)
{
    const struct ruby_layout *l = vm->layout;
    bool may_move = l->source == LAYOUT_BUILTIN && l->vm_ractors >= 0;
    layout_value stated = l->vm_ractors >= 0 ? l->ractor_cache : l->heap_cache;
    for (layout_value shift = 0; !vm->cache_offset && shift <= (may_move ? LARGEST_SHIFT : 0);
         shift += (layout_value)sizeof(uint64_t)) {
        if (is_newobj_cache(vm, ractor, stated + shift))
            vm->cache_offset = stated + shift;
        else if (shift && is_newobj_cache(vm, ractor, stated - shift))
            vm->cache_offset = stated - shift;
    }
    return vm->cache_offset != 0;
}

bool ruby_page_free_slots(struct ruby_vm *vm, const struct ruby_page *page, byte_list *scratch,
                          address_list *slots)
{
    size_t size = (size_t)page->slots * page->slot_size;
    slots->count = 0;
    vec_reserve(scratch, size);
    if (!memory_read(vm->memory, page->start, scratch->items, size))
        return false;
    /*
     * Finds the head of the freelist. Every other free slot appears twice, as an address and as a
     * link, so an XOR of all addresses and links leaves only the head.
     */
    remote_addr slot = 0;
    size_t count = 0;
    for (size_t at = 0; at < size; at += page->slot_size) {
        if (word_at(scratch->items + at, OBJECT_FLAGS) == 0) {
            slot ^= (page->start + at) ^ word_at(scratch->items + at, FREELIST_NEXT);
            count++;
        }
    }
    vec_reserve(slots, count);
    while (slots->count < count && slot - page->start <= size - page->slot_size) {
        slots->items[slots->count++] = slot;
        slot = word_at(scratch->items + (slot - page->start), FREELIST_NEXT);
    }
    return slots->count == count && !slot;
}

/* Ruby writes the flags and then the class, so both are set once the class has been written. */
remote_addr ruby_slot_class_word(remote_addr slot)
{
    return member(slot, OBJECT_CLASS);
}

bool ruby_new_object_read(struct ruby_vm *vm, remote_addr slot, struct ruby_object *object)
{
    struct struct_copy copy;
    if (!ruby_object_read(vm, slot, 0, &copy))
        return false;
    *object = ruby_object_decode(vm, copy.bytes);
    object->buffer = 0;
    return object->type != 0;
}

/* Whether the operand suits an instruction that makes a literal: a size, or an object to copy. */
static bool is_literal_of(struct ruby_vm *vm, uint64_t operand, uint8_t type)
{
    uint64_t flags;
    if (type != T_STRING && type != T_ARRAY && type != T_HASH)
        return false;
    return operand <= LARGEST_LITERAL ||
           (ruby_is_object(operand) && read_member(vm, operand, OBJECT_FLAGS, &flags) &&
            ruby_type_of(flags) == type);
}

/*
 * Lines are looked up as if the pc were already past the running instruction. Before 3.3, a leaf
 * instruction, which calls no method, advances the pc only when it ends. A literal at the start of
 * a line would then be charged to the line before, so the pc in the copy is advanced here.
 */
void ruby_stack_copy_advance_pc(struct ruby_vm *vm, const struct ruby_object *object,
                                struct ruby_stack_copy *copy)
{
    const struct ruby_layout *l = vm->layout;
    const struct ruby_fiber_copy *fiber = copy->fibers;
    if (l->frame_pc_moves_first || fiber->cfp == fiber->stack_end)
        return;
    uint8_t *frame = fiber->frames.items + (fiber->cfp - fiber->extent.frames_from);
    remote_addr iseq = word_at(frame, l->frame_iseq);
    remote_addr next = word_at(frame, l->frame_pc) + sizeof(uint64_t);
    remote_addr body;
    uint64_t operand;
    struct struct_copy code;
    if (iseq && memory_read_word(vm->memory, next, &operand) &&
        is_literal_of(vm, operand, object->type) && read_member(vm, iseq, l->iseq_body, &body) &&
        read_struct(vm, body, EXTENT_OF(l->body_code, l->body_code_size), &code) &&
        (next - word_at(code.bytes, l->body_code)) / sizeof(uint64_t) <
            uint32_at(code.bytes, l->body_code_size))
        memcpy(frame + l->frame_pc, &next, sizeof next);
}
