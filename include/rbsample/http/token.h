/* The daemon's token on disk. Both give text that the caller frees, and no error quotes it. */
#pragma once

#include "rbsample/base/error.h"

/* From a file of the user's. */
char *token_read(const char *path, struct error *error);
/* From a file that only we can read, which is made if there is none. */
char *token_read_or_make(const char *path, struct error *error);
/* Writes the token again if its file is gone. Fails if the file holds anything else. */
bool token_restore(const char *path, const char *token, struct error *error);
