/*
 * Trying a layout on the live VM. A wrong offset rarely crashes: it gives unnamed threads, or a
 * plausible profile of the wrong thing. So each group of fields must show something known.
 */
#include "../values/reader.h"
#include "attach.h"
#include "rbsample/base/alloc.h"

/* Builds with -fcf-protection use libc's jmp_buf in place of the compiler's. */
enum {
    BUILTIN_JUMP_BUFFER = 40
};
enum {
    THREADS_TO_CHECK = 16,
    ATTEMPTS = 64,
    VALUE_ATTEMPTS = 8
};

struct trial {
    struct ruby_vm *vm;
    struct ruby_world world;
    struct ruby_thread main;
    struct ruby_stack_copy copy;
    struct ruby_stack stack;
};

static bool has_type(struct ruby_vm *vm, ruby_value object, enum ruby_type type)
{
    uint64_t flags;
    return ruby_is_object(object) && read_member(vm, object, OBJECT_FLAGS, &flags) &&
           ruby_type_of(flags) == type;
}

/* Whether the object is a T_DATA whose data pointer is `address`. */
static bool wraps(struct ruby_vm *vm, ruby_value object, remote_addr address)
{
    remote_addr data;
    return has_type(vm, object, T_DATA) &&
           read_member(vm, object, vm->layout->object_data, &data) && data == address;
}

static bool contains(const address_list *list, remote_addr address)
{
    vec_each (each, list) {
        if (*each == address)
            return true;
    }
    return false;
}

static bool check_names(struct trial *trial)
{
    struct ruby_vm *vm = trial->vm;
    ruby_value self;
    ruby_value klass;
    ruby_value singleton;
    if (!read_member(vm, vm->facts.roots.vm, vm->layout->vm_self, &self) ||
        !wraps(vm, self, vm->facts.roots.vm) || !read_member(vm, self, OBJECT_CLASS, &klass) ||
        !read_member(vm, klass, OBJECT_CLASS, &singleton))
        return false;
    const char *instances = ruby_owner_prefix(vm, klass);
    const char *itself = ruby_owner_prefix(vm, singleton);
    return instances && itself && strcmp(instances, "RubyVM#") == 0 &&
           strcmp(itself, "RubyVM.") == 0;
}

static bool check_ractor(struct trial *trial)
{
    struct ruby_vm *vm = trial->vm;
    if (!ruby_world_update(vm, &trial->world) || trial->world.ractors.count == 0)
        return false;
    const struct ruby_ractor *ractor = trial->world.ractors.items;
    remote_addr main_thread = trial->world.main_thread;
    if (vm->layout->vm_ractors >= 0 &&
        !read_member(vm, ractor->address, vm->layout->ractor_main_thread, &main_thread))
        return false;
    return main_thread == trial->world.main_thread &&
           contains(&ractor->threads.members, main_thread) &&
           ractor->threads.members.count <= ractor->threads.signature[2] &&
           ruby_thread_read(vm, main_thread, &trial->main);
}

static bool check_gvl(struct trial *trial)
{
    const struct ruby_ractor *ractor = trial->world.ractors.items;
    if (ractor->gvl_holder && !contains(&ractor->threads.members, ractor->gvl_holder))
        return false;
    vec_each (waiter, &ractor->gvl_queue.members) {
        if (!contains(&ractor->threads.members, *waiter))
            return false;
    }
    /* The signature is set only once the queue has been walked to its end. */
    return ractor->gvl_queue.signature[0] != 0;
}

static bool check_thread(struct ruby_vm *vm, remote_addr address)
{
    struct ruby_thread thread;
    return ruby_thread_read(vm, address, &thread) && wraps(vm, thread.self, address) &&
           (thread.name == (ruby_value)vm->layout->object_nil ||
            has_type(vm, thread.name, T_STRING)) &&
           (!thread.locking_mutex || has_type(vm, thread.locking_mutex, T_DATA));
}

static bool check_threads(struct trial *trial)
{
    const struct ruby_ractor *ractor = trial->world.ractors.items;
    for (size_t i = 0; i < ractor->threads.members.count && i < THREADS_TO_CHECK; i++) {
        if (!check_thread(trial->vm, ractor->threads.members.items[i]))
            return false;
    }
    /* A thread that is runnable has the GVL or is queued for it, but for a moment in between. */
    if (!trial->vm->memory->is_frozen && trial->main.status == THREAD_RUNNABLE &&
        ractor->gvl_holder != trial->main.address &&
        !contains(&ractor->gvl_queue.members, trial->main.address))
        return false;
    /* A blocking region is a variable on the thread's machine stack. */
    const struct ruby_layout *l = trial->vm->layout;
    remote_addr region;
    remote_addr machine_stack;
    return read_member(trial->vm, trial->main.address, l->thread_blocking_region, &region) &&
           read_member(trial->vm, trial->main.ec, l->ec_machine_stack, &machine_stack) &&
           (!region || machine_stack - region < (uint64_t)1 << 32);
}

static bool check_stack(struct trial *trial)
{
    struct ruby_stack_hint hint = {0};
    struct ruby_stack_request request = {
        .thread = trial->main.address, .hint = &hint, .stopped = trial->vm->memory->is_frozen};
    if (!ruby_stack_copy(trial->vm, &request, &trial->copy) ||
        ruby_stack_name(trial->vm, &trial->copy, &trial->stack) != RUBY_NAMING_DONE)
        return false;
    /* A program that embeds Ruby may be in no Ruby code at all. */
    if (trial->stack.frames.count == 0)
        return !trial->stack.uncertain;
    /* Unreadable frames make a stack uncertain. That is excused only if the thread really moved. */
    const struct ruby_fiber_copy *fiber = trial->copy.fibers;
    return !trial->stack.uncertain || fiber->cfp != fiber->second_cfp ||
           memcmp(fiber->frames.items, fiber->second_frames.items, fiber->frames.count) != 0;
}

static bool gc_counters_agree(struct ruby_vm *vm)
{
    const struct ruby_layout *l = vm->layout;
    struct struct_copy objspace;
    size_t size = EXTENT_OF(l->gc_count, l->gc_minor_count, l->gc_major_count, l->gc_last_major);
    if (!read_struct(vm, vm->objspace, size, &objspace))
        return false;
    /* A collection is counted in the total a moment before it is counted as minor or major. */
    uint64_t ahead = word_at(objspace.bytes, l->gc_count) -
                     word_at(objspace.bytes, l->gc_minor_count) -
                     word_at(objspace.bytes, l->gc_major_count);
    return ahead <= 1 && (l->gc_last_major < 0 || ruby_gc_last_major_fits(l, &objspace));
}

static bool check_gc(struct ruby_vm *vm, const struct gc_accessor *accessor)
{
    struct ruby_layout *l = &vm->facts.layout;
    if ((l->vm_objspace | l->gc_mode | l->gc_running | l->gc_compacting | l->gc_minor |
         l->gc_count | l->gc_minor_count | l->gc_major_count) < 0)
        return false;
    /* objspace moves even in patch releases, so the offset in rb_gc_count()'s code is preferred. */
    if (accessor && l->source == LAYOUT_BUILTIN)
        l->vm_objspace = accessor->objspace;
    if (accessor && (accessor->objspace != l->vm_objspace || accessor->count != l->gc_count))
        return false;

    if (!read_member(vm, vm->facts.roots.vm, l->vm_objspace, &vm->objspace))
        return false;
    /* A collection that starts during the read can leave the counters out of step. */
    for (int attempt = 0; attempt < ATTEMPTS; attempt++) {
        if (gc_counters_agree(vm))
            return true;
    }
    return false;
}

/* Whether `offset` is that of rb_fiber_t's `prev`: a fiber or NULL, with the status soon after. */
static bool is_resumer_link(struct trial *trial, remote_addr fiber, layout_value offset)
{
    enum {
        STATUS_MASK = 3,
        FIBER_RESUMED = 1,
        FIELDS_AFTER = 3
    };
    const struct ruby_layout *l = trial->vm->layout;
    uint64_t words[FIELDS_AFTER];
    remote_addr back;
    if (!memory_read(trial->vm->memory, member(fiber, offset), words, sizeof words))
        return false;
    if (words[0] && !(read_member(trial->vm, member(words[0], l->fiber_ec), l->ec_fiber, &back) &&
                      back == words[0]))
        return false;
    /* From 3.0 resuming_fiber, a pointer or zero, lies between `prev` and the status. */
    return words[1] % 8 == 0 ? (words[2] & STATUS_MASK) == FIBER_RESUMED
                             : (words[1] & STATUS_MASK) == FIBER_RESUMED;
}

static bool check_fibers(struct trial *trial)
{
    struct ruby_layout *l = &trial->vm->facts.layout;
    if (l->fiber_resumer < 0 || l->source == LAYOUT_DWARF)
        return l->fiber_resumer >= 0;
    layout_value other = l->fiber_jump_buffer_size == BUILTIN_JUMP_BUFFER
                             ? (layout_value)trial->vm->facts.arch->jump_buffer_size
                             : BUILTIN_JUMP_BUFFER;
    layout_value moved = l->fiber_resumer + other - l->fiber_jump_buffer_size;
    bool may_move = l->source == LAYOUT_BUILTIN && l->fiber_jump_buffer_size > 0;
    /* The fiber that was running may have yielded by the time it is read. */
    for (int attempt = 0; attempt < ATTEMPTS; attempt++) {
        remote_addr ec;
        if (!read_member(trial->vm, trial->main.address, l->thread_ec, &ec))
            return false;
        remote_addr fiber = ec - (uint64_t)l->fiber_ec;
        if (is_resumer_link(trial, fiber, l->fiber_resumer))
            return true;
        if (may_move && is_resumer_link(trial, fiber, moved)) {
            l->fiber_resumer = moved;
            l->fiber_jump_buffer_size = other;
            return true;
        }
    }
    return false;
}

static bool check_fiber_ec(struct trial *trial)
{
    remote_addr fiber;
    return read_member(trial->vm, trial->main.ec, trial->vm->layout->ec_fiber, &fiber) &&
           member(fiber, trial->vm->layout->fiber_ec) == trial->main.ec;
}

static bool is_compacting(struct ruby_vm *vm)
{
    struct ruby_gc gc;
    return ruby_gc_read(vm, &gc) && gc.phase == GC_PHASE_COMPACTING;
}

/* False if objects were being moved, which says nothing about the layout. */
static bool try_values(struct trial *trial)
{
    struct ruby_vm *vm = trial->vm;
    bool may_fit = vm->facts.has[RUBY_FEATURE_GC] && ruby_values_are_described(vm->layout);
    bool fits = false;
    for (int attempt = 0; may_fit && !fits && attempt < VALUE_ATTEMPTS; attempt++) {
        fits = (attempt == 0 || check_stack(trial)) &&
               ruby_values_check(vm, &trial->copy, &trial->stack);
        if (!fits && is_compacting(vm))
            return false;
    }
    vm->facts.has[RUBY_FEATURE_VALUES] = fits;
    return true;
}

static const char *run_checks(struct trial *trial, const struct gc_accessor *accessor)
{
    static const struct {
        const char *name;
        bool (*passes)(struct trial *trial);
    } essentials[] = {
        {"class names", check_names}, {"the list of threads", check_ractor},
        {"the GVL", check_gvl},       {"threads", check_threads},
        {"fibers", check_fiber_ec},
    };
    for (size_t i = 0; i < ARRAY_COUNT(essentials); i++) {
        if (!essentials[i].passes(trial))
            return essentials[i].name;
    }
    /* In a damaged core, one stack that is lost must not cost the others. */
    bool has_stack = check_stack(trial);
    if (!has_stack && !trial->vm->memory->is_frozen)
        return "the main thread's stack";
    trial->vm->facts.has[RUBY_FEATURE_GC] = check_gc(trial->vm, accessor);
    trial->vm->facts.has[RUBY_FEATURE_FIBERS] = check_fibers(trial);
    /* In a core there is no later moment to try. */
    return (has_stack && try_values(trial)) || trial->vm->memory->is_frozen ? NULL : "values";
}

const char *ruby_vm_check(struct ruby_vm *vm, const struct gc_accessor *accessor)
{
    SCOPED_FREE struct trial *trial = xcalloc(1, sizeof *trial);
    trial->vm = vm;
    const char *failed = run_checks(trial, accessor);
    ruby_world_free(&trial->world);
    ruby_stack_copy_free(&trial->copy);
    vec_free(&trial->stack.frames);
    return failed;
}

const char *ruby_vm_recheck(struct ruby_vm *vm)
{
    SCOPED_FREE struct trial *trial = xcalloc(1, sizeof *trial);
    trial->vm = vm;
    bool started = check_names(trial) && check_ractor(trial);
    ruby_world_free(&trial->world);
    for (size_t feature = 0; feature < RUBY_FEATURE_COUNT; feature++)
        vm->facts.has[feature] = true;
    return started ? NULL : "the list of threads";
}
