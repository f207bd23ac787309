/* Taking a layout from DWARF, and turning to the built-in ones when that fails. */
#include "../object.h"
#include "rbsample/base/alloc.h"
#include "rbsample/base/text.h"
#include "rbsample/elf/types.h"
#include "table.h"

/* These files of CRuby define every type in layout_fields.h, so they are searched first. */
static const char *const units[] = {"vm.c",     "gc.c",   "thread.c", "cont.c",
                                    "symbol.c", "iseq.c", NULL};

DEFINE_SCOPED(struct elf_types, elf_types_close)

/* "a.b:c" is c's place within a.b. That needs no name for b's type, which may have none. */
static bool find_member(struct elf_types *types, const char *source, struct elf_member *member)
{
    SCOPED_FREE char *path = xstrdup(source);
    char *colon = strchr(path, ':');
    struct elf_member origin = {0};
    if (colon) {
        *colon = '\0';
        if (!elf_types_member(types, path, &origin))
            return false;
        *colon = '.';
    }
    if (!elf_types_member(types, path, member))
        return false;
    member->bit_offset -= origin.bit_offset;
    return true;
}

static int64_t look_up(struct elf_types *types, enum field_kind kind, const char *source)
{
    uint64_t constant;
    struct elf_member member;
    if (kind == FIELD_CONSTANT)
        return elf_types_constant(types, source, &constant) ? (int64_t)constant : LAYOUT_ABSENT;
    if (!find_member(types, source, &member))
        return LAYOUT_ABSENT;
    if (kind == FIELD_SIZE)
        return member.bit_size / 8;
    return kind == FIELD_BIT ? member.bit_offset : member.bit_offset / 8;
}

static int64_t find_field(struct elf_types *types, const struct layout_field *field,
                          const char *version)
{
    if (field->kind == FIELD_SINCE)
        return ruby_version_series(version) >= ruby_version_series(field->sources);
    SCOPED_FREE char *sources = xstrdup(field->sources);
    char *rest = sources;
    int64_t value = LAYOUT_ABSENT;
    for (char *source; value == LAYOUT_ABSENT && (source = strsep(&rest, "|"));)
        value = look_up(types, field->kind, source);
    return value;
}

static bool read_fields(struct elf_types *types, struct ruby_layout *layout, struct error *error)
{
    SCOPED_FREE char *missing = xstrdup("");
    for (const struct layout_field *field = layout_fields;
         field < layout_fields + layout_field_count; field++) {
        if (!layout_set(layout, field, find_field(types, field, layout->version)))
            layout_list_field(&missing, *missing ? ", " : "", field);
    }
    if (*missing)
        return error_set(error, "it has no usable %s", missing);
    return layout_is_coherent(layout, error);
}

/* These enumerators are compiled into rbsample, so no layout can describe a Ruby that differs. */
static bool check_fixed_enumerators(struct elf_types *types, struct error *error)
{
    static const struct {
        const char *name;
        uint64_t value;
    } fixed[] = {
        {"RUBY_T_OBJECT", T_OBJECT},
        {"RUBY_T_FLOAT", T_FLOAT},
        {"RUBY_T_STRUCT", T_STRUCT},
        {"RUBY_T_BIGNUM", T_BIGNUM},
        {"RUBY_T_CLASS", T_CLASS},
        {"RUBY_T_MODULE", T_MODULE},
        {"RUBY_T_STRING", T_STRING},
        {"RUBY_T_ARRAY", T_ARRAY},
        {"RUBY_T_HASH", T_HASH},
        {"RUBY_T_DATA", T_DATA},
        {"RUBY_T_SYMBOL", T_SYMBOL},
        {"RUBY_T_IMEMO", T_IMEMO},
        {"RUBY_T_ICLASS", T_ICLASS},
        {"RUBY_T_ZOMBIE", T_ZOMBIE},
        {"RUBY_T_MOVED", T_MOVED},
        {"THREAD_RUNNABLE", THREAD_RUNNABLE},
        {"THREAD_STOPPED", THREAD_STOPPED},
        {"THREAD_STOPPED_FOREVER", THREAD_STOPPED_FOREVER},
        {"THREAD_KILLED", THREAD_KILLED},
        {"gc_mode_marking", GC_PHASE_MARKING},
        {"gc_mode_sweeping", GC_PHASE_SWEEPING},
        {"gc_mode_compacting", GC_PHASE_COMPACTING},
    };
    for (size_t i = 0; i < ARRAY_COUNT(fixed); i++) {
        uint64_t value;
        if (elf_types_constant(types, fixed[i].name, &value) && value != fixed[i].value) {
            error_set(error, "this Ruby gives %s a value that rbsample does not know",
                      fixed[i].name);
            return error_remedy(error, "It needs a newer rbsample.");
        }
    }
    return true;
}

static bool find_builtins(const struct ruby_layout *wanted, const char *no_dwarf,
                          ruby_layout_list *candidates, struct error *error)
{
    ruby_layout_candidates(wanted, candidates);
    if (candidates->count > 0)
        return true;
    error_set(error, "Ruby %s has no built-in layout, and %s", wanted->version, no_dwarf);
    return layout_remedy(error);
}

bool ruby_layouts_for_image(struct elf_image *image, ruby_layout_list *candidates,
                            struct error *warning, struct error *error)
{
    struct ruby_layout layout = {
        .source = LAYOUT_DWARF, .arch = elf_image_arch(image), .libc = elf_image_libc(image)};
    warning->cause[0] = '\0';
    if (!ruby_image_version(image, layout.version, sizeof layout.version))
        return error_set(error, "it is not CRuby");
    if (!layout.arch)
        return error_set(error, "it is for a processor that rbsample does not know");
    SCOPED(elf_types_close_scoped)
    struct elf_types *types = elf_types_open(image, units, "rb_vm_struct");
    struct elf_member vm;
    if (!types || !elf_types_member(types, "rb_vm_struct", &vm))
        return find_builtins(&layout, "it has no DWARF for the VM", candidates, error);
    if (!check_fixed_enumerators(types, error))
        return false;
    if (read_fields(types, &layout, error)) {
        vec_push(candidates, layout);
        return true;
    }

    const char *origin = elf_types_origin(types);
    SCOPED_FREE char *path = text_clean_name(origin, strlen(origin));
    SCOPED_FREE char *reason = xasprintf("the DWARF in %s gives no layout: %s", path, error->cause);
    error_set(warning, "%s, so a built-in layout is used", reason);
    error_remedy(warning, "If this Ruby is patched, compare a snapshot with its own backtraces.");
    if (find_builtins(&layout, reason, candidates, error))
        return true;
    return error_remedy(error, "It may need a newer rbsample.");
}
