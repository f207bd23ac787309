/* Reading recordings out of a folder that a daemon may be changing at this moment. */
#pragma once

#include "rbsample/profile/profile.h"

typedef VEC(char *) path_list;

void path_list_free(path_list *paths);

/*
 * As profile_load, but forgiving towards the files of a daemon's window. One that has expired since
 * it was listed is passed over, one that cannot be read is only a loss, and the one that is still
 * being written is not a loss. List the oldest first.
 */
struct profile *profile_window_load(const path_list *paths, const struct profile_filter *filter,
                                    struct error *error);
