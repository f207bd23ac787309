/* Steps of loading that concern only the profile in memory. */
#pragma once

#include "rbsample/profile/profile.h"

/* Sets `origin` and `gem` from the function's kind and path. */
void profile_func_classify(struct profile_func *func, struct strings *strings);
/* What `require` would call a file of a gem or of the standard library; otherwise NULL. */
const char *profile_library_feature(const char *path);
bool profile_glob_matches(const struct profile *profile, const char *glob, string_id name);
/* Once all recordings are in: names, filters and sorts the threads, and drops unused processes. */
void profile_settle_threads(struct profile *profile, const char *glob);
/* Sets what each object adds to the resident size (growth.c). */
void profile_settle_growth(struct profile *profile);
