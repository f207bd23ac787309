/* The life of a target. */
#include "rbsample/record/target.h"
#include "rbsample/base/alloc.h"
#include "rbsample/base/text.h"

/* An allocator such as jemalloc stands in for the C library's, if it is there at all. */
static remote_addr find_malloc(struct elf_space *space)
{
    remote_addr found = 0;
    for (size_t i = 0; i < elf_space_count(space); i++) {
        struct elf_library *library = elf_space_library(space, i);
        const char *name = text_base_name(library->path);
        bool is_libc = elf_library_is_libc(library);
        struct elf_image *image =
            (is_libc && !found) || strstr(name, "malloc") ? elf_space_image(space, library) : NULL;
        struct elf_symbol symbol;
        if (image && elf_image_find_exported(image, "malloc", &symbol))
            found = library->bias + symbol.address;
    }
    return found;
}

struct target *target_new(struct process *process, struct elf_space *space, struct ruby_vm *vm,
                          target_serial serial, uint64_t identity)
{
    struct target *target = xcalloc(1, sizeof *target);
    *target = (struct target){
        .serial = serial, .process = process, .identity = identity, .vm = vm, .space = space};
    char *title = process_title(process);
    target->first_title = title ? title : xstrdup("ruby");
    target->has_jit = elf_space_has_generated(space);
    target->malloc = find_malloc(space);
    target->unwinder = native_unwinder_new(ruby_vm_info(vm)->arch, space);
    return target;
}

void target_free(struct target *target)
{
    native_unwinder_free(target->unwinder);
    ruby_vm_free(target->vm);
    if (target->spent_vm)
        ruby_vm_free(target->spent_vm);
    elf_space_free(target->space);
    process_close(target->process);
    free(target->first_title);
    free(target);
}

void target_renew_title(struct target *target)
{
    char *title = process_title(target->process);
    if (!title)
        return;
    free(target->first_title);
    target->first_title = title;
}
