/* libdebuginfod. It brings in libcurl and a TLS library, so it is loaded only when it is needed. */
#include "debuginfod.h"
#include "rbsample/base/alloc.h"
#include "rbsample/base/clock.h"

#include <dlfcn.h>
#include <elfutils/debuginfod.h>
#include <errno.h>

static const nanoseconds DOWNLOAD_LIMIT = 120 * SECOND;

struct debuginfod {
    debuginfod_client *client;
    __typeof__(debuginfod_find_debuginfo) *find;
    __typeof__(debuginfod_end) *end;
    const atomic_bool *is_cancelled;
    nanoseconds deadline;
};

/* The library's callback is given only its own client. */
static _Thread_local const struct debuginfod *downloading;

static int should_stop(debuginfod_client *client, long done, long total)
{
    (void)client, (void)done, (void)total;
    return *downloading->is_cancelled || clock_now() > downloading->deadline;
}

#define LOOK_UP(library, function) ((__typeof__(function) *)dlsym(library, #function))

struct debuginfod *debuginfod_open(const atomic_bool *is_cancelled, struct error *error)
{
    void *library = dlopen("libdebuginfod.so.1", RTLD_NOW | RTLD_NODELETE);
    if (!library) {
        error_set(error, "libdebuginfod cannot be loaded: %s", dlerror());
        error_remedy(error, "Install it. On Debian and Ubuntu, the package is libdebuginfod1.");
        return NULL;
    }
    debuginfod_client *client = LOOK_UP(library, debuginfod_begin)();
    if (!client) {
        error_set(error, "libdebuginfod could not start");
        return NULL;
    }
    LOOK_UP(library, debuginfod_set_progressfn)(client, should_stop);
    struct debuginfod *servers = xcalloc(1, sizeof *servers);
    *servers = (struct debuginfod){.client = client,
                                   .find = LOOK_UP(library, debuginfod_find_debuginfo),
                                   .end = LOOK_UP(library, debuginfod_end),
                                   .is_cancelled = is_cancelled};
    return servers;
}

void debuginfod_close(struct debuginfod *servers)
{
    servers->end(servers->client);
    free(servers);
}

int debuginfod_download(struct debuginfod *servers, const struct elf_build_id *build_id)
{
    downloading = servers;
    servers->deadline = clock_now() + DOWNLOAD_LIMIT;
    /* A length of zero says that the id is in hexadecimal. */
    int fd = servers->find(servers->client, (const unsigned char *)build_id->hex, 0, NULL);
    return fd < 0 && clock_now() > servers->deadline ? -ETIMEDOUT : fd;
}
