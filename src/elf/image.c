/* Opening an image, from a file or from a process's memory, and reading its bytes. */
#include "image_private.h"
#include "rbsample/base/file.h"

#include <errno.h>
#include <fcntl.h>
#include <stdatomic.h>

enum {
    REBUILT_LIMIT = 256 << 20,
    COPY_LIMIT = 64 << 20
};

/* Images need no common owner, so only a counter can tell them all apart. */
static uint64_t next_serial(void)
{
    static atomic_uint_fast64_t last_serial;
    return atomic_fetch_add(&last_serial, 1) + 1;
}

static struct elf_image *image_new(const struct elf_headers *headers)
{
    struct elf_image *image = xcalloc(1, sizeof *image);
    image->references = 1;
    image->serial = next_serial();
    image->headers = *headers;
    for (size_t at = 0; at < headers->file.e_phnum; at++) {
        const Elf64_Phdr *program = &headers->programs[at];
        if (program->p_type == PT_LOAD)
            image->segments[image->segment_count++] = (struct elf_segment){
                program->p_vaddr, program->p_memsz, (program->p_flags & PF_W) != 0,
                (program->p_flags & PF_X) != 0};
    }
    return image;
}

struct elf_image *elf_image_from_file(int fd, const char *path)
{
    struct elf_file file = {0};
    struct elf_headers headers;
    if (!elf_file_adopt(&file, fd, path) || !elf_headers_from_file(&headers, file.fd)) {
        elf_file_close(&file);
        return NULL;
    }
    struct elf_image *image = image_new(&headers);
    image->binary.file = file;
    return image;
}

/* Zero when it is beyond belief. */
static size_t rebuilt_size(const struct elf_headers *headers)
{
    size_t size = sizeof headers->file;
    for (size_t at = 0; at < headers->file.e_phnum; at++) {
        const Elf64_Phdr *program = &headers->programs[at];
        if (program->p_type != PT_LOAD)
            continue;
        if (program->p_offset > REBUILT_LIMIT || program->p_filesz > REBUILT_LIMIT)
            return 0;
        if (size < program->p_offset + program->p_filesz)
            size = program->p_offset + program->p_filesz;
    }
    return size <= REBUILT_LIMIT ? size : 0;
}

static bool rebuild(struct elf_rebuilt *rebuilt, const struct elf_headers *headers,
                    struct memory *memory)
{
    rebuilt->size = rebuilt_size(headers);
    if (!rebuilt->size)
        return false;
    rebuilt->bytes = xcalloc(rebuilt->size, 1);
    for (size_t at = 0; at < headers->file.e_phnum; at++) {
        const Elf64_Phdr *program = &headers->programs[at];
        if (program->p_type == PT_LOAD && program->p_filesz > 0 &&
            !memory_read(memory, rebuilt->bias + program->p_vaddr,
                         rebuilt->bytes + program->p_offset, program->p_filesz))
            return false;
    }
    /* Section headers are not loaded. With none, libdw goes by PT_GNU_EH_FRAME. */
    Elf64_Ehdr file = headers->file;
    file.e_shoff = 0;
    file.e_shnum = 0;
    file.e_shstrndx = SHN_UNDEF;
    memcpy(rebuilt->bytes, &file, sizeof file);
    (void)elf_version(EV_CURRENT);
    rebuilt->elf = elf_memory((char *)rebuilt->bytes, rebuilt->size);
    return rebuilt->elf != NULL;
}

struct elf_image *elf_image_from_memory(const struct elf_headers *headers, struct memory *memory,
                                        remote_addr start)
{
    struct elf_image *image = image_new(headers);
    image->rebuilt.bias = start - headers->base;
    if (rebuild(&image->rebuilt, headers, memory))
        return image;
    elf_image_release(image);
    return NULL;
}

void elf_image_find_debug(struct elf_image *image, const char *path, struct address_space *process)
{
    elf_debug_find(&image->debug.file, &image->headers.build_id, image->binary.file.elf, path,
                   process);
    elf_debug_find_shared(&image->binary, process);
    elf_debug_find_shared(&image->debug, process);
}

void elf_image_find_fetched(struct elf_image *image)
{
    if (!elf_debug_find_fetched(&image->debug, &image->headers.build_id))
        return;
    image->serial = next_serial();
    image->symbols.loaded = false;
    image->symbols.functions.count = image->symbols.data.count = 0;
    image->inferred.bounds.count = 0;
}

struct elf_image *elf_image_open(const char *path, struct error *error)
{
    int fd = file_open_regular(AT_FDCWD, path);
    if (fd < 0) {
        error_set(error, "cannot read %s: %s", path,
                  errno == EINVAL ? "not a regular file" : strerror(errno));
        return NULL;
    }
    struct elf_image *image = elf_image_from_file(fd, path);
    if (!image) {
        error_set(error, "%s is not a 64-bit ELF executable or shared library", path);
        error_remedy(error, "Name the binary itself, not a script that starts it.");
        return NULL;
    }
    /* A debug link is relative to the file, not to a symbolic link that leads there. */
    SCOPED_FREE char *real_path = realpath(path, NULL);
    elf_image_find_debug(image, real_path ? real_path : path, NULL);
    return image;
}

void elf_image_release(struct elf_image *image)
{
    if (!image || --image->references > 0)
        return;
    if (image->unwind.cfi)
        dwarf_cfi_end(image->unwind.cfi);
    elf_end(image->unwind.whole_file);
    free(image->unwind.entries);
    vec_free(&image->inferred.bounds);
    table_free(&image->inferred.callees);
    free(image->exports.symbols);
    free(image->exports.names);
    vec_free(&image->exports.needed);
    vec_free(&image->symbols.functions);
    vec_free(&image->symbols.data);
    elf_source_close(&image->binary);
    elf_source_close(&image->debug);
    elf_end(image->rebuilt.elf);
    free(image->rebuilt.bytes);
    free(image);
}

uint64_t elf_image_serial(const struct elf_image *image)
{
    return image->serial;
}

const struct arch *elf_image_arch(const struct elf_image *image)
{
    return arch_for_machine(image->headers.file.e_machine);
}

const char *elf_image_build_id(const struct elf_image *image)
{
    return image->headers.build_id.hex;
}

const struct elf_segment *elf_image_segments(const struct elf_image *image, size_t *count)
{
    *count = image->segment_count;
    return image->segments;
}

static bool file_offset(const struct elf_image *image, uint64_t address, size_t size,
                        uint64_t *offset)
{
    for (size_t at = 0; at < image->headers.file.e_phnum; at++) {
        const Elf64_Phdr *program = &image->headers.programs[at];
        uint64_t inside = address - program->p_vaddr;
        if (program->p_type == PT_LOAD && inside < program->p_filesz &&
            size <= program->p_filesz - inside) {
            *offset = program->p_offset + inside;
            return true;
        }
    }
    return false;
}

bool elf_image_read(struct elf_image *image, uint64_t address, void *into, size_t size)
{
    uint64_t offset;
    if (!file_offset(image, address, size, &offset))
        return false;
    if (!image->rebuilt.bytes)
        return elf_read_at(image->binary.file.fd, offset, into, size);
    memcpy(into, image->rebuilt.bytes + offset, size);
    return true;
}

void *elf_image_copy(struct elf_image *image, uint64_t address, size_t count, size_t item_size)
{
    uint64_t offset;
    if (count > COPY_LIMIT / item_size || !file_offset(image, address, count * item_size, &offset))
        return NULL;
    uint8_t *bytes = xcalloc(count * item_size + 1, 1);
    if (elf_image_read(image, address, bytes, count * item_size))
        return bytes;
    free(bytes);
    return NULL;
}
