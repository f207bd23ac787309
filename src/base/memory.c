/* The mappings of another process, and the files that it names. */
#include "rbsample/base/memory.h"
#include "rbsample/base/alloc.h"
#include "rbsample/base/text.h"

/* It may end just before memory that cannot be read, so no read crosses into another page. */
bool memory_read_text(struct memory *memory, remote_addr address, char *text, size_t size)
{
    enum {
        PART = 256
    };
    for (size_t length = 0, part = PART - address % PART; part <= size - length;
         length += part, part = PART) {
        if (!memory_read(memory, address + length, text + length, part))
            return false;
        if (memchr(text + length, '\0', part))
            return true;
    }
    return false;
}

void mapping_list_free(mapping_list *mappings)
{
    vec_each (mapping, mappings)
        free(mapping->path);
    vec_free(mappings);
}

static const char *within_root(const struct process_files *files, const char *listed)
{
    const char *root = files->root_name ? files->root_name : "";
    if (!text_starts_with(listed, root))
        return listed;
    const char *rest = listed + strlen(root);
    return *rest == '/' || !*rest ? rest : listed;
}

int address_space_open(struct address_space *space, const char *path)
{
    const struct process_files *files = space->files(space);
    bool is_relative = *path != '/' && files->working_folder;
    SCOPED_FREE char *whole =
        xasprintf("%s/%s", is_relative ? within_root(files, files->working_folder) : "", path);
    return rights_open(&files->rights, whole);
}

int address_space_open_listed(struct address_space *space, const char *path)
{
    const struct process_files *files = space->files(space);
    return rights_open(&files->rights, within_root(files, path));
}
