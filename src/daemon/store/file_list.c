/* Finding, counting and deleting the files of one kind. */
#include "file_list.h"
#include "rbsample/base/alloc.h"
#include "rbsample/profile/window/names.h"

#include <dirent.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    DIRECTORY_ENTRY = 128
};

uint64_t file_disk_cost(uint64_t size)
{
    return (size + DISK_BLOCK - 1) / DISK_BLOCK * DISK_BLOCK + DIRECTORY_ENTRY;
}

void file_list_add(struct file_list *list, struct listed_file file)
{
    vec_push(&list->files, file);
    list->bytes += file.bytes;
}

void file_list_delete_oldest(struct file_list *list)
{
    struct listed_file *oldest = list->files.items;
    unlink(oldest->path);
    free(oldest->path);
    list->bytes -= oldest->bytes;
    memmove(oldest, oldest + 1, --list->files.count * sizeof *oldest);
}

void file_list_forget(struct file_list *list, const char *path)
{
    size_t kept = 0;
    vec_each (file, &list->files) {
        if (strcmp(file->path, path) != 0) {
            list->files.items[kept++] = *file;
            continue;
        }
        list->bytes -= file->bytes;
        free(file->path);
    }
    list->files.count = kept;
}

static int compare_starts(const void *left, const void *right)
{
    const struct listed_file *one = left;
    const struct listed_file *other = right;
    return (one->start > other->start) - (one->start < other->start);
}

void file_list_sort(struct file_list *list)
{
    if (list->files.count)
        qsort(list->files.items, list->files.count, sizeof *list->files.items, compare_starts);
}

void file_list_free(struct file_list *list)
{
    vec_each (file, &list->files)
        free(file->path);
    vec_free(&list->files);
    *list = (struct file_list){0};
}

/* Names sort by time. */
void file_list_scan(struct file_list *list, const char *folder, const char *kind)
{
    SCOPED_FREE struct dirent **entries = NULL;
    int count = scandir(folder, &entries, NULL, alphasort);
    for (int i = 0; i < count; i++) {
        SCOPED_FREE struct dirent *entry = entries[i];
        SCOPED_FREE char *path = xasprintf("%s/%s", folder, entry->d_name);
        nanoseconds start;
        struct stat status;
        if (!name_parse(path, kind, &start) || lstat(path, &status) != 0 ||
            !S_ISREG(status.st_mode))
            continue;
        if (status.st_size == 0) {
            unlink(path);
            continue;
        }
        if (list->files.count && vec_last(&list->files)->end > start)
            vec_last(&list->files)->end = start + MILLISECOND;
        nanoseconds written = ((nanoseconds)status.st_mtim.tv_sec + 1) * SECOND;
        file_list_add(list,
                      (struct listed_file){xstrdup(path), start, written > start ? written : start,
                                           file_disk_cost((uint64_t)status.st_size)});
    }
}
