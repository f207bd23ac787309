/* The daemon's files of one kind, and the disk space that they take. Times are Unix times. */
#pragma once

#include "rbsample/base/clock.h"
#include "rbsample/base/vec.h"

enum {
    DISK_BLOCK = 4096
};

struct listed_file {
    char *path;
    nanoseconds start;
    nanoseconds end;
    uint64_t bytes; /* of disk */
};

/* It starts zeroed. */
struct file_list {
    VEC(struct listed_file) files; /* oldest first */
    uint64_t bytes;
};

/* The disk space of a file of this size. */
uint64_t file_disk_cost(uint64_t size);

/* Takes over the path. */
void file_list_add(struct file_list *list, struct listed_file file);
/* Adds the folder's files of a kind from names.h. One that a power cut left empty is deleted. */
void file_list_scan(struct file_list *list, const char *folder, const char *kind);
/* From the disk too. */
void file_list_delete_oldest(struct file_list *list);
/* Leaves the list empty, and the files as they are. */
/* For a file that is about to be replaced. It stays on disk. */
void file_list_forget(struct file_list *list, const char *path);
/* Oldest first, after files of more than one kind have been found. */
void file_list_sort(struct file_list *list);
void file_list_free(struct file_list *list);
