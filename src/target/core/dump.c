/* Reading a core's program headers and notes, as Linux's binfmt_elf.c and gdb's gcore write them.
 */
#include "dump.h"
#include "rbsample/base/alloc.h"
#include "rbsample/base/rights.h"
#include "rbsample/base/text.h"

#include <errno.h>
#include <gelf.h>
#include <sys/procfs.h>
#include <sys/stat.h>

enum {
    /* Linux allows 65,530 mappings unless vm.max_map_count is raised. */
    SEGMENT_LIMIT = 1 << 20,
    /* A thread takes about 4 kB of notes, or 12 kB with the largest vector registers. */
    NOTES_LIMIT = 256 << 20,
};

struct note {
    const uint8_t *bytes;
    size_t size;
};

DEFINE_SCOPED(Elf, elf_end)

/* Up to the registers, these notes are laid out alike on every 64-bit processor. */
static void read_thread(struct core_dump *dump, struct note note)
{
    struct elf_prstatus status;
    struct register_set set = {0};
    size_t head = offsetof(struct elf_prstatus, pr_reg);
    if (note.size < head + dump->arch->register_set_size)
        return;
    memcpy(&status, note.bytes, head);
    memcpy(&set, note.bytes + head, dump->arch->register_set_size);
    struct core_thread thread = {
        .tid = status.pr_pid,
        .signal = status.pr_cursig,
        .set = set,
    };
    dump->arch->read_registers(&set, &thread.registers);
    vec_push(&dump->threads, thread);
}

static void read_process(struct core_dump *dump, struct note note)
{
    struct elf_prpsinfo info;
    if (note.size < sizeof info || dump->title)
        return;
    memcpy(&info, note.bytes, sizeof info);
    size_t length = strnlen(info.pr_psargs, sizeof info.pr_psargs);
    while (length > 0 && info.pr_psargs[length - 1] == ' ')
        length--;
    dump->pid = info.pr_pid;
    dump->title = text_clean_name(info.pr_psargs, length);
}

static void read_auxiliary_vector(struct core_dump *dump, struct note note)
{
    for (size_t at = 0; at + sizeof(Elf64_auxv_t) <= note.size; at += sizeof(Elf64_auxv_t)) {
        if (memory_word_at(note.bytes + at) == AT_SYSINFO_EHDR)
            dump->vdso = memory_word_at(note.bytes + at + sizeof(uint64_t));
    }
}

/* A count, a page size, that many triples of start, end and offset in pages, and then the paths. */
static void read_files(struct core_dump *dump, struct note note)
{
    enum {
        WORD = sizeof(uint64_t),
        HEAD = 2 * WORD,
        TRIPLE = 3 * WORD
    };
    uint64_t count = note.size >= HEAD ? memory_word_at(note.bytes) : 0;
    if (count == 0 || count > SEGMENT_LIMIT || count > (note.size - HEAD) / TRIPLE)
        return;
    uint64_t page_size = memory_word_at(note.bytes + WORD);
    size_t path_at = HEAD + count * TRIPLE;
    for (const uint8_t *triple = note.bytes + HEAD; count-- > 0 && path_at < note.size;
         triple += TRIPLE) {
        char *path = xstrndup((const char *)note.bytes + path_at, note.size - path_at);
        path_at += strlen(path) + 1;
        if (text_ends_with(path, " (deleted)"))
            path[strlen(path) - strlen(" (deleted)")] = '\0';
        vec_push(&dump->ranges, {memory_word_at(triple), memory_word_at(triple + WORD),
                                 memory_word_at(triple + 2 * WORD) * page_size, path});
    }
}

static void read_notes(struct core_dump *dump, Elf *elf, uint64_t offset, size_t size)
{
    Elf_Data *data = elf_getdata_rawchunk(elf, (int64_t)offset, size, ELF_T_NHDR);
    GElf_Nhdr header;
    size_t name_at;
    size_t body_at;
    for (size_t at = 0; data && (at = gelf_getnote(data, at, &header, &name_at, &body_at));) {
        const uint8_t *bytes = data->d_buf;
        struct note note = {bytes + body_at, header.n_descsz};
        dump->is_from_debugger |=
            header.n_namesz == sizeof "GDB" && memcmp(bytes + name_at, "GDB", sizeof "GDB") == 0;
        if (header.n_namesz != sizeof "CORE" || memcmp(bytes + name_at, "CORE", sizeof "CORE") != 0)
            continue;
        if (header.n_type == NT_PRSTATUS)
            read_thread(dump, note);
        else if (header.n_type == NT_PRPSINFO)
            read_process(dump, note);
        else if (header.n_type == NT_AUXV)
            read_auxiliary_vector(dump, note);
        else if (header.n_type == NT_FILE)
            read_files(dump, note);
    }
}

static uint64_t smaller(uint64_t one, uint64_t other)
{
    return one < other ? one : other;
}

static void read_programs(struct core_dump *dump, Elf *elf, uint64_t file_size)
{
    size_t count = 0;
    uint64_t notes_left = NOTES_LIMIT;
    elf_getphdrnum(elf, &count);
    GElf_Phdr program;
    for (int at = 0;
         (size_t)at < count && count <= SEGMENT_LIMIT && gelf_getphdr(elf, at, &program); at++) {
        uint64_t present = program.p_offset < file_size
                               ? smaller(program.p_filesz, file_size - program.p_offset)
                               : 0;
        if (program.p_filesz > present && program.p_offset + program.p_filesz > dump->full_size)
            dump->full_size = program.p_offset + program.p_filesz;
        if (program.p_type == PT_NOTE && present > 0 && present <= notes_left) {
            notes_left -= present;
            read_notes(dump, elf, program.p_offset, present);
        }
        remote_addr end = program.p_vaddr + program.p_memsz;
        if (program.p_type == PT_LOAD && end > program.p_vaddr)
            vec_push(&dump->segments, {program.p_vaddr, end, program.p_offset,
                                       smaller(program.p_filesz, program.p_memsz),
                                       program.p_flags & PF_W, program.p_flags & PF_X});
    }
}

/* Segments and ranges both begin with their start and their end. */
struct extent {
    remote_addr start;
    remote_addr end;
};

static struct extent extent_of(const void *item)
{
    struct extent extent;
    memcpy(&extent, item, sizeof extent);
    return extent;
}

static int compare_starts(const void *left, const void *right)
{
    remote_addr one = extent_of(left).start;
    remote_addr other = extent_of(right).start;
    return (one > other) - (one < other);
}

static int compare_with_extent(const void *address, const void *item)
{
    remote_addr wanted = *(const remote_addr *)address;
    return wanted < extent_of(item).start ? -1 : wanted >= extent_of(item).end;
}

static bool refuse_kind(const char *path, struct error *error)
{
    error_set(error, "%s is not the core file of a 64-bit Linux process", path);
    return error_remedy(error, "If it is compressed, unpack it first. Under systemd, `coredumpctl "
                               "dump -o FILE` gives a plain one.");
}

void core_dump_sort(struct core_dump *dump)
{
    if (dump->segments.count)
        qsort(dump->segments.items, dump->segments.count, vec_item_size(&dump->segments),
              compare_starts);
    if (dump->ranges.count)
        qsort(dump->ranges.items, dump->ranges.count, vec_item_size(&dump->ranges), compare_starts);
}

bool core_dump_read(struct core_dump *dump, const char *path, struct error *error)
{
    *dump = (struct core_dump){.fd = rights_open(&(struct rights){.holder = RIGHTS_OF_SELF}, path)};
    struct stat status;
    if (dump->fd < 0 || fstat(dump->fd, &status) != 0)
        return error_set(error, "cannot read %s: %s", path,
                         errno == EINVAL ? "it is not a regular file" : strerror(errno));
    elf_version(EV_CURRENT);
    SCOPED(elf_end_scoped) Elf *elf = elf_begin(dump->fd, ELF_C_READ, NULL);
    GElf_Ehdr header;
    if (!elf || !gelf_getehdr(elf, &header) || header.e_type != ET_CORE ||
        gelf_getclass(elf) != ELFCLASS64 || header.e_ident[EI_DATA] != ELFDATA2LSB)
        return refuse_kind(path, error);
    dump->arch = arch_for_machine(header.e_machine);
    if (!dump->arch)
        return error_set(error, "%s is from a processor that rbsample does not know (e_machine %u)",
                         path, header.e_machine);
    dump->size = dump->full_size = (uint64_t)status.st_size;
    read_programs(dump, elf, dump->size);
    core_dump_sort(dump);
    return true;
}

void core_dump_free(struct core_dump *dump)
{
    vec_each (range, &dump->ranges)
        free(range->path);
    vec_free(&dump->ranges);
    vec_free(&dump->segments);
    vec_free(&dump->threads);
    free(dump->title);
    fd_release(&dump->fd);
}

const struct core_segment *core_dump_segment(const struct core_dump *dump, remote_addr address)
{
    if (!dump->segments.count)
        return NULL;
    return bsearch(&address, dump->segments.items, dump->segments.count,
                   vec_item_size(&dump->segments), compare_with_extent);
}

const struct core_file_range *core_dump_range(const struct core_dump *dump, remote_addr address)
{
    if (!dump->ranges.count)
        return NULL;
    return bsearch(&address, dump->ranges.items, dump->ranges.count, vec_item_size(&dump->ranges),
                   compare_with_extent);
}
