/* Holding an ELF file open. */
#include "file.h"

#include <endian.h>
#include <gelf.h>
#include <string.h>
#include <unistd.h>

/* libelf reads a section whole, and a sparse or compressed file can claim any size at no cost. */
enum {
    TABLES_LIMIT = 128 << 20, /* symbols, their names and notes, together */
    DWARF_LIMIT = 512 << 20,
};

static uint64_t size_in_memory(int fd, const GElf_Shdr *header)
{
    Elf64_Chdr start;
    uint64_t inflated = 0;
    if (elf_read_at(fd, header->sh_offset, &start, sizeof start)) {
        /* The older kind of compression has "ZLIB" and then a big-endian size. */
        if (header->sh_flags & SHF_COMPRESSED)
            inflated = start.ch_size;
        else if (memcmp(&start, "ZLIB", 4) == 0)
            inflated = be64toh(memory_word_at((const uint8_t *)&start + 4));
    }
    return inflated > header->sh_size ? inflated : header->sh_size;
}

static bool is_table(Elf *elf, Elf_Scn *section)
{
    (void)elf;
    const Elf64_Shdr *header = elf64_getshdr(section);
    return header && (header->sh_type == SHT_SYMTAB || header->sh_type == SHT_STRTAB ||
                      header->sh_type == SHT_NOTE);
}

static bool is_dwarf(Elf *elf, Elf_Scn *section)
{
    const char *name = elf_section_name(elf, section);
    return strstr(name, "debug") || strstr(name, "eh_frame") || strstr(name, "gdb_index");
}

static void hide_past_limit(Elf *elf, int fd, bool (*counts)(Elf *, Elf_Scn *), uint64_t left)
{
    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
        GElf_Shdr header;
        if (!gelf_getshdr(section, &header) || header.sh_type == SHT_NOBITS ||
            !counts(elf, section))
            continue;
        uint64_t size = size_in_memory(fd, &header);
        if (size <= left) {
            left -= size;
        } else {
            header.sh_type = SHT_NOBITS;
            gelf_update_shdr(section, &header);
        }
    }
}

/* The size is asked after libelf has noted it, so that the file cannot grow in between. */
static bool read_whole(Elf *elf, int fd)
{
    return lseek(fd, 0, SEEK_END) <= ELF_WHOLE_FILE_LIMIT && elf_rawfile(elf, NULL);
}

static Elf *open_handle(int fd, bool is_whole)
{
    /* A count of zero means over 65,279 sections, for each of which libelf would allocate. */
    Elf64_Ehdr file;
    if (!elf_read_at(fd, 0, &file, sizeof file) || file.e_ident[EI_CLASS] != ELFCLASS64 ||
        (file.e_shoff && !file.e_shnum))
        return NULL;
    (void)elf_version(EV_CURRENT);
    Elf *elf = elf_begin(fd, ELF_C_READ, NULL);
    if (!elf || elf_kind(elf) != ELF_K_ELF || !elf64_getehdr(elf) ||
        (is_whole && !read_whole(elf, fd))) {
        elf_end(elf);
        return NULL;
    }
    /* In this order, since the names of the sections are in one of the tables. */
    hide_past_limit(elf, fd, is_table, TABLES_LIMIT);
    hide_past_limit(elf, fd, is_dwarf, DWARF_LIMIT);
    return elf;
}

Elf *elf_handle_open(int fd)
{
    return open_handle(fd, false);
}

Elf *elf_handle_open_whole(int fd)
{
    return open_handle(fd, true);
}

const char *elf_section_name(Elf *elf, Elf_Scn *section)
{
    size_t names;
    const Elf64_Shdr *header = elf64_getshdr(section);
    if (!header || elf_getshdrstrndx(elf, &names) != 0)
        return "";
    const char *name = elf_strptr(elf, names, header->sh_name);
    return name ? name : "";
}

Elf_Scn *elf_section_named(Elf *elf, const char *wanted)
{
    for (Elf_Scn *section = NULL; elf && (section = elf_nextscn(elf, section));)
        if (strcmp(elf_section_name(elf, section), wanted) == 0)
            return section;
    return NULL;
}

const Elf_Data *elf_section_bytes(Elf *elf, const char *wanted)
{
    Elf_Scn *section = elf_section_named(elf, wanted);
    return section ? elf_rawdata(section, NULL) : NULL;
}

bool elf_file_adopt(struct elf_file *file, int fd, const char *path)
{
    Elf *elf = fd < 0 ? NULL : elf_handle_open(fd);
    if (!elf) {
        fd_release(&fd);
        return false;
    }
    *file = (struct elf_file){.path = xstrdup(path), .fd = fd, .elf = elf};
    return true;
}

void elf_file_close(struct elf_file *file)
{
    if (!file->elf)
        return;
    elf_end(file->elf);
    fd_release(&file->fd);
    free(file->path);
    *file = (struct elf_file){0};
}

void elf_source_close(struct elf_source *source)
{
    elf_file_close(&source->file);
    elf_file_close(&source->shared);
}
