/*
 * One step by libunwind, which can follow any rule in the unwind tables. It reads registers and the
 * stack from the copy, and the tables from the library's image, so it never touches the process.
 */
#include "libunwind_tables.h"
#include "rbsample/base/alloc.h"
#include "unwinder.h"

enum {
    /* A damaged DWARF expression can loop for ever, and each of its operations is a read. */
    READ_LIMIT = 1 << 16
};

struct native_libunwind {
    unw_addr_space_t space;
    struct native_tables tables;
    uint64_t generation; /* of the memory map, when `space` filled its cache */
};

struct step {
    struct native_unwinder *unwinder;
    const struct native_cursor *cursor;
    const struct elf_library *library;
    struct elf_image *image;
    size_t reads_left;
    remote_addr unreadable; /* the address of the last read that failed */
};

/* libunwind-ptrace calls our accessors with its own argument, so ours cannot travel that way. */
static _Thread_local struct step *current;

static int access_memory(unw_addr_space_t space, unw_word_t address, unw_word_t *word, int write,
                         void *argument)
{
    (void)space, (void)argument;
    struct step *step = current;
    const struct elf_library *library = step->library;
    if (write || step->reads_left == 0)
        return -UNW_EINVAL;
    step->reads_left--;
    if (native_copy_word(step->cursor->copy, address, word))
        return 0;
    if (address >= library->start && address < library->end) {
        /* libunwind reads whole words, so its last read of a table can overhang the segment. */
        *word = 0;
        for (size_t size = sizeof *word; size > 0; size--)
            if (elf_image_read(step->image, address - library->bias, word, size))
                break;
        return 0;
    }
    step->unreadable = address;
    return -UNW_EINVAL;
}

static int access_register(unw_addr_space_t space, unw_regnum_t dwarf_number, unw_word_t *value,
                           int write, void *argument)
{
    (void)space, (void)argument;
    const struct arch *arch = current->unwinder->arch;
    const struct native_cursor *cursor = current->cursor;
    unsigned number = 0;
    while (number < arch->register_count && arch->dwarf_numbers[number] != dwarf_number)
        number++;
    if (write || number == arch->register_count || !register_is_known(&cursor->registers, number))
        return -UNW_EBADREG;
    *value =
        number == REGISTER_PC ? native_cursor_address(cursor) : cursor->registers.values[number];
    return 0;
}

static int find_procedure(unw_addr_space_t space, unw_word_t address, unw_proc_info_t *entry,
                          int needs_rules, void *argument)
{
    (void)argument;
    struct native_table_query query = {current->library, current->image, address, needs_rules != 0};
    bool found = native_tables_find(&current->unwinder->libunwind->tables, space, &query, entry);
    /* After UNW_ENOINFO, libunwind would go on to guess the caller from the frame pointer. */
    return found ? 0 : -UNW_EINVAL;
}

/* Ruby's JIT compilers do not register their code with libunwind. */
static int find_no_dynamic_list(unw_addr_space_t space, unw_word_t *list, void *argument)
{
    (void)space, (void)list, (void)argument;
    return -UNW_ENOINFO;
}

static struct native_libunwind *libunwind_new(uint64_t generation)
{
    unw_accessors_t accessors = {.find_proc_info = find_procedure,
                                 .put_unwind_info = _UPT_put_unwind_info,
                                 .get_dyn_info_list_addr = find_no_dynamic_list,
                                 .access_mem = access_memory,
                                 .access_reg = access_register};
    struct native_libunwind *libunwind = xcalloc(1, sizeof *libunwind);
    libunwind->generation = generation;
    libunwind->space = unw_create_addr_space(&accessors, 0);
    if (!libunwind->space)
        abort(); /* out of memory */
    unw_set_caching_policy(libunwind->space, UNW_CACHE_GLOBAL);
    return libunwind;
}

void native_libunwind_free(struct native_libunwind *libunwind)
{
    if (!libunwind)
        return;
    native_tables_free(&libunwind->tables);
    unw_destroy_addr_space(libunwind->space);
    free(libunwind);
}

/* Once the map has been read again, another library may be where a cached one was. */
static unw_addr_space_t up_to_date_space(struct native_unwinder *unwinder)
{
    if (!unwinder->libunwind)
        unwinder->libunwind = libunwind_new(unwinder->generation);
    struct native_libunwind *libunwind = unwinder->libunwind;
    if (libunwind->generation != unwinder->generation) {
        unw_flush_cache(libunwind->space, 0, 0);
        libunwind->generation = unwinder->generation;
    }
    return libunwind->space;
}

static struct registers read_caller(struct step *step, unw_cursor_t *unwound, register_mask wanted)
{
    const struct arch *arch = step->unwinder->arch;
    const struct registers *callee = &step->cursor->registers;
    struct registers caller = *callee;
    caller.known = 0;
    for (unsigned number = 0; number < arch->register_count; number++) {
        if (!(wanted & register_bit(number)))
            continue;
        unw_word_t value;
        step->unreadable = 0;
        if (unw_get_reg(unwound, arch->dwarf_numbers[number], &value) == 0) {
            register_assign(&caller, number, value);
        } else if (callee->values[REGISTER_SP] - step->unreadable <= arch->frames->red_zone) {
            /* Its slot is just below the stack pointer, so an epilogue has restored it already. */
            caller.known |= callee->known & register_bit(number);
        }
    }
    return caller;
}

static enum native_step take_step(struct step *step, bool is_signal, struct native_cursor *cursor)
{
    const remote_addr copy_end = native_copy_end(cursor->copy);
    unw_cursor_t unwound;
    if (unw_init_remote(&unwound, up_to_date_space(step->unwinder), NULL) != 0)
        return STEP_FAILED;
    int status = unw_step(&unwound);
    if (status < 0)
        return step->unreadable + sizeof(unw_word_t) > copy_end && !is_signal ? STEP_PAST_END
                                                                              : STEP_FAILED;
    if (status == 0)
        return STEP_ROOT;

    /* A signal saves every register. Across a call, only the callee-saved ones keep their values.
     */
    register_mask wanted =
        is_signal ? UINT64_MAX : step->unwinder->arch->frames->callee_saved | NATIVE_PC_AND_SP;
    struct registers caller = read_caller(step, &unwound, wanted);
    if (is_signal)
        return native_step_to_interrupted(step->unwinder, cursor, &caller);
    /* Only an innermost frame can have no size, as vfork does: it returns by a register. */
    remote_addr lowest = cursor->registers.values[REGISTER_SP] + (cursor->is_caller ? 1 : 0);
    if ((caller.known & NATIVE_PC_AND_SP) != NATIVE_PC_AND_SP ||
        caller.values[REGISTER_SP] < lowest)
        return STEP_FAILED;
    cursor->registers = caller;
    cursor->is_caller = true;
    return STEP_MOVED;
}

enum native_step native_step_by_libunwind(struct native_unwinder *unwinder,
                                          struct native_cursor *cursor,
                                          const struct native_site *site)
{
    struct elf_library *library = site->function->library;
    struct step step = {.unwinder = unwinder,
                        .cursor = cursor,
                        .library = library,
                        .image = elf_space_image(unwinder->space, library),
                        .reads_left = READ_LIMIT};
    current = &step;
    enum native_step result = take_step(&step, site->rule.kind == FRAME_SIGNAL, cursor);
    current = NULL;
    return result;
}
