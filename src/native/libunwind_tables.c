/*
 * libunwind-ptrace locates a library's unwind table from its ELF headers, and searches it.
 *
 * Left to itself it would get those headers by opening the path in /proc/PID/maps. The target
 * chooses that path, so it may be a FIFO, a link out of its container or a damaged file, and the
 * library checks for none of these. The vdso and deleted files have no path at all. So this file
 * replaces the one function that opens the path, and hands over headers that were checked already.
 */
#include "libunwind_tables.h"
#include "rbsample/base/alloc.h"
#include "rbsample/elf/frames.h"

#include <elf.h>
#include <sys/mman.h>

/* The parts of an ELF file that libunwind-ptrace reads. Addresses count from the library's start.
 */
struct elf_outline {
    Elf64_Ehdr file;
    Elf64_Phdr code;
    Elf64_Phdr table;
    struct elf_frame_table_header table_header;
};

/* libunwind's own `struct elf_image`. It unmaps the bytes when it has done with them. */
struct mapped_file {
    void *bytes;
    size_t size;
};

/* No installed header declares these. They are the same from libunwind 1.3 to 1.8. */
int UNW_OBJ(get_elf_image)(struct mapped_file *file, pid_t pid, unw_word_t address,
                           unsigned long *start, unsigned long *offset, char *path,
                           size_t path_size);
void UNW_OBJ(get_exe_image_path)(char *path);

/* get_elf_image takes no argument of ours. */
static _Thread_local const struct native_table_query *current_query;

static struct elf_outline outline_of(const struct elf_library *library,
                                     const struct elf_frame_table *table)
{
    return (struct elf_outline){
        .file = {.e_ident = {ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, ELFDATA2LSB,
                             EV_CURRENT},
                 .e_phoff = offsetof(struct elf_outline, code),
                 .e_phentsize = sizeof(Elf64_Phdr),
                 .e_phnum = 2},
        .code = {.p_type = PT_LOAD, .p_flags = PF_X, .p_memsz = library->end - library->start},
        .table = {.p_type = PT_GNU_EH_FRAME,
                  .p_offset = offsetof(struct elf_outline, table_header),
                  .p_vaddr = table->address + library->bias - library->start},
        .table_header = table->header,
    };
}

int UNW_OBJ(get_elf_image)(struct mapped_file *file, pid_t pid, unw_word_t address,
                           unsigned long *start, unsigned long *offset, char *path,
                           size_t path_size)
{
    (void)pid, (void)address;
    struct elf_frame_table table;
    if (!current_query || !elf_image_frame_table(current_query->image, &table))
        return -1;
    struct elf_outline *outline =
        mmap(NULL, sizeof *outline, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (outline == MAP_FAILED)
        return -1;
    *outline = outline_of(current_query->library, &table);
    *file = (struct mapped_file){outline, sizeof *outline};
    *start = current_query->library->start;
    *offset = 0;
    if (path_size > 0)
        *path = '\0'; /* or some builds would open it, to look for .debug_frame */
    return 0;
}

/*
 * libunwind's archive has this in the same object as get_elf_image, so a static link needs both or
 * neither. It serves only a program that unwinds itself, and does here what it does there.
 */
void UNW_OBJ(get_exe_image_path)(char *path)
{
    static const char own_program[] = "/proc/self/exe";
    memcpy(path, own_program, sizeof own_program);
}

bool native_tables_find(struct native_tables *tables, unw_addr_space_t space,
                        const struct native_table_query *query, unw_proc_info_t *entry)
{
    struct native_table_row *row = table_put(&tables->by_library, &query->library, NULL);
    /* No process has the id 0, so even a libunwind that bypassed the above could open nothing. */
    if (!row->state)
        row->state = _UPT_create(0);
    if (!row->state)
        abort(); /* out of memory */
    current_query = query;
    int status = _UPT_find_proc_info(space, query->address, entry, query->needs_rules, row->state);
    current_query = NULL;
    return status == 0;
}

void native_tables_free(struct native_tables *tables)
{
    vec_each (row, &tables->by_library)
        _UPT_destroy(row->state);
    table_free(&tables->by_library);
}
