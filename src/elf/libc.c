/* Telling the C libraries apart. */
#include "image_private.h"
#include "rbsample/base/text.h"
#include "rbsample/elf/space.h"

bool elf_library_is_libc(const struct elf_library *library)
{
    const char *name = text_base_name(library->path);
    return text_starts_with(name, "libc.") || text_starts_with(name, "libc-") ||
           text_starts_with(name, "libpthread") || text_starts_with(name, "ld-musl-");
}

/* glibc's start-up code gives every program a note that names the oldest kernel that it runs on. */
static bool has_abi_note(struct elf_image *image)
{
    static const struct {
        Elf64_Nhdr header;
        char name[sizeof ELF_NOTE_GNU];
    } note = {{sizeof ELF_NOTE_GNU, 4 * sizeof(uint32_t), NT_GNU_ABI_TAG}, ELF_NOTE_GNU};
    for (size_t at = 0; at < image->headers.file.e_phnum; at++) {
        const Elf64_Phdr *program = &image->headers.programs[at];
        SCOPED_FREE uint8_t *notes =
            program->p_type == PT_NOTE
                ? elf_image_copy(image, program->p_vaddr, program->p_filesz, 1)
                : NULL;
        if (notes && memmem(notes, program->p_filesz, &note, sizeof note))
            return true;
    }
    return false;
}

bool elf_image_is_standalone(struct elf_image *image)
{
    return elf_image_exports(image)->needed.count == 0;
}

/* musl is libc.so unless it is Alpine's, which is libc.musl-x86_64.so.1. glibc is libc.so.6. */
enum c_library elf_image_libc(struct elf_image *image)
{
    const struct elf_exports *exports = elf_image_exports(image);
    vec_each (offset, &exports->needed) {
        const char *name = *offset < exports->names_size ? exports->names + *offset : "";
        if (strcmp(name, "libc.so") == 0 || text_starts_with(name, "libc.musl-"))
            return LIBC_MUSL;
    }
    return elf_image_is_standalone(image) && !has_abi_note(image) ? LIBC_MUSL : LIBC_GNU;
}

const char *c_library_name(enum c_library libc)
{
    static const char *const names[] = {[LIBC_GNU] = "gnu", [LIBC_MUSL] = "musl"};
    return names[libc];
}
