/* Finding Ruby in a process, and the layout that fits it. */
#include "attach.h"
#include "../layout/table.h"
#include "../values/reader.h"
#include "rbsample/base/alloc.h"
#include "rbsample/base/clock.h"
#include "rbsample/base/text.h"

/* It is less than discovery gives a layout that does not fit. */
static const nanoseconds BOOT_PATIENCE = 200 * MILLISECOND;

/* What has been learnt of one libruby. Addresses are the image's own; zero is unknown. */
struct build {
    uint64_t image_serial;
    ruby_layout_list candidates;
    struct error refusal; /* why there are no candidates */
    struct error warning;
    uint64_t vm_pointer;
    uint64_t symbols;
    uint64_t shapes;
    uint64_t encodings;
    uint64_t fiber_pool;
    uint64_t zjit_entry;
    nanoseconds pool_missed_at; /* when the pool of fibers was first not found */
    bool is_proven;             /* its one candidate has passed every check in some process */
};

struct ruby_build_cache {
    TABLE(struct build) known;
    ruby_layout_list chosen;
    const char *implausible; /* a field of the chosen layout */
};

struct attempt {
    struct memory *memory;
    struct elf_image *image;
    struct build *build;
    struct ruby_vm_info facts;
    struct gc_accessor accessor;
    bool has_accessor;
};

DEFINE_SCOPED(struct ruby_vm, ruby_vm_free)

struct ruby_build_cache *ruby_build_cache_new(const struct ruby_layout *chosen)
{
    struct ruby_build_cache *builds = xcalloc(1, sizeof *builds);
    if (chosen) {
        vec_push(&builds->chosen, *chosen);
        layout_reconcile_gc(builds->chosen.items);
        layout_reconcile_values(builds->chosen.items);
        builds->implausible = layout_implausible_field(chosen);
    }
    return builds;
}

void ruby_build_cache_free(struct ruby_build_cache *builds)
{
    vec_each (build, &builds->known)
        vec_free(&build->candidates);
    table_free(&builds->known);
    vec_free(&builds->chosen);
    free(builds);
}

static bool is_member_offset(layout_value offset)
{
    return offset > 0 && offset <= LAYOUT_LARGEST_STRUCT - (layout_value)sizeof(uint64_t);
}

static bool decode_accessor(struct attempt *attempt, remote_addr function)
{
    struct gc_accessor *accessor = &attempt->accessor;
    return attempt->facts.arch->decode_gc_accessor(attempt->memory, function, accessor) &&
           is_member_offset(accessor->objspace) && is_member_offset(accessor->count);
}

/* A program that embeds libruby may have its own copy of the version, but not of a function. */
static bool is_ruby(struct attempt *attempt, bool is_named)
{
    struct elf_image *image = attempt->image;
    struct elf_symbol symbol;
    bool has_accessor = elf_image_find_exported(image, "rb_gc_count", &symbol);
    /* One that is linked with no library exports nothing, and has to be searched. */
    if (!(has_accessor || (is_named && elf_image_is_standalone(image))) ||
        !ruby_image_version(image, attempt->facts.version, sizeof attempt->facts.version))
        return false;
    attempt->has_accessor =
        (has_accessor || elf_image_find_symbol(image, "rb_gc_count", &symbol)) &&
        decode_accessor(attempt, attempt->facts.library->bias + symbol.address);
    attempt->facts.libc = elf_image_libc(image);
    return true;
}

/* Libraries named for Ruby are asked first, so that the others are seldom opened. */
static bool find_library(struct elf_space *space, struct attempt *attempt)
{
    for (int named = 1; named >= 0; named--) {
        for (size_t i = 0; i < elf_space_count(space); i++) {
            struct elf_library *library = elf_space_library(space, i);
            if ((strstr(text_base_name(library->path), "ruby") != NULL) != named)
                continue;
            attempt->image = elf_space_image(space, library);
            attempt->facts.library = library;
            attempt->facts.arch = attempt->image ? elf_image_arch(attempt->image) : NULL;
            if (attempt->facts.arch && is_ruby(attempt, named))
                return true;
        }
    }
    return false;
}

static struct build *learn_build(struct ruby_build_cache *builds, const struct attempt *attempt)
{
    bool added;
    uint64_t serial = elf_image_serial(attempt->image);
    struct build *build = table_put(&builds->known, &serial, &added);
    if (!added)
        return build;

    if (builds->chosen.count)
        vec_push(&build->candidates, builds->chosen.items[0]);
    else
        ruby_layouts_for_image(attempt->image, &build->candidates, &build->warning,
                               &build->refusal);

    struct elf_symbol symbol;
    if (elf_image_find_exported(attempt->image, "ruby_current_vm_ptr", &symbol) ||
        elf_image_find_symbol(attempt->image, "ruby_current_vm_ptr", &symbol))
        build->vm_pointer = symbol.address;
    if (build->candidates.count &&
        elf_image_find_symbol(attempt->image, "ruby_global_symbols", &symbol))
        build->symbols = member(symbol.address, build->candidates.items[0].symbol_table);
    if (build->candidates.count && build->candidates.items[0].frame_zjit_pc >= 0 &&
        elf_image_find_symbol(attempt->image, "rb_zjit_entry", &symbol))
        build->zjit_entry = symbol.address;
    return build;
}

/* vm->self is set after the symbols and core classes are made, so it shows that Ruby has booted. */
static bool find_vm(struct attempt *attempt, struct ruby_vm *vm)
{
    remote_addr bias = attempt->facts.library->bias;
    remote_addr pointer = attempt->build->vm_pointer ? bias + attempt->build->vm_pointer
                          : attempt->has_accessor    ? attempt->accessor.vm_pointer
                                                     : ruby_scan_for_vm(vm, attempt->image);
    ruby_value self;
    if (!pointer || !memory_read_word(vm->memory, pointer, &vm->facts.roots.vm) ||
        !read_member(vm, vm->facts.roots.vm, vm->layout->vm_self, &self) || !self)
        return false;
    if (!attempt->has_accessor)
        attempt->build->vm_pointer = pointer - bias;
    return true;
}

static bool find_symbols(struct attempt *attempt, struct ruby_vm *vm)
{
    remote_addr bias = attempt->facts.library->bias;
    remote_addr *symbols = &vm->facts.roots.symbols;
    ruby_value table;
    *symbols = attempt->build->symbols ? bias + attempt->build->symbols
                                       : ruby_scan_for_symbols(vm, attempt->image);
    if (!*symbols || !memory_read_word(vm->memory, *symbols, &table) ||
        !ruby_is_symbol_table(vm, table))
        return false;
    attempt->build->symbols = *symbols - bias;
    return true;
}

/* From Ruby 3.3 the VM does not lead to the shapes. Without them, only values are lost. */
static void find_shapes(struct attempt *attempt, struct ruby_vm *vm)
{
    const struct ruby_layout *l = vm->layout;
    if (l->shape_size < 0 || l->vm_shapes >= 0 || !ruby_values_are_described(l))
        return;
    remote_addr bias = attempt->facts.library->bias;
    remote_addr variable = attempt->build->shapes ? bias + attempt->build->shapes
                                                  : ruby_scan_for_shapes(vm, attempt->image);
    remote_addr target;
    if (variable && memory_read_word(vm->memory, variable, &target))
        vm->facts.roots.shapes = ruby_shape_list_at(vm, target);
    if (vm->facts.roots.shapes)
        attempt->build->shapes = variable - bias;
}

static void find_encodings(struct attempt *attempt, struct ruby_vm *vm)
{
    remote_addr bias = attempt->facts.library->bias;
    remote_addr variable = attempt->build->encodings ? bias + attempt->build->encodings
                                                     : ruby_scan_for_encodings(vm, attempt->image);
    vm->facts.encodings = variable;
    if (variable)
        attempt->build->encodings = variable - bias;
}

static void find_fiber_pool(struct attempt *attempt, struct ruby_vm *vm)
{
    remote_addr bias = attempt->facts.library->bias;
    vm->facts.fiber_pool = attempt->build->fiber_pool
                               ? bias + attempt->build->fiber_pool
                               : ruby_scan_for_fiber_pool(vm, attempt->image);
    if (vm->facts.fiber_pool)
        attempt->build->fiber_pool = vm->facts.fiber_pool - bias;
}

static const char *check_layout(struct attempt *attempt, struct ruby_vm *vm)
{
    find_encodings(attempt, vm);
    find_fiber_pool(attempt, vm);
    find_shapes(attempt, vm);
    return attempt->build->is_proven
               ? ruby_vm_recheck(vm)
               : ruby_vm_check(vm, attempt->has_accessor ? &attempt->accessor : NULL);
}

static enum ruby_attach try_layout(struct attempt *attempt, const struct ruby_layout *layout,
                                   struct ruby_vm **attached, const char **failed)
{
    attempt->facts.layout = *layout;
    SCOPED(ruby_vm_free_scoped) struct ruby_vm *vm = ruby_vm_new(attempt->memory, &attempt->facts);
    if (!find_vm(attempt, vm))
        return RUBY_NOT_READY;
    if (!ruby_is_vm(vm, vm->facts.roots.vm))
        *failed = "the main thread";
    else if (!find_symbols(attempt, vm))
        *failed = "symbols";
    else
        *failed = check_layout(attempt, vm);
    if (*failed || !read_member(vm, vm->facts.roots.vm, layout->vm_fork_generation,
                                &vm->facts.fork_generation))
        return RUBY_LAYOUT_MISMATCH;
    ruby_pthread_check_musl(vm);
    /* A fresh one, since what the checks cached was not guarded against GC. */
    *attached = ruby_vm_new(attempt->memory, &vm->facts);
    return RUBY_ATTACHED;
}

static enum ruby_attach refuse(enum ruby_attach reason, struct error *error)
{
    layout_remedy(error);
    return reason;
}

static int feature_count(const struct ruby_vm *vm)
{
    int count = 0;
    for (size_t feature = 0; vm && feature < RUBY_FEATURE_COUNT; feature++)
        count += vm->facts.has[feature];
    return count;
}

/* Init_Cont() makes the pool of fibers about a millisecond after the rest is there to be found. */
static bool may_be_booting(struct build *build, const struct ruby_vm *vm)
{
    const struct ruby_layout *l = vm->layout;
    if (vm->facts.fiber_pool || vm->memory->is_frozen ||
        (l->fiber_pool_used | l->fiber_pool_vm_stack_size) < 0)
        return false;
    build->pool_missed_at = build->pool_missed_at ? build->pool_missed_at : clock_now();
    return clock_now() < build->pool_missed_at + BOOT_PATIENCE;
}

/* Takes the first candidate with every feature, or else the one with the most. */
static enum ruby_attach choose_layout(struct attempt *attempt, struct ruby_vm **best,
                                      struct error *error)
{
    const char *first_failure = NULL;
    *best = NULL;
    vec_each (layout, &attempt->build->candidates) {
        struct ruby_vm *vm = NULL;
        const char *failed = NULL;
        try_layout(attempt, layout, &vm, &failed);
        if (vm && !*best && may_be_booting(attempt->build, vm)) {
            ruby_vm_free(vm);
            first_failure = "the pool of fibers";
            break;
        }
        first_failure = first_failure ? first_failure : failed;
        if (vm && (!*best || feature_count(vm) > feature_count(*best))) {
            struct ruby_vm *worse = *best;
            *best = vm;
            vm = worse;
        }
        ruby_vm_free_scoped(&vm);
        if (feature_count(*best) == RUBY_FEATURE_COUNT)
            break;
    }
    if (feature_count(*best) == RUBY_FEATURE_COUNT) {
        attempt->build->candidates.items[0] = (*best)->facts.layout;
        attempt->build->candidates.count = 1;
        attempt->build->is_proven = true;
    }
    if (*best)
        return RUBY_ATTACHED;
    const char *version = attempt->facts.version;
    if (!first_failure || attempt->build->is_proven) {
        error_set(error, "it has Ruby %s loaded, but no running VM was found in it", version);
        error_remedy(error, "If it is starting, try again. `rbsample doctor --pid` says more.");
        return RUBY_NOT_READY;
    }
    static const char *const subjects[] = {
        [LAYOUT_DWARF] = "the layout from its DWARF does not fit",
        [LAYOUT_BUILTIN] = "no built-in layout fits",
        [LAYOUT_FILE] = "the layout given with --layout does not fit",
    };
    error_set(error, "%s this build of Ruby %s: the check of %s failed",
              subjects[attempt->build->candidates.items[0].source], version, first_failure);
    return refuse(RUBY_LAYOUT_MISMATCH, error);
}

enum ruby_attach ruby_vm_attach(struct ruby_build_cache *builds, struct elf_space *space,
                                struct memory *memory, struct ruby_vm **vm, struct error *error)
{
    struct attempt attempt = {.memory = memory};
    if (!find_library(space, &attempt)) {
        error_set(error, "it is not Ruby");
        return RUBY_ABSENT;
    }
    const char *version = attempt.facts.version;
    attempt.build = learn_build(builds, &attempt);
    if (attempt.build->candidates.count == 0) {
        *error = attempt.build->refusal;
        return RUBY_UNSUPPORTED;
    }
    /* A layout's SINCE fields differ between series, and no live check can confirm them. */
    const char *described = attempt.build->candidates.items[0].version;
    if (ruby_version_series(described) != ruby_version_series(version)) {
        error_set(error, "the layout given with --layout is for Ruby %s and does not fit Ruby %s",
                  described, version);
        return refuse(RUBY_UNSUPPORTED, error);
    }
    const struct arch *arch = attempt.build->candidates.items[0].arch;
    if (arch && arch != attempt.facts.arch) {
        error_set(error, "the layout given with --layout is for %s and does not fit a Ruby for %s",
                  arch->name, attempt.facts.arch->name);
        return refuse(RUBY_UNSUPPORTED, error);
    }
    enum c_library libc = attempt.build->candidates.items[0].libc;
    if (libc && libc != attempt.facts.libc) {
        error_set(error, "the layout given with --layout is for %s and does not fit a Ruby for %s",
                  libc == LIBC_MUSL ? "musl" : "glibc", libc == LIBC_MUSL ? "glibc" : "musl");
        return refuse(RUBY_UNSUPPORTED, error);
    }
    if (attempt.build->zjit_entry)
        attempt.facts.zjit_entry = attempt.facts.library->bias + attempt.build->zjit_entry;
    if (ruby_zjit_hides_frames(memory, &attempt.facts)) {
        error_set(error, "in Ruby %s, ZJIT keeps its frames where rbsample cannot read them",
                  version);
        error_remedy(error, "Run it with YJIT, or with no JIT.");
        return RUBY_UNSUPPORTED;
    }
    if (builds->implausible) {
        error_set(error, "the layout given with --layout does not fit: no known Ruby %s has its %s",
                  version, builds->implausible);
        error_remedy(error, "Print it again from this Ruby. If it is right for a patched Ruby, set "
                            "RBSAMPLE_NO_BUILTIN_LAYOUTS=1.");
        return RUBY_UNSUPPORTED;
    }
    attempt.facts.warning = attempt.build->warning;
    attempt.facts.pthread_tid_offset = attempt.facts.libc == LIBC_MUSL
                                           ? attempt.facts.arch->musl_tid_offset
                                           : ruby_pthread_tid_offset(space, attempt.facts.arch);
    return choose_layout(&attempt, vm, error);
}
