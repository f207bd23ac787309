/* A connection to debuginfod servers. One thread at a time may use it. */
#pragma once

#include "rbsample/elf/headers.h"

#include <stdatomic.h>

struct debuginfod;

/* A download ends within a second of `is_cancelled` being set. */
struct debuginfod *debuginfod_open(const atomic_bool *is_cancelled, struct error *error);
void debuginfod_close(struct debuginfod *servers);
/* Brings a debug file into the cache. Gives a descriptor for it, or an errno value negated. */
int debuginfod_download(struct debuginfod *servers, const struct elf_build_id *build_id);
