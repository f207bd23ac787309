/* Finding separate debug files where GDB would, and making sure that they are the right ones. */
#include "file.h"
#include "rbsample/base/text.h"

#include <elfutils/libdwelf.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zlib.h>

#define SYSTEM_FOLDER "/usr/lib/debug"

static const struct rights own_rights = {.holder = RIGHTS_OF_SELF};

struct search {
    struct address_space *process;
    bool trusts_names; /* they come from a file of ours, or one that the user named */
    struct elf_build_id build_id;
    bool has_checksum;
    uint32_t checksum;
    struct elf_file *found;
};

static bool has_checksum(int fd, uint32_t wanted)
{
    uint8_t block[1 << 14];
    uLong sum = crc32(0, NULL, 0);
    struct stat status;
    if (fstat(fd, &status) != 0 || status.st_size > ELF_WHOLE_FILE_LIMIT)
        return false;
    for (off_t at = 0; at < status.st_size;) {
        ssize_t got = pread(fd, block, sizeof block, at);
        if (got <= 0)
            return false;
        sum = crc32(sum, block, (uInt)got);
        at += got;
    }
    return sum == wanted;
}

static bool is_wanted(const struct search *search, const struct elf_file *file)
{
    /* With no sections it has nothing to give, and libdw would read a segment of any size. */
    if (!elf_nextscn(file->elf, NULL))
        return false;
    const void *bytes = NULL;
    ssize_t size = dwelf_elf_gnu_build_id(file->elf, &bytes);
    if (size > 0 && *search->build_id.hex) {
        struct elf_build_id id = elf_build_id_of(bytes, (size_t)size);
        return strcmp(id.hex, search->build_id.hex) == 0;
    }
    return search->has_checksum && has_checksum(file->fd, search->checksum);
}

static bool try_descriptor(const struct search *search, int fd, const char *path)
{
    if (elf_file_adopt(search->found, fd, path) && !is_wanted(search, search->found))
        elf_file_close(search->found);
    return search->found->elf != NULL;
}

static bool try_ours(const struct search *search, const struct rights *rights, const char *path)
{
    bool found = try_descriptor(search, rights_open(rights, path), path);
    search->found->is_ours = found;
    return found;
}

static bool try_path(const struct search *search, const char *prefix, const char *folder,
                     const char *name)
{
    SCOPED_FREE char *path = xasprintf("%s%s%s", prefix, folder, name);
    struct address_space *process = search->process;
    if (process && *path == '/' &&
        try_descriptor(search, address_space_open_listed(process, path), path))
        return true;
    return search->trusts_names && try_ours(search, &own_rights, path);
}

/* Our own folders serve a container that has no debug files, but its names must stay in them. */
static bool try_debug_folder(const struct search *search, const struct rights *rights,
                             const char *prefix, const char *folder, const char *name)
{
    if (try_path(search, prefix, folder, name))
        return true;
    SCOPED_FREE char *path = xasprintf("%s%s%s", prefix, folder, name);
    return !search->trusts_names && !strstr(path + strlen(prefix), "../") &&
           try_ours(search, rights, path);
}

static bool try_debug_folders(const struct search *search, const char *folder, const char *name)
{
    const struct rights everyone = {.holder = RIGHTS_OF_EVERYONE};
    const char *chosen = getenv("RBSAMPLE_DEBUG_DIR");
    return (chosen && *chosen && try_debug_folder(search, &own_rights, chosen, folder, name)) ||
           try_debug_folder(search, &everyone, SYSTEM_FOLDER, folder, name);
}

bool elf_debug_has_servers(void)
{
    const char *urls = getenv("DEBUGINFOD_URLS");
    return urls && urls[strspn(urls, " ")];
}

/* libdebuginfod cannot be asked for what it has without going to the network for the rest. */
static char *debuginfod_cache(void)
{
    const char *chosen = getenv("DEBUGINFOD_CACHE_PATH");
    const char *caches = getenv("XDG_CACHE_HOME");
    const char *home = getenv("HOME");
    if (chosen)
        return xstrdup(chosen);
    SCOPED_FREE char *older = xasprintf("%s/.debuginfod_client_cache", home ? home : "");
    if (access(older, F_OK) == 0)
        return xstrdup(older);
    return caches && *caches ? xasprintf("%s/debuginfod_client", caches)
                             : xasprintf("%s/.cache/debuginfod_client", home ? home : "");
}

/* A server wrote it, so the links in it are not followed as our own. */
static bool try_fetched(const struct search *search)
{
    if (!elf_debug_has_servers())
        return false;
    SCOPED_FREE char *cache = debuginfod_cache();
    SCOPED_FREE char *path = xasprintf("%s/%s/debuginfo", cache, search->build_id.hex);
    return try_descriptor(search, rights_open(&own_rights, path), path);
}

static bool try_build_id(const struct search *search)
{
    const char *hex = search->build_id.hex;
    if (!*hex)
        return false;
    SCOPED_FREE char *name = xasprintf("%.2s/%s.debug", hex, hex + 2);
    return try_debug_folders(search, "/.build-id/", name) || try_fetched(search);
}

/* With its final slash, or "". */
static char *folder_of(const char *path)
{
    return xstrndup(path, (size_t)(text_base_name(path) - path));
}

/* Both kinds of link are a file name, then bytes that identify the file. */
struct link {
    const char *name;
    const uint8_t *rest;
    size_t rest_size;
};

static bool read_link(const Elf_Data *data, struct link *link)
{
    const uint8_t *end = data && data->d_buf ? memchr(data->d_buf, 0, data->d_size) : NULL;
    if (!end)
        return false;
    *link = (struct link){data->d_buf, end + 1, data->d_size - strlen(data->d_buf) - 1};
    return link->rest_size >= sizeof(uint32_t);
}

void elf_debug_find(struct elf_file *debug, const struct elf_build_id *build_id, Elf *binary,
                    const char *path, struct address_space *process)
{
    struct search search = {
        .process = process, .trusts_names = !process, .build_id = *build_id, .found = debug};
    struct link link;
    if (try_build_id(&search) || !read_link(elf_section_bytes(binary, ".gnu_debuglink"), &link) ||
        strchr(link.name, '/'))
        return;
    search.has_checksum = true;
    memcpy(&search.checksum, link.rest + link.rest_size - sizeof(uint32_t), sizeof(uint32_t));

    /* A link may bear the binary's own name, and the binary has the right build id too. */
    SCOPED_FREE char *folder = folder_of(path);
    if (strcmp(link.name, text_base_name(path)) != 0 && try_path(&search, folder, "", link.name))
        return;
    if (!try_path(&search, folder, ".debug/", link.name))
        try_debug_folders(&search, folder, link.name);
}

void elf_debug_find_shared(struct elf_source *source, struct address_space *process)
{
    const Elf_Data *data = elf_section_bytes(source->file.elf, ".gnu_debugaltlink");
    struct link link;
    if (read_link(data, &link)) {
        struct search search = {.process = process,
                                .trusts_names = !process || source->file.is_ours,
                                .build_id = elf_build_id_of(link.rest, link.rest_size),
                                .found = &source->shared};
        SCOPED_FREE char *folder = folder_of(source->file.path);
        bool in_system = text_starts_with(link.name, SYSTEM_FOLDER "/");
        bool found = in_system ? try_debug_folders(&search, "", link.name + strlen(SYSTEM_FOLDER))
                               : try_path(&search, *link.name == '/' ? "" : folder, "", link.name);
        if (!found)
            try_build_id(&search);
    }
    source->lacks_shared = data && !source->shared.elf;
}

bool elf_debug_shared_id(Elf *elf, struct elf_build_id *build_id)
{
    struct link link;
    if (!read_link(elf_section_bytes(elf, ".gnu_debugaltlink"), &link))
        return false;
    *build_id = elf_build_id_of(link.rest, link.rest_size);
    return *build_id->hex;
}

bool elf_debug_find_fetched(struct elf_source *debug, const struct elf_build_id *build_id)
{
    struct search search = {.build_id = *build_id, .found = &debug->file};
    if (!debug->file.elf && !try_fetched(&search))
        return false;
    search.found = &debug->shared;
    debug->lacks_shared =
        elf_debug_shared_id(debug->file.elf, &search.build_id) && !try_fetched(&search);
    return true;
}
