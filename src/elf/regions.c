/*
 * Cutting the code that has no unwind tables into regions, each of which begins with a function.
 * Stripping removes most symbols, so whatever is called or has its address taken counts too.
 */
#include "image_private.h"

enum {
    /* No more of an image's code is searched for calls. */
    SWEEP_LIMIT = 16 << 20,
    SMALLEST_SWEPT = 16 /* less is the padding between two functions */
};

static const struct elf_segment *code_segment(const struct elf_image *image, uint64_t address)
{
    for (size_t at = 0; at < image->segment_count; at++) {
        const struct elf_segment *segment = &image->segments[at];
        if (segment->executable && address - segment->address < segment->size)
            return segment;
    }
    return NULL;
}

static void sweep(struct elf_image *image, uint64_t start, uint64_t end, uint64_t *budget)
{
    instruction_follower *follow = elf_image_arch(image)->frames->follow;
    uint64_t size = end - start;
    if (end < start || size < SMALLEST_SWEPT || size > *budget)
        return;
    *budget -= size;
    SCOPED_FREE uint8_t *code = elf_image_copy(image, start, size, 1);
    for (size_t at = 0; code && at < size;) {
        struct frame_state state = {0};
        struct instruction found = follow(code + at, size - at, start + at, &state);
        bool is_entry = found.flow == FLOW_CALL || found.flow == FLOW_ON;
        if (is_entry && found.target && code_segment(image, found.target))
            vec_push(&image->inferred.bounds, found.target);
        at += found.size ? found.size : 1;
    }
}

static void add_bounds(struct elf_image *image, struct elf_extent extent)
{
    vec_push(&image->inferred.bounds, extent.address);
    vec_push(&image->inferred.bounds, extent.address + extent.size);
}

static void add_segment(struct elf_image *image, const struct elf_segment *segment,
                        uint64_t *budget)
{
    uint64_t covered = segment->address;
    struct elf_extent function;
    add_bounds(image, (struct elf_extent){segment->address, segment->size});
    for (size_t index = 0; elf_image_function(image, index, &function); index++) {
        if (code_segment(image, function.address) != segment)
            continue;
        if (function.address > covered) {
            add_bounds(image, (struct elf_extent){covered, function.address - covered});
            sweep(image, covered, function.address, budget);
        }
        covered = function.address + function.size;
    }
    vec_push(&image->inferred.bounds, covered);
    sweep(image, covered, segment->address + segment->size, budget);
}

static int compare_addresses(const void *left, const void *right)
{
    uint64_t one = *(const uint64_t *)left;
    uint64_t other = *(const uint64_t *)right;
    return (one > other) - (one < other);
}

static void find_bounds(struct elf_image *image)
{
    uint64_t budget = SWEEP_LIMIT;
    vec_push(&image->inferred.bounds, image->headers.file.e_entry);
    for (size_t at = 0; at < image->segment_count; at++) {
        if (image->segments[at].executable)
            add_segment(image, &image->segments[at], &budget);
    }
    vec_each (function, elf_image_function_symbols(image))
        add_bounds(image, (struct elf_extent){function->symbol.address, function->symbol.size});
    qsort(image->inferred.bounds.items, image->inferred.bounds.count, sizeof(uint64_t),
          compare_addresses);
}

bool elf_image_region_at(struct elf_image *image, uint64_t address, struct elf_extent *region)
{
    struct elf_symbol symbol;
    if (!code_segment(image, address))
        return false;
    if (elf_image_function_at(image, address, region))
        return true;
    if (elf_image_symbol_at(image, address, &symbol) && symbol.size) {
        *region = (struct elf_extent){symbol.address, symbol.size};
        return true;
    }
    if (!image->inferred.bounds.count)
        find_bounds(image);
    const uint64_t *bounds = image->inferred.bounds.items;
    size_t low = 0;
    for (size_t high = image->inferred.bounds.count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (bounds[middle] <= address)
            low = middle + 1;
        else
            high = middle;
    }
    if (low == 0 || low == image->inferred.bounds.count)
        return false;
    *region = (struct elf_extent){bounds[low - 1], bounds[low] - bounds[low - 1]};
    return true;
}
