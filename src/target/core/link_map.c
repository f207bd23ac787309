/* A program's DT_DEBUG points to the dynamic linker's list, as a debugger would follow it. */
#include "link_map.h"
#include "rbsample/base/alloc.h"
#include "rbsample/elf/headers.h"

#include <limits.h>

enum {
    PAGE = 4096,
    MOST_TAGS = 256,
    MOST_LIBRARIES = 4096,
    MAP_IN_DEBUG = 8 /* where `struct r_debug` has its first `struct link_map` */
};

/* The part of a `struct link_map` that every C library keeps. */
struct link {
    uint64_t bias;
    remote_addr name;
    remote_addr dynamic;
    remote_addr next;
};

static remote_addr first_link(struct memory *memory, remote_addr start)
{
    struct elf_headers headers;
    const Elf64_Phdr *dynamic = elf_headers_from_memory(&headers, memory, start)
                                    ? elf_headers_find(&headers, PT_DYNAMIC)
                                    : NULL;
    Elf64_Dyn tag;
    remote_addr first;
    for (size_t i = 0; dynamic && i < MOST_TAGS; i++) {
        remote_addr at = start - headers.base + dynamic->p_vaddr + i * sizeof tag;
        if (!memory_read(memory, at, &tag, sizeof tag) || tag.d_tag == DT_NULL)
            break;
        if (tag.d_tag == DT_DEBUG &&
            memory_read_word(memory, tag.d_un.d_ptr + MAP_IN_DEBUG, &first))
            return first;
    }
    return 0;
}

static void add_library(struct core_dump *dump, struct memory *memory, const struct link *link)
{
    struct elf_headers headers;
    char path[PATH_MAX];
    if (!memory_read_text(memory, link->name, path, sizeof path) || !strchr(path, '/') ||
        !elf_headers_from_memory(&headers, memory, link->bias))
        return;
    for (size_t at = 0; at < headers.file.e_phnum; at++) {
        const Elf64_Phdr *program = &headers.programs[at];
        remote_addr start = link->bias + program->p_vaddr;
        remote_addr end = start + program->p_filesz + PAGE - 1;
        if (program->p_type == PT_LOAD)
            vec_push(&dump->ranges, {start - start % PAGE, end - end % PAGE,
                                     program->p_offset - start % PAGE, xstrdup(path)});
    }
}

void core_recover_ranges(struct core_dump *dump, struct memory *memory)
{
    remote_addr next = 0;
    for (size_t i = 0; !next && i < dump->segments.count; i++)
        next = first_link(memory, dump->segments.items[i].start);
    /* They are kept apart until all are known, since reading memory searches the dump's. */
    struct core_dump recovered = {0};
    struct link link;
    for (size_t count = 0; count < MOST_LIBRARIES && memory_read(memory, next, &link, sizeof link);
         count++, next = link.next)
        add_library(&recovered, memory, &link);
    vec_each (range, &recovered.ranges)
        vec_push(&dump->ranges, *range);
    vec_free(&recovered.ranges);
    core_dump_sort(dump);
}
