/* Parsing /proc/PID/maps. */
#include "rbsample/base/alloc.h"
#include "rbsample/base/text.h"
#include "rbsample/target/live/procfs.h"

#include <sys/sysmacros.h>

/* The number at `*at`, stepping over the one character that ends it. */
static uint64_t take_number(char **at, int base)
{
    uint64_t number = strtoull(*at, at, base);
    if (**at)
        ++*at;
    return number;
}

/* start-end perms offset major:minor inode path */
static bool parse_line(char *line, struct mapping *mapping)
{
    static const char deleted[] = " (deleted)";
    mapping->start = take_number(&line, 16);
    mapping->end = take_number(&line, 16);
    if (strnlen(line, 5) < 5)
        return false;
    mapping->writable = line[1] == 'w';
    mapping->executable = line[2] == 'x';
    line += 5;
    mapping->offset = take_number(&line, 16);
    unsigned major = (unsigned)take_number(&line, 16);
    mapping->device = makedev(major, (unsigned)take_number(&line, 16));
    mapping->inode = take_number(&line, 10);
    line += strspn(line, " ");
    size_t length = strlen(line) - (text_ends_with(line, deleted) ? strlen(deleted) : 0);
    mapping->path = xstrndup(line, length);
    return true;
}

/* gVisor leaves it without a name, and it would pass for a JIT's code. */
static void name_vdso(struct mapping *mapping, const struct mapping *before)
{
    if (*mapping->path || !mapping->executable || mapping->start != before->end ||
        strcmp(before->path, "[vvar]") != 0 || procfs_shows_calls())
        return;
    free(mapping->path);
    mapping->path = xstrdup("[vdso]");
}

bool procfs_read_maps(int directory, mapping_list *mappings)
{
    SCOPED_FREE char *text = procfs_read(directory, "maps", NULL);
    if (!text || !*text)
        return false;
    char *rest = text;
    for (char *line; (line = strsep(&rest, "\n"));) {
        struct mapping mapping;
        if (!parse_line(line, &mapping))
            continue;
        if (mappings->count)
            name_vdso(&mapping, vec_last(mappings));
        vec_push(mappings, mapping);
    }
    return true;
}
