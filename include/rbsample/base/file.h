/* Opening files that cannot be trusted, and replacing files without ever showing half of one. */
#pragma once

#include "rbsample/base/error.h"

#include <stddef.h>

/*
 * Opens a regular file for reading, or gives -1 with errno set. A device or a FIFO is refused
 * without being opened. `directory` is as for openat.
 */
int file_open_regular(int directory, const char *path);
/* The same for a file that is already held by an O_PATH descriptor, which this closes. */
int file_reopen_regular(int path_fd);

/* All that is left to read, NUL-terminated; or NULL with errno set, to EFBIG past `limit`. */
char *file_read_all(int fd, size_t limit, size_t *length);
/* Fails with errno set. */
bool file_write_all(int fd, const void *bytes, size_t size);

/* Makes a folder and those above it, as `mkdir -p` does. The remedy is left to the caller. */
bool file_make_folders(const char *path, struct error *error);

/*
 * A new file, written beside its final name and renamed over it. A link at that name is replaced,
 * not followed, unless the name is an existing device or pipe of the user's choosing. A file that
 * is replaced passes on its mode, and its owner, group and ACL as far as we may set them.
 */
struct output_file {
    int fd;
    bool unnamed; /* it has no name on disk yet, so that being killed leaves nothing behind */
    char *path;
    char *temporary; /* NULL once renamed, and for a device or pipe */
};

/* `chosen` says that the user typed this name, so that it may be `/dev/stdout` or a FIFO. */
bool output_file_open(struct output_file *file, const char *path, bool chosen, struct error *error);
/* Gives the file its final name. The descriptor stays open, so a log can go on growing. */
bool output_file_commit(struct output_file *file, struct error *error);
/* Removes the file unless it was committed. Does nothing to a zeroed one. */
void output_file_close(struct output_file *file);
