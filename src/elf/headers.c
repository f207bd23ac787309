/* The ELF header, the program headers and the build id. */
#include "rbsample/elf/headers.h"
#include "rbsample/base/alloc.h"

#include <stdio.h>
#include <unistd.h>

enum {
    NOTES_LIMIT = 2048
};

struct file_memory {
    struct memory memory;
    int fd;
};

bool elf_read_at(int fd, uint64_t offset, void *into, size_t size)
{
    return offset <= INT64_MAX && pread(fd, into, size, (off_t)offset) == (ssize_t)size;
}

static size_t read_file(struct memory *memory, const struct memory_range *ranges, size_t count)
{
    int fd = CONTAINER_OF(memory, struct file_memory, memory)->fd;
    size_t done = 0;
    while (done < count &&
           elf_read_at(fd, ranges[done].address, ranges[done].bytes, ranges[done].size))
        done++;
    return done;
}

struct elf_build_id elf_build_id_of(const uint8_t *bytes, size_t size)
{
    struct elf_build_id id = {0};
    for (size_t at = 0; size <= ELF_BUILD_ID_LIMIT && at < size; at++)
        (void)snprintf(id.hex + 2 * at, 3, "%02x", bytes[at]);
    return id;
}

static size_t round_up(size_t size, size_t alignment)
{
    return (size + alignment - 1) & ~(alignment - 1);
}

static struct elf_build_id read_build_id(struct memory *memory, remote_addr address,
                                         const Elf64_Phdr *program)
{
    uint8_t notes[NOTES_LIMIT];
    size_t size = program->p_filesz < sizeof notes ? program->p_filesz : sizeof notes;
    size_t alignment = program->p_align == 8 ? 8 : 4;
    if (!memory_read(memory, address, notes, size))
        size = 0;
    for (size_t at = 0; at + sizeof(Elf64_Nhdr) <= size;) {
        Elf64_Nhdr note;
        memcpy(&note, notes + at, sizeof note);
        size_t name = at + sizeof note;
        size_t body = round_up(name + note.n_namesz, alignment);
        if (body + note.n_descsz > size)
            break;
        if (note.n_type == NT_GNU_BUILD_ID && note.n_namesz == sizeof ELF_NOTE_GNU &&
            memcmp(notes + name, ELF_NOTE_GNU, sizeof ELF_NOTE_GNU) == 0)
            return elf_build_id_of(notes + body, note.n_descsz);
        at = round_up(body + note.n_descsz, alignment);
    }
    return (struct elf_build_id){0};
}

static bool is_supported(const Elf64_Ehdr *file)
{
    return memcmp(file->e_ident, ELFMAG, SELFMAG) == 0 && file->e_ident[EI_CLASS] == ELFCLASS64 &&
           file->e_ident[EI_DATA] == ELFDATA2LSB &&
           (file->e_type == ET_EXEC || file->e_type == ET_DYN) &&
           file->e_phentsize == sizeof(Elf64_Phdr) && file->e_phnum <= ELF_PROGRAM_LIMIT;
}

static bool read_headers(struct elf_headers *headers, struct memory *memory, remote_addr start,
                         bool loaded)
{
    memset(headers, 0, sizeof *headers);
    if (!memory_read(memory, start, &headers->file, sizeof headers->file) ||
        !is_supported(&headers->file) ||
        !memory_read(memory, start + headers->file.e_phoff, headers->programs,
                     headers->file.e_phnum * sizeof(Elf64_Phdr)))
        return false;
    const Elf64_Phdr *first = elf_headers_find(headers, PT_LOAD);
    if (!first)
        return false;
    headers->base = first->p_vaddr - first->p_offset;

    for (size_t at = 0; at < headers->file.e_phnum && !*headers->build_id.hex; at++) {
        const Elf64_Phdr *program = &headers->programs[at];
        uint64_t offset = loaded ? program->p_vaddr - headers->base : program->p_offset;
        if (program->p_type == PT_NOTE)
            headers->build_id = read_build_id(memory, start + offset, program);
    }
    return true;
}

bool elf_headers_from_file(struct elf_headers *headers, int fd)
{
    struct file_memory file = {{.read = read_file}, fd};
    return read_headers(headers, &file.memory, 0, false);
}

bool elf_headers_from_memory(struct elf_headers *headers, struct memory *memory, remote_addr start)
{
    return read_headers(headers, memory, start, true);
}

bool elf_headers_match(const struct elf_headers *one, const struct elf_headers *other)
{
    if (*one->build_id.hex || *other->build_id.hex)
        return strcmp(one->build_id.hex, other->build_id.hex) == 0;
    return memcmp(&one->file, &other->file, sizeof one->file) == 0 &&
           memcmp(one->programs, other->programs, sizeof one->programs) == 0;
}

const Elf64_Phdr *elf_headers_find(const struct elf_headers *headers, uint32_t type)
{
    for (size_t at = 0; at < headers->file.e_phnum; at++)
        if (headers->programs[at].p_type == type)
            return &headers->programs[at];
    return NULL;
}
