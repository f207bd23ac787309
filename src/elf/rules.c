/* Reducing DWARF's call frame information to a `frame_rule`, which is enough for most frames. */
#include "image_private.h"
#include "rbsample/elf/frames.h"

#include <dwarf.h>

enum {
    FRAME_SIZE_LIMIT = 1 << 30
};

/* Where the caller's value of a register is. */
enum location {
    SAME_VALUE, /* still in the register */
    UNDEFINED,
    ON_STACK,
    ELSEWHERE
};

/* Sets `depth`, the distance below the CFA, only for ON_STACK. */
static enum location find_register(Dwarf_Frame *frame, unsigned column, uint32_t *depth)
{
    Dwarf_Op room[3];
    Dwarf_Op *operations;
    size_t count;
    if (dwarf_frame_register(frame, (int)column, room, &operations, &count) != 0)
        return ELSEWHERE;
    if (count == 0)
        return operations ? UNDEFINED : SAME_VALUE;
    if (count != 2 || operations[0].atom != DW_OP_call_frame_cfa ||
        operations[1].atom != DW_OP_plus_uconst || -operations[1].number > FRAME_SIZE_LIMIT ||
        -operations[1].number < sizeof(uint64_t))
        return ELSEWHERE;
    *depth = (uint32_t)-operations[1].number;
    return ON_STACK;
}

static enum frame_kind find_cfa(const struct arch *arch, Dwarf_Frame *frame, uint64_t address,
                                uint32_t *offset)
{
    const uint64_t sp = arch->dwarf_numbers[REGISTER_SP];
    const uint64_t fp = arch->dwarf_numbers[REGISTER_FP];
    Dwarf_Op *operations;
    size_t count;
    uint64_t base = sp;
    uint64_t distance;
    if (dwarf_frame_cfa(frame, &operations, &count) != 0 || count == 0)
        return FRAME_UNKNOWN;
    if (count == 1 && operations->atom == DW_OP_bregx) {
        base = operations->number;
        distance = operations->number2;
    } else if (!arch->frames->plt_cfa_offset(operations, count, address, &distance)) {
        return FRAME_COMPLEX;
    }
    if ((base != sp && base != fp) || distance > FRAME_SIZE_LIMIT ||
        (distance < sizeof(uint64_t) && !arch->frames->link_register))
        return FRAME_COMPLEX;
    *offset = (uint32_t)distance;
    return base == sp ? FRAME_FROM_SP : FRAME_FROM_FP;
}

static uint32_t deepest_saved(const struct arch *arch, Dwarf_Frame *frame)
{
    uint32_t deepest = 0;
    for (unsigned number = 0; number < arch->register_count; number++) {
        uint32_t depth;
        if ((arch->frames->callee_saved & register_bit(number)) &&
            find_register(frame, arch->dwarf_numbers[number], &depth) == ON_STACK &&
            deepest < depth)
            deepest = depth;
    }
    return deepest;
}

static struct frame_rule rule_of(const struct arch *arch, Dwarf_Frame *frame, uint64_t address)
{
    const unsigned return_column = arch->frames->return_address_column;
    bool is_signal = false;
    if (dwarf_frame_info(frame, NULL, NULL, &is_signal) != (int)return_column)
        return (struct frame_rule){.kind = FRAME_UNKNOWN};
    if (is_signal)
        return (struct frame_rule){.kind = FRAME_SIGNAL};

    struct frame_rule rule = {0};
    enum location return_address = find_register(frame, return_column, &rule.return_depth);
    if (return_address == UNDEFINED)
        return (struct frame_rule){.kind = FRAME_ROOT};
    enum location fp = find_register(frame, arch->dwarf_numbers[REGISTER_FP], &rule.fp_depth);
    bool is_in_link = return_address == SAME_VALUE && arch->frames->link_register;
    if ((return_address != ON_STACK && !is_in_link) || (fp != ON_STACK && fp != SAME_VALUE))
        return (struct frame_rule){.kind = FRAME_COMPLEX};
    rule.kind = find_cfa(arch, frame, address, &rule.offset);
    if (rule.kind == FRAME_FROM_FP)
        rule.saved_depth = deepest_saved(arch, frame);
    return rule;
}

/* Older C libraries, such as the one that conda-forge links with, give _start no unwind entry. */
static bool is_in_start(const struct arch *arch, const struct elf_headers *headers,
                        uint64_t address)
{
    bool is_program = headers->file.e_type == ET_EXEC || elf_headers_find(headers, PT_INTERP);
    return is_program && address - headers->file.e_entry < arch->frames->start_size;
}

static Dwarf_CFI *open_cfi(struct elf_image *image)
{
    const struct elf_file *file = &image->binary.file;
    if (image->rebuilt.elf)
        return dwarf_getcfi_elf(image->rebuilt.elf);
    const Elf_Data *frames = elf_section_bytes(file->elf, ".eh_frame");
    if (frames && frames->d_buf)
        return dwarf_getcfi_elf(file->elf);
    /* With no such section, libdw reads the whole file. */
    Elf *whole = image->unwind.whole_file = elf_handle_open_whole(file->fd);
    return whole ? dwarf_getcfi_elf(whole) : NULL;
}

struct frame_rule elf_image_frame_rule(struct elf_image *image, uint64_t address)
{
    const struct arch *arch = elf_image_arch(image);
    if (!arch)
        return (struct frame_rule){.kind = FRAME_UNKNOWN};
    struct elf_unwind *unwind = &image->unwind;
    if (!unwind->cfi_loaded)
        unwind->cfi = open_cfi(image);
    unwind->cfi_loaded = true;

    SCOPED_FREE Dwarf_Frame *frame = NULL;
    if (unwind->cfi && dwarf_cfi_addrframe(unwind->cfi, address, &frame) == 0)
        return rule_of(arch, frame, address);
    bool is_root = is_in_start(arch, &image->headers, address);
    return (struct frame_rule){.kind = is_root ? FRAME_ROOT : FRAME_UNKNOWN};
}
