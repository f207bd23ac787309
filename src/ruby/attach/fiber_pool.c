/* Finding the pool of fibers' stacks, a static struct whose first allocation points back at it. */
#include "../threads/fiber_pool.h"
#include "attach.h"
#include "rbsample/base/alloc.h"

enum {
    LARGEST_SEGMENT = 64 << 20
};

remote_addr ruby_scan_for_fiber_pool(struct ruby_vm *vm, struct elf_image *image)
{
    size_t extent = EXTENT_OF(vm->layout->fiber_pool_used, vm->layout->fiber_pool_vm_stack_size,
                              sizeof(struct pool_head));
    size_t count;
    const struct elf_segment *segments = elf_image_segments(image, &count);
    for (const struct elf_segment *segment = segments; segment < segments + count; segment++) {
        if (!segment->writable || segment->size > LARGEST_SEGMENT)
            continue;
        remote_addr start = (vm->facts.library->bias + segment->address) & ~(uint64_t)7;
        SCOPED_FREE uint8_t *bytes = xcalloc(segment->size, 1);
        size_t size = memory_read(vm->memory, start, bytes, segment->size) ? segment->size : 0;
        for (size_t at = 0; at + extent <= size; at += sizeof(uint64_t)) {
            if (ruby_is_fiber_pool(vm, start + at, bytes + at))
                return start + at;
        }
    }
    return 0;
}
