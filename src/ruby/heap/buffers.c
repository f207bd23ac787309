/* Finding the page around an address, and the object behind a buffer. */
#include "rbsample/ruby/buffers.h"
#include "heap.h"

enum {
    SLOTS_PER_READ = 64
};

/* A page's body is aligned to its size, which is one of two, and starts with its struct's address.
 */
bool ruby_page_find(struct ruby_vm *vm, remote_addr address, struct ruby_page *page)
{
    for (uint64_t size = LARGEST_PAGE; size >= PAGE_ALIGNMENT; size /= 4) {
        remote_addr body = address - address % size;
        remote_addr header;
        if (memory_read_word(vm->memory, body, &header) && ruby_is_object(header) &&
            ruby_page_read(vm, header, page) && page->start - body < PAGE_ALIGNMENT &&
            address < page->start + (uint64_t)page->slots * page->slot_size)
            return true;
    }
    return false;
}

/* Of a Hash, this is its entries, which are most of its table. */
static remote_addr buffer_start(struct ruby_vm *vm, ruby_value object, const uint8_t *slot)
{
    const struct ruby_layout *l = vm->layout;
    uint64_t flags = word_at(slot, OBJECT_FLAGS);
    remote_addr entries = 0;
    if (ruby_type_of(flags) == T_STRING && l->string_pointer <= SMALLEST_SLOT - 8)
        return word_at(slot, l->string_pointer);
    if (ruby_type_of(flags) == T_ARRAY && l->array_pointer <= SMALLEST_SLOT - 8)
        return word_at(slot, l->array_pointer);
    if (ruby_type_of(flags) == T_HASH && has_flag(flags, l->hash_st_flag) &&
        ruby_sizes_are_described(l))
        read_member(vm, ruby_hash_table(l, object, slot), l->st_table_entries, &entries);
    return entries;
}

static bool is_owner(struct ruby_vm *vm, ruby_value object, const uint8_t *slot,
                     remote_addr address, struct ruby_buffer_owner *owner)
{
    struct ruby_page page;
    owner->buffer = buffer_start(vm, object, slot);
    if (!owner->buffer || address < owner->buffer)
        return false;
    owner->object = ruby_object_decode_whole(vm, object, slot);
    if (address - owner->buffer >= owner->object.buffer || !ruby_page_find(vm, object, &page) ||
        (object - page.start) % page.slot_size != 0)
        return false;
    owner->slot = ruby_page_slot(vm, &page, object);
    owner->slot_size = page.slot_size;
    return true;
}

/* An object that has been copied or sliced since has handed its buffer to a root. */
static bool leads_to_owner(struct ruby_vm *vm, ruby_value object, const uint8_t *slot,
                           remote_addr address, struct ruby_buffer_owner *owner)
{
    uint8_t root_slot[SMALLEST_SLOT];
    ruby_value root = ruby_shared_root(vm->layout, slot);
    if (!root)
        return is_owner(vm, object, slot, address, owner);
    return ruby_is_object(root) && memory_read(vm->memory, root, root_slot, sizeof root_slot) &&
           is_owner(vm, root, root_slot, address, owner);
}

bool ruby_buffer_owner_find(struct ruby_vm *vm, const ruby_value *words, size_t count,
                            remote_addr address, struct ruby_buffer_owner *owner)
{
    uint8_t slots[SLOTS_PER_READ][SMALLEST_SLOT];
    struct memory_range ranges[SLOTS_PER_READ];
    size_t wanted = 0;
    for (const ruby_value *word = words; word < words + count && wanted < SLOTS_PER_READ; word++) {
        if (!ruby_is_object(*word))
            continue;
        ranges[wanted] = (struct memory_range){*word, SMALLEST_SLOT, slots[wanted]};
        wanted++;
    }
    /* A read ends at a word that leads nowhere, and the next starts after it. */
    for (size_t done = 0; done < wanted; done++) {
        size_t end = done + vm->memory->read(vm->memory, ranges + done, wanted - done);
        for (; done < end; done++) {
            if (leads_to_owner(vm, ranges[done].address, slots[done], address, owner))
                return true;
        }
    }
    return false;
}
