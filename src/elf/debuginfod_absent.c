/* For a build without libdebuginfod. It comes only as a shared library, so no static one has it. */
#include "debuginfod.h"

#include <errno.h>

struct debuginfod *debuginfod_open(const atomic_bool *is_cancelled, struct error *error)
{
    (void)is_cancelled;
    error_set(error, "this build of rbsample is static, or was made without libdebuginfod");
    error_remedy(error,
                 "Run `debuginfod-find debuginfo FILE` for libruby. rbsample reads the cache "
                 "that it fills.");
    return NULL;
}

void debuginfod_close(struct debuginfod *servers)
{
    (void)servers;
}

int debuginfod_download(struct debuginfod *servers, const struct elf_build_id *build_id)
{
    (void)servers, (void)build_id;
    return -ENOSYS;
}
