/* Opening the files that a core names, and checking each against the core's own copy of its head.
 */
#include "libraries.h"
#include "rbsample/base/alloc.h"
#include "rbsample/base/text.h"

#include <errno.h>

/* Each holds a descriptor. A large Rails application loads about 300. */
enum {
    LIBRARY_LIMIT = 4096
};

static void warn(struct core_libraries *libraries, const struct core_library *library,
                 const char *trouble)
{
    struct error warning;
    SCOPED_FREE char *name = text_clean_name(library->path, strlen(library->path));
    const char *id = library->headers.build_id.hex;
    error_set(&warning, "%s%s%s%s %s", name, *id ? " (build id " : "", id, *id ? ")" : "", trouble);
    vec_push(&libraries->warnings, warning);
}

static void open_file(struct core_libraries *libraries, struct core_library *library,
                      const struct rights *rights)
{
    struct elf_headers found;
    library->fd = rights_open(rights, library->path);
    if (library->fd < 0) {
        SCOPED_FREE char *trouble = xasprintf("cannot be read: %s", strerror(errno));
        warn(libraries, library, errno == ENOENT ? "is missing" : trouble);
    } else if (!elf_headers_from_file(&found, library->fd) ||
               !elf_headers_match(&found, &library->headers)) {
        fd_release(&library->fd);
        warn(libraries, library, "is now another build");
    }
}

static remote_addr end_of(const struct core_library *library)
{
    remote_addr end = library->start;
    for (size_t at = 0; at < library->headers.file.e_phnum; at++) {
        const Elf64_Phdr *program = &library->headers.programs[at];
        remote_addr reach =
            library->start - library->headers.base + program->p_vaddr + program->p_filesz;
        if (program->p_type == PT_LOAD && reach > end)
            end = reach;
    }
    return end;
}

/* A library is loaded in parts. One piece is a file that was being read, as a crash report does. */
static bool has_more_parts(const struct core_dump *dump, const struct core_file_range *range)
{
    return range < vec_last(&dump->ranges) && strcmp(range[1].path, range->path) == 0;
}

void core_libraries_find(struct core_libraries *libraries, const struct core_dump *dump,
                         struct memory *memory, const struct rights *rights)
{
    vec_each (range, &dump->ranges) {
        struct core_library library = {.path = range->path, .start = range->start};
        if (range->offset != 0 || !has_more_parts(dump, range) ||
            libraries->loaded.count == LIBRARY_LIMIT || core_library_of(libraries, range) ||
            !elf_headers_from_memory(&library.headers, memory, range->start))
            continue;
        library.end = end_of(&library);
        open_file(libraries, &library, rights);
        vec_push(&libraries->loaded, library);
    }
    if (libraries->warnings.count)
        error_remedy(vec_last(&libraries->warnings),
                     "Give --root a folder that has the files as the process saw them, such as its "
                     "container's image.");
}

void core_libraries_free(struct core_libraries *libraries)
{
    vec_each (library, &libraries->loaded)
        fd_release(&library->fd);
    vec_free(&libraries->loaded);
    vec_free(&libraries->warnings);
}

const struct core_library *core_library_of(const struct core_libraries *libraries,
                                           const struct core_file_range *range)
{
    size_t low = 0;
    for (size_t high = libraries->loaded.count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (libraries->loaded.items[middle].start <= range->start)
            low = middle + 1;
        else
            high = middle;
    }
    const struct core_library *library = low ? &libraries->loaded.items[low - 1] : NULL;
    bool is_part =
        library && range->start < library->end && strcmp(library->path, range->path) == 0;
    return is_part ? library : NULL;
}

/* gcore writes no segment for a mapping that it leaves out, so the library's headers must say. */
bool core_library_has_code_in(const struct core_library *library,
                              const struct core_file_range *range)
{
    for (size_t at = 0; at < library->headers.file.e_phnum; at++) {
        const Elf64_Phdr *program = &library->headers.programs[at];
        remote_addr start = library->start - library->headers.base + program->p_vaddr;
        if (program->p_type == PT_LOAD && (program->p_flags & PF_X) && start < range->end &&
            range->start < start + program->p_filesz)
            return true;
    }
    return false;
}
