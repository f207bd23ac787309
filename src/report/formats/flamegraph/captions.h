/* Fitting a name into a box of the picture. */
#pragma once

#include <stddef.h>

/* Each gives text of at most `room` columns of a monospace font, which the caller frees. */
char *caption_cut(const char *text, size_t room);
/* This gives up a name's namespace, and then its class, before any of the method's own name. */
char *caption_of_name(const char *name, size_t room);
