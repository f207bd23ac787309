/*
 * Fetching debug files from the servers in DEBUGINFOD_URLS. A thread of its own downloads them into
 * libdebuginfod's cache. Everything here is called by the thread that owns the images.
 */
#pragma once

#include "rbsample/elf/image.h"

struct debug_fetcher;

/* NULL unless DEBUGINFOD_URLS names a server. */
struct debug_fetcher *debug_fetcher_new(void);
/* Abandons what is still under way. Takes NULL too. */
void debug_fetcher_free(struct debug_fetcher *fetcher);

/* Asks for an image's debug file, unless it needs none or has been asked for. Never blocks. */
void debug_fetcher_request(struct debug_fetcher *fetcher, struct elf_image *image);
/* Gives the files that have arrived to their images, each of which gets a new serial. */
void debug_fetcher_collect(struct debug_fetcher *fetcher);
/* The same once every request is answered, or the time that is allowed for all waits has gone. */
void debug_fetcher_wait(struct debug_fetcher *fetcher);
bool debug_fetcher_is_busy(const struct debug_fetcher *fetcher);
/* The first thing that went wrong, or an empty cause. A file that no server has does not count. */
struct error debug_fetcher_warning(struct debug_fetcher *fetcher);
