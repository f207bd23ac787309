/* Unwinding a sample, weaving it, and telling the work in it from the interpreter's plumbing. */
#include "rbsample/record/assemble/compose.h"
#include "rbsample/base/text.h"
#include "running_line.h"

static void add_marker(struct composer *composer, const char *marker, enum func_kind kind)
{
    vec_push(&composer->frames, (struct shown_frame){.marker = marker, .kind = (uint16_t)kind});
}

/* Functions of libruby that only pass control along. */
static bool is_dispatch(const char *name)
{
    static const char *const prefixes[] = {
        "vm_",
        "rb_vm_",
        "rb_ec_",
        "rb_yield",
        "rb_funcall",
        "rb_call",
        "invoke_",
        "call_cfunc",
        "ractor_safe_call_cfunc",
        "rb_block_call",
        "rb_iterate",
        "rb_ensure",
        "rb_protect",
        "rb_rescue",
        "rb_vrescue",
        "rb_nogvl",
        "rb_thread_call_with",
        "rb_yjit_",
        "rb_zjit_",
        "builtin_",
        NULL,
    };
    for (const char *const *prefix = prefixes; *prefix; prefix++) {
        if (text_starts_with(name, *prefix))
            return true;
    }
    return false;
}

/* Kept in a function's `user`. */
enum role {
    ROLE_UNKNOWN,
    ROLE_PLUMBING,
    ROLE_VM_WORK,
    ROLE_LIBC,
    ROLE_FOREIGN
};

static enum role role_of(struct target *target, struct native_function *function)
{
    if (function->user != ROLE_UNKNOWN)
        return function->user;
    const char *name = native_function_name(target->unwinder, function);
    const char *file = function->library ? text_base_name(function->library->path) : NULL;
    /* libruby finds its current thread through this function of the loader's, in every call. */
    if (strcmp(name, "__tls_get_addr") == 0)
        function->user = ROLE_PLUMBING;
    else if (!file || function->library == ruby_vm_info(target->vm)->library)
        function->user =
            file && function->has_symbol && !is_dispatch(name) ? ROLE_VM_WORK : ROLE_PLUMBING;
    else if (elf_library_is_libc(function->library))
        function->user = ROLE_LIBC;
    else
        function->user = ROLE_FOREIGN;
    return function->user;
}

/*
 * Marks what `--native auto` hides among the native frames under one Ruby frame. It shows what a C
 * method does, and not how the VM got there, how it goes on to call Ruby, or how it waits.
 */
static void mark_plumbing(struct target *target, const struct ruby_frame *caller,
                          struct shown_frame *run, size_t count, bool is_working_leaf)
{
    if (count == 0)
        return;
    bool is_c =
        caller &&
        (!caller->method || caller->method->is_cfunc ||
         (*caller->method->path == '<' && text_starts_with(caller->method->path, "<internal:")));
    size_t foreign_end = 0;
    for (size_t i = 0; i < count; i++)
        foreign_end = role_of(target, run[i].native) == ROLE_FOREIGN ? i + 1 : foreign_end;
    for (size_t i = 0; i < count; i++) {
        enum role role = role_of(target, run[i].native);
        bool shown =
            role == ROLE_FOREIGN ||
            (role == ROLE_LIBC && (is_working_leaf || (foreign_end && i >= foreign_end))) ||
            (role == ROLE_VM_WORK && is_working_leaf && i >= foreign_end);
        /* The VM's own function for a method says nothing that the method's name has not. */
        bool repeats = is_c && role == ROLE_VM_WORK && run[i].native->start == caller->cfunc;
        run[i].plumbing = !is_c || !shown || repeats;
    }
}

static void add_woven(struct composer *composer, struct target *target, const struct sample *sample)
{
    const struct ruby_frame *caller = NULL;
    size_t run = composer->frames.count;
    vec_each (woven, &composer->woven) {
        if (woven->native) {
            vec_push(&composer->frames,
                     (struct shown_frame){.native = woven->native, .kind = FUNC_NATIVE});
            continue;
        }
        mark_plumbing(target, caller, composer->frames.items + run, composer->frames.count - run,
                      false);
        caller = woven->ruby;
        if (caller->method)
            vec_push(&composer->frames,
                     (struct shown_frame){
                         .method = caller->method,
                         .line = caller->line,
                         .kind = caller->method->is_cfunc ? FUNC_CFUNC : FUNC_RUBY,
                         .superseded = caller->superseded,
                     });
        run = composer->frames.count;
    }
    /* The collector's own frames are summed up by the GC frame that follows them. */
    mark_plumbing(target, sample->state == STATE_GC ? NULL : caller, composer->frames.items + run,
                  composer->frames.count - run,
                  sample->state == STATE_RUNNING || sample->state == STATE_NATIVE);
}

/* JIT code stores its place only before a call that needs it, so the top frame's may be stale. */
static bool may_be_in_jit_code(const struct composer *composer, struct target *target,
                               const struct sample *sample)
{
    if (sample->state != STATE_RUNNING || !elf_space_has_generated(target->space))
        return false;
    vec_each (frame, &composer->native) {
        if (frame->function == target->landmarks.interpreter)
            return false;
        if (!frame->function->library || frame->function == target->landmarks.entry)
            return true;
    }
    return !sample->registers.known || !target->landmarks.interpreter ||
           native_function_at(target->unwinder, sample->registers.values[REGISTER_PC]) !=
               target->landmarks.interpreter;
}

static void settle_top_line(struct composer *composer, struct target *target,
                            const struct sample *sample)
{
    size_t end = composer->frames.count;
    while (end > 0 && composer->frames.items[end - 1].native)
        end--;
    struct shown_frame *top = end ? &composer->frames.items[end - 1] : NULL;
    if (top && may_be_in_jit_code(composer, target, sample))
        top->line = 0;
    else if (top && top->line)
        top->line = running_line(&composer->lines, target, sample, &composer->native, top);
}

/* libc starts every thread, which is not worth showing. */
static void add_foreign(struct composer *composer, struct target *target)
{
    bool has_begun = false;
    add_marker(composer, "(native thread)", FUNC_NOTE);
    for (size_t i = composer->native.count; i-- > 0;) {
        struct native_function *function = composer->native.items[i].function;
        has_begun |= role_of(target, function) != ROLE_LIBC;
        vec_push(
            &composer->frames,
            (struct shown_frame){.native = function, .kind = FUNC_NATIVE, .plumbing = !has_begun});
    }
}

/* Only under a C method would the missing frames have been shown. */
static void note_missing_native(struct composer *composer)
{
    const struct shown_frame *top = composer->frames.count ? vec_last(&composer->frames) : NULL;
    if (top && top->kind == FUNC_CFUNC)
        add_marker(composer, "(no native frames)", FUNC_NATIVE);
}

void compose_stack(struct composer *composer, const struct batch *batch, const struct event *event)
{
    struct target *target = event->target;
    const struct sample *sample = &event->sample;
    if (!target->landmarks.interpreter && sample->interpreter && sample->registers.known)
        target->landmarks.interpreter = native_function_at(target->unwinder, sample->interpreter);

    bool unwound = false;
    composer->native.count = 0;
    if (sample->machine.count) {
        struct native_copy copy = {sample->registers, batch->bytes.items + sample->machine.start,
                                   sample->machine.count, sample->machine_reaches_root,
                                   sample->taken};
        unwound = native_unwind(target->unwinder, &copy, &composer->native);
        composer->failed_unwinds += !unwound;
    }
    composer->frames.count = 0;
    if (sample->subject == SUBJECT_FOREIGN)
        add_foreign(composer, target);
    if (sample->subject == SUBJECT_UNSAMPLED)
        add_marker(composer, "(unsampled)", FUNC_NOTE);
    if (sample->subject != SUBJECT_RUBY)
        return;
    struct weave_input input = {
        .ruby = sample->frames.count ? batch->frames.items + sample->frames.start : NULL,
        .ruby_count = sample->frames.count,
        .fiber_start = sample->fiber_start,
        .native = composer->native.items,
        .native_count = composer->native.count,
        .complete = unwound && !sample->truncated,
    };
    if (!weave(&input, &target->landmarks, &composer->woven))
        composer->failed_weaves += input.complete;

    vec_reserve(&composer->frames, composer->woven.count);
    if (sample->truncated)
        add_marker(composer, "(truncated)", FUNC_NOTE);
    add_woven(composer, target, sample);
    /* JIT code sets its pc before it makes an object. */
    if (event->kind != EVENT_ALLOCATION)
        settle_top_line(composer, target, sample);
    if (sample->uncertain)
        add_marker(composer, "(uncertain)", FUNC_NOTE);
    else if (sample->lacks_native && sample->state != STATE_GC)
        note_missing_native(composer);
}

void compose_gc(struct composer *composer, const struct sample *sample)
{
    static const char *const phases[] = {
        [GC_PHASE_MARKING] = "(marking)",
        [GC_PHASE_SWEEPING] = "(sweeping)",
        [GC_PHASE_COMPACTING] = "(compacting)",
    };
    if (sample->state != STATE_GC)
        return;
    add_marker(composer, "(garbage collection)", FUNC_GC);
    if (sample->gc.phase != GC_PHASE_NONE)
        add_marker(composer, phases[sample->gc.phase], FUNC_GC);
}

void composer_free(struct composer *composer)
{
    vec_free(&composer->frames);
    vec_free(&composer->native);
    vec_free(&composer->woven);
    table_free(&composer->lines.seen);
}
