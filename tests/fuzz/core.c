/* Feeding any bytes to the reader of cores. What is done with a VM's memory is vm.c's part. */
#include "fuzz/core.h"
#include "rbsample/base/alloc.h"
#include "rbsample/base/file.h"
#include "rbsample/elf/space.h"
#include "rbsample/target/core/core.h"

#include <sys/mman.h>

DEFINE_SCOPED(struct process, process_close)

static void read_mappings(struct process *core)
{
    SCOPED(mapping_list_free) mapping_list mappings = {0};
    uint8_t bytes[64];
    core->space.list(&core->space, &mappings);
    vec_each (mapping, &mappings) {
        (void)memory_read(&core->memory, mapping->start, bytes, sizeof bytes);
        (void)memory_read(&core->memory, mapping->end - sizeof bytes / 2, bytes, sizeof bytes);
    }
    struct elf_cache *cache = elf_cache_new();
    struct elf_space *space = elf_space_new(cache, &core->space);
    for (size_t i = 0; i < elf_space_count(space); i++)
        (void)elf_space_image(space, elf_space_library(space, i));
    elf_space_free(space);
    elf_cache_free(cache);
}

static size_t read_threads(struct process *core)
{
    struct tasks *tasks = process_open_tasks(core);
    struct registers registers;
    size_t count = 0;
    for (pid_t tid; (tid = core_thread_id(core, count)); count++) {
        struct task *task = tasks_acquire(tasks, tid);
        if (task)
            task_inspect(tasks, task, &registers);
    }
    tasks_free(tasks);
    size_t size;
    free(core_crash_stack(core, &size));
    return count;
}

size_t fuzz_core_read(const uint8_t *data, size_t size)
{
    SCOPED_FD int fd = memfd_create("core", MFD_CLOEXEC);
    if (fd < 0 || !file_write_all(fd, data, size))
        abort();
    SCOPED_FREE char *path = xasprintf("/proc/self/fd/%d", fd);
    struct error error;
    /* With this root, whatever paths the fuzzer makes up lead only to the project's own corpus. */
    SCOPED(process_close_scoped)
    struct process *core = core_process_open(path, SOURCE_DIR "/tests/fuzz/corpus", &error);
    if (!core)
        return 0;
    free(process_title(core));
    while (core_next_warning(core, &error))
        continue;
    read_mappings(core);
    return read_threads(core);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    fuzz_core_read(data, size);
    return 0;
}
