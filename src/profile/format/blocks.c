/* The framing of a recording: its preamble, and its checksummed blocks. */
#include "blocks.h"
#include "rbsample/base/file.h"

#include <endian.h>
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zlib.h>

/* Reads the first `size` bytes at the reader's offset into `stored`. */
static enum block_status read_stored(struct block_reader *reader, size_t size)
{
    if (size > reader->size - reader->offset)
        return BLOCK_CUT;
    vec_reserve(&reader->stored, size);
    for (size_t done = 0; done < size;) {
        ssize_t got = pread(reader->input.fd, reader->stored.items + done, size - done,
                            (off_t)(reader->offset + done));
        if (got == 0)
            return BLOCK_CUT;
        if (got < 0 && errno != EINTR)
            return BLOCK_UNREADABLE;
        if (got > 0)
            done += (size_t)got;
    }
    return BLOCK_READ;
}

bool profile_is_recording(const char *path)
{
    SCOPED_FD int fd = file_open_regular(AT_FDCWD, path);
    char magic[WIRE_MAGIC_SIZE];
    return fd >= 0 && pread(fd, magic, sizeof magic, 0) == sizeof magic &&
           memcmp(magic, WIRE_MAGIC, sizeof magic) == 0;
}

bool block_reader_open(struct block_reader *reader, struct profile_input input, struct error *error)
{
    *reader = (struct block_reader){.input = input};
    struct stat file;
    enum block_status status = BLOCK_UNREADABLE;
    if (fstat(input.fd, &file) == 0) {
        reader->size = (uint64_t)file.st_size;
        status = read_stored(reader, WIRE_PREAMBLE_SIZE);
    }
    if (status == BLOCK_UNREADABLE)
        return error_set(error, "cannot read %s: %s", input.name, strerror(errno));
    if (status != BLOCK_READ || memcmp(reader->stored.items, WIRE_MAGIC, WIRE_MAGIC_SIZE) != 0) {
        error_set(error, "%s is %s", input.name,
                  reader->size ? "not an rbsample recording" : "empty");
        return error_remedy(error, "Give the .rbsample file that `rbsample record` wrote.");
    }
    uint32_t version;
    memcpy(&version, reader->stored.items + WIRE_MAGIC_SIZE, sizeof version);
    if (le32toh(version) != WIRE_VERSION) {
        error_set(error, "%s is a recording of version %u, and this rbsample reads version %d",
                  input.name, le32toh(version), WIRE_VERSION);
        return error_remedy(error, "Read it with the rbsample that wrote it, or a newer one.");
    }
    reader->offset = WIRE_PREAMBLE_SIZE;
    return true;
}

void block_reader_close(struct block_reader *reader)
{
    vec_free(&reader->stored);
    vec_free(&reader->plain);
}

enum block_status block_reader_next(struct block_reader *reader, struct wire_reader *records)
{
    if (reader->offset == reader->size)
        return BLOCK_NONE;
    struct wire_block head;
    enum block_status status = read_stored(reader, sizeof head);
    if (status != BLOCK_READ)
        return status;
    memcpy(&head, reader->stored.items, sizeof head);
    size_t stored_size = le32toh(head.stored_size);
    size_t plain_size = le32toh(head.plain_size);
    if (stored_size > WIRE_BLOCK_LIMIT || plain_size > WIRE_BLOCK_LIMIT)
        return BLOCK_DAMAGED;

    size_t size = sizeof head + stored_size;
    status = read_stored(reader, size);
    if (status != BLOCK_READ)
        return status;
    if (wire_checksum(reader->stored.items, size, reader->number) != le64toh(head.checksum))
        return BLOCK_DAMAGED;
    vec_reserve(&reader->plain, plain_size);
    uLongf got = plain_size;
    int result =
        uncompress(reader->plain.items, &got, reader->stored.items + sizeof head, stored_size);
    if (result != Z_OK || got != plain_size)
        return BLOCK_DAMAGED;

    reader->offset += size;
    reader->number++;
    *records = (struct wire_reader){.at = reader->plain.items, .end = reader->plain.items + got};
    return BLOCK_READ;
}
