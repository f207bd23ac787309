/* Attaching only to say what was found. */
#include "rbsample/inspect/inspect.h"
#include "rbsample/base/alloc.h"
#include "rbsample/base/text.h"
#include "rbsample/record/discovery/discovery.h"
#include "rbsample/ruby/heap.h"
#include "rbsample/target/live/process.h"

#include <stdio.h>

DEFINE_SCOPED(struct elf_image, elf_image_release)
DEFINE_SCOPED(struct debug_fetcher, debug_fetcher_free)

/* musl is in the Ruby's own file if no other is named for it. */
static bool has_musl_names(struct target *target)
{
    struct elf_library *libc = ruby_vm_info(target->vm)->library;
    for (size_t i = 0; i < elf_space_count(target->space); i++) {
        if (elf_library_is_libc(elf_space_library(target->space, i)))
            libc = elf_space_library(target->space, i);
    }
    struct elf_image *image = elf_space_image(target->space, libc);
    struct elf_symbol symbol;
    return image && elf_image_find_symbol(image, "__syscall_cp_c", &symbol);
}

static void describe(struct target *target, struct inspection *inspection)
{
    const struct ruby_vm_info *facts = ruby_vm_info(target->vm);
    SCOPED_FREE char *path = text_clean_name(facts->library->path, strlen(facts->library->path));
    struct elf_symbol symbol;
    inspection->layout = facts->layout;
    inspection->layout_warning = facts->warning;
    memcpy(inspection->has, facts->has, sizeof facts->has);
    memcpy(inspection->version, facts->version, sizeof inspection->version);
    (void)snprintf(inspection->library, sizeof inspection->library, "%s", path);
    inspection->has_symbols = elf_image_find_symbol(elf_space_image(target->space, facts->library),
                                                    "ruby_global_symbols", &symbol);
    inspection->libc = facts->libc;
    inspection->lacks_musl_names = facts->libc == LIBC_MUSL && !has_musl_names(target);
    inspection->has_jit_code = elf_space_has_generated(target->space);
    inspection->has_heap = ruby_heap_is_readable(target->vm, &inspection->no_heap);
}

bool inspect_process(pid_t pid, const struct record_options *options, struct inspection *inspection,
                     struct error *error)
{
    struct proc_stat stat;
    *inspection = (struct inspection){.exists = proc_stat_read(pid, &stat)};
    proc_access_read(pid, &inspection->access);
    struct process *process = live_process_open(pid, error);
    if (!process)
        return false;
    process_close(process);
    inspection->readable = true;

    SCOPED(discovery_free_scoped) struct discovery *discovery = discovery_new(options);
    struct target *target = discovery_attach_one(discovery, pid, error);
    inspection->attached = target != NULL;
    if (target)
        describe(target, inspection);
    inspection->debuginfod_warning = discovery_debuginfod_warning(discovery);
    return inspection->attached;
}

bool inspect_file_layout(const char *path, struct ruby_layout *layout, struct error *warning,
                         struct error *error)
{
    SCOPED(elf_image_release_scoped) struct elf_image *image = elf_image_open(path, error);
    char version[sizeof layout->version];
    if (!image)
        return false;
    if (!ruby_image_version(image, version, sizeof version)) {
        error_set(error, "%s does not hold a Ruby VM", path);
        return error_remedy(error, "If Ruby was built with a shared library, name its libruby.so, "
                                   "which `ldd` shows.");
    }
    SCOPED(debug_fetcher_free_scoped) struct debug_fetcher *fetcher = debug_fetcher_new();
    if (fetcher) {
        debug_fetcher_request(fetcher, image);
        debug_fetcher_wait(fetcher);
    }
    ruby_layout_list candidates = {0};
    bool found = ruby_layouts_for_image(image, &candidates, warning, error);
    if (fetcher && !*warning->cause)
        *warning = debug_fetcher_warning(fetcher);
    if (found)
        *layout = candidates.items[0];
    vec_free(&candidates);
    return found;
}
