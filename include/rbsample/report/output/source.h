/*
 * Finding the Ruby source that a recording names, without trusting the recording or its targets.
 * Only a regular file of text is read, and only if its real name, links resolved, is that of a Ruby
 * file or it starts with a `#!` line that runs Ruby.
 */
#pragma once

#include "rbsample/base/alloc.h"
#include "rbsample/base/memory.h"

struct sources;

/*
 * Reads files when they are asked for, with these rights, which it takes over. `root` may be NULL;
 * under it, the longest tail of a path is tried first, and with our own rights.
 */
struct sources *sources_on_disk(struct rights rights, const char *root);
/* Has only the files that its listener was told of, each read then as its process would read it. */
struct sources *sources_of_targets(void);
struct path_listener *sources_listener(struct sources *sources);
struct sources *sources_of_listener(struct path_listener *listener);
void sources_free(struct sources *sources);
DEFINE_SCOPED(struct sources, sources_free)

/* The clean text of a file, which the caller frees; or NULL, with the reason. */
char *sources_read(struct sources *sources, const char *path, struct error *error);
/* Whether a file that was asked for was kept back for safety. `warning` then says why. */
bool sources_withheld(const struct sources *sources, struct error *warning);
