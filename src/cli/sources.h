/* Whose rights the source of a finished recording is read with. */
#pragma once

#include "rbsample/report/output/source.h"

/* `root` is the value of --source-root, or NULL. */
struct sources *cli_sources_new(const char *root);
void cli_warn_of_withheld(const struct sources *sources);
