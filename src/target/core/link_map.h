/* Listing a core's libraries when its notes are lost, as they are first when gcore's file is cut.
 */
#pragma once

#include "dump.h"

/* Adds the ranges of the libraries that the dynamic linker lists. The program is not among them. */
void core_recover_ranges(struct core_dump *dump, struct memory *memory);
