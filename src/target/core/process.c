/* A core's memory and map, behind the interface of a process. */
#include "libraries.h"
#include "link_map.h"
#include "rbsample/base/alloc.h"
#include "rbsample/target/core/core.h"
#include "tasks.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>

struct core_process {
    struct process process;
    struct core_dump dump;
    struct core_libraries libraries;
    struct process_files files;
    bool is_cut;
    size_t warnings_taken;
};

static struct core_process *core_of(const struct process *process)
{
    return CONTAINER_OF(process, struct core_process, process);
}

/* Reads as much as is in one place, and says how much that was. */
static size_t read_part(const struct core_process *core, struct memory_range wanted)
{
    const struct core_segment *segment = core_dump_segment(&core->dump, wanted.address);
    const struct core_file_range *range = core_dump_range(&core->dump, wanted.address);
    const struct core_library *library = range ? core_library_of(&core->libraries, range) : NULL;
    int fd;
    uint64_t offset;
    uint64_t left;
    /* What has been cut from the core must not be made up from the file, since it had changed. */
    if (segment && wanted.address - segment->start < segment->stored) {
        fd = core->dump.fd;
        offset = segment->offset + (wanted.address - segment->start);
        left = segment->stored - (wanted.address - segment->start);
    } else if (library) {
        fd = library->fd;
        offset = range->offset + (wanted.address - range->start);
        left = range->end - wanted.address;
    } else {
        return 0;
    }
    size_t size = wanted.size < left ? wanted.size : left;
    return elf_read_at(fd, offset, wanted.bytes, size) ? size : 0;
}

static size_t read_ranges(struct memory *memory, const struct memory_range *ranges, size_t count)
{
    const struct core_process *core = CONTAINER_OF(memory, struct core_process, process.memory);
    for (size_t done = 0; done < count; done++) {
        for (struct memory_range rest = ranges[done]; rest.size > 0;) {
            size_t got = read_part(core, rest);
            if (got == 0)
                return done;
            rest = (struct memory_range){rest.address + got, rest.size - got, rest.bytes + got};
        }
    }
    return count;
}

/* A core has no inodes, so a library's place in the list stands in for one. */
static void list_libraries(const struct core_process *core, mapping_list *mappings)
{
    vec_each (range, &core->dump.ranges) {
        const struct core_library *library = core_library_of(&core->libraries, range);
        const struct core_segment *segment = core_dump_segment(&core->dump, range->start);
        if (!library || range->end <= range->start)
            continue;
        vec_push(mappings, (struct mapping){
                               .start = range->start,
                               .end = range->end,
                               .offset = range->offset,
                               .inode = (uint64_t)(library - core->libraries.loaded.items) + 1,
                               .writable = segment && segment->writable,
                               .executable = segment ? segment->executable
                                                     : core_library_has_code_in(library, range),
                               .path = xstrdup(range->path),
                           });
    }
}

static int compare_mappings(const void *left, const void *right)
{
    const struct mapping *one = left;
    const struct mapping *other = right;
    return (one->start > other->start) - (one->start < other->start);
}

static bool list_mappings(struct address_space *space, mapping_list *mappings)
{
    const struct core_process *core = CONTAINER_OF(space, struct core_process, process.space);
    list_libraries(core, mappings);
    vec_each (segment, &core->dump.segments) {
        /* The kernel's own page of system calls would be taken for JIT code. */
        if (core_dump_range(&core->dump, segment->start) || segment->start >> 63)
            continue;
        vec_push(mappings, (struct mapping){
                               .start = segment->start,
                               .end = segment->end,
                               .writable = segment->writable,
                               .executable = segment->executable,
                               .path = xstrdup(segment->start == core->dump.vdso ? "[vdso]" : ""),
                           });
    }
    if (mappings->count)
        qsort(mappings->items, mappings->count, vec_item_size(mappings), compare_mappings);
    return true;
}

static int open_mapped(struct address_space *space, const struct mapping *mapping)
{
    const struct core_process *core = CONTAINER_OF(space, struct core_process, process.space);
    return fcntl(core->libraries.loaded.items[mapping->inode - 1].fd, F_DUPFD_CLOEXEC, 0);
}

static const struct process_files *files_of(struct address_space *space)
{
    return &CONTAINER_OF(space, struct core_process, process.space)->files;
}

static bool is_gone(const struct process *process)
{
    (void)process;
    return false;
}

static enum process_liveness liveness(const struct process *process, remote_addr probe)
{
    (void)process;
    (void)probe;
    return PROCESS_ALIVE;
}

static char *title(const struct process *process)
{
    const char *text = core_of(process)->dump.title;
    return text && *text ? xstrdup(text) : NULL;
}

static uint64_t resident(const struct process *process)
{
    (void)process;
    return 0;
}

static struct tasks *open_tasks(const struct process *process)
{
    struct core_process *core = core_of(process);
    return core_tasks_new(&core->dump, &core->process.memory);
}

static struct waits *open_waits(struct process *process, enum wait_effort effort)
{
    (void)process;
    (void)effort;
    return NULL;
}

static int fatal_signal(const struct process *process)
{
    return core_crash(process).signal;
}

static void close_process(struct process *process)
{
    struct core_process *core = core_of(process);
    core_libraries_free(&core->libraries);
    core_dump_free(&core->dump);
    rights_free(&core->files.rights);
    free(core);
}

static bool open_root(struct rights *rights, const char *root, struct error *error)
{
    rights->has_root = root != NULL;
    if (!root || (rights->root = open(root, O_PATH | O_DIRECTORY | O_CLOEXEC)) >= 0)
        return true;
    return error_set(error, "cannot use %s as the root: %s", root, strerror(errno));
}

static void warn_of_loss(struct core_process *core, const char *path)
{
    const struct core_dump *dump = &core->dump;
    struct error warning;
    if (dump->full_size > dump->size)
        error_set(&warning, "%s is cut short: it has %" PRIu64 " of its %" PRIu64 " bytes", path,
                  dump->size, dump->full_size);
    else
        error_set(&warning, "%s is cut short or damaged", path);
    if (!dump->threads.count)
        error_set(&warning, "%s, and no thread's registers", warning.cause);
    error_remedy(&warning, "Check that `ulimit -c` and the disk left room for all of it.");
    vec_push(&core->libraries.warnings, warning);
}

struct process *core_process_open(const char *path, const char *root, struct error *error)
{
    static const struct process_methods methods = {
        is_gone, liveness, title, resident, open_tasks, open_waits, fatal_signal, close_process};
    struct core_process *core = xcalloc(1, sizeof *core);
    struct process *process = &core->process;
    /* Our own rights give away nothing, since only a file whose build id the core has is read. */
    core->files = (struct process_files){.rights.holder = RIGHTS_OF_SELF, .mounts = -1};
    if (!core_dump_read(&core->dump, path, error) || !open_root(&core->files.rights, root, error)) {
        close_process(process);
        return NULL;
    }
    *process = (struct process){
        .methods = &methods,
        .pid = core->dump.pid,
        .memory = {read_ranges, .is_frozen = true},
        .space = {&process->memory, core->dump.pid, list_mappings, open_mapped, files_of},
    };
    core->is_cut = core->dump.full_size > core->dump.size || !core->dump.threads.count ||
                   !core->dump.ranges.count;
    if (!core->dump.ranges.count)
        core_recover_ranges(&core->dump, &process->memory);
    core_libraries_find(&core->libraries, &core->dump, &process->memory, &core->files.rights);
    if (core->is_cut)
        warn_of_loss(core, path);
    return process;
}

struct core_crash core_crash(const struct process *process)
{
    const struct core_dump *dump = &core_of(process)->dump;
    const struct core_thread *first = dump->threads.items;
    if (dump->is_from_debugger || !dump->threads.count)
        return (struct core_crash){0};
    return (struct core_crash){first->signal, first->tid, first->registers};
}

void core_set_fault(struct process *process, int signal, const struct registers *registers)
{
    struct core_thread *first = core_of(process)->dump.threads.items;
    first->signal = signal;
    first->registers = *registers;
    first->has_faulted = true;
}

uint8_t *core_crash_stack(struct process *process, size_t *size)
{
    enum {
        PAGE = 4096,
        LIMIT = 256 << 10
    };
    uint8_t *bytes = xcalloc(LIMIT, 1);
    remote_addr sp = core_crash(process).registers.values[REGISTER_SP];
    *size = 0;
    for (size_t step = PAGE - sp % PAGE;
         *size + step <= LIMIT && memory_read(&process->memory, sp + *size, bytes + *size, step);
         step = PAGE)
        *size += step;
    return bytes;
}

bool core_is_cut(const struct process *process)
{
    return core_of(process)->is_cut;
}

pid_t core_thread_id(const struct process *process, size_t index)
{
    const struct core_dump *dump = &core_of(process)->dump;
    return index < dump->threads.count ? dump->threads.items[index].tid : 0;
}

bool core_next_warning(struct process *process, struct error *warning)
{
    struct core_process *core = core_of(process);
    if (core->warnings_taken == core->libraries.warnings.count)
        return false;
    *warning = core->libraries.warnings.items[core->warnings_taken++];
    return true;
}
