/* Finding the VM, symbols, shapes and encodings in a stripped library, by what points to them. */
#include "../names.h"
#include "../shapes.h"
#include "attach.h"
#include "rbsample/base/alloc.h"

enum {
    LARGEST_SEGMENT = 64 << 20,
    BATCH = 64
};

bool ruby_is_vm(struct ruby_vm *vm, remote_addr address)
{
    const struct ruby_layout *l = vm->layout;
    remote_addr thread;
    remote_addr ec;
    remote_addr back;
    return read_member(vm, address, l->vm_main_thread, &thread) &&
           read_member(vm, thread, l->thread_vm, &back) && back == address &&
           read_member(vm, thread, l->thread_ec, &ec) && read_member(vm, ec, l->ec_thread, &back) &&
           back == thread;
}

/* An operator's ID is its character. */
bool ruby_is_symbol_table(struct ruby_vm *vm, ruby_value table)
{
    for (const char *character = "+-"; *character; character++) {
        ruby_value string;
        if (!ruby_id_string(vm, table, (uint64_t)*character, &string))
            return false;
        SCOPED_FREE char *name = ruby_string_read(vm, string);
        if (!name || name[0] != *character || name[1])
            return false;
    }
    return true;
}

/* Gives the index of the first word that passes, or `count`. */
static size_t scan_words(const struct root_scan *scan, const uint64_t *words, size_t count)
{
    const struct elf_library *library = scan->vm->facts.library;
    for (size_t next = 0; next < count;) {
        uint64_t heads[BATCH][2];
        size_t indexes[BATCH];
        struct memory_range ranges[BATCH];
        size_t asked = 0;
        for (; next < count && asked < BATCH; next++) {
            if (!ruby_is_object(words[next]) ||
                (words[next] >= library->start && words[next] < library->end))
                continue;
            indexes[asked] = next;
            ranges[asked] =
                (struct memory_range){words[next], sizeof *heads, (uint8_t *)heads[asked]};
            asked++;
        }
        size_t got = scan->vm->memory->read(scan->vm->memory, ranges, asked);
        for (size_t i = 0; i < got && i < asked; i++) {
            if (scan->looks_right(heads[i]) && scan->is_right(scan->vm, words[indexes[i]]))
                return indexes[i];
        }
        if (got < asked)
            next = indexes[got] + 1;
    }
    return count;
}

remote_addr ruby_scan_image(const struct root_scan *scan, struct elf_image *image)
{
    size_t segment_count;
    const struct elf_segment *segments = elf_image_segments(image, &segment_count);
    for (const struct elf_segment *segment = segments; segment < segments + segment_count;
         segment++) {
        if (!segment->writable || segment->size > LARGEST_SEGMENT)
            continue;
        remote_addr start = (scan->vm->facts.library->bias + segment->address) & ~(uint64_t)7;
        size_t count = segment->size / sizeof(uint64_t);
        SCOPED_FREE uint64_t *words = xcalloc(count, sizeof *words);
        size_t found = memory_read(scan->vm->memory, start, words, count * sizeof *words)
                           ? scan_words(scan, words, count)
                           : count;
        if (found < count)
            return start + found * sizeof *words;
    }
    return 0;
}

static bool starts_with_object(const uint64_t head[2])
{
    return ruby_is_object(head[0]);
}

static bool is_hidden_array(const uint64_t head[2])
{
    return ruby_type_of(head[0]) == T_ARRAY && head[1] == 0;
}

remote_addr ruby_scan_for_vm(struct ruby_vm *vm, struct elf_image *image)
{
    return ruby_scan_image(&(struct root_scan){vm, starts_with_object, ruby_is_vm}, image);
}

remote_addr ruby_scan_for_symbols(struct ruby_vm *vm, struct elf_image *image)
{
    return ruby_scan_image(&(struct root_scan){vm, is_hidden_array, ruby_is_symbol_table}, image);
}

remote_addr ruby_scan_for_encodings(struct ruby_vm *vm, struct elf_image *image)
{
    return ruby_scan_image(&(struct root_scan){vm, is_hidden_array, ruby_is_encoding_list}, image);
}

/* The variable points to the root shape, which has children and no name, or to an rb_shape_tree_t.
 */
static bool starts_shapes(const uint64_t head[2])
{
    return head[1] == 0 ? head[0] != 0 : head[0] == head[1];
}

static bool leads_to_shapes(struct ruby_vm *vm, remote_addr address)
{
    return ruby_shape_list_at(vm, address) != 0;
}

remote_addr ruby_scan_for_shapes(struct ruby_vm *vm, struct elf_image *image)
{
    return ruby_scan_image(&(struct root_scan){vm, starts_shapes, leads_to_shapes}, image);
}
