/* Describing functions to the writer, once each, and building stacks of them. */
#include "intern.h"
#include "rbsample/base/alloc.h"
#include "rbsample/base/file.h"
#include "rbsample/base/text.h"

enum {
    CALLEES = 4096
};

/*
 * Rack evaluates config.ru under a relative path, and Ruby then knows no other. The caller frees
 * the result, which is NULL unless the working folder has such a file.
 */
static char *absolute_path(struct address_space *space, const char *path)
{
    if (strchr("/(<-", *path))
        return NULL;
    const struct process_files *files = space->files(space);
    if (!files || !files->working_folder || (files->root_name && *files->root_name))
        return NULL;
    SCOPED_FD int fd = address_space_open(space, path);
    if (fd < 0)
        return NULL;
    SCOPED_FREE char *folder =
        text_clean_name(files->working_folder, strlen(files->working_folder));
    return xasprintf("%s%s%s", folder, text_ends_with(folder, "/") ? "" : "/",
                     text_starts_with(path, "./") ? path + strlen("./") : path);
}

static func_id describe(struct stack_interner *interner, struct target *target,
                        const struct shown_frame *frame)
{
    struct profile_func_description func = {.kind = frame->kind, .name = frame->marker, .path = ""};
    SCOPED_FREE char *absolute =
        frame->method ? absolute_path(&target->process->space, frame->method->real_path) : NULL;
    if (frame->method) {
        func.name = frame->method->label;
        func.path = absolute ? absolute : frame->method->real_path;
        func.line = frame->method->first_line;
        if (target->sources && *func.path)
            target->sources->named(target->sources, &target->process->space, func.path);
    } else if (frame->native) {
        struct elf_library *library = frame->native->library;
        struct elf_image *image = library ? elf_space_image(target->space, library) : NULL;
        func.name = native_function_name(target->unwinder, frame->native);
        if (image) {
            SCOPED_FREE char *path = text_clean_name(library->path, strlen(library->path));
            func.library = profile_writer_library(interner->writer, path, elf_image_build_id(image),
                                                  ruby_vm_info(target->vm)->arch->name);
            func.address = frame->native->start - library->bias;
            func.size = frame->native->size;
        }
    }
    return profile_writer_func(interner->writer, &func);
}

stack_id stack_intern_frame(struct stack_interner *interner, struct target *target, stack_id caller,
                            const struct shown_frame *frame)
{
    if (frame->superseded)
        return caller;
    if (!interner->callees)
        interner->callees = xcalloc(CALLEES, sizeof *interner->callees);
    /* Most lines call one method, and stacks along one path have neighbouring ids. */
    struct interned_frame *last = &interner->callees[caller % CALLEES];
    if (last->caller == caller && memcmp(&last->frame, frame, sizeof *frame) == 0)
        return last->stack;
    uintptr_t identity =
        (uintptr_t)frame->method | (uintptr_t)frame->native | (uintptr_t)frame->marker;
    struct func_row *func = table_put(&interner->funcs, &identity, NULL);
    if (!func->id)
        func->id = describe(interner, target, frame);
    frame_id id = profile_writer_frame(interner->writer, func->id, frame->line, frame->plumbing);
    *last =
        (struct interned_frame){*frame, caller, profile_writer_stack(interner->writer, caller, id)};
    return last->stack;
}

stack_id stack_intern(struct stack_interner *interner, struct target *target,
                      const struct shown_frame *frames, size_t count)
{
    size_t same = 0;
    while (same < count && same < interner->previous.count &&
           memcmp(&frames[same], &interner->previous.items[same].frame, sizeof *frames) == 0)
        same++;
    stack_id stack = same ? interner->previous.items[same - 1].stack : 0;
    interner->previous.count = same;
    for (size_t i = same; i < count; i++) {
        stack_id caller = stack;
        stack = stack_intern_frame(interner, target, caller, &frames[i]);
        vec_push(&interner->previous, (struct interned_frame){frames[i], caller, stack});
    }
    return stack;
}

void stack_interner_free(struct stack_interner *interner)
{
    table_free(&interner->funcs);
    vec_free(&interner->previous);
    free(interner->callees);
    interner->callees = NULL;
}
