/* The VM as the files of this module see it, and copies of its structs. */
#pragma once

#include "rbsample/base/strings.h"
#include "rbsample/ruby/stack.h"

struct id_name_row {
    uint64_t serial;
    const char *name;
};

struct method_row {
    struct ruby_method key;
    struct ruby_method *method;
};

struct ruby_vm {
    struct memory *memory;
    const struct ruby_layout *layout; /* in `facts` */
    struct ruby_vm_info facts;
    remote_addr objspace;
    remote_addr interpreter;
    layout_value cache_offset; /* in a Ractor, once it has been proven; otherwise zero */
    struct strings strings;
    TABLE(struct method_row) methods;
    TABLE(struct id_name_row) id_names;
    struct code_cache *cache;
    struct value_reader *values;
    struct ruby_tagger *tagger;
    uint64_t label_serial; /* of the key in Thread.current[], once it has been seen */
};

/* Room for any struct that a layout describes. Only what was read into it may be taken out. */
struct struct_copy {
    uint8_t bytes[LAYOUT_LARGEST_STRUCT];
};

static inline uint64_t word_at(const uint8_t *bytes, layout_value offset)
{
    return memory_word_at(bytes + offset);
}

static inline uint32_t uint32_at(const uint8_t *bytes, layout_value offset)
{
    uint32_t value;
    memcpy(&value, bytes + offset, sizeof value);
    return value;
}

static inline uint32_t bits_at(const uint8_t *bytes, layout_value bit, unsigned width)
{
    return (uint32_t)(bytes[bit / 8] >> bit % 8) & ((1U << width) - 1);
}

static inline remote_addr member(remote_addr base, layout_value offset)
{
    return base + (uint64_t)offset;
}

/* How many bytes of a struct hold all of these word-sized fields. Absent ones are ignored. */
#define EXTENT_OF(...)                                 \
    layout_extent((const layout_value[]){__VA_ARGS__}, \
                  sizeof((const layout_value[]){__VA_ARGS__}) / sizeof(layout_value))

static inline size_t layout_extent(const layout_value *offsets, size_t count)
{
    layout_value last = 0;
    for (size_t i = 0; i < count; i++)
        last = offsets[i] > last ? offsets[i] : last;
    return (size_t)last + sizeof(uint64_t);
}

static inline bool read_struct(struct ruby_vm *vm, remote_addr address, size_t size,
                               struct struct_copy *copy)
{
    return size <= sizeof copy->bytes && memory_read(vm->memory, address, copy->bytes, size);
}

static inline bool read_member(struct ruby_vm *vm, remote_addr base, layout_value offset,
                               uint64_t *word)
{
    return offset >= 0 && memory_read_word(vm->memory, member(base, offset), word);
}

/* The same VM as other memory has it. It shares the caches, so give it only to what uses none. */
static inline struct ruby_vm ruby_vm_through(const struct ruby_vm *vm, struct memory *memory)
{
    return (struct ruby_vm){.memory = memory,
                            .layout = vm->layout,
                            .facts.roots = vm->facts.roots,
                            .facts.has[RUBY_FEATURE_GC] = vm->facts.has[RUBY_FEATURE_GC],
                            .facts.has[RUBY_FEATURE_FIBERS] = vm->facts.has[RUBY_FEATURE_FIBERS],
                            .objspace = vm->objspace};
}

/* threads/thread.c: how much of a thread's struct is read. */
size_t ruby_thread_extent(const struct ruby_layout *l);

/* stack/copy.c: an ec (execution context) lies inside its fiber, so one read gets both. */
size_t ruby_ec_extent(const struct ruby_vm *vm);
/* From the ec to the fiber's link to its resumer, or LAYOUT_ABSENT. */
layout_value ruby_resumer_offset(const struct ruby_vm *vm);
bool ruby_ec_decode(const struct ruby_vm *vm, const uint8_t *ec, remote_addr thread,
                    struct ruby_fiber_copy *fiber);

/* gc.c: the collector's state, as one range of a larger read. Empty when the feature is off. */
struct memory_range ruby_gc_range(const struct ruby_vm *vm, struct struct_copy *copy);
void ruby_gc_decode(const struct ruby_vm *vm, const struct struct_copy *copy, struct ruby_gc *gc);
/* Whether the layout has last_major_gc, and its value agrees with the counts of collections. */
bool ruby_gc_last_major_fits(const struct ruby_layout *l, const struct struct_copy *objspace);

/* stack/naming.c: the innermost control frame of a copy that can be believed. */
remote_addr ruby_stack_top(const struct ruby_layout *layout, const struct ruby_fiber_copy *fiber,
                           bool stopped);
