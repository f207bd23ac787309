/* Writing a loaded profile back out as one recording. */
#pragma once

#include "rbsample/profile/profile.h"

/* `meta` is keys and values in turn, ending in NULL; or NULL. The caller keeps `fd`. */
bool excerpt_write(const struct profile *profile, const char *const *meta, int fd, const char *name,
                   struct error *error);
